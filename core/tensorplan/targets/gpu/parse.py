"""Operators to nodes. Most become one; the parsers here are for those that become others, or several.

The upstream parsers are in common/model_builder.cc, where NewOperationParser chooses among them.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from tensorplan.graph import Role, Subgraph
from tensorplan.graph.partitions import inputs_of, outputs_of
from tensorplan.problem.layout import Shape
from tensorplan.targets.gpu import convolutions, kinds
from tensorplan.targets.gpu.builder import Builder, Values, axis_name, bhwc, element_of
from tensorplan.targets.gpu.half_weights import fp16_expanders
from tensorplan.targets.gpu.lstm import lstm
from tensorplan.targets.gpu.values import Operand, Padding, RefusalError, Value, ValueGraph, ValueKind

Parser = Callable[[Builder], None]


class Parsed(NamedTuple):
    graph: ValueGraph
    failures: dict[int, str]  # why the runtime fails on an operator. The graph has one plain task there


def parse(subgraph: Subgraph, operators: list[int], parsers: Mapping[str, Parser]) -> Parsed:
    """Build the runtime's graph. Upstream: BuildModelEnforceIO in common/model_builder.cc."""
    dropped = fp16_expanders(subgraph)
    operators = [place for place in operators if place not in dropped]
    values, failures = Values(subgraph), {}
    inputs, outputs = inputs_of(subgraph, operators), outputs_of(subgraph, operators)
    declared = set(outputs)
    for index in inputs + outputs:  # these come first among the ids
        if subgraph.tensors[index].role in (Role.RUNTIME, Role.VARIABLE):
            values[index].is_declared_output = index in declared
    for place in operators:
        builder = Builder(values, place)
        try:
            parsers.get(builder.kind, _unknown)(builder)
        except RefusalError as error:
            failures[place] = str(error)
            builder.add_opaque()
    return Parsed(values.graph, failures)


def _unknown(op: Builder) -> None:
    raise RefusalError("there is no OpenCL kernel for it")


def one_input(op: Builder) -> None:
    op.add(op.kind, [op.input(0)], [op.output()])


def _two_inputs(op: Builder) -> None:
    op.add(op.kind, [op.input(0), op.input(1)], [op.output()])


def binary(op: Builder) -> None:
    """Upstream: ElementwiseOperationParser."""
    kind = "ADD" if op.kind == "ADD_N" else op.kind
    if op.is_constant(0) or op.is_constant(1):
        slot = int(op.is_constant(1))
        shape = op.weights(slot).shape
        if len(shape) > 3 and shape[0] != 1:
            raise RefusalError(f"its constant of shape {list(shape)} has a batch")
        op.add_activated(kind, [op.input(1 - slot)], constant=constant_operand(shape))
        return
    first, second = op.input(0), op.input(1)
    if first is second and kind == "MUL":
        op.add_activated("SQUARE", [first])
    elif first is second and kind == "ADD":
        op.add_activated("MUL", [first], constant=Operand.SCALAR)
    else:
        one, other = first.shape, second.shape
        swaps = op.kind in ("ADD", "MUL") and one.h <= other.h and one.w <= other.w and one.c == other.c
        op.add_activated(kind, [second, first] if swaps else [first, second])


def constant_operand(shape: tuple[int, ...]) -> Operand:
    if set(shape) <= {1}:
        return Operand.SCALAR
    if set(shape[:-1]) <= {1}:
        return Operand.PER_CHANNEL
    return Operand.TENSOR


def quantise(op: Builder) -> None:
    """Upstream: QuantizeOperationParser."""
    op.add("ROUND", [op.input(0)], [op.output()])


def _dequantise(op: Builder) -> None:
    """Upstream: DequantizeOperationParser."""
    if op.is_constant(0):
        op.weights(0, 4)
        op.output().kind = ValueKind.CONSTANT
    elif op.input(0).kind is ValueKind.DENSIFIED:
        op.output().kind = ValueKind.DENSIFIED
    else:
        quantise(op)


def _densify(op: Builder) -> None:
    """Upstream: DensifyOperationParser."""
    op.weights(0)
    op.output().kind = ValueKind.DENSIFIED


def _pad(op: Builder) -> None:
    """Upstream: PadOperationParser.

    It takes PADV2 for zeros whatever its constant, and misreads the amounts of rank 3.
    """
    amounts, padding = op.integers(1), None
    if op.kind != "MIRROR_PAD" and len(amounts) == 8:
        padding = Padding(Shape(*amounts[::2]), Shape(*amounts[1::2]))
    op.add("PAD", [op.input(0)], [op.output()], padding=padding)


def _slice(op: Builder) -> None:
    """Upstream: SliceOperationParser and StridedSliceOperationParser."""
    strides = op.integers(3) if op.kind == "STRIDED_SLICE" else []
    axes = "".join(axis_name(op.tensor(0), axis) for axis, stride in enumerate(strides) if stride != 1)
    op.add("SLICE", [op.input(0)], [op.output()], axes=axes)


def reduce(op: Builder, *, reshapes: bool = True) -> None:
    """Upstream: ReduceOperationParser, and MeanOperationParser, which writes its result in any shape."""
    source = op.input(0)
    axes = "".join(sorted({axis_name(op.tensor(0), axis) for axis in op.integers(1)}))
    if op.options.get("keep_dims") or not reshapes:
        op.add(op.kind, [source], [op.output()], axes=axes)
        return
    reduced = op.new_value(
        source.shape._replace(**dict.fromkeys(axes, 1)), "before its reshape", element_of(op.result())
    )
    op.add(op.kind, [source], [reduced], axes=axes)
    op.add("RESHAPE", [reduced], [op.output()])


def concatenation(op: Builder, constant_ranks: tuple[int, ...] = (4,)) -> None:
    """Upstream: ConcatenationOperationParser."""
    parts: dict[Value, None] = {}
    for slot in range(len(op.operator.inputs)):
        part = op.input_or_constant(slot, *constant_ranks)
        if part in parts:
            original, part = part, op.new_value(part.shape, "repeated input", part.element)
            op.add("COPY", [original], [part])
        parts[part] = None
    op.add_activated("CONCATENATION", list(parts), axes=axis_name(op.result(), op.options.get("axis", 0)))


def pack(op: Builder, constant_ranks: tuple[int, ...] = (4,)) -> None:
    """Upstream: PackOperationParser."""
    parts = [op.input_or_constant(slot, *constant_ranks) for slot in range(len(op.operator.inputs))]
    if len(parts) == 1:
        op.add("RESHAPE", parts, [op.output()])
        return
    axis = axis_name(op.result(), op.options.get("axis", 0))
    shape = bhwc(op.result().shape)._replace(**{axis: 1})
    for slot, part in enumerate(parts):
        if part.shape != shape:
            parts[slot] = op.new_value(shape, "reshaped part", part.element)
            op.add("RESHAPE", [part], [parts[slot]])
    op.add("CONCATENATION", parts, [op.output()], axes=axis)


def _unpack(op: Builder) -> None:
    """Upstream: UnpackOperationParser."""
    whole = op.input(0)
    if len(op.operator.outputs) == 1:
        op.add("RESHAPE", [whole], [op.output()])
        return
    shape = whole.shape._replace(**{axis_name(op.tensor(0), op.options.get("axis", 0)): 1})
    parts, outputs = [], []
    for slot in range(len(op.operator.outputs)):
        is_in_shape = bhwc(op.result(slot).shape) == shape
        parts.append(op.output(slot) if is_in_shape else op.new_value(shape, "part before its reshape", whole.element))
        outputs.append(op.output(slot))
    op.add("SPLIT", [whole], parts)
    for part, output in zip(parts, outputs, strict=True):
        if part is not output:
            op.add("RESHAPE", [part], [output])


def _split(op: Builder) -> None:
    """Upstream: SplitOperationParser and SplitVOperationParser."""
    whole = op.input(1 if op.kind == "SPLIT" else 0)
    op.add("SPLIT" if len(op.operator.writes) > 1 else "RESHAPE", [whole], op.outputs() or [op.output()])


def _select(op: Builder) -> None:
    """Upstream: SelectV2OperationParser."""
    op.add("SELECT", [op.input_or_constant(slot) for slot in range(3)], [op.output()])


def _gather(op: Builder) -> None:
    """Upstream: GatherOperationParser."""
    op.add("GATHER", [op.input(0), *([] if op.is_constant(1) else [op.input(1)])], [op.output()])


PARSERS: dict[str, Parser] = {
    **dict.fromkeys(kinds.ONE_INPUT, one_input),
    **dict.fromkeys(kinds.BINARY | {"ADD_N"}, binary),
    **dict.fromkeys(kinds.WITHOUT_KERNEL, _unknown),
    **dict.fromkeys(kinds.PADS, _pad),
    **dict.fromkeys(kinds.POOLS, convolutions.pooling),
    **dict.fromkeys(kinds.REDUCTIONS, reduce),
    **dict.fromkeys(kinds.SELECTS, _select),
    **dict.fromkeys(kinds.SLICES, _slice),
    **dict.fromkeys(("MaxUnpooling2D", "Resampler"), _two_inputs),
    **dict.fromkeys(("SPLIT", "SPLIT_V"), _split),
    **dict.fromkeys(("TRANSPOSE_CONV", "Convolution2DTransposeBias"), convolutions.transposed),
    "BATCH_MATMUL": convolutions.batch_matmul,
    "CONCATENATION": concatenation,
    "CONV_2D": convolutions.convolution,
    "DENSIFY": _densify,
    "DEPTHWISE_CONV_2D": convolutions.depthwise,
    "DEQUANTIZE": _dequantise,
    "FULLY_CONNECTED": convolutions.fully_connected,
    "GATHER": _gather,
    "LSTM": lstm,
    "MEAN": partial(reduce, reshapes=False),
    "MaxPoolingWithArgmax2D": convolutions.pooling_with_indices,
    "PACK": pack,
    "QUANTIZE": quantise,
    "UNPACK": _unpack,
}
