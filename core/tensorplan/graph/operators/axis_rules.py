"""For a range along one axis of an operator's output, the ranges of its operands that give the very same values."""

from collections.abc import Sequence

from tensorplan.graph import Operator, Role, Tensor
from tensorplan.graph.operators.meaning import AxisRule, Enlarged, Padded, Sliding
from tensorplan.graph.operators.windows import BATCH, CHANNELS, COLUMNS, ROWS, window_axes

_LARGEST_FACTOR = 64


def elementwise(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Shapes broadcast from the right. An operand that is repeated along the axis is read whole."""
    output = tensors[operator.writes[0]].shape
    axes = {}
    for slot, index in enumerate(operator.inputs):
        shape = () if index is None else tensors[index].shape
        own = axis - len(output) + len(shape)
        if own >= 0 and shape[own] == output[axis]:
            axes[slot] = own
        elif own >= 0 and shape[own] != 1:
            return None
    return AxisRule(axes)


def all_but_the_last(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """For an operator that mixes only its last axis, such as a softmax or a dense layer."""
    source, output = tensors[operator.reads[0]].shape, tensors[operator.writes[0]].shape
    return AxisRule({0: axis}) if axis < len(output) - 1 and source[:-1] == output[:-1] else None


def reduction(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    source, output = tensors[operator.reads[0]].shape, tensors[operator.writes[0]].shape
    if (named := tensors[operator.reads[-1]].values()) is None or named.dtype.kind != "i" or not source:
        return None
    reduced = set((named.ravel() % len(source)).tolist())
    kept = [own for own in range(len(source)) if len(output) == len(source) or own not in reduced]
    return AxisRule({0: kept[axis]}) if len(kept) == len(output) and kept[axis] not in reduced else None


def concatenation(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    is_joined = operator.options.get("axis", 0) % len(tensors[operator.writes[0]].shape) == axis
    return None if is_joined else AxisRule(dict.fromkeys(range(len(operator.inputs)), axis))


def convolution(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Some of its output channels need those filters and biases, and all of the input."""
    if axis != CHANNELS:
        return _sliding(operator, tensors, axis)
    source, weights = (tensors[index].shape for index in operator.reads[:2])
    return AxisRule({1: 0, 2: 0}) if source[CHANNELS:] == weights[CHANNELS:] else None


def depthwise(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    if axis != CHANNELS:
        return _sliding(operator, tensors, axis)
    source, output = tensors[operator.reads[0]].shape, tensors[operator.writes[0]].shape
    return AxisRule({0: CHANNELS, 1: CHANNELS, 2: 0}) if source[CHANNELS:] == output[CHANNELS:] else None


def max_pool(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    return AxisRule({0: axis}) if axis == CHANNELS else _sliding(operator, tensors, axis)


def averaging_pool(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """An average is over the real pixels only, so no PAD can stand in for its padding."""
    is_padded = any(window.total_padding for window in window_axes(operator, tensors) or ())
    return None if is_padded and axis in (ROWS, COLUMNS) else max_pool(operator, tensors, axis)


def _sliding(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    if (windows := window_axes(operator, tensors)) is None:
        return None
    if axis == BATCH:
        return AxisRule({0: axis})
    window = windows[axis - ROWS]
    is_sound = window.output == tensors[operator.writes[0]].shape[axis]
    return AxisRule({0: axis}, Sliding(window.reach, window.stride, window.padding)) if is_sound else None


def transposed_convolution(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    windows = window_axes(operator, tensors)
    if windows is None or axis not in (ROWS, COLUMNS) or tensors[operator.reads[0]].role is not Role.CONSTANT:
        return None
    window = windows[axis - ROWS]
    reach, stride, size = window.reach, window.stride, tensors[operator.reads[2]].shape[axis]
    if reach < stride or window.size != size * stride + (0 if window.is_padded else reach - stride):
        return None
    return AxisRule({2: axis}, Enlarged(stride, (reach - 1 - window.padding) // stride, -(-window.padding // stride)))


def pad_amounts(pad: Operator, tensors: Sequence[Tensor]) -> list[list[int]] | None:
    """Return a pad's amounts, if they are constants that lead to its output's shape."""
    if len(pad.reads) < 2 or not pad.writes or (amounts := tensors[pad.reads[1]].values()) is None:
        return None
    source, output = tensors[pad.reads[0]].shape, tensors[pad.writes[0]].shape
    is_sound = amounts.shape == (len(source), 2) and amounts.dtype.kind == "i" and amounts.min(initial=0) >= 0
    return amounts.tolist() if is_sound and tuple(amounts.sum(axis=1) + source) == output else None


def pad(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    if (amounts := pad_amounts(operator, tensors)) is None:
        return None
    before, after = amounts[axis]
    return AxisRule({0: axis}, Padded(before, after, "mode" in operator.options) if before or after else None)


def space_to_depth(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    source, output = tensors[operator.reads[0]].shape, tensors[operator.writes[0]].shape
    block = operator.options.get("block_size", 0)
    is_sound = axis in (ROWS, COLUMNS) and output[axis] * block == source[axis]
    return AxisRule({0: axis}, Sliding(block, block)) if is_sound else None


def depth_to_space(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    factor, rest = divmod(tensors[operator.writes[0]].shape[axis], tensors[operator.reads[0]].shape[axis])
    return AxisRule({0: axis}, Enlarged(factor)) if axis in (ROWS, COLUMNS) and not rest else None


def nearest_resize(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Only a power of two maps a part's places without rounding, and so exactly as the whole tensor's."""
    factor, rest = divmod(tensors[operator.writes[0]].shape[axis], tensors[operator.reads[0]].shape[axis])
    is_exact = not rest and factor.bit_count() == 1 and factor <= _LARGEST_FACTOR
    is_fixed = len(operator.reads) == 2 and tensors[operator.reads[1]].role is Role.CONSTANT
    if axis not in (ROWS, COLUMNS) or not is_exact or not is_fixed or operator.options.get("align_corners"):
        return None
    return AxisRule({0: axis}, Enlarged(factor))


def bilinear_resize(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    rule = nearest_resize(operator, tensors, axis)
    if rule is None or not isinstance(rule.mapping, Enlarged):
        return rule
    return rule._replace(
        mapping=rule.mapping._replace(before=int(bool(operator.options.get("half_pixel_centers"))), after=1)
    )
