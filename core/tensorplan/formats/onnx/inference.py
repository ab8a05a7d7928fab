"""The outputs of one node, from what is known about its inputs.

The rules are ONNX's own. Its pass over a whole model loses track of shapes that go through a division, a comparison
or a float, so it is asked node by node, and its reference kernels supply the small tensors that decide shapes.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, checker, defs, helper, numpy_helper, shape_inference

from tensorplan.formats.onnx.facts import MOST_FOLDED_ELEMENTS, Array, LazyValue, TensorFacts
from tensorplan.formats.onnx.substitutes import as_standard
from tensorplan.graph.inputs import ShapeError

# Their reference kernels take time in proportion to their operands, whatever the attributes say.
_FOLDABLE = frozenset(
    kind
    for kinds in (
        "Abs Add Ceil Clip CumSum Div Floor Log Max Min Mod Mul Neg Pow Reciprocal Round Sign Sqrt Sub Sum",
        "And Equal Greater GreaterOrEqual Less LessOrEqual Not Or Where Xor",
        "ArgMax ArgMin ReduceMax ReduceMin ReduceProd ReduceSum Compress NonZero Unique",
        "Cast CastLike Concat Constant ConstantOfShape Expand Flatten Identity Pad Range Reshape Slice Split Squeeze",
        "Gather GatherElements GatherND ScatterElements ScatterND Tile Transpose Unsqueeze",
    )
    for kind in kinds.split()
)
_SELECTING = ("Compress", "NonZero", "Unique")  # only running them tells their shapes
_RECURRENT = ("GRU", "LSTM", "RNN")
_WINDOWED = ("AveragePool", "Conv", "ConvInteger", "LpPool", "MaxPool", "QLinearConv")
# onnxruntime treats older versions like these: a pool's last window cannot start in the padding, and it had layer
# normalisation before ONNX did.
_AS_RUN = {"AveragePool": 22, "LpPool": 22, "MaxPool": 22, "LayerNormalization": 17}
_MOST_FOLDED_IN_ALL = 2**25
_REFUSALS = (shape_inference.InferenceError, checker.ValidationError, ValueError, RuntimeError, IndexError)


class Inference:
    def __init__(self, model: ModelProto, folder: Path) -> None:
        self._folder = folder
        self._versions = {_domain(opset.domain): opset.version for opset in model.opset_import}
        self._opsets = [helper.make_opsetid(*pair) for pair in self._versions.items()]
        self._elements_left = _MOST_FOLDED_IN_ALL

    def outputs(self, node: NodeProto, inputs: Mapping[str, TensorFacts]) -> list[TensorFacts]:
        """Return the facts of the node's outputs. Raises ShapeError where the inputs do not suit the node."""
        kind = kind_of(node)
        if kind == "Constant":
            return [self._constant(node)]
        if not all(fact.element or fact.container for fact in inputs.values()):
            return [TensorFacts() for _ in node.output]
        node, inputs, restore = as_standard(node, inputs)
        facts = list(map(restore, self._infer_cheaply(node, inputs)))
        if kind_of(node) == "Conv":
            _require_channels(node, inputs)
        elif kind_of(node) in _RECURRENT:
            _require_one_batch(node, inputs)
        if node.input and (source := inputs.get(node.input[0])) and source.shape is not None:
            _require_possible(kind, source.shape, facts[0].shape)
            if kind in ("Shape", "Size"):
                return [replace(facts[0], lazy_value=LazyValue(partial(_measure, node, source.shape)))]
        return self._with_lazy_values(node, inputs, facts) if kind in _FOLDABLE else facts

    def _constant(self, node: NodeProto) -> TensorFacts:
        (attribute,) = node.attribute
        if attribute.HasField("t"):
            return TensorFacts.of_tensor(attribute.t, self._folder)
        (fact,) = self._with_lazy_values(node, {}, self._infer(node, {}, with_values=False))
        return replace(fact, is_stored=True)

    def _infer_cheaply(self, node: NodeProto, inputs: Mapping[str, TensorFacts]) -> list[TensorFacts]:
        """Infer from the shapes alone, and compute the inputs' values only if that leaves something unknown."""
        if any(fact.lazy_value for fact in inputs.values()):
            with suppress(ShapeError):  # Resize takes empty scales for given ones until it sees them
                if _all_sized(node, facts := self._infer(node, inputs, with_values=False)):
                    return facts
        return self._infer(node, inputs, with_values=True)

    def _infer(self, node: NodeProto, inputs: Mapping[str, TensorFacts], with_values: bool) -> list[TensorFacts]:
        values = {name: fact.value() for name, fact in inputs.items() if with_values}
        data = {name: numpy_helper.from_array(value, name) for name, value in values.items() if value is not None}
        types = {name: fact.proto for name, fact in inputs.items()}
        domain = _domain(node.domain)
        schema = _schema(node.op_type, domain, self._versions.get(domain, 1))
        try:
            if schema is None:
                from tensorplan.formats.onnx.contrib import infer_contrib  # slow to import, and seldom needed

                found = infer_contrib(node, types, data, self._opsets)
            else:
                found = shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=self._opsets)
        except _REFUSALS as error:
            if all(fact.shape is not None for fact in inputs.values()):
                raise ShapeError(" ".join(str(error).split()).rpartition("Error] ")[2][:300]) from None
            found = {}
        return [TensorFacts.of_type(found[name]) if name in found else TensorFacts() for name in node.output]

    def _with_lazy_values(
        self, node: NodeProto, inputs: Mapping[str, TensorFacts], facts: list[TensorFacts]
    ) -> list[TensorFacts]:
        needs = [fact.lazy_value for fact in inputs.values() if fact.lazy_value]
        is_external = any(attribute.t.data_location == TensorProto.EXTERNAL for attribute in node.attribute)
        if (
            len(needs) < len(inputs)
            or is_external
            or any(attribute.HasField("sparse_tensor") for attribute in node.attribute)
        ):
            return facts
        lazy_values = [
            LazyValue(partial(self._evaluate, node, list(inputs), slot), needs) for slot in range(len(facts))
        ]
        if node.op_type in _SELECTING:
            values = [lazy_value.value() for lazy_value in lazy_values]
            return [
                fact if value is None else TensorFacts.of_array(value)
                for fact, value in zip(facts, values, strict=True)
            ]
        if all(fact.shape is not None and _is_small(fact.shape) for fact in facts):
            return [replace(fact, lazy_value=lazy_value) for fact, lazy_value in zip(facts, lazy_values, strict=True)]
        return facts

    def _evaluate(self, node: NodeProto, names: list[str], slot: int, *values: Array) -> Array:
        from onnx.reference import ReferenceEvaluator  # slow to import, and only computed shapes need it

        if self._elements_left < 0:
            raise MemoryError
        evaluator = ReferenceEvaluator(helper.make_graph([node], "", [], []), opsets=self._versions)
        (result,) = evaluator.run([node.output[slot]], dict(zip(names, values, strict=True)))
        self._elements_left -= np.size(result)
        return np.asarray(result)


def kind_of(node: NodeProto) -> str:
    domain = _domain(node.domain)
    return f"{domain}.{node.op_type}" if domain else str(node.op_type)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


@cache
def _schema(op_type: str, domain: str, version: int) -> defs.OpSchema | None:
    """Return ONNX's rule for the operator, or None if it has none."""
    version = max(version, _AS_RUN.get(op_type, version))
    if not defs.has(op_type, version, domain):
        return None
    schema = defs.get_schema(op_type, version, domain)
    return schema if schema.has_type_and_shape_inference_function else None


def _all_sized(node: NodeProto, facts: Sequence[TensorFacts]) -> bool:
    return all(fact.shape is not None for name, fact in zip(node.output, facts, strict=True) if name)


def _is_small(shape: Sequence[int]) -> bool:
    """Say whether a tensor is small enough to compute. An empty one may still have long axes."""
    return math.prod(max(size, 1) for size in shape) <= MOST_FOLDED_ELEMENTS


def _require_possible(kind: str, source: tuple[int, ...], result: tuple[int, ...] | None) -> None:
    """Refuse the output shapes that ONNX's rules let through and runtimes do not."""
    if result is None:
        return
    if kind == "Reshape" and math.prod(source) != math.prod(result):
        raise ShapeError(f"{list(source)} cannot be reshaped to {list(result)}")
    if min(result, default=0) < 0 or (kind in _WINDOWED and 0 in result and 0 not in source):
        raise ShapeError(f"its output would have the shape {list(result)}")


def _require_channels(node: NodeProto, inputs: Mapping[str, TensorFacts]) -> None:
    """Refuse a convolution whose input has other channels than its weights, such as an image given channels last."""
    image, weights = (inputs[name].shape for name in node.input[:2])
    groups = next((attribute.i for attribute in node.attribute if attribute.name == "group"), 1)
    if image and weights and image[1] != weights[1] * groups:
        raise ShapeError(f"its weights need {weights[1] * groups} channels on axis 1, not {image[1]}")


def _require_one_batch(node: NodeProto, inputs: Mapping[str, TensorFacts]) -> None:
    """Refuse a recurrent node whose initial state has another batch than its sequence, as runtimes do."""
    axis = 0 if any(attribute.name == "layout" and attribute.i for attribute in node.attribute) else 1
    sequence, *states = (inputs[name].shape for name in (node.input[0], *node.input[5:7]) if name)
    for state in states if sequence and len(sequence) == 3 else ():
        if sequence and state and len(state) == 3 and state[axis] != sequence[axis]:
            raise ShapeError(f"its initial state has a batch of {state[axis]}, but its sequence has {sequence[axis]}")


def _measure(node: NodeProto, shape: tuple[int, ...]) -> Array:
    bounds = {attribute.name: attribute.i for attribute in node.attribute}
    return np.array(math.prod(shape) if node.op_type == "Size" else shape[bounds.get("start") : bounds.get("end")], "q")
