"""Find the operators that can run in stripes. Any other is left as it is."""

from tensorplan.graph import Role
from tensorplan.graph.dynamic import of_unknown_size
from tensorplan.graph.operators import axis_rule, is_never_negative, meaning_of, weight_expanders
from tensorplan.graph.operators.axis_rules import pad_amounts
from tensorplan.graph.operators.meaning import AxisRule, Enlarged, Padded, Sliding
from tensorplan.graph.operators.windows import ROWS, window_axes
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.rows import Layer, PadLayer, UpsamplingLayer, WindowLayer


def layers_of(costs: RewriteCosts) -> dict[int, Layer]:
    """Return by its place each operator that can run in stripes on this target."""
    recogniser = _Recogniser(costs)
    layers = map(recogniser.layer_at, filter(costs.may_split, range(len(costs.subgraph.operators))))
    return {layer.place: layer for layer in layers if layer}


class _Recogniser:
    def __init__(self, costs: RewriteCosts) -> None:
        self._costs, self._subgraph, self._tensors = costs, costs.subgraph, costs.subgraph.tensors
        self._expanded = set(weight_expanders(self._subgraph).values())
        self._unsized = set(of_unknown_size(self._subgraph))

    def layer_at(self, place: int) -> Layer | None:
        operator = self._subgraph.operators[place]
        if not all(map(self._can_slice, operator.writes)) or not self._unsized.isdisjoint(operator.reads):
            return None
        rule = axis_rule(operator, self._tensors, ROWS)
        if rule is None or set(rule.axes.values()) != {ROWS}:
            return None
        sources = tuple(dict.fromkeys(index for slot in rule.axes if (index := operator.inputs[slot]) is not None))
        whole = (index for slot, index in enumerate(operator.inputs) if slot not in rule.axes)
        if not sources or not all(map(self._can_slice, sources)) or any(index in sources for index in whole):
            return None
        source_height, height = (self._tensors[index].shape[ROWS] for index in (sources[0], operator.writes[0]))
        return self._mapped(Layer(place, operator, sources, source_height, operator.writes[0], height), rule)

    def _can_slice(self, index: int) -> bool:
        tensor = self._tensors[index]
        is_computed = tensor.role is Role.RUNTIME and index not in self._expanded
        is_image = len(tensor.shape) == 4 and tensor.elements > 0 and tensor.shape[ROWS] > 1
        has_one_scale = tensor.quantisation is None or len(tensor.quantisation.scales) == 1
        is_movable = tensor.dtype in self._costs.types and has_one_scale
        return is_computed and is_image and is_movable and index not in self._unsized

    def _mapped(self, plain: Layer, rule: AxisRule) -> Layer | None:
        match rule.mapping:
            case Sliding() as window:
                return self._window(plain, window)
            case Padded(is_mirrored=is_mirrored):
                amounts = pad_amounts(plain.operator, self._tensors) or ()
                return PadLayer(**vars(plain), amounts=amounts, is_mirrored=is_mirrored)
            case Enlarged(factor, above, below):
                return UpsamplingLayer(**vars(plain), factor=factor, above=above, below=below)
        return plain if plain.height == plain.source_height else None

    def _window(self, plain: Layer, window: Sliding) -> Layer | None:
        """A pool has no weights by which padding would vanish, so it needs a value that is never the largest."""
        axes = window_axes(plain.operator, self._tensors) or ()
        sides = (axes[1].padding, axes[1].padding_after) if axes else (0, 0)
        is_padded_pool = meaning_of(plain.operator).weights_slot is None and any(axis.total_padding for axis in axes)
        needs_lowest = is_padded_pool and not is_never_negative(self._subgraph, plain.sources[0])
        if needs_lowest and not self._costs.pads_with_any_value:
            return None
        reach, stride, top = window
        return WindowLayer(
            **vars(plain), reach=reach, stride=stride, top=top, sides=sides, pads_with_lowest=needs_lowest
        )
