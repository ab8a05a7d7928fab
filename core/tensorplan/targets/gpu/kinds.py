"""Families of TFLite operators that the delegate treats alike."""

from tensorplan.graph import Operator


def kind_of(operator: Operator) -> str:
    """A composite operator goes by its own name, such as "odml.rms_norm"."""
    name = operator.options.get("name") if operator.kind == "STABLEHLO_COMPOSITE" else None
    return str(name or operator.kind)


def named(names: str) -> frozenset[str]:
    return frozenset(names.split())


UNARY = named("ABS COS ELU EXP FLOOR GELU LOG LOGISTIC NEG RSQRT SIGN SIN SQRT SQUARE TANH")
RELUS = named("LEAKY_RELU RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1")
COMPARISONS = named("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL")
BINARY = COMPARISONS | named("ADD DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND MAXIMUM MINIMUM MUL POW SQUARED_DIFFERENCE SUB")
PADS = named("MIRROR_PAD PAD PADV2")
POOLS = named("AVERAGE_POOL_2D MAX_POOL_2D")
REDUCTIONS = named("MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM")
RESIZES = named("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
SELECTS = named("SELECT SELECT_V2")
SLICES = named("SLICE STRIDED_SLICE")
WITHOUT_KERNEL = named("FLOOR FLOOR_DIV FLOOR_MOD")  # they pass the delegate's checks, and then it fails

# They read slot 0, and have constants in any other.
ONE_INPUT = (
    UNARY
    | RELUS
    | PADS
    | POOLS
    | REDUCTIONS
    | RESIZES
    | named("CAST CUMSUM DEPTH_TO_SPACE HARD_SWISH MaxPoolingWithArgmax2D ONE_HOT PRELU QUANTIZE RESHAPE SOFTMAX")
    | named("SPACE_TO_DEPTH TILE TRANSPOSE")
)
KNOWN = (
    ONE_INPUT
    | BINARY
    | SELECTS
    | SLICES
    | named("ADD_N BATCH_MATMUL CONCATENATION CONV_2D DENSIFY DEPTHWISE_CONV_2D DEQUANTIZE FULLY_CONNECTED GATHER")
    | named("LSTM PACK SPLIT SPLIT_V TRANSPOSE_CONV UNPACK Convolution2DTransposeBias MaxUnpooling2D Resampler")
)

HIGHEST_VERSION = {
    kind: version
    for version, kinds in {
        1: SELECTS | named("CUMSUM DENSIFY GATHER ONE_HOT PRELU RESHAPE"),
        2: UNARY | RELUS | BINARY | PADS | POOLS | named("CONCATENATION QUANTIZE SLICE SOFTMAX SPACE_TO_DEPTH"),
        3: RESIZES | named("DEQUANTIZE MUL TRANSPOSE_CONV"),  # after 2, so that it holds for MUL
        4: named("LSTM STRIDED_SLICE TRANSPOSE"),
        6: named("CONV_2D DEPTHWISE_CONV_2D"),
        9: named("FULLY_CONNECTED"),
    }.items()
    for kind in kinds
}
