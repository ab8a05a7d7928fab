"""Where onnxruntime goes beyond ONNX's rules: a standard node for which those rules give the same shapes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto, helper

from tensorplan.readers.onnx.facts import Array, Fact, Recipe

# The first inputs of these are those of a standard operator, in another type or with an activation behind it.
_LIKE = {
    "DynamicQuantizeLSTM": ("LSTM", 3),
    "DynamicQuantizeMatMul": ("MatMul", 2),
    "FusedConv": ("Conv", 2),
    "FusedGemm": ("Gemm", 3),
    "MatMulIntegerToFloat": ("MatMul", 2),
}


def as_standard(node: NodeProto, inputs: Mapping[str, Fact]) -> tuple[NodeProto, Mapping[str, Fact]]:
    if node.op_type == "Range":
        return node, {name: _as_scalar(fact) for name, fact in inputs.items()}
    if node.op_type in ("Resize", "Upsample") and len(node.input) > 1:
        return node, {**inputs, **_scales_as_run(node, inputs)}
    if node.domain != "com.microsoft" or node.op_type not in _LIKE:
        return node, inputs
    kind, count = _LIKE[node.op_type]
    standard = helper.make_node(kind, node.input[:count], node.output)
    standard.attribute.extend(each for each in node.attribute if not each.name.startswith("activation"))
    is_half = any(fact.element == TensorProto.FLOAT16 for fact in inputs.values())
    element = TensorProto.FLOAT16 if is_half else TensorProto.FLOAT
    return standard, {name: Fact(element, inputs[name].dimensions) for name in standard.input if name}


def _as_scalar(fact: Fact) -> Fact:
    """onnxruntime takes a list of one number for a bound of a range."""
    if fact.shape != (1,):
        return fact
    return Fact(fact.element, (), recipe=fact.recipe and Recipe(lambda value: value.reshape(()), [fact.recipe]))


def _scales_as_run(node: NodeProto, inputs: Mapping[str, Fact]) -> dict[str, Fact]:
    """onnxruntime multiplies in 32 bits, where 10 × 0.7 is 7, and ONNX in 64, where it falls just short."""
    name = node.input[:3][-1]
    shape = inputs[node.input[0]].shape
    if not name or not (recipe := inputs[name].recipe) or shape is None:
        return {}
    axes = next((each.ints for each in node.attribute if each.name == "axes"), range(len(shape)))

    def nudged(scales: Array) -> Array:
        sizes = np.array([shape[axis] for axis in axes][: len(scales)], np.float32)
        falls_short = np.floor(sizes * scales) > np.floor(sizes.astype(np.float64) * scales)
        return np.where(falls_short, np.nextafter(scales, np.float32(np.inf)), scales)

    return {name: replace(inputs[name], recipe=Recipe(nudged, [recipe]))}
