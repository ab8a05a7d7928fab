"""What the operators of an ONNX model mean. Only their order is ever changed, so little needs saying."""

from tensorplan.graph.operators.meaning import Meaning, table

MEANINGS = table(
    ("Bernoulli Dropout Multinomial", Meaning(is_random=True)),
    ("RandomNormal RandomNormalLike RandomUniform RandomUniformLike", Meaning(is_random=True)),
)
