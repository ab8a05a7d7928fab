"""Shapes for the operators that ONNX has no rule for, such as onnxruntime's fused and quantised ones."""

from collections.abc import Mapping, Sequence

import onnx_ir
from onnx import NodeProto, OperatorSetIdProto, TensorProto, TypeProto, helper
from onnx_shape_inference import infer_symbolic_shapes  # type: ignore[import-untyped]


def infer_contrib(
    node: NodeProto,
    types: Mapping[str, TypeProto],
    data: Mapping[str, TensorProto],
    opsets: Sequence[OperatorSetIdProto],
) -> dict[str, TypeProto]:
    """Return the types of those outputs for which onnx-shape-inference has a rule."""
    inputs = [helper.make_value_info(name, proto) for name, proto in types.items() if name not in data]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    graph = helper.make_graph([node], "node", inputs, outputs, list(data.values()))
    model = onnx_ir.serde.deserialize_model(helper.make_model(graph, opset_imports=opsets))
    infer_symbolic_shapes(model, warn_on_missing=False, adopt_declared_symbols=False)
    typed = [value for value in model.graph.outputs if value.type is not None]
    return {value.name: value.type for value in map(onnx_ir.serde.serialize_value, typed)}
