"""What the builtin operators of a .tflite model mean."""

from tensorplan.graph.operators import axis_rules as rules
from tensorplan.graph.operators.meaning import Family, Meaning, table

_ELEMENTWISE = Meaning(Family.ELEMENTWISE, rules.elementwise)
_REDUCTION = Meaning(Family.REDUCTION, rules.reduction, shaping_slots=(1,))
_VIEW = Meaning(Family.SHAPE, rules.reshape, is_view=True, moves_axes=True)
_MOVING = Meaning(Family.SHAPE, rules.untouched, shaping_slots=(1,), moves_axes=True)

MEANINGS = table(
    ("ABS CAST CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG QUANTIZE", _ELEMENTWISE),
    ("RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH", _ELEMENTWISE),
    ("ADD ADD_N DIV MAXIMUM MINIMUM MUL POW PRELU SQUARED_DIFFERENCE SUB", _ELEMENTWISE),
    (
        "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_NOT LOGICAL_OR NOT_EQUAL SELECT_V2",
        _ELEMENTWISE,
    ),
    ("RELU RELU6 RELU_0_TO_1", _ELEMENTWISE._replace(is_rectifier=True)),
    ("DEQUANTIZE", _ELEMENTWISE._replace(expands_weights=True)),
    ("DENSIFY", Meaning(expands_weights=True)),
    ("CONV_2D", Meaning(Family.WINDOW, rules.convolution, weights_slot=1)),
    ("DEPTHWISE_CONV_2D", Meaning(Family.WINDOW, rules.depthwise, weights_slot=1)),
    (
        "TRANSPOSE_CONV",
        Meaning(
            Family.WINDOW, rules.transposed_convolution, weights_slot=1, shaping_slots=(0,), restated=rules.its_shape
        ),
    ),
    ("MAX_POOL_2D", Meaning(Family.WINDOW, rules.max_pool)),
    ("AVERAGE_POOL_2D L2_POOL_2D", Meaning(Family.WINDOW, rules.averaging_pool)),
    ("FULLY_CONNECTED", Meaning(Family.CONTRACTION, rules.dense, weights_slot=1)),
    ("BATCH_MATMUL", Meaning(Family.CONTRACTION, rules.matrix_product, weights_slot=1, takes_any_weights=True)),
    ("L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION", Meaning(Family.REDUCTION, rules.all_but_the_last)),
    ("LOG_SOFTMAX SOFTMAX", Meaning(Family.REDUCTION, rules.all_but_the_last, is_softmax=True)),
    ("MEAN SUM", _REDUCTION._replace(adds_up=True)),
    ("ARG_MAX ARG_MIN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD", _REDUCTION),
    ("CONCATENATION", Meaning(Family.SHAPE, rules.concatenation)),
    ("MIRROR_PAD PAD PADV2", Meaning(Family.SHAPE, rules.pad, shaping_slots=(1,))),
    ("SPACE_TO_DEPTH", Meaning(Family.SHAPE, rules.space_to_depth)),
    ("DEPTH_TO_SPACE", Meaning(Family.SHAPE, rules.depth_to_space)),
    ("RESIZE_NEAREST_NEIGHBOR", Meaning(Family.SHAPE, rules.resize, shaping_slots=(1,), restated=rules.its_shape)),
    ("RESIZE_BILINEAR", Meaning(Family.OTHER, rules.resize, shaping_slots=(1,), restated=rules.its_shape)),
    ("RESHAPE", _VIEW._replace(shaping_slots=(1,), restated=rules.its_shape)),
    ("EXPAND_DIMS", _VIEW._replace(shaping_slots=(1,))),
    ("SQUEEZE", _VIEW),
    ("TRANSPOSE", _MOVING._replace(axis_rules=rules.transpose)),
    ("TILE", _MOVING),
    ("BROADCAST_TO", _MOVING._replace(restated=rules.its_shape)),
    ("SLICE", _MOVING._replace(shaping_slots=(1, 2), restated=rules.its_bounds)),
    ("STRIDED_SLICE", _MOVING._replace(shaping_slots=(1, 2, 3), restated=rules.its_bounds)),
    ("EMBEDDING_LOOKUP", Meaning(Family.SHAPE, rules.lookup, moves_axes=True)),
    ("BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND SPLIT_V", Meaning(Family.SHAPE, shaping_slots=(1, 2))),
    ("SPLIT", Meaning(Family.SHAPE, shaping_slots=(0,))),
    ("FILL UNIQUE WHERE", Meaning(shaping_slots=(0,))),
    ("ONE_HOT SEGMENT_SUM SPARSE_TO_DENSE TOPK_V2", Meaning(shaping_slots=(1,))),
    ("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND", Meaning(shaping_slots=(2,))),
    ("RANGE", Meaning(shaping_slots=(0, 1, 2))),
    ("MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM", Meaning(is_random=True)),
)
