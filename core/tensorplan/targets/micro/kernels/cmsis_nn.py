"""Arm's CMSIS-NN, for cores without vector instructions, with the DSP extension, and with Helium.

Upstream: the Prepare functions in micro/kernels/cmsis_nn, and CMSIS-NN's wrappers and `get_buffer_size` functions.
"""

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from tensorplan._support.integers import round_up
from tensorplan.graph import Role
from tensorplan.graph.operators.windows import WindowAxis, window_axes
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

    @property
    def build_test(self) -> str:
        """How the preprocessor tells that it compiles for such a core."""
        return {
            Extension.NONE: "!defined(__ARM_FEATURE_DSP)",
            Extension.DSP: "defined(__ARM_FEATURE_DSP) && !defined(__ARM_FEATURE_MVE)",
            Extension.HELIUM: "defined(__ARM_FEATURE_MVE)",
        }[self]


class Variant(Enum):
    POINTWISE = auto()
    STRIDED_POINTWISE = auto()
    ONE_ROW = auto()
    GENERAL = auto()


class Needs(NamedTuple):
    """Of one int8 layer."""

    scratch: int
    block: int | None  # the pixels that it writes at a time, or None if it reads its whole input again and again
    afresh: int | None = None
    is_copied: bool = False
    margin: int = 0


class Fault(NamedTuple):
    cause: str  # it follows the operator's name
    cure: str


class CmsisNn(Reference):
    tables: tuple[str, ...] = ("reference.toml", "cmsis_nn.toml")
    family = "CMSIS-NN"
    crops_any_top = False  # of a transposed convolution

    def __init__(self, extension: Extension) -> None:
        self._is_helium, self._extension = extension is Extension.HELIUM, extension
        self.title = f"{self.family} ({extension.value})"
        self.timing = f"cmsis-nn-{extension.name.lower()}"
        self.overlap_caveat = (
            f"Overlap holds only for {self.title}, as GCC builds it. Other kernels compute wrong values with this plan."
        )

    @property
    def build_test(self) -> str:
        return f"defined(CMSIS_NN) && {self._extension.build_test}"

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

    def variant(self, call: Call) -> str:
        kind = call.operator.kind if call.output.dtype == "int8" else None
        if kind == "CONV_2D":
            variant = self._variant(Geometry.of(call), call.input(1).shape[3])
            return "pointwise" if variant in (Variant.POINTWISE, Variant.STRIDED_POINTWISE) else ""
        if kind == "DEPTHWISE_CONV_2D":
            window = Geometry.of(call)
            if self._is_convolved(window):
                return "convolved"
            if is_buffered(window):
                return "3x3" if self._has_own_3x3(window) else "buffered"
            return "fourfold" if window.depth // window.channels % 4 == 0 else ""
        return "mirrored" if kind == "TRANSPOSE_CONV" and _is_reversed(call) else ""

    def forgets_state(self, call: Call) -> bool:
        is_lstm = call.operator.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" and self.replaces(call.operator)
        return is_lstm and any(tensor.dtype in QUANTISED for tensor in call.operands("o0"))

    def fault(self, call: Call) -> str | None:
        found = self._fault(call)
        return found and f"{found.cause}, for which {self.title} computes wrong values. {found.cure}"

    def _fault(self, call: Call) -> Fault | None:
        kind, dtype = call.operator.kind, call.output.dtype
        if kind == "CONV_2D" and dtype == "int16" and is_grouped(call):
            return Fault("has groups and int16 tensors", "Use the reference kernels.")
        if dtype != "int8":
            return None
        if kind == "TRANSPOSE_CONV" and not _is_reversed(call):
            return self._transposed_fault(call)
        if kind == "DEPTHWISE_CONV_2D" and call.input(1).dtype == "int4":
            window = Geometry.of(call)
            is_wrong = window.depth > 1 and (self._is_helium if is_buffered(window) else window.channels % 2)
            return Fault("has int4 weights and such channels", "Use int8 weights.") if is_wrong else None
        return self._one_row_fault(call) if self._is_helium and kind in ("CONV_2D", "DEPTHWISE_CONV_2D") else None

    def _transposed_fault(self, call: Call) -> Fault | None:
        """arm_transpose_conv_s8 sums into a ring of rows, and writes a stride of them for each row of the input."""
        if (axes := window_axes(call.operator, call.tensors)) is None:
            return None
        rows, columns = axes
        cropping = "Use VALID padding, and crop the whole result, as `fit` does."
        if rows.padding % rows.stride and not self.crops_any_top:
            return Fault("has a top padding that is no multiple of its stride", cropping)
        _, height, width, _ = call.input(2).shape
        is_beyond = any(
            axis.padding + axis.size > axis.reached_from(size) for axis, size in ((rows, height), (columns, width))
        )
        if is_beyond or not rows.padding <= height * rows.stride <= rows.padding + rows.size:
            return Fault("has an output that starts or ends out of step with its input", cropping)
        if columns.stride > max(columns.taps, rows.stride):  # the ring is sized with the vertical stride
            return Fault("has a stride wider than its window", "Widen the window with zeros, as `fit` does.")
        return None

    def _one_row_fault(self, call: Call) -> Fault | None:
        window = Geometry.of(call)
        if call.operator.kind == "CONV_2D":
            if self._variant(window, call.input(1).shape[3]) is not Variant.ONE_ROW:
                return None
            cure = "Use a PAD, and a VALID window that leaves no column over, as `fit` does."
            is_right = _OneRow.of(window.columns).is_right
            return None if is_right else Fault("has one row, and strides that do not end with it", cure)
        # The scratch of this one is sized with a stride that was never set.
        if self._is_convolved(window) and _is_one_row(window) and window.taps > 1:
            return Fault("has one row and one channel", "Use a CONV_2D, as `fit` does.")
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

    def _dense(self, window: Geometry, filter_channels: int) -> Needs:
        """arm_convolve_wrapper_s8."""
        variant, columns = self._variant(window, filter_channels), window.columns.output
        if variant is Variant.POINTWISE:  # without Helium, the outer loop is over the output's channels
            return Needs(0, 4 if self._is_helium else None)
        if variant is Variant.STRIDED_POINTWISE:
            return Needs(0, 4 if self._is_helium else columns, afresh=columns)
        if variant is Variant.ONE_ROW and self._is_helium and (row := _OneRow.of(window.columns)).has_middle:
            return Needs(row.copied_columns * window.channels, 1, margin=3 * window.depth)
        block = None if filter_channels != window.channels else 4 if self._is_helium else 2  # a pass for each group
        return Needs(self._im2col(window.taps * window.channels), block, window.pixels, is_copied=True)

    def _per_channel(self, window: Geometry) -> Needs:
        """arm_depthwise_conv_wrapper_s8."""
        if self._is_convolved(window):
            needs = self._dense(window, 1)
            return needs._replace(scratch=needs.scratch + window.taps * window.depth)
        if not is_buffered(window) or self._has_own_3x3(window):
            return Needs(0, 1)
        if self._is_helium:
            return Needs(self._buffer(window), 4 if window.channels <= _CHANNELS_PER_PASS else None, is_copied=True)
        return Needs(self._buffer(window) if self._extension is Extension.DSP else 0, 1, is_copied=True)

    def _has_own_3x3(self, window: Geometry) -> bool:
        return not self._is_helium and all(
            axis.taps == 3 and axis.padding <= 1 for axis in (window.rows, window.columns)
        )

    def _is_convolved(self, window: Geometry) -> bool:
        """Say whether a depthwise layer's filter is transposed, to run as a plain convolution."""
        return self._is_helium and window.channels == 1 and window.depth > 1

    def _variant(self, window: Geometry, filter_channels: int) -> Variant:
        if filter_channels != window.channels:
            return Variant.GENERAL
        if window.taps == 1 and not window.is_dilated:
            return Variant.STRIDED_POINTWISE if window.is_strided else Variant.POINTWISE
        is_aligned = window.columns.stride * window.channels % 4 == 0
        return Variant.ONE_ROW if _is_one_row(window) and is_aligned else Variant.GENERAL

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
            yield from if_any(self._dense(window, call.input(1).shape[3]).scratch, "im2col")
        elif bias is None or bias.dtype == "int64":
            patch = window.taps * window.channels
            yield Scratch(8 * round_up(patch, 8) if self._is_helium else 4 * patch, "im2col")

    def _depthwise(self, call: Call) -> Iterator[Request]:
        if call.output.dtype not in QUANTISED:
            return
        window = Geometry.of(call)
        yield from reference.multipliers(window.depth)
        if call.input(1).dtype == "int4":
            yield from if_any(self._buffer(window) if is_buffered(window) else 0, "im2col")
        elif call.output.dtype == "int8":
            yield from if_any(self._per_channel(window).scratch, "im2col")

    def _fully_connected(self, call: Call) -> Iterator[Request]:
        weights, units = call.input(1), call.output.shape[-1]
        yield from (multipliers := list(reference.dense_multipliers(call)))
        if (call.output.dtype, weights.dtype) != ("int8", "int8"):
            return
        if len(call.output.shape) > 2 and weights.shape[-1] % 4 == 0:  # it runs as a pointwise convolution
            yield from if_any(0 if multipliers else 2 * WORD * units, "multipliers")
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
        if _is_reversed(call):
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


class MendedCmsisNn(CmsisNn):
    """From commit 4a8f5b5d on. No size differs."""

    family, crops_any_top = "CMSIS-NN of July 2026", True


def _lstm(call: Call) -> Iterator[Request]:
    is_quantised = call.output.dtype in QUANTISED
    if is_quantised:  # a folded bias for each of the eight matrices
        yield from [Persistent(call.output.shape[-1] * (WORD if call.output.dtype == "int8" else 2 * WORD))] * 8
    yield from reference.lstm(call, gates=3 if is_quantised else 4)


def if_any(nbytes: int, purpose: str) -> list[Scratch]:
    return [Scratch(nbytes, purpose)] if nbytes else []


def is_grouped(call: Call) -> bool:
    return call.input(0).shape[3] != call.input(1).shape[3]


def _is_one_row(window: Geometry) -> bool:
    return window.rows.size == window.rows.taps == window.columns.dilation == 1


def _is_reversed(call: Call) -> bool:
    """Say whether a transposed convolution runs as a plain one, with mirrored weights."""
    strides = call.operator.options["stride_h"], call.operator.options["stride_w"]
    return max(strides) <= 2 and call.input(1).shape[3] >= _LEAST_CHANNELS_TO_REVERSE


class _OneRow(NamedTuple):
    """Helium's kernel for one row pads copies of the two ends in its scratch. Upstream: arm_convolve_1_x_n_s8."""

    axis: WindowAxis
    overhang: int  # of all windows together; negative if columns are left over
    left: int  # the outputs that come from the left copy
    right: int

    @classmethod
    def of(cls, axis: WindowAxis) -> "_OneRow":
        overhang = (axis.output - 1) * axis.stride + axis.taps - axis.size
        sides = axis.padding, axis.padding + int(math.fmod(overhang, 2))
        return cls(axis, overhang, *(max(math.ceil(side / axis.stride), 1) if side else 0 for side in sides))

    @property
    def has_middle(self) -> bool:
        """Without one, the general kernel runs."""
        return self.left + self.right <= self.axis.output

    @property
    def copied_columns(self) -> int:
        taps, padding = self.axis.taps, self.axis.padding
        return max(taps + padding, taps - 1 + (self.right if self.overhang % 2 else padding))

    @property
    def is_right(self) -> bool:
        """It copies one column less than a window to the right, and pads too little if the sides differ."""
        if self.overhang < 0:
            return False
        if not self.has_middle or not self.right:
            return True
        axis = self.axis
        remaining = axis.size - (axis.stride * (axis.output - self.right) - axis.padding)
        return remaining == axis.taps - 1 and not (self.overhang % 2 and self.right < axis.padding_after)


def is_buffered(window: Geometry) -> bool:
    return window.channels == window.depth and window.batch == 1 and not window.is_dilated
