"""Find the axes along which each operator can be split, and follow one of them through the graph."""

import math
from collections.abc import Iterator
from functools import cached_property

from tensorplan.graph import Operator, Role
from tensorplan.graph.dynamic import of_unknown_size
from tensorplan.graph.operators import axis_rule, has_side_effects, is_never_negative, meaning_of, mixes_its_input
from tensorplan.graph.operators.axis_rules import pad_amounts, reduced_axes
from tensorplan.graph.operators.meaning import AxisRule, Enlarged, Family, Padded, Sliding
from tensorplan.graph.operators.windows import COLUMNS, ROWS, window_axes
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.layers import GatheringLayer, Layer, PadLayer, UpsamplingLayer, WindowLayer

_Node = tuple[int, int]  # a tensor, and one of its axes
_TIME_OVER_CHANNELS = 4


class Recogniser:
    def __init__(self, costs: RewriteCosts) -> None:
        self._costs, self._subgraph, self._tensors = costs, costs.subgraph, costs.subgraph.tensors
        self._expanded = {self._subgraph.operators[place].writes[0] for place in costs.expanders}
        sampled = (index for index, tensor in enumerate(self._tensors) if tensor.is_sampled)
        self._unsized = {*of_unknown_size(self._subgraph), *sampled}

    @cached_property
    def layers(self) -> list[list[Layer]]:
        """For each operator, the ways in which it can be split on this target."""
        return [list(self._layers_at(place)) for place in range(len(self._subgraph.operators))]

    def followed_from(self, last: Layer) -> Iterator[Layer | None]:
        """Go back from this layer, and yield for each operator its layer, or None if it must run whole.

        An operator runs whole if a later one needs its result whole. It then runs before the stripes do.
        """
        axes, whole, flow = dict[int, int](), set[int](), self._flow_of(last)
        for place in range(last.place, -1, -1):
            operator = self._subgraph.operators[place]
            if has_side_effects(self._subgraph, operator):
                return
            fitting = (layer for layer in self.layers[place] if self._fits(layer, axes, whole, flow))
            layer = last if place == last.place else next(fitting, None)
            axes |= layer.sources if layer else {}
            whole.update(index for index in operator.reads if not layer or index not in layer.sources)
            yield layer

    def why_whole(self, place: int) -> str | None:
        """Say why an operator cannot be split, and what the user could change, or return None if it can."""
        operator = self._subgraph.operators[place]
        if self.layers[place] or not operator.writes:
            return None
        if mixes_its_input(operator, self._tensors) and not self._costs.dequantises_weights:
            return "it rounds its input by the range of all of it. With float weights, or fully quantised, it could be"
        if not self._unsized.isdisjoint((*operator.reads, *operator.writes)):
            return "its size depends on the data. Shorter inputs would help"
        if operator.kind.upper().startswith("RESIZE"):
            return "a part would be interpolated at other places. A resize by a power of two could be"
        if operator.is_custom or has_side_effects(self._subgraph, operator):
            return "what it does is not known, or it has state. Built-in operators without state could be"
        if not self._costs.may_split(place):
            return "it does not run on this target's own kernels. One that they support could be"
        return "each part of its result needs all of its input, or no rule is known for it. A smaller input would help"

    def _fits(self, layer: Layer, axes: dict[int, int], whole: set[int], flow: _Node) -> bool:
        if layer.output in whole or any(axes.get(index, axis) != axis for index, axis in layer.sources.items()):
            return False
        if layer.output in axes:
            return layer.axis == axes[layer.output] and not isinstance(layer, GatheringLayer)
        return self._flow_of(layer) == flow

    def _flow_of(self, layer: Layer) -> _Node:
        return _root(self._flows, next(iter(layer.sources.items())))

    @cached_property
    def _flows(self) -> dict[_Node, _Node]:
        """A forest that joins the axes which stand for the same thing, such as the tokens."""
        parents: dict[_Node, _Node] = {}
        for layer in (layer for layers in self.layers for layer in layers):
            results = [] if isinstance(layer, GatheringLayer) else [(layer.output, layer.axis)]
            first, *others = (_root(parents, node) for node in (*layer.sources.items(), *results))
            parents |= {root: first for root in others if root != first}
        return parents

    def _layers_at(self, place: int) -> Iterator[Layer]:
        operator = self._subgraph.operators[place]
        if len(operator.writes) != 1 or place in self._costs.expanders or not self._costs.may_split(place):
            return
        is_pure = self._unsized.isdisjoint(operator.reads) and not has_side_effects(self._subgraph, operator)
        if not is_pure or not self._can_slice(output := operator.writes[0]):
            return
        for axis, height in enumerate(self._tensors[output].shape):
            rule = axis_rule(operator, self._tensors, axis) if height > 1 else None
            if rule and (sources := self._sources(operator, rule)):
                index, own_axis = next(iter(sources.items()))
                plain = Layer(place, operator, sources, self._tensors[index].shape[own_axis], output, axis, height)
                if self._costs.dequantises_weights or not plain.cuts_a_hybrid_input(self._tensors):
                    yield from filter(None, [self._mapped(plain, rule)])
        if self._costs.gathers:
            yield from self._gathering(place, operator)

    def _sources(self, operator: Operator, rule: AxisRule) -> dict[int, int] | None:
        """Return None unless each can be cut, and is read in one way only."""
        sources: dict[int, int] = {}
        for slot, index in enumerate(operator.inputs):
            if (
                slot in rule.axes
                and index is not None
                and sources.setdefault(index, rule.axes[slot]) != rule.axes[slot]
            ):
                return None
        if any(index in sources for slot, index in enumerate(operator.inputs) if slot not in rule.axes):
            return None
        # A kernel takes its weights and its bias only as constants. A product of two tensors has none.
        is_weighted = meaning_of(operator).weights_slot in rule.axes and not meaning_of(operator).takes_any_weights
        weights = operator.reads[1:] if is_weighted else ()
        can_cut = (self._can_cut(index) or (index not in weights and self._can_slice(index)) for index in sources)
        sizes = {self._tensors[index].shape[axis:][:1] for index, axis in sources.items()}
        return sources if all(can_cut) and len(sizes) == 1 and () not in sizes else None

    def _can_cut(self, index: int) -> bool:
        tensor = self._tensors[index]
        has_block_scales = tensor.dtype == "int8" and tensor.quantisation is None
        if tensor.role is not Role.CONSTANT or self._costs.slices_constants:
            return tensor.role is Role.CONSTANT and tensor.dtype in self._costs.types
        return not (tensor.sparsity or has_block_scales) and tensor.values() is not None

    def _can_slice(self, index: int) -> bool:
        tensor = self._tensors[index]
        is_computed = tensor.role is Role.RUNTIME and index not in self._expanded and index not in self._unsized
        is_movable = tensor.dtype in self._costs.types and len(tensor.shape) in self._costs.ranks
        return is_computed and is_movable and not tensor.is_quantised_per_axis and tensor.elements > 0

    def _gathering(self, place: int, operator: Operator) -> Iterator[Layer]:
        source, output = operator.reads[0] if operator.reads else None, operator.writes[0]
        if source is None or not meaning_of(operator).adds_up or self._tensors[output].dtype != "float32":
            return
        shape, reduced = self._tensors[source].shape, reduced_axes(operator, self._tensors) or set()
        kept = tuple(1 if axis in reduced else size for axis, size in enumerate(shape))
        # The last axis has the channels, which stripes do not cut, unless it is as long as only a signal's time is.
        ends_in_time = 1 < math.prod(shape[:-1]) < math.prod(shape[-1:]) / _TIME_OVER_CHANNELS
        for axis in sorted(reduced) if self._can_slice(source) else ():
            if shape[axis] > 1 and (axis < len(shape) - 1 or ends_in_time):
                yield GatheringLayer(place, operator, {source: axis}, shape[axis], output, axis, shape[axis], kept)

    def _mapped(self, plain: Layer, rule: AxisRule) -> Layer | None:
        match rule.mapping:
            case Sliding() as window:
                return self._window(plain, window)
            case Padded(before, after, is_mirrored):
                amounts = pad_amounts(plain.operator, self._tensors) or [[before, after]] * (plain.axis + 1)
                return PadLayer(**vars(plain), amounts=amounts, is_mirrored=is_mirrored)
            case Enlarged(factor, above, below):
                return UpsamplingLayer(**vars(plain), factor=factor, above=above, below=below)
        return plain if plain.height == plain.source_height else None

    def _window(self, plain: Layer, window: Sliding) -> Layer | None:
        """A pool has no weights by which padding would vanish, so it needs a value that is never the largest."""
        meaning = meaning_of(plain.operator)
        axes = (window_axes(plain.operator, self._tensors) or ()) if meaning.family is Family.WINDOW else ()
        other = axes[COLUMNS - plain.axis] if axes and plain.axis in (ROWS, COLUMNS) else None
        is_padded_pool = meaning.weights_slot is None and any(axis.total_padding for axis in axes)
        needs_lowest = is_padded_pool and not is_never_negative(self._subgraph, plain.operator.reads[0])
        if needs_lowest and not self._costs.pads_with_any_value:
            return None
        sides = (other.padding, other.padding_after) if other else (0, 0)
        reach, stride, top = window
        return WindowLayer(
            **vars(plain), reach=reach, stride=stride, top=top, sides=sides, pads_with_lowest=needs_lowest
        )


def _root(parents: dict[_Node, _Node], node: _Node) -> _Node:
    while node in parents:
        parents[node] = parents.get(parents[node], parents[node])  # halving the path keeps it short
        node = parents[node]
    return node
