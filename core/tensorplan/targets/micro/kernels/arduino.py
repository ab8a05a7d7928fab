"""TensorFlow's library for Arduino: a copy of TFLite Micro from 2023, with an older CMSIS-NN."""

from collections.abc import Iterator

from tensorplan.targets.micro.kernels import reference
from tensorplan.targets.micro.kernels.call import WORD, Call, Persistent, Request, Scratch
from tensorplan.targets.micro.kernels.cmsis_nn import (
    CmsisNn,
    Extension,
    Fault,
    Needs,
    Variant,
    if_any,
    is_buffered,
    is_grouped,
)
from tensorplan.targets.micro.kernels.library import Rule
from tensorplan.targets.micro.kernels.reference import QUANTISED
from tensorplan.targets.micro.kernels.window import Geometry

_MOST_FAST_PATCH = 511  # of an int16 convolution that gathers its input


class Arduino(CmsisNn):
    tables = (*CmsisNn.tables, "arduino.toml")
    family = "the Arduino library"
    has_subgraph_bases = False

    def __init__(self, extension: Extension) -> None:
        super().__init__(extension)
        self.timing = "arduino" if extension is Extension.DSP else self.timing

    @property
    def build_test(self) -> str:
        """Later copies have a header that this one lacks."""
        is_old = '!__has_include("tensorflow/lite/micro/micro_common.h")'
        return f"defined(ARDUINO) && {is_old} && {self._extension.build_test}"

    def rule(self, kind: str) -> Rule | None:
        own: dict[str, Rule] = {
            "CONCATENATION": _concatenation,
            "FULLY_CONNECTED": _fully_connected,
            "MEAN": _mean,
            "SUM": _mean,
            "TRANSPOSE_CONV": reference.transposed_convolution,
            "UNIDIRECTIONAL_SEQUENCE_LSTM": reference.lstm,
        }
        return own.get(kind) or super().rule(kind)

    def _fault(self, call: Call) -> Fault | None:
        kind, newer = call.operator.kind, "Use a newer copy of TFLite Micro"
        if call.output.dtype not in QUANTISED:
            return None
        if kind == "CONV_2D" and is_grouped(call):
            return Fault("has groups", f"{newer}.")
        if kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D") and call.output.shape[0] > 1:
            return Fault("has a batch of several images", f"{newer}, or a batch of one.")
        if kind == "FULLY_CONNECTED" and (weights := call.input(1).quantisation) and len(set(weights.scales)) > 1:
            return Fault("has a scale for each unit", f"{newer}, or convert dense layers with one scale each.")
        return Fault("is quantised", f"{newer}.") if kind == "SUM" else None

    def _variant(self, window: Geometry, filter_channels: int) -> Variant:
        is_pointwise = window.taps == 1 and not window.is_strided and not window.is_dilated
        return Variant.POINTWISE if is_pointwise else Variant.GENERAL

    def _im2col(self, patch: int) -> int:
        return 4 * patch

    def _per_channel(self, window: Geometry) -> Needs:
        """It asks for the buffer even where the kernel for 3×3 runs, which has no use for it."""
        is_asked_for = is_buffered(window) and self._extension is Extension.DSP
        return super()._per_channel(window)._replace(scratch=self._buffer(window) if is_asked_for else 0)

    def _convolution(self, call: Call) -> Iterator[Request]:
        yield from reference.unpacked_weights(call)
        window = Geometry.of(call)
        if call.output.dtype != "int16":
            yield from super()._convolution(call)
            return
        yield from reference.multipliers(window.depth)
        patch = window.taps * window.channels
        if self._extension is Extension.DSP and patch <= _MOST_FAST_PATCH and not window.is_dilated:
            yield Scratch(self._im2col(patch), "im2col")

    def _depthwise(self, call: Call) -> Iterator[Request]:
        if call.output.dtype in QUANTISED:
            yield from reference.convolution(call)
        if call.output.dtype == "int8":
            yield from if_any(self._per_channel(Geometry.of(call)).scratch, "im2col")


def _concatenation(call: Call) -> Iterator[Request]:
    """It keeps each input's scale and zero point."""
    if call.output.dtype == "int8":
        yield from [Persistent(WORD * len(call.operator.inputs))] * 2


def _fully_connected(call: Call) -> Iterator[Request]:
    if call.output.dtype == "int8" and len(call.output.shape) > 2 and call.input(1).shape[-1] % 4 == 0:
        yield from reference.multipliers(call.output.shape[-1])
    yield from reference.unpacked_weights(call)


def _mean(call: Call) -> Iterator[Request]:
    if call.input(0).dtype in QUANTISED:
        yield Scratch(WORD * call.output.elements, "accumulators")
