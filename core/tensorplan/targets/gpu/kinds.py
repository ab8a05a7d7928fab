"""Families of TFLite operators that the delegate treats alike."""


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


UNARY = _kinds("ABS COS ELU EXP FLOOR GELU LOG LOGISTIC NEG RSQRT SIGN SIN SQRT SQUARE TANH")
RELUS = _kinds("LEAKY_RELU RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1")
COMPARISONS = _kinds("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL")
BINARY = COMPARISONS | _kinds("ADD DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND MAXIMUM MINIMUM MUL POW SQUARED_DIFFERENCE SUB")
PADS = _kinds("MIRROR_PAD PAD PADV2")
POOLS = _kinds("AVERAGE_POOL_2D MAX_POOL_2D")
REDUCTIONS = _kinds("MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM")
RESIZES = _kinds("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
SELECTS = _kinds("SELECT SELECT_V2")
SLICES = _kinds("SLICE STRIDED_SLICE")
WITHOUT_KERNEL = _kinds("FLOOR FLOOR_DIV FLOOR_MOD")  # they pass the delegate's checks, and then it fails

# They read slot 0, and have constants in any other.
ONE_INPUT = (
    UNARY
    | RELUS
    | PADS
    | POOLS
    | REDUCTIONS
    | RESIZES
    | _kinds("CAST CUMSUM DEPTH_TO_SPACE HARD_SWISH MaxPoolingWithArgmax2D ONE_HOT PRELU QUANTIZE RESHAPE SOFTMAX")
    | _kinds("SPACE_TO_DEPTH TILE TRANSPOSE")
)
KNOWN = (
    ONE_INPUT
    | BINARY
    | SELECTS
    | SLICES
    | _kinds("ADD_N BATCH_MATMUL CONCATENATION CONV_2D DENSIFY DEPTHWISE_CONV_2D DEQUANTIZE FULLY_CONNECTED GATHER")
    | _kinds("LSTM PACK SPLIT SPLIT_V TRANSPOSE_CONV UNPACK Convolution2DTransposeBias MaxUnpooling2D Resampler")
)

HIGHEST_VERSION = {
    kind: version
    for version, kinds in {
        1: SELECTS | _kinds("CUMSUM DENSIFY GATHER ONE_HOT PRELU RESHAPE"),
        2: UNARY | RELUS | BINARY | PADS | POOLS | _kinds("CONCATENATION QUANTIZE SLICE SOFTMAX SPACE_TO_DEPTH"),
        3: RESIZES | _kinds("DEQUANTIZE MUL TRANSPOSE_CONV"),  # after 2, so that it holds for MUL
        4: _kinds("LSTM STRIDED_SLICE TRANSPOSE"),
        6: _kinds("CONV_2D DEPTHWISE_CONV_2D"),
        9: _kinds("FULLY_CONNECTED"),
    }.items()
    for kind in kinds
}
