"""Espressif's ESP-NN: its portable kernels, and the ESP32-S3's, whose scratch holds whole filters and padded inputs.

Upstream: the Prepare functions in micro/kernels/esp_nn, and ESP-NN's `esp_nn_get_*_scratch_size` functions.
"""

from collections.abc import Iterator

from tensorplan._support.integers import round_up
from tensorplan.graph.operators.windows import WindowAxis
from tensorplan.targets.micro.kernels import reference
from tensorplan.targets.micro.kernels.call import WORD, Call, Request, Scratch
from tensorplan.targets.micro.kernels.cmsis_nn import CmsisNn, Extension
from tensorplan.targets.micro.kernels.library import Rule
from tensorplan.targets.micro.kernels.reference import Reference
from tensorplan.targets.micro.kernels.window import Geometry

# Above these sizes the depthwise kernels work on a few rows at a time.
_MOST_PADDED_BYTES, _MOST_WIDENED_BYTES = 40 * 1024, 48 * 1024


class EspNn(Reference):
    tables = ("reference.toml", "esp_nn.toml")
    overlap_caveat = (
        "ESP-NN's own kernels get no overlap, since their order of access was only read. "
        "Other operators get that of the reference kernels."
    )

    family = "ESP-NN"

    def __init__(self, *, is_s3: bool) -> None:
        self._is_s3 = is_s3
        self.title = f"{self.family} ({'ESP32-S3' if is_s3 else 'plain C'})"
        self._timed_as = CmsisNn(Extension.HELIUM if is_s3 else Extension.NONE)  # the nearest that could be counted
        self.timing = self._timed_as.timing

    def variant(self, call: Call) -> str:
        return self._timed_as.variant(call)

    @property
    def build_test(self) -> str:
        return "defined(ESP_PLATFORM)"

    def rule(self, kind: str) -> Rule | None:
        if kind in ("CONV_2D", "DEPTHWISE_CONV_2D") and self._is_s3:
            return self._s3_convolution
        return _softmax if kind == "SOFTMAX" else super().rule(kind)

    def distance(self, call: Call, slot: int) -> int | None:
        return None if self.replaces(call.operator) else super().distance(call, slot)

    def _s3_convolution(self, call: Call) -> Iterator[Request]:
        yield from reference.convolution(call)
        if call.output.dtype == "int8":
            yield Scratch(self._scratch(Geometry.of(call), call.operator.kind == "CONV_2D"), "filter and input")

    def _scratch(self, window: Geometry, is_dense: bool) -> int:
        return _dense(window) if is_dense else _depthwise(window)


class EarlyEspNn(EspNn):
    """Release 1.1.2. It came with older copies of TFLite Micro, whose structures were not observed."""

    family, tail_error = "ESP-NN 1.1", 0.05

    @property
    def upstream(self) -> str:
        return "esp-nn 1.1.2"

    def _scratch(self, window: Geometry, is_dense: bool) -> int:
        return _early_dense(window) if is_dense else _early_depthwise(window)


def _softmax(call: Call) -> Iterator[Request]:
    yield from reference.softmax(call)
    if call.input(0).dtype == call.output.dtype == "int8":
        yield Scratch(WORD * call.input(0).shape[1], "exponentials")


def _overhang(axis: WindowAxis) -> int:
    """Return how far past the input the kernels may read."""
    return axis.output * axis.stride + axis.taps - 1 - axis.size


def _pointwise(window: Geometry) -> int:
    """The filter, eight transposed pixels in 16 bits, and the input if its channels need padding."""
    pixels, padded = window.rows.size * window.columns.size, round_up(window.channels, 8)
    return padded * (window.depth + (16 if pixels >= 8 else 0) + (pixels if padded != window.channels else 0))


def _dense(window: Geometry) -> int:
    _, rows, columns, channels, depth, _ = window
    if window.taps == 1 and not window.is_strided:
        return _pointwise(window) + 64
    if columns.taps * channels < 16 <= window.taps * channels:
        return WORD * depth + (depth + 1) * round_up(window.taps * channels, 16) + 96
    filters = depth * (window.taps * round_up(channels, 16) + rows.taps * round_up(columns.taps * channels, 16))
    margins = (2 * rows.padding, 2 * columns.padding), (max(_overhang(rows), 0), max(_overhang(columns), 0))
    copies = sum((rows.size + down) * (columns.size + across) * channels for down, across in margins if down or across)
    return filters + copies + WORD * depth + 64


def _depthwise(window: Geometry) -> int:
    _, rows, columns, channels, depth, _ = window
    weights, pixels = window.taps * depth, rows.size * columns.size
    widened = 2 * (weights + pixels * channels)  # to 16 bits
    if depth != channels or channels <= 3:
        return 32 + (widened if depth // channels % 4 == 0 else 0)
    if channels % 8:
        padded = round_up(channels, 8)
        buffers = (2 * window.taps * padded, 2 * pixels * padded, window.pixels * padded)
        return sum(round_up(buffer, 16) for buffer in buffers) + 3 * WORD * padded + 16
    if (rows.taps, columns.taps) == (3, 3) and channels > 8:
        return _depthwise_3x3(window)
    is_whole = widened <= _MOST_WIDENED_BYTES or (rows.taps, columns.taps) == (3, 3)
    return 32 + (widened if is_whole else 2 * (weights + columns.size * rows.taps * channels))


def _depthwise_3x3(window: Geometry) -> int:
    _, rows, columns, channels, *_ = window
    if channels % 16:
        height, width = (axis.size + 2 * axis.padding + max(_overhang(axis), 0) for axis in (rows, columns))
        return round_up(channels, 16) * (window.taps + height * width + window.pixels) + 64
    down, across = _margins(window)
    row = (columns.size + across) * channels if down or across else 0
    whole = (rows.size + down) * row
    return window.taps * channels + (whole if whole <= _MOST_PADDED_BYTES else rows.taps * row) + 16


def _early_dense(window: Geometry) -> int:
    _, rows, columns, channels, depth, _ = window
    if window.taps == 1 and not window.is_strided:
        return _pointwise(window) + 32
    padded = (rows.size + 2 * rows.padding) * (columns.size + 2 * columns.padding) * channels
    return (
        (padded if rows.padding or columns.padding else 0) + depth * (window.taps * round_up(channels, 16) + WORD) + 32
    )


def _early_depthwise(window: Geometry) -> int:
    _, rows, columns, channels, depth, _ = window
    weights, is_3x3 = window.taps * depth, depth == channels and (rows.taps, columns.taps) == (3, 3)
    if is_3x3 and channels % 16 == 0:
        down, across = _margins(window)
        return weights + ((rows.size + down) * (columns.size + across) * channels if down or across else 0) + 16
    if (is_3x3 and channels % 8 == 0) or depth // channels % 4 == 0:
        return 2 * (weights + rows.size * columns.size * channels) + 16
    return 32


def _margins(window: Geometry) -> tuple[int, int]:
    """Return the rows and the columns that a 3×3 depthwise kernel adds to its copy of the input."""
    rows, columns = window.rows, window.columns
    if rows.padding or columns.padding:
        return 2 * rows.padding, 2 * columns.padding
    return _overhang(rows), _overhang(columns)
