"""What LiteRT's built-in kernels allocate beside their operands.

Each rule follows the Prepare function of the file in kernels/ that it names.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tensorplan._support.integers import round_up
from tensorplan._support.units import ELEMENT_BITS
from tensorplan.graph import Operator, Role, Tensor
from tensorplan.targets.interpreter.target import Setup

_WORD = 4  # a float, or a 32-bit accumulator
_SMALL_INTEGERS = ("int8", "uint8", "int4")
_PHONE_IM2COL_LIMIT = 1 << 30  # kMaxIm2colBufferSizeMobile
_MOST_PACKED_FLOATS = 3 << 19  # Eigen sizes its blocks by the processor's caches, so most take far fewer


class Place(Enum):
    ARENA = auto()  # planned, and alive only while the operator runs
    PERSISTENT = auto()  # in the second arena
    HEAP = auto()  # an allocation of its own, which is kept
    SHORT_LIVED = auto()  # an allocation that is freed when the operator ends; its size is the most that it could be
    DROPPED = auto()  # too large for a phone, where a slower kernel does without it
    REFUSED = auto()  # too large for a phone, and no kernel does without it


class Temporary(NamedTuple):
    purpose: str
    nbytes: int
    place: Place = Place.ARENA


class _Call(NamedTuple):
    operator: Operator
    inputs: Sequence[Tensor]  # those that are not left out
    output: Tensor
    setup: Setup

    @property
    def is_hybrid(self) -> bool:
        return self.output.dtype == "float32" and self.inputs[1].dtype in _SMALL_INTEGERS

    def is_too_large(self, im2col_bytes: int) -> bool:
        return self.setup.is_phone and im2col_bytes >= _PHONE_IM2COL_LIMIT


def temporaries(operator: Operator, tensors: Sequence[Tensor], setup: Setup) -> list[Temporary]:
    rule = None if operator.is_custom else _RULES.get(operator.kind)
    if rule is None or len(operator.reads) < 2 or not operator.writes:
        return []
    call = _Call(operator, [tensors[index] for index in operator.reads], tensors[operator.writes[0]], setup)
    try:
        return [temporary for temporary in rule(call) if temporary.nbytes]
    except (IndexError, ValueError, ZeroDivisionError):  # the operands have ranks that the kernel would refuse
        return []


def packed_operands(operator: Operator, tensors: Sequence[Tensor]) -> int:
    """Estimate the buffers into which a quantised matrix product packs both sides. All operators reuse them."""
    if operator.kind not in ("CONV_2D", "FULLY_CONNECTED") or len(operator.reads) < 2 or not operator.writes:
        return 0
    weights, output = tensors[operator.reads[1]], tensors[operator.writes[0]]
    if weights.dtype not in _SMALL_INTEGERS or not weights.shape or not weights.shape[0]:
        return 0
    rows, depth = output.elements // weights.shape[0], round_up(weights.elements // weights.shape[0], 16)
    return (rows + weights.shape[0]) * depth if rows > 1 else 0


def _element_bytes(tensor: Tensor) -> int:
    return max(ELEMENT_BITS.get(tensor.dtype, 8) // 8, 1)


def _convolution(call: _Call) -> Iterator[Temporary]:
    """conv.cc. Unless the window is one pixel, every window of the input is copied into a row of one matrix."""
    source, weights = call.inputs[:2]
    filters, height, width, channels = weights.shape
    steps = [size for name, size in call.operator.options.items() if name.startswith(("stride_", "dilation_"))]
    pixels = call.output.elements // filters
    is_per_channel = weights.quantisation is not None and len(set(weights.quantisation.scales.tolist())) > 1
    is_dilated = any(size > 1 for name, size in call.operator.options.items() if name.startswith("dilation_"))
    im2col = pixels * height * width * channels * _element_bytes(weights if call.is_hybrid else source)
    im2col = im2col if max(height, width, *steps) > 1 else 0
    if call.setup.threads > 1 and weights.dtype == "float32" and not is_dilated and weights.role is Role.CONSTANT:
        # Eigen convolves, with no im2col buffer but with blocks for each thread.
        yield Temporary("transposed weights", weights.nbytes or 0, Place.PERSISTENT)
        yield Temporary("packed blocks", call.setup.threads * _WORD * _MOST_PACKED_FLOATS + im2col, Place.SHORT_LIVED)
    elif call.is_too_large(im2col) and (is_per_channel or not call.is_hybrid):
        yield Temporary("im2col", im2col, Place.REFUSED if is_dilated else Place.DROPPED)
    else:
        yield Temporary("im2col", im2col)
        yield from _packed_floats(call, pixels)
    if call.is_hybrid:
        rows = source.elements // channels
        yield Temporary("quantised input", source.elements)
        yield Temporary("scaling factors", _WORD * rows)
        yield Temporary("accumulators", _WORD * call.output.elements)
        if is_per_channel:
            yield Temporary("input offsets", _WORD * rows)
            yield Temporary("row sums", _WORD * filters, Place.PERSISTENT)


def _convolution_3d(call: _Call) -> Iterator[Temporary]:
    """conv3d.cc."""
    *window, channels, filters = call.inputs[1].shape
    nbytes = _WORD * call.output.elements // filters * math.prod(window) * channels
    if math.prod(window) > 1:
        yield Temporary("im2col", nbytes, Place.DROPPED if call.is_too_large(nbytes) else Place.ARENA)


def _packed_floats(call: _Call, rows: int) -> Iterator[Temporary]:
    """cpu_backend_gemm_eigen.cc. A product of float matrices copies both sides, one block at a time."""
    weights = call.inputs[1]
    if weights.dtype == "float32" and rows > 1:
        floats = weights.elements + rows * weights.elements // weights.shape[0]
        yield Temporary("packed blocks", _WORD * min(floats, _MOST_PACKED_FLOATS), Place.SHORT_LIVED)


def _depthwise(call: _Call) -> Iterator[Temporary]:
    """depthwise_conv.cc."""
    if call.is_hybrid:
        yield Temporary("quantised input", call.inputs[0].elements)
        yield Temporary("scaling factors", _WORD * call.inputs[0].shape[0])
        yield Temporary("input offsets", _WORD * call.inputs[0].shape[0])


def _transposed_convolution(call: _Call) -> Iterator[Temporary]:
    """transpose_conv.cc."""
    _, weights, source = call.inputs[:3]
    filters, height, width, _ = weights.shape
    if source.dtype != "int16":
        yield Temporary("col2im", _WORD * source.shape[1] * source.shape[2] * filters * height * width, Place.HEAP)
        yield Temporary("transposed weights", weights.nbytes or 0, Place.HEAP)
    if source.dtype != "float32":
        yield Temporary("accumulators", _WORD * _element_bytes(source) * call.output.elements, Place.HEAP)
    elif call.is_hybrid:
        yield Temporary("quantised input", source.elements)


def _fully_connected(call: _Call) -> Iterator[Temporary]:
    """fully_connected.cc."""
    yield from _packed_floats(call, call.inputs[0].elements // call.inputs[1].shape[1])
    if call.is_hybrid:
        source, weights = call.inputs[:2]
        rows = source.elements // weights.shape[1]
        yield Temporary("quantised input", source.elements)
        yield Temporary("scaling factors", _WORD * rows)
        yield Temporary("accumulators", _WORD * call.output.elements)
        yield Temporary("input offsets", _WORD * rows)
        if weights.dtype == "int4" and weights.quantisation:  # it keeps a repacked copy, unless they are blockwise
            yield Temporary("packed weights", weights.nbytes or 0, Place.HEAP)
        elif weights.dtype != "int4":
            yield Temporary("row sums", _WORD * weights.shape[0], Place.PERSISTENT)


def _batch_matmul(call: _Call) -> Iterator[Temporary]:
    """batch_matmul.cc. It makes room to transpose both sides, whether or not it has to."""
    left, right = call.inputs[:2]
    yield Temporary("transposed left side", left.nbytes or 0)
    yield Temporary(
        "transposed right side", right.nbytes or 0, Place.PERSISTENT if right.role is Role.CONSTANT else Place.ARENA
    )
    if call.is_hybrid:
        rows, units = call.output.shape[-2:]
        all_rows = math.prod(left.shape[:-2]) * rows
        yield Temporary("quantised input", left.elements)
        yield Temporary("scaling factors", _WORD * all_rows)
        yield Temporary("accumulators", _WORD * rows * units)
        yield Temporary("input offsets", _WORD * all_rows)
        yield Temporary("row sums", _WORD * math.prod(right.shape[:-2]) * units, Place.PERSISTENT)


def _reduction(call: _Call) -> Iterator[Temporary]:
    """reduce.cc."""
    source, axes = call.inputs[:2]
    yield Temporary("index", _WORD * len(source.shape))
    yield Temporary("axes", _WORD * axes.elements)
    if call.operator.kind in ("MEAN", "SUM", "REDUCE_PROD"):
        yield Temporary("accumulators", _WORD * (2 if source.dtype in ("int32", "int64") else 1) * call.output.elements)


def _add_n(call: _Call) -> Iterator[Temporary]:
    """add_n.cc."""
    yield Temporary("partial sum", call.output.nbytes or 0)


def _svdf(call: _Call) -> Iterator[Temporary]:
    """svdf.cc."""
    source, features, times = call.inputs[:3]
    (batch, _), (filters, _) = source.shape, features.shape
    yield Temporary("filter outputs", _WORD * batch * filters)
    if call.is_hybrid:
        yield Temporary("quantised input", source.elements)
        yield Temporary("float time weights", _WORD * times.elements, Place.PERSISTENT)
    elif source.dtype == "int8":
        yield Temporary("accumulators", _WORD * call.output.elements)


def _sequence_lstm(call: _Call) -> Iterator[Temporary]:
    """unidirectional_sequence_lstm.cc."""
    batch, cells = [tensor for tensor in call.inputs if tensor.role is Role.VARIABLE][1].shape
    if call.inputs[0].dtype != "float32":
        yield from (Temporary(f"gate {number}", 2 * batch * cells) for number in range(4))
        yield Temporary("hidden state", batch * cells)
        yield Temporary("accumulators", _WORD * batch * cells)
        return
    gates = 4 if call.operator.inputs[1] is None else 5
    yield Temporary("gates", _WORD * batch * (gates * cells + 16))
    if call.is_hybrid:
        yield Temporary("quantised input", call.inputs[0].elements)


_RULES: dict[str, Callable[[_Call], Iterator[Temporary]]] = {
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL"), _reduction),
    "ADD_N": _add_n,
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _convolution,
    "CONV_3D": _convolution_3d,
    "DEPTHWISE_CONV_2D": _depthwise,
    "FULLY_CONNECTED": _fully_connected,
    "SVDF": _svdf,
    "TRANSPOSE_CONV": _transposed_convolution,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _sequence_lstm,
}
