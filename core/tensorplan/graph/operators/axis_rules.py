"""For a range along one axis of an operator's output, the ranges of its operands that give the very same values."""

import math
from collections.abc import Mapping, Sequence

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


def reduced_axes(operator: Operator, tensors: Sequence[Tensor]) -> set[int] | None:
    rank, named = len(tensors[operator.reads[0]].shape), tensors[operator.reads[-1]].values()
    return None if named is None or named.dtype.kind != "i" or not rank else set((named.ravel() % rank).tolist())


def reduction(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    source, output = tensors[operator.reads[0]].shape, tensors[operator.writes[0]].shape
    return None if (reduced := reduced_axes(operator, tensors)) is None else unreduced(source, output, reduced, axis)


def unreduced(source: Sequence[int], output: Sequence[int], reduced: set[int], axis: int) -> AxisRule | None:
    kept = [own for own in range(len(source)) if len(output) == len(source) or own not in reduced]
    return AxisRule({0: kept[axis]}) if len(kept) == len(output) and kept[axis] not in reduced else None


def reshape(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    if any(tensors[index].role is not Role.CONSTANT for index in operator.reads[1:]):
        return None
    if operator.kind == "SQUEEZE" and not len(
        operator.options.get("squeeze_dims", ())
    ):  # it would drop a single row too
        return None
    return _regrouped(tensors[operator.reads[0]].shape, tensors[operator.writes[0]].shape, axis)


def _regrouped(source: Sequence[int], output: Sequence[int], axis: int) -> AxisRule | None:
    """Two axes match if as many elements lie outside them, and one's size is a multiple of the other's."""
    for own, size in enumerate(source):
        if size > 1 and math.prod(source[:own]) == math.prod(output[:axis]):
            if size % output[axis] == 0:
                merged = size // output[axis]
                return AxisRule({0: own}, Sliding(merged, merged) if merged > 1 else None)
            return None if output[axis] % size else AxisRule({0: own}, Enlarged(output[axis] // size))
    return None


def transpose(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    order = tensors[operator.reads[1]].values()
    return None if order is None else AxisRule({0: int(order[axis]) % len(order)})


def dense(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Some of its units need those weights and biases, and all of the input."""
    source, output = tensors[operator.reads[0]].shape, tensors[operator.writes[0]].shape
    if operator.options.get("weights_format", "DEFAULT") != "DEFAULT":
        return None
    if axis == len(output) - 1:
        return AxisRule({1: 0, 2: 0})
    return _regrouped(source[:-1], output[:-1], axis) if source[-1] == tensors[operator.reads[1]].shape[-1] else None


def matrix_product(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Rows need those of the left side, columns those of the right, and any other axis is a batch of both."""
    rank = len(tensors[operator.writes[0]].shape)
    if axis < rank - 2:
        return elementwise(operator, tensors, axis)
    slot = axis - (rank - 2)
    is_flipped = bool(operator.options.get(("adj_x", "adj_y")[slot]))
    return AxisRule({slot: len(tensors[operator.reads[slot]].shape) - (2 if is_flipped == bool(slot) else 1)})


def lookup(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Some rows of an embedding need those indices, and the whole table."""
    return AxisRule({0: 0}) if axis == 0 and len(tensors[operator.reads[0]].shape) == 1 else None


def untouched(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """For a slice, a tile or a broadcast, along an axis that it leaves as it is."""
    source, output = tensors[operator.reads[0]].shape, tensors[operator.writes[0]].shape
    own, stated = axis - len(output) + len(source), [tensors[index].values() for index in operator.reads[1:]]
    if own < 0 or source[own] != output[axis] or any(values is None or values.size != len(output) for values in stated):
        return None
    masks = (operator.options.get(name) for name in ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"))
    if operator.kind == "STRIDED_SLICE" and (any(masks) or _stated(operator, tensors, 3)[axis] != 1):
        return None
    return AxisRule({0: own})


def its_shape(operator: Operator, tensors: Sequence[Tensor], axis: int) -> Mapping[int, Sequence[int]]:
    """The operand that gives the output's shape has all its axes, or only an image's rows and columns."""
    shape, slot = tensors[operator.writes[0]].shape, 0 if operator.kind == "TRANSPOSE_CONV" else 1
    if slot >= len(operator.reads):
        return {}
    return {slot: shape[ROWS:CHANNELS] if operator.kind.startswith("RESIZE") else shape}


def its_bounds(operator: Operator, tensors: Sequence[Tensor], axis: int) -> Mapping[int, Sequence[int]]:
    """A slice takes the whole part: from its start, and as many places as it has."""
    begin, end = (_stated(operator, tensors, slot) for slot in (1, 2))
    begin[axis], end[axis] = 0, tensors[operator.writes[0]].shape[axis]
    return {1: begin, 2: end}


def _stated(operator: Operator, tensors: Sequence[Tensor], slot: int) -> list[int]:
    values = tensors[operator.reads[slot]].values()
    return [] if values is None else list(values.ravel().tolist())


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


def resize(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Only a power of two maps a part's places without rounding, and so exactly as the whole tensor's.

    With aligned corners, that is the ratio of the distances from the first place to the last.
    """
    is_aligned, is_centred = (bool(operator.options.get(name)) for name in ("align_corners", "half_pixel_centers"))
    is_fixed = len(operator.reads) == 2 and tensors[operator.reads[1]].role is Role.CONSTANT
    if axis not in (ROWS, COLUMNS) or not is_fixed or (is_aligned and is_centred):
        return None
    source, output = (
        tensors[index].shape[axis] - (1 if is_aligned else 0) for index in (operator.reads[0], *operator.writes)
    )
    factor, rest = divmod(output, source)
    if rest or factor.bit_count() != 1 or factor > _LARGEST_FACTOR:
        return None
    is_bilinear = operator.kind == "RESIZE_BILINEAR"
    return AxisRule({0: axis}, Enlarged(factor, int(is_bilinear and is_centred), int(is_bilinear or is_aligned)))
