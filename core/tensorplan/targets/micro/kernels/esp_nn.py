"""Espressif's ESP-NN: its portable kernels, and the ESP32-S3's, whose scratch holds whole filters and padded inputs.

Upstream: the Prepare functions in micro/kernels/esp_nn, and ESP-NN's `esp_nn_get_*_scratch_size` functions.
"""

from collections.abc import Iterator

from tensorplan._support.integers import round_up
from tensorplan.graph.operators.windows import WindowAxis
from tensorplan.targets.micro.kernels import reference
from tensorplan.targets.micro.kernels.call import WORD, Call, Request, Scratch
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

    def __init__(self, *, is_s3: bool) -> None:
        self._is_s3 = is_s3
        self.title = "ESP-NN (ESP32-S3)" if is_s3 else "ESP-NN (plain C)"

    def rule(self, kind: str) -> Rule | None:
        if kind in ("CONV_2D", "DEPTHWISE_CONV_2D") and self._is_s3:
            return _s3_convolution
        return _softmax if kind == "SOFTMAX" else super().rule(kind)

    def distance(self, call: Call, slot: int) -> int | None:
        return None if self.replaces(call.operator) else super().distance(call, slot)


def _softmax(call: Call) -> Iterator[Request]:
    yield from reference.softmax(call)
    if call.input(0).dtype == call.output.dtype == "int8":
        yield Scratch(WORD * call.input(0).shape[1], "exponentials")


def _s3_convolution(call: Call) -> Iterator[Request]:
    yield from reference.convolution(call)
    if call.output.dtype == "int8":
        window = Geometry.of(call)
        yield Scratch(_dense(window) if call.operator.kind == "CONV_2D" else _depthwise(window), "filter and input")


def _overhang(axis: WindowAxis) -> int:
    """Return how far past the input the kernels may read."""
    return axis.output * axis.stride + axis.taps - 1 - axis.size


def _dense(window: Geometry) -> int:
    _, rows, columns, channels, depth, _ = window
    if window.taps == 1 and not window.is_strided:
        pixels, padded = rows.size * columns.size, round_up(channels, 8)
        return padded * (depth + 16 * (pixels >= 8) + pixels * (padded != channels)) + 64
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
    is_padded = rows.padding or columns.padding
    down, across = (2 * axis.padding if is_padded else _overhang(axis) for axis in (rows, columns))
    row = (columns.size + across) * channels if down or across else 0
    whole = (rows.size + down) * row
    return window.taps * channels + (whole if whole <= _MOST_PADDED_BYTES else rows.taps * row) + 16
