"""An ONNX graph as rewrites need it: with no arithmetic on shapes, and with a formula for each open size."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

import onnx_ir
from onnx import ModelProto
from onnx_shape_inference import infer_symbolic_shapes  # type: ignore[import-untyped]

from tensorplan._support.progress import Monitor
from tensorplan.formats.onnx.facts import TensorFacts
from tensorplan.formats.onnx.model import OnnxModel
from tensorplan.graph import Graph, OpenSize, Role, Storage, Tensor
from tensorplan.graph.inputs import UNNAMED
from tensorplan.graph.model import Model

_MOST_STATED = 64  # elements of a constant that an axis rule may read


def prepared(model: Model, monitor: Monitor) -> Graph:
    """What follows from shapes alone counts as constant here. The writer computes it again, so it may still vary."""
    opened, graph = OnnxModel(model.path, model.content, None), model.graph.with_origins()
    facts, sizes = opened.trace(graph.inputs, monitor).facts, _open_sizes(opened.structure, graph)
    tensors = tuple(
        _folded(replace(tensor, open_sizes=sizes.get(tensor.name, ())), facts[tensor.name])
        for tensor in graph.main.tensors
    )
    operators = (
        own for own in graph.main.operators if any(tensors[index].role is not Role.CONSTANT for index in own.writes)
    )
    main = replace(graph.main, tensors=tensors, operators=tuple(operators))
    return replace(graph.with_main(main), unchanged=main)


def _folded(tensor: Tensor, fact: TensorFacts) -> Tensor:
    if fact.lazy_value is None or any(tensor.open_sizes) or tensor.is_sampled:
        return tensor
    values = fact.value() if len(tensor.shape) <= 1 and tensor.elements <= _MOST_STATED else None
    if values is None:
        return replace(tensor, role=Role.CONSTANT)
    storage = tensor.storage or Storage(f"0/{tensor.name}", values.nbytes)
    return replace(tensor, role=Role.CONSTANT, storage=replace(storage, data=values.ravel().view("uint8")))


def _open_sizes(structure: ModelProto, graph: Graph) -> Mapping[str, tuple[OpenSize | None, ...]]:
    """A size for which no formula is found gets one of its own, and is taken to depend on every dimension."""
    model, symbols, numbers = onnx_ir.serde.deserialize_model(structure), dict[object, str](), count()
    ports = {port.name: port for port in graph.inputs}
    for value in (value for value in model.graph.inputs if value.name in ports):
        port = ports[str(value.name)]
        declared = port.dimensions if len(port.dimensions) == len(port.example) else (UNNAMED,) * len(port.example)
        keys = (size if size != UNNAMED else (port.name, axis) for axis, size in enumerate(declared))
        value.shape = onnx_ir.Shape(
            [key if isinstance(key, int) else symbols.setdefault(key, f"open{len(symbols)}") for key in keys]
        )
    if not (everything := frozenset(symbols.values())):
        return {}
    results = [value for node in model.graph for value in node.outputs]
    for value in results:
        value.shape = None  # exporters leave stale ones behind
    infer_symbolic_shapes(model, warn_on_missing=False, adopt_declared_symbols=False)
    shapes = {value.name: value.shape for value in (*model.graph.inputs, *results)}

    def open_size(size: int | onnx_ir.SymbolicDim | None) -> OpenSize | None:
        if isinstance(size, int):
            return None
        if size is None or size.value is None:
            return OpenSize(f"unknown{next(numbers)}", everything)
        dimensions = size.free_symbols()
        return OpenSize(str(size), frozenset(dimensions) if dimensions <= everything else everything)

    found = {}
    for tensor in (tensor for tensor in graph.main.tensors if tensor.role is not Role.CONSTANT):
        shape = shapes.get(tensor.name)
        is_known = shape is not None and len(shape) == len(tensor.shape)
        found[tensor.name] = tuple(
            map(open_size, shape if shape is not None and is_known else [None] * len(tensor.shape))
        )
    return found
