"""A rewritten graph, and the steps that led to it."""

from dataclasses import dataclass, replace
from typing import Literal

from tensorplan.graph import Graph, Subgraph
from tensorplan.graph.ids import TensorId
from tensorplan.rewrites.builder import SubgraphBuilder


@dataclass(frozen=True)
class RewriteStep:
    """One change that `fit` makes."""

    kind: Literal[
        "interface",
        "cure",
        "unused",
        "composites",
        "constants",
        "layouts",
        "pads",
        "order",
        "recompute",
        "stripes",
        "channels",
        "overlap",
    ]
    description: str  # a sentence
    operators: tuple[int, ...] = ()  # those that it changes, by their places in the original
    parts: int = 0  # of a split: the most stripes or groups that it makes


@dataclass(frozen=True, eq=False)
class Candidate:
    graph: Graph
    steps: tuple[RewriteStep, ...] = ()
    results: tuple[TensorId, ...] = ()  # the original's tensors that are now computed in another way
    cut_axes: frozenset[int] = frozenset()  # along which any tensor was cut, and so has a fixed size
    holds_only_in_floats: bool = False  # its hybrid layers round differently, unless their weights are dequantised
    reorders_sums: bool = False  # so that floats round in another way

    def with_main(self, main: Subgraph, *steps: RewriteStep, results: tuple[TensorId, ...] = ()) -> "Candidate":
        graph = self.graph.with_main(main)
        return replace(self, graph=graph, steps=(*self.steps, *steps), results=(*self.results, *results))


def with_operators(subgraph: Subgraph, places: range, builder: SubgraphBuilder) -> Subgraph:
    """Return the subgraph with the builder's tensors, and with its operators instead of those at `places`."""
    operators = (*subgraph.operators[: places.start], *builder.operators, *subgraph.operators[places.stop :])
    return replace(subgraph, tensors=tuple(builder.tensors), operators=operators)


def with_fixed_sizes(subgraph: Subgraph, *, keeps_batch: bool = True) -> Subgraph:
    """Slices are cut for one size of the inputs."""
    tensors = (
        replace(tensor, open_axes=(0,) if keeps_batch and 0 in tensor.open_axes else ()) if tensor.open_axes else tensor
        for tensor in subgraph.tensors
    )
    return replace(subgraph, tensors=tuple(tensors))


def operators_named(places: tuple[int, ...]) -> str:
    if not places:
        return "the added operators"
    return f"operators {places[0]} to {places[-1]}" if places[1:] else f"operator {places[0]}"


def original_places(subgraph: Subgraph, places: range | list[int]) -> tuple[int, ...]:
    """What came from another subgraph has no place in the original's main one."""
    origins = [origin for place in places if (origin := subgraph.operators[place].origin)]
    own = min((operator.origin.subgraph for operator in subgraph.operators if operator.origin), default=0)
    return tuple(sorted({origin.place for origin in origins if origin.subgraph == own}))


def original_tensors(subgraph: Subgraph, indices: list[int] | tuple[int, ...]) -> tuple[TensorId, ...]:
    return tuple(origin for index in indices if (origin := subgraph.tensors[index].origin))
