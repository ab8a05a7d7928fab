"""Run a convolution, and the layers after it that keep channels apart, on one group of channels at a time.

No rows are carried, and the state for each channel is divided instead of repeated. The groups must be joined in the
end, so it pays where the layers shrink the image, or where a kernel's scratch holds all its filters.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from tensorplan.graph import Operator, Quantisation, Role, Subgraph, Tensor
from tensorplan.graph.dynamic import of_unknown_size
from tensorplan.graph.operators import axis_rule
from tensorplan.graph.operators.windows import CHANNELS
from tensorplan.rewrites.builder import SubgraphBuilder, new_storage
from tensorplan.rewrites.candidate import (
    Candidate,
    RewriteStep,
    operators_named,
    original_places,
    original_tensors,
    with_operators,
)
from tensorplan.rewrites.costs import RewriteCosts

_CHANNELS_AT_ONCE = 4  # what vector kernels and a GPU's pixels take
_MOST_LAYERS = 6


def chains(costs: RewriteCosts) -> Iterator[range]:
    """Yield each run of operators that can be split by channels. The first reads all of its input."""
    subgraph = costs.subgraph
    unsized = set(of_unknown_size(subgraph))
    for start, first in enumerate(subgraph.operators):
        if _channel_axes(subgraph, first).keys() != {1, 2} or first.writes[0] in unsized or not costs.may_split(start):
            continue
        if costs.scratch_bytes(start) and subgraph.tensors[first.writes[0]].dtype in costs.types:
            yield range(start, start + 1)
        for place in range(start + 1, min(start + _MOST_LAYERS, len(subgraph.operators))):
            link, operator = subgraph.operators[place - 1].writes[0], subgraph.operators[place]
            is_only_reader = subgraph.readers[link] == [place] and link not in subgraph.output_set
            if (
                not is_only_reader
                or link in operator.inputs[1:]
                or _channel_axes(subgraph, operator).get(0) != CHANNELS
            ):
                break
            if subgraph.tensors[operator.writes[0]].dtype in costs.types and costs.may_split(place):
                yield range(start, place + 1)


def groups_of(channels: int, count: int) -> list[range]:
    """Return at most `count` groups of nearly equal size."""
    units = -(-channels // _CHANNELS_AT_ONCE)
    ends = sorted({min(units * step // count * _CHANNELS_AT_ONCE, channels) for step in range(count + 1)})
    return [range(start, stop) for start, stop in pairwise(ends)]


def by_channels(candidate: Candidate, places: range, groups: Sequence[range], costs: RewriteCosts) -> Candidate:
    """Replace the operators by their groups. Apply splits last to first, so that operator indices stay valid."""
    main = candidate.graph.main
    builder, operators = SubgraphBuilder(main.tensors, costs.slices_by_runs), main.operators[places.start : places.stop]
    pieces = [_run_group(builder, main, operators, group) for group in groups]
    output = operators[-1].writes[0]
    builder.join(pieces, output, len(main.tensors[output].shape) - 1, costs.most_joined)
    original = original_places(main, places)
    step = RewriteStep("channels", f"Run {operators_named(original)} in {len(groups)} groups of channels.", original)
    return candidate.with_main(with_operators(main, places, builder), step, results=original_tensors(main, [output]))


def sketched_group(subgraph: Subgraph, place: int, size: int) -> tuple[Operator, list[Tensor]]:
    """Return the operator for a group of this size, with tensors of its own. Those have shapes, but no data."""
    operator, tensors = subgraph.operators[place], []
    axes = {**_channel_axes(subgraph, operator), len(operator.inputs): -1}
    for slot, index in enumerate((*operator.inputs, *operator.writes)):
        tensor = subgraph.tensors[operator.writes[0] if index is None else index]
        shape = list(tensor.shape)
        if slot in axes:
            shape[axes[slot]] = size
        tensors.append(replace(tensor, shape=tuple(shape)))
    inputs = tuple(None if index is None else slot for slot, index in enumerate(operator.inputs))
    return replace(operator, inputs=inputs, outputs=(len(inputs),)), tensors


def _run_group(builder: SubgraphBuilder, main: Subgraph, operators: Sequence[Operator], group: range) -> int:
    latest = operators[0].reads[0]
    for operator in operators:
        inputs, axes = [latest, *operator.inputs[1:]], _channel_axes(main, operator)
        for slot, index in enumerate(operator.inputs):
            if slot and slot in axes and index is not None:
                inputs[slot] = builder.add(_cut(builder.tensors[index], axes[slot], group))
        whole = builder.tensors[operator.writes[0]]
        latest = builder.part(whole, _label(group), {len(whole.shape) - 1: len(group)})
        builder.operators.append(replace(operator, inputs=tuple(inputs), outputs=(latest,)))
    return latest


def _label(group: range) -> str:
    return f"channels {group.start}:{group.stop}"


def _cut(constant: Tensor, axis: int, group: range) -> Tensor:
    whole, quantisation = constant.values(), constant.quantisation
    assert whole is not None
    values = whole.take(group, axis)
    if quantisation is not None and len(quantisation.scales) > 1:
        own = slice(group.start, group.stop)
        zero_points = quantisation.zero_points[own] if len(quantisation.zero_points) > 1 else quantisation.zero_points
        quantisation = Quantisation(quantisation.scales[own], zero_points, axis)
    name, storage = f"weights/{_label(group)}", new_storage(values.tobytes())
    return Tensor(name, values.shape, constant.dtype, values.nbytes, Role.CONSTANT, storage, quantisation=quantisation)


def _channel_axes(subgraph: Subgraph, operator: Operator) -> Mapping[int, int]:
    """Return by slot the axes to cut for some of the output's channels. Beyond the first, only constants can be cut."""
    output = subgraph.tensors[operator.writes[0]].shape if operator.writes else ()
    rule = axis_rule(operator, subgraph.tensors, len(output) - 1) if output else None
    if rule is None or rule.mapping is not None:
        return {}
    for slot, index in enumerate(operator.inputs):
        if slot and slot in rule.axes and index is not None:
            tensor = subgraph.tensors[index]
            if tensor.sparsity or tensor.values() is None or tensor.shape[rule.axes[slot] :][:1] != output[-1:]:
                return {}
    return rule.axes
