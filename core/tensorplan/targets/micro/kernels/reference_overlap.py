"""How far below an input an operator's output must start, for the two to share bytes, with the reference kernels.

They write their output from front to back. So the distance is the most by which the bytes written ever run ahead of
the lowest input byte that is still to be read.
"""

import math

from tensorplan._support.units import ELEMENT_BITS
from tensorplan.graph import Tensor
from tensorplan.graph.operators.axis_rules import pad_amounts
from tensorplan.targets.micro.kernels.call import Call
from tensorplan.targets.micro.kernels.window import Geometry

# Each maps to the number of leading inputs that it reads element by element.
ELEMENTWISE = {
    kind: slots
    for slots, kinds in {
        1: "ABS CAST CEIL COS DEQUANTIZE ELU EXP FLOOR HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG PRELU QUANTIZE RELU "
        "RELU6 ROUND RSQRT SIN SQRT SQUARE TANH",
        2: "ADD DIV MAXIMUM MINIMUM MUL SQUARED_DIFFERENCE SUB",
    }.items()
    for kind in kinds.split()
}
PADS = ("PAD", "PADV2")
_WINDOWED = ("AVERAGE_POOL_2D", "CONV_2D", "DEPTHWISE_CONV_2D", "L2_POOL_2D", "MAX_POOL_2D")
_ELEMENT_BYTES = {dtype: ELEMENT_BITS[dtype] // 8 for dtype in ("int8", "uint8", "int16", "int32", "float32")}


def distance(call: Call, slot: int) -> int | None:
    kind, source, output = call.operator.kind, call.input(slot), call.output
    if call.operator.is_custom or source.dtype not in _ELEMENT_BYTES or output.dtype not in _ELEMENT_BYTES:
        return None
    if slot < ELEMENTWISE.get(kind, 0):
        return _elementwise(source, output)
    if source.dtype != output.dtype:
        return None
    if kind == "CONCATENATION":
        return _joined(call, slot)
    if slot != 0:
        return None
    if kind == "SLICE" or (kind == "STRIDED_SLICE" and _runs_forwards(call)):  # every element moves towards the start
        return 0
    elements = Geometry.of(call).lead() if kind in _WINDOWED else _padded(call) if kind in PADS else None
    return None if elements is None else elements * _ELEMENT_BYTES[output.dtype]


def _runs_forwards(call: Call) -> bool:
    """It copies runs with memcpy, which must work from front to back."""
    strides = call.input(3).values()
    return strides is not None and bool((strides > 0).all())


def _elementwise(source: Tensor, output: Tensor) -> int | None:
    read, written = _ELEMENT_BYTES[source.dtype], _ELEMENT_BYTES[output.dtype]
    if source.elements != output.elements:
        return None  # it is broadcast, so it is read again and again
    if source.dtype != output.dtype and min(read, written) > 1:
        return None  # a compiler may reorder accesses of two types, unless one is a character type
    return max(0, (output.elements - 1) * (written - read))


def _joined(call: Call, slot: int) -> int | None:
    """Return where an input ends up, if it stays in one piece. There, or higher, memcpy moves it safely.

    That needs a memcpy that works from front to back, as those of newlib and glibc do.
    """
    axis = call.operator.options.get("axis", 0) % len(call.output.shape)
    if math.prod(call.output.shape[:axis]) != 1:
        return None
    return sum(call.input(earlier).nbytes or 0 for earlier in range(slot))


def _padded(call: Call) -> int | None:
    """Return how far a PAD moves its last element, which moves the furthest."""
    source, output = call.input(0).shape, call.output.shape
    if (amounts := pad_amounts(call.operator, call.tensors)) is None:
        return None
    axes = list(zip(source, amounts, strict=True))
    moves = ((before + length - 1) * math.prod(output[axis + 1 :]) for axis, (length, (before, _)) in enumerate(axes))
    return int(sum(moves)) - (math.prod(source) - 1)
