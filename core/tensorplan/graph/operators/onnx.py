"""What the operators of an ONNX model mean, with those that onnxruntime adds. An operator's version is its opset."""

from tensorplan.graph.operators import axis_rules
from tensorplan.graph.operators import onnx_rules as rules
from tensorplan.graph.operators.meaning import Family, Meaning, table

_ELEMENTWISE = Meaning(Family.ELEMENTWISE, axis_rules.elementwise)
_WINDOW = Meaning(Family.WINDOW, weights_slot=1, takes_any_weights=True)
_PRODUCT = Meaning(Family.CONTRACTION, weights_slot=1, takes_any_weights=True)
_VIEW = Meaning(Family.SHAPE, rules.view, is_view=True, moves_axes=True)
_MOVING = Meaning(Family.SHAPE, moves_axes=True)
_ATTENTION = Meaning(Family.CONTRACTION, hidden_bytes=rules.attention_scores)

MEANINGS = table(
    ("Abs Acos Acosh Asin Asinh Atan Atanh Cast Ceil Celu Clip Cos Cosh Elu Erf Exp Floor Gelu", _ELEMENTWISE),
    ("HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Round Selu Sigmoid Sign", _ELEMENTWISE),
    ("Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu", _ELEMENTWISE),
    ("Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or Pow PRelu", _ELEMENTWISE),
    ("Sub Sum Where Xor", _ELEMENTWISE),
    ("com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.QuickGelu", _ELEMENTWISE),
    ("Relu", _ELEMENTWISE._replace(is_rectifier=True)),
    ("DequantizeLinear QuantizeLinear", Meaning(Family.ELEMENTWISE, rules.quantisation)),
    ("BatchNormalization", Meaning(Family.ELEMENTWISE, rules.batch_normalisation)),
    ("Conv", _WINDOW._replace(axis_rules=rules.convolution)),
    ("QLinearConv", Meaning(Family.WINDOW, rules.quantised_convolution)),
    ("ConvTranspose", _WINDOW._replace(axis_rules=rules.transposed_convolution)),
    ("AveragePool LpPool MaxPool", Meaning(Family.WINDOW, rules.pool)),
    ("MatMul", _PRODUCT._replace(axis_rules=rules.matrix_product)),
    ("Gemm", _PRODUCT._replace(axis_rules=rules.gemm)),
    ("MatMulInteger QLinearMatMul com.microsoft.MatMulNBits", Meaning(Family.CONTRACTION, rules.quantised_product)),
    ("Einsum", Meaning(Family.OTHER, rules.einsum)),
    ("Attention", _ATTENTION._replace(axis_rules=rules.attention)),
    ("com.microsoft.MultiHeadAttention", _ATTENTION._replace(axis_rules=rules.multi_head_attention)),
    ("com.microsoft.Attention com.microsoft.GroupQueryAttention", _ATTENTION),
    ("LogSoftmax Softmax", Meaning(Family.REDUCTION, rules.softmax, is_softmax=True)),
    ("LayerNormalization RMSNormalization SimplifiedLayerNormalization", Meaning(Family.REDUCTION, rules.layer_norm)),
    (
        "com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization",
        Meaning(Family.REDUCTION, rules.layer_norm),
    ),
    ("GlobalAveragePool GlobalMaxPool InstanceNormalization", Meaning(Family.REDUCTION, rules.by_channel)),
    ("ArgMax ArgMin ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin", Meaning(Family.REDUCTION, rules.reduction)),
    ("ReduceLogSumExp ReduceProd ReduceSum ReduceSumSquare", Meaning(Family.REDUCTION, rules.reduction)),
    ("Concat", Meaning(Family.SHAPE, axis_rules.concatenation)),
    ("Pad", Meaning(Family.SHAPE, rules.pad)),
    ("DepthToSpace SpaceToDepth", Meaning(Family.SHAPE, rules.blocks)),
    ("Resize", Meaning(Family.OTHER, rules.resize, restated=rules.its_sizes)),
    ("Reshape", _VIEW._replace(restated=axis_rules.its_shape)),
    ("Flatten Identity Squeeze Unsqueeze", _VIEW),
    ("Transpose", _MOVING._replace(axis_rules=rules.transpose)),
    ("Expand", _MOVING._replace(axis_rules=rules.expand, restated=axis_rules.its_shape)),
    ("Slice", _MOVING._replace(axis_rules=rules.sliced)),
    ("Gather", _MOVING._replace(axis_rules=rules.gather)),
    ("Bernoulli Dropout Multinomial", Meaning(is_random=True)),
    ("RandomNormal RandomNormalLike RandomUniform RandomUniformLike", Meaning(is_random=True)),
)
