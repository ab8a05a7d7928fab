"""Whether ML Drift can take an operator. It has the delegate's checks of ranks and options, and looser ones besides.

Upstream: each parser's IsSupported, and GetOpsToReplaceWithOptions, in tflite/model_builder.cc.
"""

from tensorplan.graph import Role
from tensorplan.targets.gpu import faults, support
from tensorplan.targets.gpu import kinds as shared
from tensorplan.targets.gpu.builder import bhwc
from tensorplan.targets.gpu.kinds import kind_of, named
from tensorplan.targets.gpu.support import FLOATS, Checks, Counts, Support, Use
from tensorplan.targets.litert_gpu import kinds

_USUAL = frozenset((*FLOATS, "int8", "uint8"))
_SIGNED = frozenset(("int8", "int16", "int32"))
_ALL = _USUAL | _SIGNED | {"uint16", "uint32", "bool"}
_MOVING = (
    shared.SELECTS
    | shared.SLICES
    | named("BITCAST CAST CONCATENATION DYNAMIC_UPDATE_SLICE GATHER PACK PAD PADV2 RESHAPE REVERSE_V2")
    | named("STABLEHLO_BROADCAST_IN_DIM TRANSPOSE odml.cache_update odml.runtime_bmm")
)
_ON_INTEGERS = named(
    "ABS ADD ATAN2 COS DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL NEG REDUCE_MAX REDUCE_MIN REDUCE_PROD RIGHT_SHIFT "
    "SIGN SIN STABLEHLO_CLAMP STABLEHLO_REMAINDER STABLEHLO_SHIFT_LEFT SUB SUM TILE"
)
_LOGICAL = named("BITWISE_XOR LOGICAL_AND LOGICAL_NOT LOGICAL_OR")
_INPUTS = _USUAL | {"bool", "int4"}
_TYPES = {
    **dict.fromkeys(_ON_INTEGERS, (_INPUTS | _SIGNED, _USUAL | _SIGNED)),
    **dict.fromkeys(_MOVING, (_ALL, _ALL)),
    **dict.fromkeys(shared.COMPARISONS, (_ALL, _USUAL | {"bool"})),
    **dict.fromkeys(_LOGICAL, (_SIGNED | {"bool"}, _SIGNED | {"bool"})),
    **dict.fromkeys(("REDUCE_ALL", "REDUCE_ANY"), (frozenset({"bool"}), frozenset({"bool"}))),
    **dict.fromkeys(("EMBEDDING_LOOKUP", "ONE_HOT"), (_INPUTS | {"int32"}, _USUAL)),
    "ARG_MAX": (_INPUTS, frozenset({"int32"})),
    "TOPK_V2": (_INPUTS, _USUAL | {"int32"}),
}
_HIGHEST_VERSIONS = {
    **shared.HIGHEST_VERSION,
    **dict.fromkeys(kinds.UNARY | kinds.BINARY | {"STRIDED_SLICE"}, 2),
    **dict.fromkeys(("FLOOR_DIV", "GELU"), 3),
    **dict.fromkeys(("MAXIMUM", "MINIMUM", "SOFTMAX"), 4),
    **dict.fromkeys(shared.PADS | {"ABS"}, 5),
    **dict.fromkeys(("ADD", "CONCATENATION"), 6),
    **dict.fromkeys(("MUL", "SLICE"), 8),
    "FULLY_CONNECTED": 14,
    "TRANSPOSE": 9,
}
del _HIGHEST_VERSIONS["GATHER"]
_COUNTS = {
    **support.COUNTS,
    **dict.fromkeys(kinds.ONE_INPUT | kinds.REDUCTIONS | {"ARG_MAX"}, Counts((1,))),
    **dict.fromkeys(kinds.BINARY, Counts((1, 2), (2,))),
    **dict.fromkeys(kinds.OPAQUE, Counts(outputs=None)),
    **dict.fromkeys(shared.SLICES, Counts((1,))),
    "DYNAMIC_UPDATE_SLICE": Counts(slots=(3,)),
    "EMBEDDING_LOOKUP": Counts((1,), (2,)),
    kinds.ATTENTION: Counts(slots=(3, 4)),
}


def _has_operands(use: Use) -> str | None:
    count = 3 if kind_of(use.operator) == kinds.ATTENTION else 2
    return "one of its inputs is left out" if None in (*use.operator.inputs, None)[:count] else None


def _one_operand_twice(use: Use) -> str | None:
    first, second = use.operator.reads
    return "it names one tensor twice" if first == second and use.operator.kind not in ("ADD", "ADD_N", "MUL") else None


def _runtime_first_input(use: Use) -> str | None:
    return "its first input is a constant" if use.inputs[0].role is Role.CONSTANT else None


def _matrix_batches(use: Use) -> str | None:
    left, right = (tensor.shape[:-2] for tensor in use.inputs)
    if use.inputs[1].role is Role.CONSTANT and not right:
        return None
    alike = [size for size in left if size != 1] == [size for size in right if size != 1]
    return None if alike else f"its operands have the batches {list(left)} and {list(right)}"


def _dequantised(use: Use) -> str | None:
    (source,) = use.inputs
    if source.role is Role.CONSTANT:
        return None if len(source.shape) > 1 else "its constant has a rank below 2"
    return None if source.quantisation and len(source.quantisation.scales) == 1 else "its input has not one scale"


def _select_branches(use: Use) -> str | None:
    is_plain = all(branch.shape in ((), (1,), use.outputs[0].shape) for branch in use.inputs[1:])
    return None if is_plain else "it broadcasts a branch that is no scalar"


def _forward_strides(use: Use) -> str | None:
    strides = use.inputs[-1].values()
    return None if strides is not None and (strides > 0).all() else "it has a stride below 1"


def _runtime_start(use: Use) -> str | None:
    return "its start is a constant" if use.inputs[-1].role is Role.CONSTANT else None


def _table_type(use: Use) -> str | None:
    table = use.inputs[1]
    is_known = table.dtype == "float32" or (table.dtype in ("int8", "int4", "int2") and table.quantisation)
    return None if is_known else f"its table is of type {table.dtype}"


def _permutation(use: Use) -> str | None:
    return None if len(use.inputs[0].shape) > 1 else "its input has a rank below 2"


def _equal_keys_and_values(use: Use) -> str | None:
    query, key, value = (tensor.shape for tensor in use.inputs[:3])
    return None if key == value and query[-1:] == key[-1:] else "its keys and values differ in shape"


def _unflattened(use: Use) -> str | None:
    source, weights = use.inputs[:2]
    is_flat = bhwc(source.shape).c == bhwc(weights.shape).c
    return None if is_flat else f"it does not flatten {list(source.shape)} to rows of {bhwc(weights.shape).c}"


def _bias_beside_computed_weights(use: Use) -> str | None:
    weights, *bias = use.inputs[1:]
    is_lost = weights.role is not Role.CONSTANT and any(
        (values := own.values()) is None or values.any() for own in bias
    )
    return "it drops the bias if the weights are computed" if is_lost else None


def _sparse_half_weights(use: Use) -> str | None:
    operators, writers, index = use.subgraph.operators, use.subgraph.writers, use.operator.reads[1]
    for kind in ("DEQUANTIZE", "DENSIFY"):
        if index not in writers or (writer := operators[writers[index]]).kind != kind or not writer.reads:
            return None
        index = writer.reads[0]
    return "it misreads sparse fp16 weights"


FAULTS: Checks = (
    ({"CONV_2D"}, _sparse_half_weights),
    (kinds.BINARY, faults.misaligned_constant),
    (shared.PADS, faults.padded_batch),
    ({"FULLY_CONNECTED"}, _unflattened),
    ({"FULLY_CONNECTED"}, _bias_beside_computed_weights),
)
SUPPORT = Support(
    kinds.KNOWN,
    _COUNTS,
    lambda kind: _TYPES.get(kind, (_INPUTS, _USUAL)),
    _HIGHEST_VERSIONS,
    (
        (
            kinds.BINARY | {"BATCH_MATMUL", "CONV_2D", "EMBEDDING_LOOKUP", "FULLY_CONNECTED", kinds.ATTENTION},
            _has_operands,
        ),
        (shared.PADS, support.rank_3_or_4),
        (kinds.REDUCTIONS | {"ARG_MAX"}, support.int32_axes),
        (kinds.BINARY, _one_operand_twice),
        (shared.SELECTS, _select_branches),
        (shared.SLICES | {"BATCH_MATMUL", "CONV_2D"}, _runtime_first_input),
        ({"BATCH_MATMUL"}, _matrix_batches),
        ({"DEPTHWISE_CONV_2D"}, support.depth_multiplier),
        ({"DEQUANTIZE"}, _dequantised),
        ({"DYNAMIC_UPDATE_SLICE"}, _runtime_start),
        ({"EMBEDDING_LOOKUP"}, _table_type),
        ({"GATHER"}, support.gather_indices),
        ({"LSTM"}, support.lstm_activation),
        ({"STRIDED_SLICE"}, _forward_strides),
        ({"TRANSPOSE"}, _permutation),
        ({kinds.ATTENTION}, _equal_keys_and_values),
    ),
)
