"""An ONNX model's inputs, and its Graph once their shapes are known."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import numpy as np
from onnx import AttributeProto, NodeProto, ValueInfoProto, checker, helper

from tensorplan._support.errors import InputError
from tensorplan._support.progress import Monitor
from tensorplan.formats.onnx.facts import TensorFacts
from tensorplan.formats.onnx.inference import kind_of
from tensorplan.formats.onnx.normalise import normalised, standard_opset
from tensorplan.formats.onnx.structure import read_structure
from tensorplan.formats.onnx.trace import Trace
from tensorplan.formats.onnx.tracer import Observed, Tracer
from tensorplan.graph import Dialect, Graph, Operator, Role, Storage, Subgraph, Tensor
from tensorplan.graph.calls import find_subgraph
from tensorplan.graph.inputs import ANY_RANK, UNNAMED, ModelInput, ShapeError, named_sizes
from tensorplan.graph.limits import dense_bytes, require_count
from tensorplan.graph.model import Content
from tensorplan.runtimes.onnx_files import data_files

_NONE: Observed = MappingProxyType({})
_SCOPES = "pkg.torch.onnx.name_scopes"
_PLAIN_ATTRIBUTES = (AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.STRING)


class OnnxModel:
    holds_fixed_dimensions = True

    def __init__(self, path: Path, content: Content, subgraph: str | int | None) -> None:
        self._choice, self._folder = subgraph, path.parent
        with _reporting_damage():
            self.structure = normalised(read_structure(content))
            graph = self.structure.graph
            require_count(len(graph.initializer) + len(graph.input), "initialisers and inputs")
            # Older files list their weights among the inputs.
            weights = {tensor.name for tensor in graph.initializer} | {s.values.name for s in graph.sparse_initializer}
            self._fed = [value for value in graph.input if value.name not in weights]
            self.inputs = tuple(_declared(value) for value in self._fed if value.type.HasField("tensor_type"))

    def graph_at(self, inputs: Sequence[ModelInput] | None, monitor: Monitor) -> Graph:
        return self.graph_of(self.trace(inputs or self.inputs, monitor))

    def trace(self, inputs: Sequence[ModelInput], monitor: Monitor, observed: Observed = _NONE) -> Trace:
        shapes = {model_input.name: model_input.shape for model_input in inputs}
        facts = {
            value.name: replace(TensorFacts.of_type(value.type), dimensions=shapes.get(value.name))
            for value in self._fed
        }
        with _reporting_damage():
            return Tracer(self.structure, self._folder, named_sizes(inputs), observed, monitor).trace(
                self.structure.graph, facts
            )

    def graph_of(self, trace: Trace) -> Graph:
        subgraphs: dict[int, Subgraph] = {}
        with _reporting_damage():
            _assemble(trace, standard_opset(self.structure), subgraphs)
        files = tuple(self._folder / name for name in data_files(self.structure))
        folder = self._folder.absolute() if files else None
        metadata = tuple((entry.key, _text(entry.key, entry.value)) for entry in self.structure.metadata_props)
        graph = Graph(
            tuple(subgraphs.values()), metadata=metadata, dialect=Dialect.ONNX, folder=folder, data_files=files
        )
        return graph if self._choice is None else _entered(graph, find_subgraph(graph, self._choice))

    def close(self) -> None:
        """Nothing is held open."""


@contextmanager
def _reporting_damage() -> Iterator[None]:
    """Turn the libraries' errors into a message.

    A file can be well-formed protobuf and still lack an operand or an attribute that its nodes must have.
    """
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, RuntimeError, OverflowError, checker.ValidationError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"the model is damaged ({cause}). Export or download it again.") from None


def _declared(info: ValueInfoProto) -> ModelInput:
    if not info.type.tensor_type.HasField("shape"):
        return ModelInput(str(info.name), ANY_RANK, None)
    dimensions: list[int | str] = []
    for dimension in info.type.tensor_type.shape.dim:
        if dimension.dim_value < -1:
            raise InputError(f"input {info.name!r} has the negative dimension {dimension.dim_value}. Export it again.")
        # Some exporters write -1 or "None" for a dimension that they leave open.
        is_fixed = dimension.HasField("dim_value") and dimension.dim_value >= 0
        name = UNNAMED if dimension.dim_param in ("", "None", "-1") else str(dimension.dim_param)
        dimensions.append(dimension.dim_value if is_fixed else name)
    sizes = tuple(size for size in dimensions if isinstance(size, int))
    return ModelInput(str(info.name), tuple(dimensions), sizes if len(sizes) == len(dimensions) else None)


def _assemble(trace: Trace, opset: int, subgraphs: dict[int, Subgraph]) -> int:
    """Add the trace's subgraph and then those that it calls. Nodes that no input reaches leave only constants."""
    place = len(subgraphs)
    subgraphs[place] = Subgraph(str(trace.graph.name) or f"subgraph {place}", (), (), (), ())
    tensors = [_tensor(name, fact, place) for name, fact in trace.facts.items()]
    borrowed = {name: fact for name, fact in trace.borrowed.items() if name not in trace.facts}
    tensors += (replace(_tensor(name, fact, place), role=Role.OUTER, storage=None) for name, fact in borrowed.items())
    indices = {name: index for index, name in enumerate([*trace.facts, *borrowed])}
    operators = []
    for node, called in trace.steps:
        if not all(trace.facts[name].is_constant for name in node.output if name):
            reads = [*node.input, *dict.fromkeys(name for body in called for name in body.borrowed)]
            inputs, outputs = tuple(map(indices.get, reads)), tuple(map(indices.get, node.output))
            calls = tuple(_assemble(body, opset, subgraphs) for body in called)
            operators.append(
                Operator(
                    kind_of(node),
                    inputs,
                    outputs,
                    _options(node),
                    opset,
                    calls=calls,
                    name=node.name,
                    scope=_scope(node),
                )
            )
    subgraphs[place] = replace(
        subgraphs[place],
        tensors=tuple(tensors),
        operators=tuple(operators),
        inputs=tuple(indices[name] for name in trace.inputs),
        outputs=tuple(indices[value.name] for value in trace.graph.output),
    )
    return place


def _tensor(name: str, fact: TensorFacts, subgraph: int) -> Tensor:
    shape = fact.shape
    try:
        nbytes = None if shape is None else dense_bytes(shape, fact.dtype)
    except InputError as error:
        raise ShapeError(f"tensor {name!r}: {error} Check the input shapes, or export the model again.") from None
    role = Role.CONSTANT if fact.is_constant else Role.DYNAMIC if nbytes is None else Role.RUNTIME
    storage = Storage(f"{subgraph}/{name}", nbytes or 0) if fact.is_stored else None
    return Tensor(str(name), shape or (), fact.dtype, nbytes, role, storage, is_sampled=fact.is_sampled)


def _text(key: str, value: str | bytes) -> Storage:
    data = np.frombuffer(value.encode() if isinstance(value, str) else value, np.uint8)
    return Storage(f"metadata {key}", data.size, data)


def _options(node: NodeProto) -> dict[str, object]:
    return {
        attribute.name: helper.get_attribute_value(attribute)
        for attribute in node.attribute
        if attribute.type in _PLAIN_ATTRIBUTES
    }


def _scope(node: NodeProto) -> tuple[str, ...]:
    """torch.onnx states a node's modules by their dotted paths. Its older exporter and others put them in its name."""
    stated = next((entry.value for entry in node.metadata_props if entry.key == _SCOPES), None)
    if stated is None:
        return tuple(filter(None, str(node.name).split("/")[:-1]))
    paths = re.findall(r"'([^']*)'", stated)[:-1]
    return tuple(filter(None, paths[-1].split("."))) if paths else ()


def _entered(graph: Graph, entry: int) -> Graph:
    """Return the graph with a body as its entry. What the body reads from outer graphs becomes its inputs."""
    body = graph.subgraphs[entry]
    tensors = list(body.tensors)
    borrowed = [index for index, tensor in enumerate(tensors) if tensor.role is Role.OUTER]
    for index in borrowed:
        tensors[index] = replace(tensors[index], role=Role.DYNAMIC if tensors[index].nbytes is None else Role.RUNTIME)
    body = replace(body, tensors=tuple(tensors), inputs=(*body.inputs, *borrowed))
    return replace(graph, entry=entry).with_main(body)
