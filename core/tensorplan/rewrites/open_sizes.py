"""Which of a model's open dimensions survive a split. Only a format that can slice by a share of a length has any."""

from collections.abc import Iterable
from dataclasses import replace

from tensorplan.graph import Subgraph
from tensorplan.rewrites.pipeline import Stage


def with_sizes_left_open(subgraph: Subgraph, stages: Iterable[Stage]) -> Subgraph:
    fixed = frozenset[str]().union(*map(_fixed_by, stages))
    tensors = (
        replace(
            tensor, open_sizes=tuple(size if size and size.dimensions - fixed else None for size in tensor.open_sizes)
        )
        for tensor in subgraph.tensors
    )
    return replace(subgraph, tensors=tuple(tensors)) if fixed else subgraph


def _fixed_by(stage: Stage) -> frozenset[str]:
    """Return the dimensions that must keep their value. Equal chunks of a sequence work at any length."""
    sizes = {stage.subgraph.tensors[index].open_size(axis) for index, axis in stage.axes.items()}
    dimensions = [size.dimensions if size else frozenset[str]() for size in sizes]
    # Two formulas of the same dimensions need not be equal at other values.
    is_in_chunks = not stage.has_margins and set(stage.rates.values()) == {1} and len(set(dimensions)) == len(sizes)
    return frozenset.union(*dimensions) - (frozenset.intersection(*dimensions) if is_in_chunks else frozenset())
