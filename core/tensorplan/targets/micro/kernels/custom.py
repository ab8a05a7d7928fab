"""The memory of the custom operators that come with TFLite Micro. Upstream: signal/micro/kernels and micro/kernels."""

from collections.abc import Iterator

from tensorplan._support.integers import round_up
from tensorplan.graph import NPU_OPERATOR
from tensorplan.targets.micro.kernels.call import ALIGNMENT, WORD, Call, Persistent, Request, Scratch, State
from tensorplan.targets.micro.kernels.library import Rule

_FFT_FACTORS = 66 * WORD


def _sample_bytes(call: Call) -> int:
    return 2 if call.input(0).dtype == "int16" else WORD


def _fourier(call: Call) -> Iterator[Request]:
    """kiss_fftr keeps two and a half complex numbers for each pair of samples."""
    length, complex_bytes = call.setting("fft_length"), 2 * _sample_bytes(call)
    is_wrapped = call.operator.kind == "SignalIrfft" and call.input(0).dtype == "float32"
    yield State(
        (5 if is_wrapped else 3) * call.abi.pointer
        + _FFT_FACTORS
        + complex_bytes * (length // 2 + length // 2 * 3 // 2)
    )
    if call.operator.kind == "SignalRfft":
        yield Scratch(length * _sample_bytes(call), "padded input")


def _ring(call: Call, capacity: int) -> int:
    """Return the bytes of a circular buffer, which holds its 16-bit samples twice."""
    return 4 * call.abi.pointer + 2 * WORD + 4 * capacity


def _for_each_row(call: Call, rows: int, tables: int, nbytes: int) -> Iterator[Request]:
    yield from [Persistent(rows * call.abi.pointer)] * tables
    yield Persistent(rows * round_up(nbytes, ALIGNMENT))


def _delay(call: Call) -> Iterator[Request]:
    frame = call.input(0).shape[-1]
    return _for_each_row(call, call.input(0).elements // frame, 2, _ring(call, frame + call.setting("delay_length")))


def _framer(call: Call) -> Iterator[Request]:
    capacity = round_up(call.setting("frame_size"), call.setting("frame_step"))
    return _for_each_row(call, call.input(0).elements // call.input(0).shape[-1], 2, _ring(call, capacity))


def _overlap_add(call: Call) -> Iterator[Request]:
    *_, frames, length = call.input(0).shape
    return _for_each_row(call, call.input(0).elements // (frames * length), 1, length * _sample_bytes(call))


def _stacker(call: Call) -> Iterator[Request]:
    frames = call.setting("stacker_left_context") + call.setting("stacker_right_context") + 1
    yield State(_ring(call, frames * call.setting("num_channels")))


def _filter_bank(call: Call) -> Iterator[Request]:
    yield State(2 * WORD * (call.setting("num_channels") + 1))


def _spectral_subtraction(call: Call) -> Iterator[Request]:
    yield State(WORD * call.setting("num_channels"))


def _detection(call: Call) -> Iterator[Request]:
    _, boxes, scores = call.input(1).shape
    most, classes = call.setting("max_detections"), call.setting("num_classes")
    yield Scratch(boxes, "active boxes")
    words_per_box = {
        "decoded boxes": 4,
        "scores": scores,
        "best scores": 1,
        "kept scores": 1,
        "scores after suppression": most,
        "sorted scores": most,
        "kept indices": 1,
        "sorted indices": most,
        "class indices": max(classes, most),
        "selected indices": min(boxes, most),
    }
    yield from (Scratch(WORD * boxes * words, purpose) for purpose, words in words_per_box.items())


def _ethos_u(call: Call) -> Iterator[Request]:
    operands = len(call.operator.inputs) + len(call.operator.outputs)
    yield Scratch(2 * WORD * operands, "addresses")
    yield Scratch(call.abi.pointer * operands, "sizes")


RULES: dict[str, Rule] = {
    "SignalDelay": _delay,
    "SignalFilterBank": _filter_bank,
    "SignalFilterBankSpectralSubtraction": _spectral_subtraction,
    "SignalFramer": _framer,
    "SignalIrfft": _fourier,
    "SignalOverlapAdd": _overlap_add,
    "SignalRfft": _fourier,
    "SignalStacker": _stacker,
    "TFLite_Detection_PostProcess": _detection,
    NPU_OPERATOR: _ethos_u,
}
