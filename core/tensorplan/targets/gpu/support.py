"""Whether the delegate can take an operator. Each check gives the reason why not, or None.

Upstream: CheckGpuDelegateCompatibility in tflite/tools/versioning/gpu_compatibility.cc for counts and options, and in
common/model_builder.cc each parser's IsSupported for versions and IsAllAllowedTensors for types.
"""

from collections.abc import Callable, Container, Mapping
from typing import NamedTuple

from tensorplan.graph import Operator, Role, Subgraph, Tensor
from tensorplan.targets.gpu import kinds

FLOATS = ("float32", "float16")
_HIGHEST_RANK = 4


class Use(NamedTuple):
    """An operator with its operands looked up. Those that are left out are not among them."""

    subgraph: Subgraph
    operator: Operator
    inputs: list[Tensor]
    outputs: list[Tensor]


class Counts(NamedTuple):
    """The numbers of operands allowed. An absent operand counts as a constant."""

    runtime: tuple[int, ...] | None = None
    slots: tuple[int, ...] | None = None
    outputs: tuple[int, ...] | None = (1,)


COUNTS = {
    **dict.fromkeys(kinds.ONE_INPUT, Counts((1,))),
    **dict.fromkeys(kinds.UNARY, Counts((1,), (1,))),
    **dict.fromkeys(kinds.REDUCTIONS | {"CUMSUM"}, Counts((1,), (2,))),
    **dict.fromkeys(kinds.BINARY | {"ADD_N", "BATCH_MATMUL", "GATHER"}, Counts((1, 2), (2,))),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"), Counts((1, 2))),
    **dict.fromkeys(("SPLIT", "SPLIT_V", "UNPACK"), Counts(outputs=None)),
    **dict.fromkeys(("MaxUnpooling2D", "Resampler"), Counts((2,))),
    **dict.fromkeys(kinds.SELECTS | {"SLICE"}, Counts(slots=(3,))),
    "DENSIFY": Counts((0,)),
    "DEQUANTIZE": Counts(slots=(1,)),
    "LSTM": Counts(slots=(5, 20, 24), outputs=(1, 4)),
    "MaxPoolingWithArgmax2D": Counts((1,), outputs=(2,)),
    "STRIDED_SLICE": Counts(slots=(4,)),
}


Checks = tuple[tuple[Container[str], Callable[[Use], str | None]], ...]  # each with the operators that it is for


def first_objection(checks: Checks, subgraph: Subgraph, operator: Operator) -> str | None:
    kind = kinds.kind_of(operator)
    own = (check(_use(subgraph, operator)) for applies_to, check in checks if kind in applies_to)
    return next(filter(None, own), None)


def _use(subgraph: Subgraph, operator: Operator) -> Use:
    inputs, outputs = ([subgraph.tensors[index] for index in own] for own in (operator.reads, operator.writes))
    return Use(subgraph, operator, inputs, outputs)


class Support(NamedTuple):
    """What one runtime takes."""

    known: Container[str]
    counts: Mapping[str, Counts]
    types: Callable[[str], tuple[Container[str], Container[str]]]  # of an operator's inputs, and of its outputs
    highest_versions: Mapping[str, int]
    checks: Checks

    def objection(self, subgraph: Subgraph, operator: Operator) -> str | None:
        """Return why the operator has to stay on the CPU."""
        if (kind := kinds.kind_of(operator)) not in self.known:
            return "the delegate has no such operator"
        use = _use(subgraph, operator)
        return (
            _counts(use, self.counts.get(kind, Counts()))  # first, since the others rely on it
            or _ranks(use)
            or _types(use, *self.types(kind))
            or _version(operator.version, self.highest_versions.get(kind, operator.version))
            or _options(use)
            or first_objection(self.checks, subgraph, operator)
        )


def _version(version: int, highest: int) -> str | None:
    return f"it is of version {version}, and the delegate knows up to {highest}" if version > highest else None


def _counts(use: Use, counts: Counts) -> str | None:
    runtime = sum(tensor.role is not Role.CONSTANT for tensor in use.inputs)
    found = {"runtime inputs": runtime, "inputs": len(use.operator.inputs), "outputs": len(use.outputs)}
    for (noun, count), allowed in zip(found.items(), counts, strict=True):
        if allowed is not None and count not in allowed:
            return f"its number of {noun} is {count}, not {' or '.join(map(str, allowed))}"
    if not use.inputs or not use.outputs:
        return "it has no input or no output"
    if use.operator.kind in {*kinds.BINARY, *kinds.SELECTS, "GATHER"} and None in use.operator.inputs:
        return "one of its inputs is left out"
    return None


def _ranks(use: Use) -> str | None:
    rank = max(len(tensor.shape) for tensor in use.inputs + use.outputs)
    return f"it has an operand of rank {rank}, and the most is {_HIGHEST_RANK}" if rank > _HIGHEST_RANK else None


def _allowed_types(kind: str) -> tuple[set[str], set[str]]:
    allowed = {*FLOATS, "int8", "uint8"}
    if kind in {*kinds.COMPARISONS, *kinds.SELECTS, "LOGICAL_AND", "CAST"}:
        allowed.add("bool")
    if kind == "CAST":
        allowed.add("int32")
    return allowed | {"int32"} if kind in ("GATHER", "ONE_HOT") else allowed, allowed


def _types(use: Use, of_inputs: Container[str], of_outputs: Container[str]) -> str | None:
    for tensors, dtypes in ((use.inputs, of_inputs), (use.outputs, of_outputs)):
        for tensor in tensors:
            if tensor.role in (Role.RUNTIME, Role.DYNAMIC) and tensor.dtype not in dtypes:
                return f"it has an operand of type {tensor.dtype}"
    return None


def _options(use: Use) -> str | None:
    options, kind = use.operator.options, use.operator.kind
    refused = {
        "its fused activation is SIGN_BIT": options.get("fused_activation_function") == "SIGN_BIT",
        "its beta is not 1": kind == "SOFTMAX" and options.get("beta") != 1,
        "it is symmetric, and only reflection is supported": options.get("mode") == "SYMMETRIC",
        "its weights are shuffled": options.get("weights_format", "DEFAULT") != "DEFAULT",
        "its block size is below 2": options.get("block_size", 2) < 2,
        "it has an ellipsis, new-axis or shrink mask": any(
            options.get(f"{mask}_mask") for mask in ("ellipsis", "new_axis", "shrink_axis")
        ),
        "it has a stride, dilation or window below 1": any(
            size < 1 for name, size in options.items() if name.startswith(("stride_", "dilation_", "filter_"))
        ),
    }
    return next((reason for reason, holds in refused.items() if holds), None)


def rank_3_or_4(use: Use) -> str | None:
    rank = len(use.inputs[0].shape)
    return None if rank in (3, 4) else f"its input has rank {rank}, not 3 or 4"


def depth_multiplier(use: Use) -> str | None:
    multiplier = use.operator.options.get("depth_multiplier", 1)
    expected = tuple(channels * multiplier for channels in use.inputs[0].shape[-1:])
    return None if use.outputs[0].shape[-1:] == expected else "its depth multiplier does not match its channels"


def int32_axes(use: Use) -> str | None:
    return None if use.inputs[-1].dtype == "int32" else "its axes are not int32"


def gather_indices(use: Use) -> str | None:
    indices = use.inputs[1]
    return None if (indices.dtype, len(indices.shape)) == ("int32", 1) else "its indices are not int32 of rank 1"


def _cast_types(use: Use) -> str | None:
    source, result = use.inputs[0].dtype, use.outputs[0].dtype
    if {source, result} <= {"float32", "int32"} or any({source, result} == {"bool", dtype} for dtype in FLOATS):
        return None
    return f"it casts {source} to {result}"


def _comparison_reader(use: Use) -> str | None:
    subgraph = use.subgraph
    readers = [subgraph.operators[place] for place in subgraph.readers[use.operator.writes[0]]]
    turns_to_floats = (
        len(readers) == 1
        and readers[0].kind in {*kinds.SELECTS, "CAST"}
        and all(subgraph.tensors[index].dtype in FLOATS for index in readers[0].writes)
    )
    return None if turns_to_floats else "a comparison must feed just one CAST or SELECT that gives floats"


def _select_branches(use: Use) -> str | None:
    for branch in use.inputs[1:]:
        if len(branch.shape) == 2 and branch.role is not Role.CONSTANT:
            return "it has a runtime branch of rank 2"
        if branch.shape not in ((), (1,), use.outputs[0].shape):
            return "it broadcasts a branch that is no scalar"
    return None


def _broadcast(use: Use) -> str | None:
    short, long = sorted((tensor.shape for tensor in use.inputs), key=len)
    if len(short) in (0, 1, len(long)):
        return None
    if len(long) == 4 and (short == (long[0], long[3]) or (long[0] == 1 and (len(short) == 3 or short == (1, 1)))):
        return None
    return f"it broadcasts {list(short)} to {list(long)}"


def lstm_activation(use: Use) -> str | None:
    activation = use.operator.options.get("fused_activation_function")
    return None if activation == "TANH" else f"its activation is {activation}, not TANH"


_CHECKS: Checks = (
    (kinds.SLICES | kinds.PADS, rank_3_or_4),
    (kinds.REDUCTIONS, int32_axes),
    (kinds.COMPARISONS, _comparison_reader),
    (kinds.SELECTS, _select_branches),
    ({"ADD", "MUL"}, _broadcast),
    ({"CAST"}, _cast_types),
    ({"DEPTHWISE_CONV_2D"}, depth_multiplier),
    ({"GATHER"}, gather_indices),
    ({"LSTM"}, lstm_activation),
)
SUPPORT = Support(kinds.KNOWN, COUNTS, _allowed_types, kinds.HIGHEST_VERSION, _CHECKS)
