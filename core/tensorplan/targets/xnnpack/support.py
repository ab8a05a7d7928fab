"""Which operators the XNNPACK delegate takes. Upstream: Delegate::PrepareOpsToDelegate in xnnpack_delegate.cc."""

from tensorplan.graph import Operator, Role, Subgraph, Tensor
from tensorplan.graph.operators import weight_expanders

UNARY = frozenset(
    kind
    for kinds in (
        "ABS CEIL COS DEQUANTIZE ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG QUANTIZE",
        "RELU RELU6 RELU_N1_TO_1 ROUND RSQRT SIN SQRT SQUARE TANH",
    )
    for kind in kinds.split()
)
BINARY = frozenset(("ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "PRELU", "SQUARED_DIFFERENCE", "SUB"))
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "Convolution2DTransposeBias")
# For each operator that is not elementwise: the slots that must be constants.
_CONSTANT_SLOTS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "BATCH_MATMUL", "CONCATENATION", "DEPTH_TO_SPACE", "FULLY_CONNECTED"), ()),
    **dict.fromkeys(("MAX_POOL_2D", "SOFTMAX", "SPACE_TO_DEPTH"), ()),
    **dict.fromkeys(("EXPAND_DIMS", "MEAN", "PAD", "REDUCE_MAX", "REDUCE_MIN", "RESHAPE", "RESIZE_BILINEAR"), (1,)),
    **dict.fromkeys(("SUM", "TRANSPOSE"), (1,)),
    **dict.fromkeys(("CONV_2D", "Convolution2DTransposeBias", "DEPTHWISE_CONV_2D", "SLICE"), (1, 2)),
    "SPLIT": (0,),
    "STRIDED_SLICE": (1, 2, 3),
    "TRANSPOSE_CONV": (0, 1, 3),
}
_TYPES = ("float32", "int8", "uint8")
_FLOAT_ONLY = ("AVERAGE_POOL_2D", "SOFTMAX")
_HIGHEST_RANK = 6
MOST_JOINED = 5


def delegated_operators(subgraph: Subgraph) -> set[int]:
    expanders = weight_expanders(subgraph)
    expanded = set(expanders.values())
    taken = {
        place
        for place, each in enumerate(subgraph.operators)
        if place not in expanders and _is_supported(each, subgraph, expanded)
    }
    # An expanded weight stays with the interpreter if any of its readers does.
    for place, output in reversed(expanders.items()):
        if taken.issuperset(subgraph.readers[output]):
            taken.add(place)
    return taken


def _is_supported(operator: Operator, subgraph: Subgraph, expanded: set[int]) -> bool:
    if operator.kind == "CONCATENATION" and len(operator.inputs) > MOST_JOINED:
        return False
    if operator.kind not in UNARY | BINARY and operator.kind not in _CONSTANT_SLOTS:
        return False
    runtime = [
        index for index in operator.reads if subgraph.tensors[index].role is not Role.CONSTANT and index not in expanded
    ]
    slots = _CONSTANT_SLOTS.get(operator.kind, ())
    if any(index in runtime for slot, index in enumerate(operator.inputs) if slot in slots) or not operator.writes:
        return False
    types = ("float32",) if operator.kind in _FLOAT_ONLY else _TYPES
    if not all(_is_held(subgraph.tensors[index], types) for index in (*runtime, *operator.writes)):
        return False
    return _has_plain_options(operator, subgraph)


def _is_held(tensor: Tensor, types: tuple[str, ...]) -> bool:
    has_one_scale = tensor.quantisation is not None and len(tensor.quantisation.scales) == 1
    return tensor.dtype in types and len(tensor.shape) <= _HIGHEST_RANK and (tensor.dtype == "float32" or has_one_scale)


def _has_plain_options(operator: Operator, subgraph: Subgraph) -> bool:
    options = operator.options
    if operator.kind == "STRIDED_SLICE" and len(operator.reads) == 4:
        strides = subgraph.tensors[operator.reads[3]].values()
        has_masks = any(options.get(f"{mask}_mask") for mask in ("ellipsis", "new_axis", "shrink_axis"))
        return strides is not None and bool((strides == 1).all()) and not has_masks
    if operator.kind in _CONVOLUTIONS and (
        len(operator.reads) < 2 or len(subgraph.tensors[operator.reads[1]].shape) != 4
    ):
        return False
    return options.get("fused_activation_function") not in ("TANH", "SIGN_BIT") and options.get("beta", 1) == 1
