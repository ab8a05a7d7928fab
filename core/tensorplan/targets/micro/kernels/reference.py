"""The reference kernels' memory, where it depends on the operands. Upstream: the Prepare functions in micro/kernels."""

from collections.abc import Iterator

from tensorplan._support.integers import round_up
from tensorplan.targets.micro.kernels import custom, reference_overlap
from tensorplan.targets.micro.kernels.abi import int_array
from tensorplan.targets.micro.kernels.call import WORD, Call, Persistent, Request, Scratch
from tensorplan.targets.micro.kernels.library import KernelLibrary, Rule

QUANTISED = ("int8", "int16")

_CELL_STATE = 19  # the LSTM's input
_SOFTMAX_TABLE = 513 * 2
_MATMUL_QUANTISATION = 28


class Reference(KernelLibrary):
    title = "the reference kernels"
    tables: tuple[str, ...] = ("reference.toml",)
    overlap_caveat = (
        "Overlap holds for TFLite Micro's reference kernels. Optimised ones, such as CMSIS-NN, ESP-NN and Xtensa's, "
        "work in another order and then compute wrong values."
    )

    @property
    def build_test(self) -> str:
        """The copies for Arduino and for Espressif's chips bring optimised kernels unasked."""
        return " && ".join(f"!defined({name})" for name in ("CMSIS_NN", "XTENSA", "ARDUINO", "ESP_PLATFORM"))

    def rule(self, kind: str) -> Rule | None:
        return _RULES.get(kind) or custom.RULES.get(kind)

    def distance(self, call: Call, slot: int) -> int | None:
        return reference_overlap.distance(call, slot)


class PackagedReference(Reference):
    """The reference kernels as the tflite-micro package has them."""

    tables = ("reference.toml", "package.toml")


def multipliers(channels: int) -> Iterator[Request]:
    """Yield a multiplier and a shift for each output channel."""
    yield from [Persistent(WORD * channels)] * 2


def unpacked_weights(call: Call) -> Iterator[Request]:
    if call.input(1).dtype == "int4":
        yield Scratch(call.input(1).elements, "unpacked weights")


def convolution(call: Call) -> Iterator[Request]:
    yield from multipliers(call.input(1).shape[3 if call.operator.kind == "DEPTHWISE_CONV_2D" else 0])
    yield from unpacked_weights(call)


def dense_multipliers(call: Call) -> Iterator[Request]:
    scales = call.input(1).quantisation
    if call.output.dtype in QUANTISED and scales and len(scales.scales) > 1:
        yield from multipliers(len(scales.scales))


def _fully_connected(call: Call) -> Iterator[Request]:
    yield from unpacked_weights(call)
    yield from dense_multipliers(call)


def transposed_convolution(call: Call) -> Iterator[Request]:
    yield from multipliers(call.input(1).shape[0])
    if call.output.dtype in QUANTISED:
        yield Scratch(call.output.elements * (WORD if call.output.dtype == "int8" else 2 * WORD), "accumulators")
    if call.output.dtype == "int16" and (bias := call.optional(3)) and bias.dtype == "int16":
        yield Scratch(2 * WORD * bias.elements, "widened bias")


def _own_shape(call: Call) -> Iterator[Request]:
    """A kernel that sets its output's shape needs a copy of it, since the model may lie in flash."""
    yield Persistent(int_array(call.stored_rank))


def batch_matmul(call: Call) -> Iterator[Request]:
    if call.output.dtype in QUANTISED:
        yield Persistent(_MATMUL_QUANTISATION)
    options = call.operator.options
    for slot, is_transposed in enumerate((options.get("adj_x"), not options.get("adj_y"))):
        if is_transposed:
            operand = call.input(slot)
            yield from map(Persistent, (call.abi.eval_tensor, int_array(len(operand.shape)), operand.nbytes or 0))
    yield from _own_shape(call)


def _embedding_lookup(call: Call) -> Iterator[Request]:
    yield from _own_shape(call)
    yield Persistent(2 * call.abi.pointer)


def softmax(call: Call) -> Iterator[Request]:
    if call.input(0).dtype == "int16":
        yield from [Persistent(_SOFTMAX_TABLE)] * 2


def _log_softmax(call: Call) -> Iterator[Request]:
    if call.output.dtype == "int8":
        yield Persistent(round_up(5 * WORD, call.abi.pointer) + 2 * call.abi.pointer)


def _cumsum(call: Call) -> Iterator[Request]:
    if call.output.dtype == "int8":
        yield Persistent(9 * WORD)


def _add_n(call: Call) -> Iterator[Request]:
    if call.output.dtype == "int8":
        yield Persistent(10 * WORD)
    yield Scratch(call.abi.pointer * len(call.operator.inputs), "pointers")


def _reduction(call: Call) -> Iterator[Request]:
    if call.operator.kind in ("MEAN", "SUM") and call.input(0).dtype in QUANTISED:
        yield Scratch(WORD * call.output.elements, "accumulators")
    yield Scratch(WORD * len(call.input(0).shape), "index")
    yield Scratch(WORD * call.input(1).elements, "axes")


def _mirror_pad(call: Call) -> Iterator[Request]:
    yield from (Scratch(WORD * len(call.input(0).shape), f"{side} strides") for side in ("output", "input"))


def svdf(call: Call) -> Iterator[Request]:
    batch, filters = call.input(0).shape[0], call.input(1).shape[0]
    yield Scratch(WORD * batch * filters, "filter outputs")
    if call.input(0).dtype == "int8":
        yield Scratch(WORD * batch * (filters // call.operator.options["rank"]), "accumulators")


def lstm(call: Call, gates: int = 4) -> Iterator[Request]:
    yield from (Scratch(call.input(_CELL_STATE).nbytes or 0, f"gate {number}") for number in range(gates))


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), convolution),
    **dict.fromkeys(("DEPTH_TO_SPACE", "GATHER", "GATHER_ND", "L2_POOL_2D", "SPACE_TO_DEPTH"), _own_shape),
    **dict.fromkeys(("MEAN", "REDUCE_ALL", "REDUCE_MAX", "REDUCE_MIN", "SUM"), _reduction),
    "ADD_N": _add_n,
    "BATCH_MATMUL": batch_matmul,
    "CUMSUM": _cumsum,
    "EMBEDDING_LOOKUP": _embedding_lookup,
    "FULLY_CONNECTED": _fully_connected,
    "LOG_SOFTMAX": _log_softmax,
    "MIRROR_PAD": _mirror_pad,
    "SOFTMAX": softmax,
    "SVDF": svdf,
    "TRANSPOSE_CONV": transposed_convolution,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm,
}
