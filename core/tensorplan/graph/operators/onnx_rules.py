"""The axis rules of ONNX's operators, as far as they differ from TFLite's. Images have their channels second."""

import math
from collections.abc import Mapping, Sequence

from tensorplan._support.units import ELEMENT_BITS
from tensorplan.graph import Operator, Role, Tensor
from tensorplan.graph.operators import axis_rules
from tensorplan.graph.operators.meaning import AxisRule, Enlarged, Padded, Sliding

_BATCH, _CHANNELS, FIRST_SPATIAL = range(3)
_SOFTMAX_ALONG_ONE_AXIS = 13  # the opset; before it, a softmax took all axes from its own on
_NEIGHBOURS = {b"nearest": 1, b"linear": 1, b"cubic": 2}  # on either side, by the mode of a Resize
_SHIFT_INVARIANT = (b"half_pixel", b"pytorch_half_pixel", b"asymmetric")
_SIZES_SLOT, _MASK_SLOT = 3, 3


def _shapes(operator: Operator, tensors: Sequence[Tensor]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return tensors[operator.reads[0]].shape, tensors[operator.writes[0]].shape


def _operand(operator: Operator, tensors: Sequence[Tensor], slot: int) -> Tensor | None:
    index = operator.inputs[slot] if slot < len(operator.inputs) else None
    return None if index is None else tensors[index]


def _stated(operator: Operator, tensors: Sequence[Tensor], name: str, slot: int) -> list[int]:
    """Return a list that older opsets have as an attribute, and newer ones as an operand. Raise if it is computed."""
    if (operand := _operand(operator, tensors, slot)) is None:
        return list(operator.options.get(name, ()))
    if (values := operand.values()) is None:
        raise ValueError(name)
    return list(values.ravel().tolist())


def quantisation(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    scales, rank = tensors[operator.reads[1]], len(tensors[operator.writes[0]].shape)
    is_uniform = scales.elements == 1 or (len(scales.shape) == 1 and operator.options.get("axis", 1) % rank != axis)
    return AxisRule({0: axis}) if is_uniform else None


def batch_normalisation(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    return None if operator.options.get("training_mode") else _with_channel_operands(operator, axis)


def _with_channel_operands(operator: Operator, axis: int) -> AxisRule:
    """The other operands have one number for each channel."""
    return AxisRule({0: axis} | dict.fromkeys(range(1, len(operator.inputs)) if axis == _CHANNELS else (), 0))


def by_channel(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    return _with_channel_operands(operator, axis) if axis < FIRST_SPATIAL else None


def _along(operator: Operator, name: str, axis: int) -> int:
    """Return a window's stride or dilation."""
    return int(operator.options[name][axis - FIRST_SPATIAL]) if name in operator.options else 1


def _window(operator: Operator, tensors: Sequence[Tensor], axis: int, taps: Sequence[int]) -> AxisRule | None:
    source, output = _shapes(operator, tensors)
    if axis == _BATCH:
        return AxisRule({0: axis})
    stride, reach = _along(operator, "strides", axis), _reach(operator, axis, taps)
    mode, total = operator.options.get("auto_pad", b""), max((output[axis] - 1) * stride + reach - source[axis], 0)
    before = {b"SAME_UPPER": total // 2, b"SAME_LOWER": total - total // 2}.get(mode, _padding(operator, axis))
    return AxisRule({0: axis}, Sliding(reach, stride, before))


def _reach(operator: Operator, axis: int, taps: Sequence[int]) -> int:
    return (taps[axis - FIRST_SPATIAL] - 1) * _along(operator, "dilations", axis) + 1


def _padding(operator: Operator, axis: int) -> int:
    return int(operator.options["pads"][axis - FIRST_SPATIAL]) if "pads" in operator.options else 0


def convolution(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Some of its output channels need those filters and biases, and all of the input."""
    if axis == _CHANNELS:
        return AxisRule({1: 0, 2: 0}) if operator.options.get("group", 1) == 1 else None
    return _window(operator, tensors, axis, tensors[operator.reads[1]].shape[FIRST_SPATIAL:])


def quantised_convolution(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    taps = tensors[operator.reads[3]].shape[FIRST_SPATIAL:]
    return None if axis == _CHANNELS else _window(operator, tensors, axis, taps)


def pool(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    if axis == _CHANNELS:
        return AxisRule({0: axis})
    return _window(operator, tensors, axis, operator.options.get("kernel_shape", ()))


def transposed_convolution(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    is_plain = "output_shape" not in operator.options and not operator.options.get("auto_pad", b"").startswith(b"SAME")
    if axis < FIRST_SPATIAL or not is_plain:
        return AxisRule({0: axis}) if axis == _BATCH else None
    stride, before = _along(operator, "strides", axis), _padding(operator, axis)
    reach = _reach(operator, axis, tensors[operator.reads[1]].shape[FIRST_SPATIAL:])
    return AxisRule({0: axis}, Enlarged(stride, max(reach - 1 - before, 0) // stride, -(-before // stride)))


def matrix_product(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    are_matrices = all(len(tensors[index].shape) > 1 for index in operator.reads)
    return axis_rules.matrix_product(operator, tensors, axis) if are_matrices else None


def gemm(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    is_flipped, addend = bool(operator.options.get(("transA", "transB")[axis])), _operand(operator, tensors, 2)
    own = axis - 2 + len(addend.shape) if addend else -1
    return AxisRule({axis: axis ^ is_flipped} | ({2: own} if addend and own >= 0 and addend.shape[own] > 1 else {}))


def quantised_product(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Only with plain weights, and with one scale and zero point for all rows."""
    weights_slot, of_the_rows = {"MatMulInteger": (1, (2,)), "QLinearMatMul": (3, (1, 2, 6, 7))}.get(
        operator.kind, (1, ())
    )
    operands = filter(None, (_operand(operator, tensors, slot) for slot in of_the_rows))
    is_matrix = not of_the_rows or len(tensors[operator.reads[weights_slot]].shape) == 2
    is_uniform = all(operand.elements == 1 for operand in operands)
    return axis_rules.all_but_the_last(operator, tensors, axis) if is_matrix and is_uniform else None


def einsum(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    equation = operator.options.get("equation", b"").decode().replace(" ", "")
    operands, result = equation.split("->")
    terms, height = operands.split(","), tensors[operator.writes[0]].shape[axis]
    if "." in equation or any(term.count(result[axis]) > 1 for term in terms):
        return None
    axes = {slot: term.index(result[axis]) for slot, term in enumerate(terms) if result[axis] in term}
    return AxisRule({slot: own for slot, own in axes.items() if tensors[operator.reads[slot]].shape[own] == height})


def attention(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Query rows need all keys and values. Causal ones depend on their place, so only their heads can be split."""
    queries, keys = (tensors[index].shape for index in operator.reads[:2])
    is_by_rows, has_heads = axis == len(queries) - 2, len(queries) == 4
    is_placed = any(
        operator.options.get(name, 0) > 0 for name in ("is_causal", "left_window_size", "right_window_size")
    )
    if any(index is not None for index in operator.inputs[_MASK_SLOT + 1 :]) or axis == len(queries) - 1:
        return None
    if is_placed if is_by_rows else queries[axis] != keys[axis]:
        return None
    axes = {0: axis} if is_by_rows else dict.fromkeys(range(3), axis)
    return _with_mask(
        axes, _operand(operator, tensors, _MASK_SLOT), _MASK_SLOT, 2 if is_by_rows else axis if has_heads else 0
    )


def multi_head_attention(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    queries, keys, padding = (_operand(operator, tensors, slot) for slot in (0, 1, 4))
    is_plain = queries and keys and len(queries.shape) == 3 and not (padding and len(padding.shape) == 3)
    if axis != 1 or not is_plain or operator.options.get("unidirectional") or any(operator.inputs[6:]):
        return None
    return _with_mask({0: axis}, _operand(operator, tensors, 5), 5, 2)


def _with_mask(axes: dict[int, int], mask: Tensor | None, slot: int, of_scores: int) -> AxisRule:
    """A mask broadcasts to the scores, whose axes are the batch, the heads, the queries and the keys."""
    own = of_scores - 4 + len(mask.shape) if mask else -1
    return AxisRule(axes | ({slot: own} if mask and own >= 0 and mask.shape[own] > 1 else {}))


def attention_scores(operator: Operator, tensors: Sequence[Tensor]) -> int:
    """Return the bytes of a score for every head, query and key. A cache's keys count too."""
    queries, result = tensors[operator.reads[0]], tensors[operator.writes[0]].shape
    if len(queries.shape) == 4:
        rows, heads = queries.shape[2], queries.shape[1]
    else:
        rows, heads = result[1], operator.options.get("q_num_heads") or operator.options.get("num_heads", 1)
    keys = None if operator.kind == "com.microsoft.Attention" else _operand(operator, tensors, 1)
    keys = tensors[operator.writes[1]] if operator.writes[1:] and len(tensors[operator.writes[1]].shape) >= 4 else keys
    columns = keys.shape[-2] if keys else rows
    return int(math.prod((result[0], heads, rows, columns)) * ELEMENT_BITS.get(queries.dtype, 32) // 8)


def softmax(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    is_along_one = operator.version >= _SOFTMAX_ALONG_ONE_AXIS
    own = operator.options.get("axis", -1 if is_along_one else 1) % len(tensors[operator.writes[0]].shape)
    return AxisRule({0: axis}) if axis < own or (axis > own and is_along_one) else None


def layer_norm(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    is_outside = axis < operator.options.get("axis", -1) % len(tensors[operator.writes[0]].shape)
    return axis_rules.elementwise(operator, tensors, axis) if is_outside else None


def reduction(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    source, output = _shapes(operator, tensors)
    named = (
        [operator.options.get("axis", 0)] if operator.kind.startswith("Arg") else _stated(operator, tensors, "axes", 1)
    )
    return axis_rules.unreduced(source, output, {own % len(source) for own in named}, axis) if named else None


def view(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """A Squeeze without axes would drop a single row too."""
    if operator.kind == "Squeeze" and not _stated(operator, tensors, "axes", 1):
        return None
    return axis_rules.reshape(operator, tensors, axis)


def transpose(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    reversed_order = range(len(tensors[operator.reads[0]].shape))[::-1]
    return AxisRule({0: operator.options.get("perm", reversed_order)[axis]})


def expand(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    source, output = _shapes(operator, tensors)
    own = axis - len(output) + len(source)
    is_stated = tensors[operator.reads[1]].role is Role.CONSTANT
    return AxisRule({0: own}) if is_stated and own >= 0 and source[own] == output[axis] else None


def sliced(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    rank = len(tensors[operator.reads[0]].shape)
    named = _stated(operator, tensors, "axes", 3) or range(len(_stated(operator, tensors, "starts", 1)))
    return None if axis in {own % rank for own in named} else AxisRule({0: axis})


def gather(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """The indices' axes stand in place of the one that is gathered along."""
    table, indices = (tensors[index].shape for index in operator.reads)
    along = operator.options.get("axis", 0) % len(table)
    if along <= axis < along + len(indices):
        return AxisRule({1: axis - along})
    return AxisRule({0: axis if axis < along else axis - len(indices) + 1})


def pad(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    rank, amounts = len(tensors[operator.reads[0]].shape), _stated(operator, tensors, "pads", 1)
    mode, (before, after) = operator.options.get("mode", b"constant"), amounts[axis::rank]
    if _operand(operator, tensors, 3) or min(before, after) < 0 or mode == b"wrap":
        return None
    return AxisRule({0: axis}, Padded(before, after, mode != b"constant") if before or after else None)


def blocks(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    size = operator.options.get("blocksize", 1)
    mapping = Enlarged(size) if operator.kind == "DepthToSpace" else Sliding(size, size)
    return None if axis == _CHANNELS else AxisRule({0: axis}, mapping if axis else None)


def resize(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Only a power of two maps a part's places without rounding, and so exactly as the whole tensor's."""
    (source, output), options = _shapes(operator, tensors), operator.options
    is_stated = all(tensors[index].role is Role.CONSTANT for index in operator.reads[1:])
    is_plain = (
        not options.get("antialias")
        and "axes" not in options
        and options.get("keep_aspect_ratio_policy", b"stretch") == b"stretch"
    )
    factor, rest = divmod(output[axis], source[axis])
    if (
        not is_stated
        or not is_plain
        or options.get("coordinate_transformation_mode", b"half_pixel") not in _SHIFT_INVARIANT
    ):
        return None
    sizes = _operand(operator, tensors, _SIZES_SLOT)
    is_exact = (sizes and sizes.elements) or _stated(operator, tensors, "scales", len(operator.inputs[:3]) - 1)[
        axis
    ] == factor
    neighbours = _NEIGHBOURS.get(options.get("mode", b"nearest"))
    if rest or factor.bit_count() != 1 or not is_exact or neighbours is None:
        return None
    return AxisRule({0: axis}, Enlarged(factor, neighbours, neighbours) if factor > 1 else None)


def its_sizes(operator: Operator, tensors: Sequence[Tensor], axis: int) -> Mapping[int, Sequence[int]]:
    sizes = _operand(operator, tensors, _SIZES_SLOT)
    return {_SIZES_SLOT: tensors[operator.writes[0]].shape} if sizes and sizes.elements else {}
