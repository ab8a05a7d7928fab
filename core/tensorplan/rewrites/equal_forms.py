"""Other ways to compute an operator, with the same values. Each adds its operators, or raises NoFormError."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tensorplan.graph import Operator, Quantisation, Role
from tensorplan.rewrites.builder import new_storage
from tensorplan.rewrites.views import HIGHEST_RANK, NoFormError, Shape, ViewBuilder, grouped, joined, widened

Form = Callable[[ViewBuilder, Operator], None]


def as_it_is(builder: ViewBuilder, operator: Operator) -> None:
    builder.operators.append(operator)


def reshape(builder: ViewBuilder, operator: Operator) -> None:
    """Also for SQUEEZE and EXPAND_DIMS, and for a shape that is computed."""
    builder.reshape(operator.reads[0], operator.writes[0])


def elementwise(builder: ViewBuilder, operator: Operator, rank: int | None = None, most: int = HIGHEST_RANK) -> None:
    """Give all operands one rank, by default the result's, with at most so many axes that are not 1."""
    result = builder.shape(operator.writes[0])
    operands = narrowed_operands(builder, operator)
    shapes = [widened(builder.shape(index), len(result)) for index in operands]
    groups = grouped(result, lambda one, other: all((own[one] == 1) == (own[other] == 1) for own in shapes), most)
    rank = rank or len(groups)
    inputs = [builder.viewed(index, joined(shape, groups, rank)) for index, shape in zip(operands, shapes, strict=True)]
    builder.compute(operator, inputs, joined(result, groups, rank))


def narrowed_operands(builder: ViewBuilder, operator: Operator) -> list[int]:
    """Let a constant keep one element along each axis where all are equal, if the other operand has that axis."""
    operands = operator.reads
    if len(operands) != 2 or builder.is_constant(operands[0]) == builder.is_constant(operands[1]):
        return operands
    slot = int(builder.is_constant(operands[1]))
    values = whole = builder.values(operands[slot])
    other = widened(builder.shape(operands[1 - slot]), whole.ndim)
    for axis in range(-whole.ndim, 0):
        if values.shape[axis] == other[axis] > 1 and (values == (first := values.take([0], axis))).all():
            values = first
    if values is not whole:
        operands[slot] = builder.with_values(operands[slot], values)
    return operands


def concatenation(builder: ViewBuilder, operator: Operator) -> None:
    """In rank 4. A tensor of rank 3 gets its new axis where a GPU has it anyway."""
    result = builder.shape(operator.writes[0])
    axis = operator.options.get("axis", 0) % len(result)
    groups = [[0], [], [1], [2]] if len(result) == 3 else grouped(result, lambda one, other: axis not in (one, other))
    inputs = [builder.viewed(index, joined(builder.shape(index), groups)) for index in operator.reads]
    builder.compute(operator, inputs, joined(result, groups), axis=_place_of(axis, groups))


def pack(builder: ViewBuilder, operator: Operator) -> None:
    result = builder.shape(operator.writes[0])
    axis = operator.options.get("axis", 0) % len(result)
    parts = tuple(builder.viewed(index, (*result[:axis], 1, *result[axis + 1 :])) for index in operator.reads)
    builder.remember(builder.operators[-len(parts) :] if len(result) > HIGHEST_RANK else ())
    concatenation(builder, Operator("CONCATENATION", parts, operator.outputs, {"axis": axis}))


def _place_of(axis: int, groups: Sequence[Sequence[int]]) -> int:
    """Return where an axis lies in a shape of rank 4 that is made of these groups."""
    for place, group in enumerate(groups, HIGHEST_RANK - len(groups)):
        if axis in group:
            return place
    raise NoFormError


def transpose(builder: ViewBuilder, operator: Operator) -> None:
    """Join the axes that stay neighbours. If more than four are left, move one at a time."""
    source, output = operator.reads[0], operator.writes[0]
    shape = builder.shape(source)
    now = [axis for axis, size in enumerate(shape) if size != 1]
    wanted = [axis for axis in map(int, builder.values(operator.reads[1]) % len(shape)) if shape[axis] != 1]
    while now != wanted:
        goal = wanted
        if len(_runs(now, goal)) > HIGHEST_RANK:
            place = next(place for place, axis in enumerate(now) if axis != wanted[place])
            run = next(run for run in _runs(now[place:], wanted[place:]) if run[0] == wanted[place])
            goal = [*now[:place], *run, *(axis for axis in now[place:] if axis not in run)]
        before = _runs(now, goal)
        after = sorted(before, key=lambda run: goal.index(run[0]))
        spare = HIGHEST_RANK - len(before)
        order = [*range(spare), *(spare + before.index(run) for run in after)]
        inputs = [builder.viewed(source, joined(shape, before)), builder.constant(order)]
        builder.run("TRANSPOSE", inputs, source := builder.like(output, joined(shape, after)))
        now = goal
    builder.reshape(source, output)


def _runs(now: Sequence[int], goal: Sequence[int]) -> list[list[int]]:
    """Cut the axes into runs that are in both orders."""
    runs: list[list[int]] = []
    for axis in now:
        if runs and goal.index(axis) == goal.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def plain_slice(builder: ViewBuilder, operator: Operator) -> None:
    source, output = operator.reads[0], operator.writes[0]
    _slice(builder, source, builder.values(operator.reads[1]).tolist(), builder.shape(output), output)


def strided_slice(builder: ViewBuilder, operator: Operator) -> None:
    """One with strides of 1 is a SLICE. Its result may have lost axes, or gained some."""
    source, options = operator.reads[0], operator.options
    begins, ends, strides = (builder.values(index).tolist() for index in operator.reads[1:])
    if set(strides) != {1} or any(options.get(name) for name in ("ellipsis_mask", "new_axis_mask", "offset")):
        raise NoFormError
    starts, sizes = [0] * len(builder.shape(source)), list(builder.shape(source))
    for axis, (begin, end) in enumerate(zip(begins, ends, strict=True)):
        masked = [options.get(f"{name}_mask", 0) >> axis & 1 for name in ("begin", "end", "shrink_axis")]
        taken = range(sizes[axis])[None if masked[0] else begin : None if masked[1] or masked[2] else end]
        starts[axis], sizes[axis] = taken.start, 1 if masked[2] else len(taken)
    _slice(builder, source, starts, tuple(sizes), operator.writes[0])


def split(builder: ViewBuilder, operator: Operator) -> None:
    """SPLIT, SPLIT_V and UNPACK are a slice for each part."""
    source = operator.reads[operator.kind == "SPLIT"]
    shape, start = builder.shape(source), 0
    if operator.kind == "UNPACK":
        axis = operator.options.get("axis", 0) % len(shape)
    else:
        axis = builder.values(operator.reads[0 if operator.kind == "SPLIT" else 2]).item() % len(shape)
    for output in operator.writes:
        size = 1 if operator.kind == "UNPACK" else builder.shape(output)[axis]
        starts = [start * (own == axis) for own in range(len(shape))]
        _slice(builder, source, starts, (*shape[:axis], size, *shape[axis + 1 :]), output)
        start += size


def _slice(builder: ViewBuilder, source: int, starts: Sequence[int], sizes: Shape, output: int) -> None:
    """An axis that is taken whole joins the one before it."""
    shape = builder.shape(source)
    groups = grouped(shape, lambda _, other: sizes[other] == shape[other])
    begin = [starts[group[0]] * math.prod(shape[axis] for axis in group[1:]) for group in groups]
    begin = [0] * (HIGHEST_RANK - len(groups)) + begin
    inputs = builder.viewed(source, joined(shape, groups)), *map(builder.constant, (begin, joined(sizes, groups)))
    builder.compute(Operator("SLICE", (), (output,)), inputs, joined(sizes, groups))


def pad(builder: ViewBuilder, operator: Operator, most: int = HIGHEST_RANK) -> None:
    source, result = operator.reads[0], builder.shape(operator.writes[0])
    amounts = builder.values(operator.reads[1]).tolist()
    groups = grouped(result, lambda one, other: not any((*amounts[one], *amounts[other])), most)
    amounts = [[0, 0]] * (HIGHEST_RANK - len(groups)) + [amounts[group[0]] for group in groups]
    inputs = builder.viewed(source, joined(builder.shape(source), groups)), builder.constant(amounts)
    builder.compute(operator, (*inputs, *operator.inputs[2:]), joined(result, groups))


def tile(builder: ViewBuilder, operator: Operator) -> None:
    """Also for BROADCAST_TO."""
    source, result = operator.reads[0], builder.shape(operator.writes[0])
    shape = widened(builder.shape(source), len(result))
    groups = grouped(result, lambda one, other: shape[other] == result[other] and shape[one] == result[one])
    before, after = joined(shape, groups), joined(result, groups)
    inputs = builder.viewed(source, before), builder.constant(np.floor_divide(after, before))
    builder.compute(Operator("TILE", (), operator.outputs), inputs, after)


def reduction(builder: ViewBuilder, operator: Operator) -> None:
    shape = builder.shape(operator.reads[0])
    axes = set((builder.values(operator.reads[1]) % len(shape)).ravel().tolist())
    groups = grouped(shape, lambda one, other: (one in axes) == (other in axes))
    places = sorted({_place_of(group[0], groups) for group in groups if group[0] in axes})
    if not places:
        reshape(builder, operator)
        return
    inputs = builder.viewed(operator.reads[0], joined(shape, groups)), builder.constant(places)
    result = [1 if axis in axes else size for axis, size in enumerate(shape)]
    builder.compute(operator, inputs, joined(result, groups), keep_dims=True)


def softmax(builder: ViewBuilder, operator: Operator) -> None:
    shape = _with_rows_joined(builder.shape(operator.reads[0]), kept=2)
    builder.compute(operator, [builder.viewed(operator.reads[0], shape)], shape)


def _with_rows_joined(shape: Shape, kept: int) -> Shape:
    """Return it in rank 4, with all but the last axes as one."""
    return widened((math.prod(shape[:-kept]), *widened(shape[-kept:], kept)), HIGHEST_RANK)


def fully_connected(builder: ViewBuilder, operator: Operator) -> None:
    """Flatten the input as the operator itself does."""
    source, (units, depth) = operator.reads[0], builder.shape(operator.reads[1])
    rows = builder.tensors[source].elements // depth
    builder.compute(operator, (builder.viewed(source, (rows, depth)), *operator.inputs[1:]), (rows, units))


def with_bias_apart(builder: ViewBuilder, operator: Operator) -> None:
    """Quantised sums would round twice, so this is for floats."""
    output = operator.writes[0]
    if len(operator.reads) != 3 or builder.tensors[output].dtype != "float32":
        raise NoFormError
    product, activation = builder.like(output, builder.shape(output)), "fused_activation_function"
    without_bias = replace(operator, inputs=(*operator.inputs[:2], None), outputs=(product,))
    fully_connected(builder, replace(without_bias, options={**operator.options, activation: "NONE"}))
    options = {activation: operator.options.get(activation, "NONE")}
    elementwise(builder, Operator("ADD", (product, operator.reads[2]), (output,), options), HIGHEST_RANK)


def with_int8_weights(builder: ViewBuilder, operator: Operator) -> None:
    """Store 4-bit weights in 8 bits. The first of a pair is in the low bits."""
    weights = builder.tensors[operator.reads[1]]
    if weights.dtype != "int4" or not weights.quantisation or not weights.storage or weights.storage.data is None:
        raise NoFormError
    packed = weights.storage.data.view(np.int8)
    values = np.stack([packed << 4 >> 4, packed >> 4], axis=-1).ravel()[: weights.elements].reshape(weights.shape)
    unpacked = builder.constant(values, "int8", weights.quantisation)
    builder.operators.append(replace(operator, inputs=(operator.inputs[0], unpacked, *operator.inputs[2:])))


def matrix_product(builder: ViewBuilder, operator: Operator) -> None:
    """Join the batches. A constant with none becomes the second operand, by transposing everything if need be."""
    (left, right), output = operator.reads, operator.writes[0]
    shapes, result = [builder.shape(left), builder.shape(right)], builder.shape(output)
    batches, (adj_x, adj_y) = [math.prod(shape[:-2]) for shape in shapes], map(operator.options.get, ("adj_x", "adj_y"))
    if builder.is_constant(right) and batches[1] == 1:
        matrix = builder.values(right).reshape(shapes[1][-2:])
        weights = builder.with_values(right, matrix.T if adj_y else matrix)
        inputs = builder.viewed(left, _with_rows_joined(shapes[0], 2)), weights
        builder.compute(operator, inputs, _with_rows_joined(result, 2), adj_y=False)
    elif builder.is_constant(left) and batches[0] == 1 and not adj_y:
        matrix = builder.values(left).reshape(shapes[0][-2:])
        columns = _swapped(builder, builder.viewed(right, _with_rows_joined(shapes[1], 2)))
        product = builder.like(output, (*builder.shape(columns)[:-1], result[-2]))
        inputs = columns, builder.with_values(left, matrix if adj_x else matrix.T)
        builder.compute(replace(operator, outputs=(product,)), inputs, builder.shape(product), adj_x=False)
        builder.reshape(_swapped(builder, product), output)
    elif batches[0] == batches[1] == math.prod(result[:-2]):
        operands = [builder.viewed(index, _with_rows_joined(builder.shape(index), 2)) for index in (left, right)]
        builder.compute(operator, operands, _with_rows_joined(result, 2))
    else:
        raise NoFormError


def _swapped(builder: ViewBuilder, matrices: int) -> int:
    *batch, rows, columns = builder.shape(matrices)
    result = builder.like(matrices, (*batch, columns, rows))
    builder.run("TRANSPOSE", [matrices, builder.constant([0, 1, 3, 2])], result)
    return result


def gather(builder: ViewBuilder, operator: Operator) -> None:
    """Gather by a flat list of indices. If that takes everything in order, it is a reshape."""
    (source, indices), shape = operator.reads, builder.shape(operator.reads[0])
    first = operator.options.get("axis", 0) % len(shape)
    last = first + (builder.shape(indices)[-1] if operator.kind == "GATHER_ND" else 1)
    count, places = builder.tensors[indices].elements // (last - first), math.prod(shape[first:last])
    if operator.options.get("batch_dims"):
        raise NoFormError
    if builder.is_constant(indices):
        coordinates = builder.values(indices).reshape(count, -1).T
        flat = np.ravel_multi_index(tuple(coordinates), shape[first:last], mode="wrap")
        if np.array_equal(flat, np.arange(places)):
            reshape(builder, operator)
            return
        indices = builder.constant(flat)
    elif last - first > 1:
        raise NoFormError
    before, after = math.prod(shape[:first]), math.prod(shape[last:])
    inputs = builder.viewed(source, (1, before, places, after)), builder.viewed(indices, (count,))
    builder.compute(Operator("GATHER", (), operator.outputs, {"axis": 2}), inputs, (1, before, count, after))


def expanded(builder: ViewBuilder, operator: Operator) -> None:
    """Store weights as DENSIFY or DEQUANTIZE gives them."""
    source, output = builder.tensors[operator.reads[0]], builder.tensors[operator.writes[0]]
    values = builder.values(operator.reads[0])
    if operator.kind == "DEQUANTIZE" and source.quantisation:
        values = _dequantised(values, source.quantisation)
    storage = new_storage(values.astype(output.dtype).tobytes())
    builder.tensors[operator.writes[0]] = replace(output, role=Role.CONSTANT, storage=storage)


def _dequantised(values: np.ndarray, quantisation: Quantisation) -> np.ndarray:
    shape = [-1 if axis == quantisation.axis else 1 for axis in range(values.ndim)]
    zero_points = quantisation.zero_points.reshape(shape) if quantisation.zero_points.size else 0
    return np.asarray((values.astype(np.int64) - zero_points).astype(np.float32) * quantisation.scales.reshape(shape))


ELEMENTWISE: tuple[Form, ...] = (elementwise, partial(elementwise, rank=4), partial(elementwise, rank=4, most=3))
FORMS: dict[str, tuple[Form, ...]] = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), (reshape,)),
    **dict.fromkeys(("SPLIT", "SPLIT_V", "UNPACK"), (split,)),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD"), (pad, partial(pad, most=3))),
    **dict.fromkeys(("TILE", "BROADCAST_TO"), (tile,)),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"), (reduction,)),
    **dict.fromkeys(("GATHER", "GATHER_ND"), (gather,)),
    **dict.fromkeys(("DENSIFY", "DEQUANTIZE"), (expanded, *ELEMENTWISE)),
    "BATCH_MATMUL": (matrix_product,),
    "CONCATENATION": (concatenation,),
    "FULLY_CONNECTED": (fully_connected, with_bias_apart, with_int8_weights),
    "PACK": (pack,),
    "SLICE": (plain_slice,),
    "SOFTMAX": (softmax,),
    "STRIDED_SLICE": (strided_slice,),
    "TRANSPOSE": (transpose,),
}
