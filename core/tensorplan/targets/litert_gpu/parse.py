"""The operators that become other nodes than in the delegate. The upstream parsers are in tflite/model_builder.cc."""

from functools import partial

from tensorplan.problem.layout import Shape
from tensorplan.targets.gpu import parse
from tensorplan.targets.gpu.builder import Builder, axis_name, bhwc, element_of
from tensorplan.targets.gpu.kinds import SLICES
from tensorplan.targets.gpu.values import RefusalError, Value, ValueKind
from tensorplan.targets.litert_gpu import kinds


def _reshaped(op: Builder, value: Value, shape: Shape) -> Value:
    result = op.new_value(shape, "reshaped input", value.element)
    op.add("RESHAPE", [value], [result])
    return result


def _add_reshaped(op: Builder, kind: str, inputs: list[Value], shape: Shape, axes: str = "") -> None:
    """Add a node whose result has this shape, and a RESHAPE from that to the operator's."""
    result = op.new_value(shape, "before its reshape", element_of(op.result()))
    op.add(kind, inputs, [result], axes=axes)
    op.add_activated("RESHAPE", [result])


def _aligned(shape: tuple[int, ...]) -> Shape:
    """Return a shape as broadcasting sees it, with its last axis as the channels and the one before as the width."""
    return bhwc(shape) if len(shape) > 4 else Shape(*(1, 1, 1, 1, *shape)[-4:])


def _binary(op: Builder) -> None:
    """Upstream: ElementwiseOperationParser."""
    kind = "ADD" if op.kind == "ADD_N" else op.kind
    if op.is_constant(0) or op.is_constant(1):
        slot = int(op.is_constant(1))
        constant, inputs = op.weights(slot), [op.input(1 - slot)]
        if element_of(constant) and not constant.quantisation and constant.elements > 1:
            op.add_activated(kind, [*inputs, op.input_or_constant(slot)])
        else:
            op.add_activated(kind, inputs, constant=parse.constant_operand(constant.shape))
        return
    if op.operator.inputs[0] == op.operator.inputs[1]:
        parse.binary(op)
        return
    one, other = shapes = [_aligned(op.tensor(slot).shape) for slot in range(2)]
    swaps = kind in ("ADD", "MUL") and one.c == other.c and all(a <= b for a, b in zip(one, other, strict=True))
    slots = (1, 0) if swaps else (0, 1)
    inputs = [op.input(slot) for slot in slots]
    if len(op.tensor(0).shape) == len(op.tensor(1).shape):
        op.add_activated(kind, inputs)
        return
    inputs = [_reshaped(op, value, shapes[slot]) for slot, value in zip(slots, inputs, strict=True)]
    _add_reshaped(op, kind, inputs, _aligned(op.result().shape))


def _arg_max(op: Builder) -> None:
    """Upstream: ArgMaxOperationParser."""
    parse.reduce(op, reshapes=len(op.tensor(0).shape) != len(op.result().shape))


def _convolution(op: Builder) -> None:
    if op.has(2):
        op.weights(2)  # it aborts on a bias that is computed
    parse.PARSERS[op.kind](op)


def _fully_connected(op: Builder) -> None:
    """Upstream: FullyConnectedOperationParser. No rewrite folds anything into quantised weights."""
    source, weights = op.input(0), op.tensor(1)
    if op.is_constant(1) and weights.dtype in ("int8", "int4", "int2"):
        op.add_activated("QUANTISED_FULLY_CONNECTED", [source])
        return
    inputs = [source] if op.is_constant(1) else [source, op.input(1)]
    kind = "FULLY_CONNECTED" if op.is_constant(1) and source.shape.h == source.shape.w == 1 else "CONV_2D"
    shape = source.shape._replace(c=bhwc(weights.shape).b)
    if shape == bhwc(op.result().shape):
        op.add_activated(kind, inputs)
        return
    product = op.new_value(shape, "before its reshape")
    op.add_activated(kind, inputs, result=product)
    op.add("RESHAPE", [product], [op.output()])


def _batch_matmul(op: Builder) -> None:
    """The kernel knows no batch, so that is folded into the height. Upstream: BatchedMatMulOperationParser."""
    if op.is_constant(1) and len(op.tensor(1).shape) == 2:
        op.add("FULLY_CONNECTED", [op.input(0)], [op.output()])
        return
    inputs, result = [op.input(0), op.input_or_constant(1)], op.output()
    inputs = [
        value if value.shape.b == 1 else _reshaped(op, value, _without_batch(op.tensor(slot).shape))
        for slot, value in enumerate(inputs)
    ]
    transposed = "".join(side for side in "xy" if op.options.get(f"adj_{side}"))
    if result.shape.b == 1:
        op.add(op.kind, inputs, [result], axes=transposed)
    else:
        _add_reshaped(op, op.kind, inputs, _without_batch(op.result().shape), transposed)


def _without_batch(shape: tuple[int, ...]) -> Shape:
    b, h, w, c = _aligned(shape)
    return Shape(1, b * h, w, c)


def _transpose(op: Builder) -> None:
    """Upstream: TransposeOperationParser."""
    moved = (axis_name(op.tensor(0), axis) for axis, source in enumerate(op.integers(1)) if axis != source)
    op.add(op.kind, [op.input(0)], [op.output()], axes="".join(moved))


def _gather(op: Builder) -> None:
    """The kernel wants its indices as channels. Upstream: GatherOperationParser."""
    if op.is_constant(1):
        op.add(op.kind, [op.input_or_constant(0)], [op.output()])
        return
    indices = _as_channels(op, 1)
    op.add(op.kind, [op.input_or_constant(0), indices], [op.output()])


def _cast(op: Builder) -> None:
    """An output that is cast keeps its type. Upstream: ReserveGraphTensors in common/gpu_model_util.cc."""
    parse.one_input(op)
    if op.output().is_declared_output and op.result().dtype == "float32":
        op.output().element = "float32"


def _update_slice(op: Builder) -> None:
    """Upstream: DynamicUpdateSliceOperationParser."""
    inputs = [op.input_or_constant(slot) for slot in range(2)]
    op.add(op.kind, [*inputs, _as_channels(op, 2)], [op.output()])


def _as_channels(op: Builder, slot: int) -> Value:
    return _reshaped(op, op.input(slot), Shape(1, 1, 1, op.tensor(slot).elements))


def _dequantise(op: Builder) -> None:
    """Upstream: DequantizeOperationParser."""
    if op.is_constant(0):
        op.output().kind = ValueKind.CONSTANT
    else:
        parse.quantise(op)


def _slice(op: Builder) -> None:
    """Upstream: RemoveIdentityStridedSlice in common/transformations/remove_noop.cc, which fails in this case."""
    parse.PARSERS[op.kind](op)
    if op.tensor(0).shape == op.result().shape and op.is_read_beside_its_input():
        raise RefusalError("it takes all of a tensor that another operator reads beside its result")


def _attention(op: Builder) -> None:
    """Upstream: MakeScaledDotProductAttention in common/selectors/operation_selector.cc.

    Where it has one kernel for the whole, this counts too much.
    """
    query, key, value = (op.input(slot) for slot in range(3))
    (batch, rows, heads, depth), (_, columns, shared, _) = query.shape, key.shape

    def node(kind: str, inputs: list[Value], purpose: str, *shape: int) -> Value:
        axes = "hwc" if kind == "TRANSPOSE" else ""
        return op.add(kind, inputs, [op.new_value(Shape(1, *shape), purpose)], axes=axes).outputs[0]

    query = node("TRANSPOSE", [query], "queries", batch * heads, rows, depth)
    key = node("TRANSPOSE", [key], "keys", batch * shared, depth, columns)
    value = node("TRANSPOSE", [value], "values", batch * shared, columns, depth)
    scores = node("BATCH_MATMUL", [query, key], "scores", batch * heads, rows, columns)
    if op.has(3):
        scores = node("ADD", [scores, op.input_or_constant(3)], "masked scores", *scores.shape[1:])
    weights = node("SOFTMAX", [scores], "weights", *scores.shape[1:])
    op.add("TRANSPOSE", [node("BATCH_MATMUL", [weights, value], "heads", *query.shape[1:])], [op.output()])


def _on_all_inputs(op: Builder) -> None:
    slots = [slot for slot in range(len(op.operator.inputs)) if op.has(slot)]
    op.add(op.kind, list(dict.fromkeys(op.input_or_constant(slot) for slot in slots)), op.outputs())


PARSERS: dict[str, parse.Parser] = {
    **parse.PARSERS,
    **dict.fromkeys(kinds.ONE_INPUT | {"EMBEDDING_LOOKUP"}, parse.one_input),
    **dict.fromkeys(kinds.BINARY | {"ADD_N"}, _binary),
    **dict.fromkeys(kinds.REDUCTIONS, parse.reduce),
    **dict.fromkeys(kinds.OPAQUE, _on_all_inputs),
    **dict.fromkeys(SLICES, _slice),
    kinds.ATTENTION: _attention,
    "ARG_MAX": _arg_max,
    "BATCH_MATMUL": _batch_matmul,
    "CAST": _cast,
    "CONCATENATION": partial(parse.concatenation, constant_ranks=()),
    "CONV_2D": _convolution,
    "DEQUANTIZE": _dequantise,
    "DYNAMIC_UPDATE_SLICE": _update_slice,
    "FULLY_CONNECTED": _fully_connected,
    "GATHER": _gather,
    "PACK": partial(parse.pack, constant_ranks=()),
    "TRANSPOSE": _transpose,
}
