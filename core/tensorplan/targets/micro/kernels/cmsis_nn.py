"""Arm's CMSIS-NN, for cores without vector instructions, with the DSP extension, and with Helium.

Upstream: the Prepare functions in micro/kernels/cmsis_nn, and CMSIS-NN's wrappers and `get_buffer_size` functions.
"""

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from tensorplan._support.integers import round_up
from tensorplan.graph import Role
from tensorplan.targets.micro.kernels import reference
from tensorplan.targets.micro.kernels.call import WORD, Call, Persistent, Request, Scratch
from tensorplan.targets.micro.kernels.library import Rule
from tensorplan.targets.micro.kernels.reference import QUANTISED, Reference
from tensorplan.targets.micro.kernels.reference_overlap import PADS
from tensorplan.targets.micro.kernels.window import Geometry

_CHANNELS_PER_PASS = 124  # of Helium's depthwise kernel
_LEAST_CHANNELS_TO_REVERSE = 17  # from here on, a transposed convolution runs as a plain one


class Extension(Enum):
    NONE = "plain C"
    DSP = "DSP"
    HELIUM = "Helium"


class _Variant(Enum):
    POINTWISE = auto()
    STRIDED_POINTWISE = auto()
    ONE_ROW = auto()
    GENERAL = auto()


class _Needs(NamedTuple):
    """Of one int8 layer."""

    scratch: int
    block: int | None  # the pixels that it writes at a time, or None if it reads its whole input again and again
    afresh: int | None = None
    is_copied: bool = False
    margin: int = 0


class CmsisNn(Reference):
    tables = ("reference.toml", "cmsis_nn.toml")

    def __init__(self, extension: Extension) -> None:
        self._is_helium, self._extension = extension is Extension.HELIUM, extension
        self.title = f"CMSIS-NN ({extension.value})"
        self.overlap_caveat = (
            f"Overlap holds only for {self.title}, as GCC builds it. Other kernels compute wrong values with this plan."
        )

    def rule(self, kind: str) -> Rule | None:
        own: dict[str, Rule] = {
            "AVERAGE_POOL_2D": self._average_pool,
            "BATCH_MATMUL": self._batch_matmul,
            "CONV_2D": self._convolution,
            "DEPTHWISE_CONV_2D": self._depthwise,
            "FULLY_CONNECTED": self._fully_connected,
            "SVDF": self._svdf,
            "TRANSPOSE_CONV": self._transposed_convolution,
            "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
        }
        return own.get(kind) or super().rule(kind)

    def refusal(self, call: Call) -> str | None:
        operands = [*call.operands("i0"), *call.operands("i1")]
        is_grouped = call.operator.kind == "CONV_2D" and len({tensor.shape[3:] for tensor in operands}) > 1
        if is_grouped and operands[0].dtype == "int16":
            return "has groups and int16 tensors, for which CMSIS-NN computes wrong values. Use the reference kernels."
        return None

    def distance(self, call: Call, slot: int) -> int | None:
        kind, types = call.operator.kind, {call.input(slot).dtype, call.output.dtype}
        if not self.replaces(call.operator) or types == {"float32"}:  # floats take the reference loops
            return super().distance(call, slot)
        if types != {"int8"} or self._extension is Extension.NONE:
            return None
        if kind in ("ADD", "MUL"):
            return 0 if call.input(0).shape == call.input(1).shape else None
        if kind == "SOFTMAX":  # only its last pass over a row writes
            return 0
        if kind == "MAX_POOL_2D" or kind in PADS:
            return super().distance(call, slot)
        return self._window_distance(call) if slot == 0 else None

    def _window_distance(self, call: Call) -> int | None:
        if call.operator.kind == "AVERAGE_POOL_2D":
            return Geometry.of(call).lead(is_copied=not self._is_helium)
        if call.operator.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D") or call.input(1).dtype != "int8":
            return None
        window = Geometry.of(call)
        needs = (
            self._dense(window, call.input(1).shape[3])
            if call.operator.kind == "CONV_2D"
            else self._per_channel(window)
        )
        if needs.block is None:
            return None
        return window.lead(needs.block, afresh=needs.afresh, is_copied=needs.is_copied) + needs.margin

    def _dense(self, window: Geometry, filter_channels: int) -> _Needs:
        """arm_convolve_wrapper_s8."""
        variant, columns = _variant(window, filter_channels), window.columns.output
        if variant is _Variant.POINTWISE:  # without Helium, the outer loop is over the output's channels
            return _Needs(0, 4 if self._is_helium else None)
        if variant is _Variant.STRIDED_POINTWISE:
            return _Needs(0, 4 if self._is_helium else columns, afresh=columns)
        if variant is _Variant.ONE_ROW and self._is_helium and (edges := _edge_bytes(window)) is not None:
            return _Needs(edges, 1, margin=3 * window.depth)
        block = None if filter_channels != window.channels else 4 if self._is_helium else 2  # a pass for each group
        return _Needs(self._im2col(window.taps * window.channels), block, window.pixels, is_copied=True)

    def _per_channel(self, window: Geometry) -> _Needs:
        """arm_depthwise_conv_wrapper_s8."""
        if self._is_helium and window.channels == 1 and window.depth > 1:  # it transposes the filter and convolves
            needs = self._dense(window, 1)
            return needs._replace(scratch=needs.scratch + window.taps * window.depth)
        is_3x3 = all(axis.taps == 3 and axis.padding <= 1 for axis in (window.rows, window.columns))
        if not _is_buffered(window) or (is_3x3 and not self._is_helium):
            return _Needs(0, 1)
        if self._is_helium:
            return _Needs(self._buffer(window), 4 if window.channels <= _CHANNELS_PER_PASS else None, is_copied=True)
        return _Needs(self._buffer(window) if self._extension is Extension.DSP else 0, 1, is_copied=True)

    def _im2col(self, patch: int) -> int:
        return 4 * round_up(patch, 16 if self._is_helium else 4)

    def _buffer(self, window: Geometry) -> int:
        return window.taps * (4 * _CHANNELS_PER_PASS if self._is_helium else 2 * window.channels)

    def _convolution(self, call: Call) -> Iterator[Request]:
        if call.output.dtype not in QUANTISED:
            return
        window, bias = Geometry.of(call), call.optional(2)
        yield from reference.multipliers(window.depth)
        if call.output.dtype == "int8":
            yield from _if_any(self._dense(window, call.input(1).shape[3]).scratch, "im2col")
        elif bias is None or bias.dtype == "int64":
            patch = window.taps * window.channels
            yield Scratch(8 * round_up(patch, 8) if self._is_helium else 4 * patch, "im2col")

    def _depthwise(self, call: Call) -> Iterator[Request]:
        if call.output.dtype not in QUANTISED:
            return
        window = Geometry.of(call)
        yield from reference.multipliers(window.depth)
        if call.input(1).dtype == "int4":
            yield from _if_any(self._buffer(window) if _is_buffered(window) else 0, "im2col")
        elif call.output.dtype == "int8":
            yield from _if_any(self._per_channel(window).scratch, "im2col")

    def _fully_connected(self, call: Call) -> Iterator[Request]:
        weights, units = call.input(1), call.output.shape[-1]
        yield from (multipliers := list(reference.dense_multipliers(call)))
        if (call.output.dtype, weights.dtype) != ("int8", "int8"):
            return
        if len(call.output.shape) > 2 and weights.shape[-1] % 4 == 0:  # it runs as a pointwise convolution
            yield from _if_any(0 if multipliers else 2 * WORD * units, "multipliers")
        elif self._is_helium:
            is_constant = all(tensor.role is Role.CONSTANT for tensor in (weights, call.optional(2)) if tensor)
            yield Persistent(WORD * units) if is_constant else Scratch(WORD * units, "sums of weights")

    def _average_pool(self, call: Call) -> Iterator[Request]:
        if call.output.dtype in QUANTISED and self._extension is Extension.DSP:
            yield Scratch(WORD * call.output.shape[3], "accumulators")

    def _transposed_convolution(self, call: Call) -> Iterator[Request]:
        if call.output.dtype != "int8":
            yield from reference.transposed_convolution(call)
            return
        weights, options = call.input(1), call.operator.options
        depth, height, width, channels = weights.shape
        yield from reference.multipliers(depth)
        if max(options["stride_h"], options["stride_w"]) <= 2 and channels >= _LEAST_CHANNELS_TO_REVERSE:
            yield Scratch(self._im2col(height * width * channels), "im2col")
            yield Scratch(weights.elements, "mirrored weights")
        else:  # upstream uses the vertical stride for both sides
            columns = (call.input(2).shape[2] - 1) * options["stride_w"] + max(width, options["stride_h"])
            yield Scratch(WORD * depth * columns * max(height, options["stride_h"]), "accumulators")
            yield Scratch(0, "mirrored weights")

    def _batch_matmul(self, call: Call) -> Iterator[Request]:
        yield from reference.batch_matmul(call)
        if self._is_helium and call.output.dtype == "int8":
            yield Scratch(WORD * call.output.shape[-1], "sums of weights")

    def _svdf(self, call: Call) -> Iterator[Request]:
        yield from reference.svdf(call)
        if self._is_helium and call.output.dtype == "int8":
            yield Persistent(WORD * call.input(1).shape[0])


def _lstm(call: Call) -> Iterator[Request]:
    is_quantised = call.output.dtype in QUANTISED
    if is_quantised:  # a folded bias for each of the eight matrices
        yield from [Persistent(call.output.shape[-1] * (WORD if call.output.dtype == "int8" else 2 * WORD))] * 8
    yield from reference.lstm(call, gates=3 if is_quantised else 4)


def _if_any(nbytes: int, purpose: str) -> list[Scratch]:
    return [Scratch(nbytes, purpose)] if nbytes else []


def _variant(window: Geometry, filter_channels: int) -> _Variant:
    rows, columns = window.rows, window.columns
    if filter_channels != window.channels:
        return _Variant.GENERAL
    if window.taps == 1 and not window.is_dilated:
        return _Variant.STRIDED_POINTWISE if window.is_strided else _Variant.POINTWISE
    is_one_row = rows.size == rows.taps == columns.dilation == 1 and columns.stride * window.channels % 4 == 0
    return _Variant.ONE_ROW if is_one_row else _Variant.GENERAL


def _edge_bytes(window: Geometry) -> int | None:
    """Return the scratch in which Helium's one-row kernel pads the two ends, or None if they leave no middle."""
    size, taps, stride, *_ = window.columns
    output, padding = window.columns.output, window.columns.padding
    odd = int(math.fmod((output - 1) * stride + taps - size, 2))
    left, right = (max(math.ceil(side / stride), 1) if side else 0 for side in (padding, padding + odd))
    if left + right > output:
        return None
    return window.channels * max(taps + padding, taps - 1 + (right if odd else padding))


def _is_buffered(window: Geometry) -> bool:
    return window.channels == window.depth and window.batch == 1 and not window.is_dilated
