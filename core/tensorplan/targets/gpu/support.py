"""Whether the delegate can take an operator. Each check gives the reason why not, or None.

Upstream: CheckGpuDelegateCompatibility in tflite/tools/versioning/gpu_compatibility.cc for counts and options, and in
common/model_builder.cc each parser's IsSupported for versions and IsAllAllowedTensors for types.
"""

from collections.abc import Callable, Container
from typing import NamedTuple

from tensorplan.graph import Operator, Role, Subgraph, Tensor
from tensorplan.targets.gpu import kinds

_FLOATS = ("float32", "float16")
_HIGHEST_RANK = 4


class _Use(NamedTuple):
    """An operator with its operands looked up. Those that are left out are not among them."""

    subgraph: Subgraph
    operator: Operator
    inputs: list[Tensor]
    outputs: list[Tensor]


class _Counts(NamedTuple):
    """The numbers of operands allowed. An absent operand counts as a constant."""

    runtime: tuple[int, ...] | None = None
    slots: tuple[int, ...] | None = None
    outputs: tuple[int, ...] | None = (1,)


_COUNTS = {
    **dict.fromkeys(kinds.ONE_INPUT, _Counts((1,))),
    **dict.fromkeys(kinds.UNARY, _Counts((1,), (1,))),
    **dict.fromkeys(kinds.REDUCTIONS | {"CUMSUM"}, _Counts((1,), (2,))),
    **dict.fromkeys(kinds.BINARY | {"ADD_N", "BATCH_MATMUL", "GATHER"}, _Counts((1, 2), (2,))),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"), _Counts((1, 2))),
    **dict.fromkeys(("SPLIT", "SPLIT_V", "UNPACK"), _Counts(outputs=None)),
    **dict.fromkeys(("MaxUnpooling2D", "Resampler"), _Counts((2,))),
    **dict.fromkeys(kinds.SELECTS | {"SLICE"}, _Counts(slots=(3,))),
    "DENSIFY": _Counts((0,)),
    "DEQUANTIZE": _Counts(slots=(1,)),
    "LSTM": _Counts(slots=(5, 20, 24), outputs=(1, 4)),
    "MaxPoolingWithArgmax2D": _Counts((1,), outputs=(2,)),
    "STRIDED_SLICE": _Counts(slots=(4,)),
}


def unsupported_reason(subgraph: Subgraph, operator: Operator) -> str | None:
    """Return why the operator has to stay on the CPU."""
    if operator.kind not in kinds.KNOWN:
        return "the delegate has no such operator"
    tensors = ([subgraph.tensors[index] for index in operands] for operands in (operator.reads, operator.writes))
    use = _Use(subgraph, operator, *tensors)
    checks = (check for applies_to, check in _CHECKS if operator.kind in applies_to)
    return next(filter(None, (check(use) for check in checks)), None)


def _version(use: _Use) -> str | None:
    version = use.operator.version
    highest = kinds.HIGHEST_VERSION.get(use.operator.kind, version)
    return f"it is of version {version}, and the delegate knows up to {highest}" if version > highest else None


def _counts(use: _Use) -> str | None:
    runtime = sum(tensor.role is not Role.CONSTANT for tensor in use.inputs)
    found = {"runtime inputs": runtime, "inputs": len(use.operator.inputs), "outputs": len(use.outputs)}
    for (noun, count), allowed in zip(found.items(), _COUNTS.get(use.operator.kind, _Counts()), strict=True):
        if allowed is not None and count not in allowed:
            return f"its number of {noun} is {count}, not {' or '.join(map(str, allowed))}"
    if not use.inputs or not use.outputs:
        return "it has no input or no output"
    if use.operator.kind in {*kinds.BINARY, *kinds.SELECTS, "GATHER"} and None in use.operator.inputs:
        return "one of its inputs is left out"
    return None


def _ranks(use: _Use) -> str | None:
    rank = max(len(tensor.shape) for tensor in use.inputs + use.outputs)
    return f"it has an operand of rank {rank}, and the most is {_HIGHEST_RANK}" if rank > _HIGHEST_RANK else None


def _types(use: _Use) -> str | None:
    kind, allowed = use.operator.kind, {*_FLOATS, "int8", "uint8"}
    if kind in {*kinds.COMPARISONS, *kinds.SELECTS, "LOGICAL_AND", "CAST"}:
        allowed.add("bool")
    if kind == "CAST":
        allowed.add("int32")
    as_input = allowed | {"int32"} if kind in ("GATHER", "ONE_HOT") else allowed
    for tensors, dtypes in ((use.inputs, as_input), (use.outputs, allowed)):
        for tensor in tensors:
            if tensor.role in (Role.RUNTIME, Role.DYNAMIC) and tensor.dtype not in dtypes:
                return f"it has an operand of type {tensor.dtype}"
    return None


def _options(use: _Use) -> str | None:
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


def _rank_3_or_4(use: _Use) -> str | None:
    rank = len(use.inputs[0].shape)
    return None if rank in (3, 4) else f"its input has rank {rank}, not 3 or 4"


def _depth_multiplier(use: _Use) -> str | None:
    multiplier = use.operator.options.get("depth_multiplier", 1)
    expected = tuple(channels * multiplier for channels in use.inputs[0].shape[-1:])
    return None if use.outputs[0].shape[-1:] == expected else "its depth multiplier does not match its channels"


def _int32_axes(use: _Use) -> str | None:
    return None if use.inputs[-1].dtype == "int32" else "its axes are not int32"


def _gather_indices(use: _Use) -> str | None:
    indices = use.inputs[1]
    return None if (indices.dtype, len(indices.shape)) == ("int32", 1) else "its indices are not int32 of rank 1"


def _cast_types(use: _Use) -> str | None:
    source, result = use.inputs[0].dtype, use.outputs[0].dtype
    if {source, result} <= {"float32", "int32"} or any({source, result} == {"bool", dtype} for dtype in _FLOATS):
        return None
    return f"it casts {source} to {result}"


def _comparison_reader(use: _Use) -> str | None:
    subgraph = use.subgraph
    readers = [subgraph.operators[place] for place in subgraph.readers[use.operator.writes[0]]]
    turns_to_floats = (
        len(readers) == 1
        and readers[0].kind in {*kinds.SELECTS, "CAST"}
        and all(subgraph.tensors[index].dtype in _FLOATS for index in readers[0].writes)
    )
    return None if turns_to_floats else "a comparison must feed just one CAST or SELECT that gives floats"


def _select_branches(use: _Use) -> str | None:
    for branch in use.inputs[1:]:
        if len(branch.shape) == 2 and branch.role is not Role.CONSTANT:
            return "it has a runtime branch of rank 2"
        if branch.shape not in ((), (1,), use.outputs[0].shape):
            return "it broadcasts a branch that is no scalar"
    return None


def _broadcast(use: _Use) -> str | None:
    short, long = sorted((tensor.shape for tensor in use.inputs), key=len)
    if len(short) in (0, 1, len(long)):
        return None
    if len(long) == 4 and (short == (long[0], long[3]) or (long[0] == 1 and (len(short) == 3 or short == (1, 1)))):
        return None
    return f"it broadcasts {list(short)} to {list(long)}"


def _lstm_activation(use: _Use) -> str | None:
    activation = use.operator.options.get("fused_activation_function")
    return None if activation == "TANH" else f"its activation is {activation}, not TANH"


# In order: later checks rely on the counts.
_CHECKS: tuple[tuple[Container[str], Callable[[_Use], str | None]], ...] = (
    *((kinds.KNOWN, check) for check in (_counts, _ranks, _types, _version, _options)),
    (kinds.SLICES | kinds.PADS, _rank_3_or_4),
    (kinds.REDUCTIONS, _int32_axes),
    (kinds.COMPARISONS, _comparison_reader),
    (kinds.SELECTS, _select_branches),
    ({"ADD", "MUL"}, _broadcast),
    ({"CAST"}, _cast_types),
    ({"DEPTHWISE_CONV_2D"}, _depth_multiplier),
    ({"GATHER"}, _gather_indices),
    ({"LSTM"}, _lstm_activation),
)
