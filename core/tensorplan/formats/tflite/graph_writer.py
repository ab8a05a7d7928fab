"""Write a rewritten graph into the model that it came from.

Each tensor and operator starts as a copy of its origin's table, so that all that a Graph does not hold is kept. The
file has a tensor's index in operands, in a subgraph's inputs and outputs, in signatures, in the details of a
quantisation, and in the offline plan. It has an operator's in the control edges. Subgraphs and buffers keep theirs.
"""

from copy import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tensorplan._support.errors import ExportError
from tensorplan.formats.tflite import control_edges
from tensorplan.formats.tflite.tables import options_table, vector
from tensorplan.formats.tflite.unknown_fields import REVIEWED_FIELDS
from tensorplan.formats.tflite.writer import AlignedBuffer, rewritten, set_metadata, set_shape, unpacked
from tensorplan.graph import Graph, Operator, Role, Storage, Subgraph, Tensor
from tensorplan.graph.ids import TensorId

_OPTIONS = {
    "ADD": "AddOptions",
    "CONCATENATION": "ConcatenationOptions",
    "CONV_2D": "Conv2DOptions",
    "GATHER": "GatherOptions",
    "IF": "IfOptions",
    "MUL": "MulOptions",
    "PAD": "PadOptions",
    "PADV2": "PadV2Options",
    "RESHAPE": "ReshapeOptions",
    "SLICE": "SliceOptions",
    "STRIDED_SLICE": "StridedSliceOptions",
    "TILE": "TileOptions",
    "TRANSPOSE": "TransposeOptions",
}
# The first version of each operator that takes a type. Upstream: converter/tools/versioning/op_version.cc.
_VERSIONS = {
    "CONCATENATION": {"int8": 2, "int16": 3},
    "CONV_2D": {"int8": 3},
    "GATHER": {"int8": 2, "bool": 3, "int16": 4},
    "PAD": {"int8": 2, "int16": 3},
    "PADV2": {"int8": 2, "int16": 3},
    "SLICE": {"int8": 2, "int16": 4},
    "STRIDED_SLICE": {"int8": 2},
    "TILE": {"int8": 3},
    "TRANSPOSE": {"int8": 2, "bool": 3, "int16": 5},
}
_DETAILS_WITH_TENSORS = ("scales", "zeroPoints")
_ABSENT = -1
_LAST_DEPRECATED_CODE = 127


def with_graph(original: bytes, graph: Graph) -> bytes:
    """Return the model with this graph, and with only the metadata and the signatures that the graph still has."""
    return rewritten(original, lambda model: _GraphWriter(model).write(graph))


def require_renumberable(original: bytes, graph: Graph) -> None:
    """Raise ExportError if the model has an index that `with_graph` might leave stale. The message is a clause."""
    model = unpacked(original, REVIEWED_FIELDS)
    if graph.control_edges is None:
        raise ExportError(f"its metadata {control_edges.ENTRY_NAME!r} does not match its operators. Convert it again.")
    for signature in model.signatureDefs or ():
        subgraph = graph.subgraphs[signature.subgraphIndex]
        for entries, ends in ((signature.inputs, subgraph.inputs), (signature.outputs, subgraph.outputs)):
            if any(entry.tensorIndex not in ends for entry in entries or ()):
                raise ExportError("a signature names a tensor that is no input or output. Convert the model again.")


class _GraphWriter:
    def __init__(self, model: Any) -> None:
        self._model, self._stored = model, model.subgraphs
        self._buffers: dict[Storage, int] = {}
        self._codes: dict[tuple[int, int], int] = {}

    def write(self, graph: Graph) -> None:
        model, used_before = self._model, self._used_buffers()
        model.subgraphs = [self._subgraph(number, subgraph) for number, subgraph in enumerate(graph.subgraphs)]
        names = {name for name, _ in graph.metadata}
        model.metadata = [entry for entry in model.metadata or () if _text(entry.name) in names]
        for name, storage in graph.metadata:
            if storage and storage.is_new:
                set_metadata(model, name, graph.metadata_entries(name)[-1])
        if control_edges.ENTRY_NAME in names and graph.control_edges is not None:
            set_metadata(model, control_edges.ENTRY_NAME, control_edges.encode(graph))
        model.signatureDefs = [
            self._redirected(signature)
            for signature in model.signatureDefs or ()
            if _text(signature.signatureKey) in graph.signatures
        ]
        for number in used_before - self._used_buffers():
            model.buffers[number] = AlignedBuffer()

    def _used_buffers(self) -> set[int]:
        tensors = (tensor for subgraph in self._model.subgraphs for tensor in subgraph.tensors or ())
        users = {user.buffer for user in (*tensors, *(self._model.metadata or ()))}
        return (users | set(vector(self._model.metadataBuffer).tolist())) & set(range(len(self._model.buffers)))

    def _redirected(self, signature: Any) -> Any:
        old, new = self._stored[signature.subgraphIndex], self._model.subgraphs[signature.subgraphIndex]
        for entries, ends in ((signature.inputs, "inputs"), (signature.outputs, "outputs")):
            places = dict(zip(vector(getattr(old, ends)).tolist(), getattr(new, ends), strict=False))
            for entry in entries or ():
                entry.tensorIndex = places[entry.tensorIndex]
        return signature

    def _subgraph(self, number: int, subgraph: Subgraph) -> Any:
        table = copy(self._stored[number]) if number < len(self._stored) else schema.SubGraphT(name=subgraph.name)
        table.tensors = list(map(self._tensor, subgraph.tensors))
        self._bring_scales(table.tensors, [tensor.origin for tensor in subgraph.tensors])
        table.operators = [self._operator(operator, subgraph) for operator in subgraph.operators]
        table.inputs, table.outputs = list(subgraph.inputs), list(subgraph.outputs)
        return table

    def _bring_scales(self, tables: list[Any], origins: list[TensorId | None]) -> None:
        """Blockwise scales and zero points are tensors that no operator lists. Renumber them, or add them again."""
        places = {origin: index for index, origin in reversed(list(enumerate(origins)))}
        for table, origin in zip(tuple(tables), origins, strict=True):
            details = table.quantization and table.quantization.details
            if origin is None or not hasattr(details, _DETAILS_WITH_TENSORS[0]):
                continue
            stored, details = self._stored[origin.subgraph].tensors, copy(details)
            table.quantization.details = details
            for field in _DETAILS_WITH_TENSORS:
                if 0 <= (old := getattr(details, field)) < len(stored):
                    new = places.setdefault(TensorId(origin.subgraph, old), len(tables))
                    if new == len(tables):
                        tables.append(stored[old])
                    setattr(details, field, new)

    def _tensor(self, tensor: Tensor) -> Any:
        if tensor.origin is None:
            table = schema.TensorT(hasRank=True)
        else:
            table = copy(self._stored[tensor.origin.subgraph].tensors[tensor.origin.place])
        if tensor.name != _text(table.name):
            table.name = tensor.name
        table.type = getattr(schema.TensorType, tensor.dtype.upper())
        is_new_data = tensor.storage is not None and tensor.storage.is_new
        if is_new_data or tensor.role is not Role.CONSTANT:
            set_shape(table, tensor)
        if tensor.storage is not None and is_new_data:
            table.buffer = self._buffer(tensor.storage)
        table.quantization = _quantisation_table(tensor, table.quantization)
        return table

    def _buffer(self, storage: Storage) -> int:
        if storage not in self._buffers:
            self._buffers[storage] = len(self._model.buffers)
            self._model.buffers.append(AlignedBuffer(storage.data))
        return self._buffers[storage]

    def _operator(self, operator: Operator, subgraph: Subgraph) -> Any:
        if operator.origin is None:
            table, name = schema.OperatorT(), _OPTIONS[operator.kind]
            table.builtinOptionsType = getattr(schema.BuiltinOptions, name)
            table.builtinOptions = getattr(schema, f"{name}T")()
            version = _VERSIONS.get(operator.kind, {}).get(subgraph.tensors[operator.reads[0]].dtype, 1)
            table.opcodeIndex = self._code(getattr(schema.BuiltinOperator, operator.kind), version)
        else:
            table = copy(self._stored[operator.origin.subgraph].operators[operator.origin.place])
            if operator.version < self._model.operatorCodes[table.opcodeIndex].version and not operator.is_custom:
                table.opcodeIndex = self._code(getattr(schema.BuiltinOperator, operator.kind), operator.version)
        if table.builtinOptions is not None:
            table.builtinOptions = options_table(operator.options, table.builtinOptions)
        table.inputs = [_ABSENT if index is None else index for index in operator.inputs]
        table.outputs = [_ABSENT if index is None else index for index in operator.outputs]
        table.intermediates = list(operator.intermediates) or None
        return table

    def _code(self, builtin: int, version: int) -> int:
        if (builtin, version) not in self._codes:
            self._codes[builtin, version] = len(self._model.operatorCodes)
            old_code = min(builtin, _LAST_DEPRECATED_CODE)
            self._model.operatorCodes.append(schema.OperatorCodeT(old_code, builtinCode=builtin, version=version))
        return self._codes[builtin, version]


def _quantisation_table(tensor: Tensor, stored: Any) -> Any:
    """A stored table without scales has only what a Graph does not hold, such as a range or blockwise details."""
    if tensor.quantisation is None:
        return None if stored is None or len(vector(stored.scale)) else copy(stored)
    table = copy(stored) or schema.QuantizationParametersT()
    table.scale = np.asarray(tensor.quantisation.scales, np.float32)
    table.zeroPoint = np.asarray(tensor.quantisation.zero_points, np.int64)
    table.quantizedDimension = tensor.quantisation.axis
    return table


def _text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")
