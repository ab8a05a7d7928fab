"""One forward pass over a graph, which learns the facts of every tensor from those of the inputs."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from onnx import GraphProto, ModelProto, NodeProto, TypeProto

from tensorplan._support.errors import InputError
from tensorplan._support.progress import Monitor
from tensorplan._support.units import shape_text
from tensorplan.formats.onnx.control_flow import RULES, unknown_bodies
from tensorplan.formats.onnx.facts import TensorFacts
from tensorplan.formats.onnx.inference import Inference, kind_of
from tensorplan.formats.onnx.normalise import title
from tensorplan.formats.onnx.structure import too_deep
from tensorplan.formats.onnx.trace import Trace, TracedNode
from tensorplan.graph.inputs import ShapeError
from tensorplan.graph.limits import MAX_NESTING
from tensorplan.runtimes.onnx_files import all_nodes, bodies

Observed = Mapping[str, TensorFacts]  # by name, the tensors as they were in one run

_RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
# A loop's body is traced until its shapes settle, which multiplies where loops are nested.
_MOST_VISITS_OF_A_NODE, _FREE_VISITS = 16, 30_000


class Tracer:
    def __init__(
        self, model: ModelProto, folder: Path, named_sizes: Mapping[str, int], observed: Observed, monitor: Monitor
    ) -> None:
        self._inference, self._named_sizes, self._monitor = Inference(model, folder), named_sizes, monitor
        self._model, self._folder, self._observed = model, folder, observed
        self.visits = 0

    def trace(self, graph: GraphProto, inputs: Mapping[str, TensorFacts], outer: Trace | None = None) -> Trace:
        trace = Trace(graph, outer, list(inputs))
        if trace.depth > MAX_NESTING:
            raise too_deep()
        trace.facts |= {tensor.name: TensorFacts.of_tensor(tensor, self._folder) for tensor in graph.initializer}
        for sparse in graph.sparse_initializer:
            trace.facts[sparse.values.name] = TensorFacts(sparse.values.data_type, tuple(sparse.dims), is_constant=True)
        trace.facts |= inputs
        declared = {value.name: value.type for value in (*graph.value_info, *graph.output)}
        self._count_visit()
        for node in graph.node:
            self._count_visit()
            self._step(node, trace, declared)
        trace.results = [trace.read(value.name) for value in graph.output]
        return trace

    @cached_property
    def _node_count(self) -> int:
        return sum(1 for _ in all_nodes(self._model.graph.node))

    def _count_visit(self) -> None:
        self._monitor.raise_if_cancelled()
        self.visits += 1
        if self.visits > _FREE_VISITS and self.visits > _MOST_VISITS_OF_A_NODE * self._node_count:
            raise InputError("its nested loops change their shapes too often to be followed. Flatten the model.")

    def _step(self, node: NodeProto, trace: Trace, declared: Mapping[str, TypeProto]) -> None:
        operands = {name: trace.read(name) for name in node.input if name}
        kind = kind_of(node)
        if bodies(node):
            outputs, called = RULES.get(kind, unknown_bodies)(self, node, trace)
        else:
            outputs, called = self._infer(node, operands), []
        sources = [*operands.values(), *(fact for body in called for fact in body.borrowed.values())]
        is_constant = kind not in _RANDOM and all(fact.is_constant for fact in sources)
        for name, fact in zip(node.output, outputs, strict=True):
            if name in trace.facts:
                raise InputError(f"tensor {name!r} is written twice. Export the model again.")
            # Exporters leave stale shapes behind, so the file's own are believed only where no rule can answer.
            if name and name in declared and _is_unanswered(fact, operands.values()):
                fact = self._as_declared(declared[name])
            is_sampled = any(source.is_sampled for source in sources)
            if fact.shape is None and name in self._observed:
                fact, is_sampled = self._observed[name], True
            if name:
                is_stored = fact.is_stored and not called
                trace.facts[name] = replace(fact, is_constant=is_constant, is_stored=is_stored, is_sampled=is_sampled)
        trace.steps.append(TracedNode(node, called))

    def _infer(self, node: NodeProto, operands: Mapping[str, TensorFacts]) -> list[TensorFacts]:
        try:
            return self._inference.outputs(node, operands)
        except ShapeError as error:
            shapes = ", ".join(shape_text(fact.shape) for fact in operands.values() if fact.shape is not None)
            cause = f"{title(node)} is not valid with inputs of {shapes or 'no shape'}: {str(error).rstrip('.')}."
            raise ShapeError(f"{cause} Try other input shapes, or export the model again.") from None

    def _as_declared(self, proto: TypeProto) -> TensorFacts:
        fact = TensorFacts.of_type(proto)
        if fact.dimensions is None:
            return fact
        sizes = (
            dimension.dim_value if dimension.dim_value > 0 else self._named_sizes.get(dimension.dim_param)
            for dimension in proto.tensor_type.shape.dim
        )
        return replace(fact, dimensions=tuple(sizes))


def _is_unanswered(fact: TensorFacts, operands: Collection[TensorFacts]) -> bool:
    """Say whether inference had no rule, or may have lacked a constant whose file is absent."""
    if fact.container or fact.shape is not None:
        return False
    if not fact.element:
        return True
    are_sized = all(facts.shape is not None for facts in operands)
    return are_sized and any(facts.is_constant and facts.lazy_value and facts.value() is None for facts in operands)
