"""Read a .tflite model into a Graph. Weights are views into the model's bytes, and are never copied."""

import struct
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tensorplan._support.errors import InputError
from tensorplan.formats.screening import is_tflite
from tensorplan.formats.tflite import control_edges
from tensorplan.formats.tflite.tables import (
    called_subgraphs,
    enum_names,
    read_options,
    read_quantisation,
    read_sparsity,
    vector,
)
from tensorplan.graph import Graph, Operator, Role, Storage, Subgraph, Tensor
from tensorplan.graph.limits import dense_bytes, require_count
from tensorplan.graph.model import Content, buffer_of
from tensorplan.graph.sparsity import Sparsity

_ABSENT = -1
_MOST_OPTION_BYTES = 4096  # more is an accelerator's program, and not a few settings
_TYPE_NAMES = enum_names(schema.TensorType)
_OPERATOR_NAMES = enum_names(schema.BuiltinOperator)
_COMPRESSED = (
    "this model has TFLite Micro's older compression of weights (COMPRESSION_METADATA), whose kernels take scratch "
    "that the file does not state. Open the model as it was before compression."
)


class _CompressedError(Exception):
    pass


def read_tflite(content: Content) -> Graph:
    if not is_tflite(bytes(buffer_of(content)[:8])):
        raise InputError("this is not a TFLite model: it lacks the mark TFL3. Convert or download it again.")
    reader = _TfliteParser(content)
    try:
        return reader.read()
    except _CompressedError:
        raise InputError(_COMPRESSED) from None
    except InputError as error:
        raise InputError(f"{reader.place}: {error} Convert or download the model again.") from None
    except (struct.error, IndexError, TypeError, ValueError, OverflowError):
        # The schema's accessors raise these when an offset leads out of the file.
        cause = "the file is cut short or damaged here. Convert or download the model again."
        raise InputError(f"{reader.place}: {cause}") from None


class _TfliteParser:
    def __init__(self, content: Content) -> None:
        self._data = data = buffer_of(content)
        self._bytes = np.frombuffer(data, np.uint8)
        self._unread = 4 * len(data)
        self.place = "header"

    def read(self) -> Graph:
        model = schema.Model.GetRootAs(self._data)
        self._buffers = self._each("buffer", model.BuffersLength(), model.Buffers, self._buffer)
        self._codes = self._each("operator code", model.OperatorCodesLength(), model.OperatorCodes, self._code)
        metadata = self._each("metadata entry", model.MetadataLength(), model.Metadata, self._metadata)
        if any(name == "COMPRESSION_METADATA" for name, _ in metadata):
            raise _CompressedError
        self.place = "header"
        self._subgraph_count = model.SubgraphsLength()
        require_count(self._subgraph_count, "subgraphs")
        subgraphs = tuple(self._subgraph(model.Subgraphs(index), index) for index in range(self._subgraph_count))
        if not subgraphs:
            raise InputError("the model has no subgraph.")
        signatures = self._each("signature", model.SignatureDefsLength(), model.SignatureDefs, self._signature)
        graph = Graph(subgraphs, dict(signatures), metadata)
        if entries := graph.metadata_entries(control_edges.ENTRY_NAME):
            graph = replace(graph, control_edges=control_edges.decode(entries[-1], subgraphs))
        return graph

    def _metadata(self, entry: Any) -> tuple[str, Storage | None]:
        return self._text(entry.Name()), self._buffers[entry.Buffer()] if entry.Buffer() < len(self._buffers) else None

    def _signature(self, signature: Any) -> tuple[str, int]:
        if signature.SubgraphIndex() >= self._subgraph_count:
            raise InputError(f"it names subgraph {signature.SubgraphIndex()}, but there are {self._subgraph_count}.")
        return self._text(signature.SignatureKey()), signature.SubgraphIndex()

    def _each(self, noun: str, count: int, table: Callable[[int], Any], read: Callable[[Any], Any]) -> tuple[Any, ...]:
        self.place = f"{noun}s"
        self._spend(4 * count)
        require_count(count, "of them")
        items = []
        for index in range(count):
            self.place = f"{noun} {index}"
            items.append(read(table(index)))
        return tuple(items)

    def _spend(self, nbytes: int) -> None:
        """Count bytes as read.

        Tables may share parts, so a small damaged file could otherwise describe an endless model.
        """
        self._unread -= nbytes
        if self._unread < 0:
            raise InputError("the file describes far more than it holds, so it is cut short or damaged.")

    def _numbers(self, array: Any) -> list[int]:
        numbers: list[int] = vector(array).tolist()
        self._spend(len(numbers))
        return numbers

    def _text(self, raw: bytes | None) -> str:
        self._spend(len(raw or b"") // 16)
        return (raw or b"").decode(errors="replace")

    def _buffer(self, buffer: Any) -> Storage | None:
        if buffer.DataLength():
            data = buffer.DataAsNumpy()
        elif buffer.Offset() <= 1:
            return None
        elif buffer.Offset() + buffer.Size() > len(self._data):
            raise InputError("its data lies past the end of the file, which may be cut short.")
        else:
            data = self._bytes[buffer.Offset() :][: buffer.Size()]
        offset = data.ctypes.data - self._bytes.ctypes.data
        return Storage(self.place, len(data), data, offset, is_appended=not buffer.DataLength())

    def _code(self, code: Any) -> Operator:
        """Read an operator code, as an operator that has no operands yet."""
        builtin = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        is_custom = builtin == schema.BuiltinOperator.CUSTOM
        kind = (is_custom and self._text(code.CustomCode())) or _OPERATOR_NAMES.get(builtin, f"BUILTIN_{builtin}")
        return Operator(kind, (), (), version=code.Version(), is_custom=is_custom)

    def _subgraph(self, subgraph: Any, index: int) -> Subgraph:
        self.place = name = f"subgraph {index}"
        self._tensor_count = subgraph.TensorsLength()
        inputs, outputs = self._operands(subgraph.InputsAsNumpy()), self._operands(subgraph.OutputsAsNumpy())
        return Subgraph(
            name=self._text(subgraph.Name()) or name,
            tensors=self._each(f"{name}, tensor", self._tensor_count, subgraph.Tensors, self._tensor),
            operators=self._each(f"{name}, operator", subgraph.OperatorsLength(), subgraph.Operators, self._operator),
            inputs=tuple(tensor for tensor in inputs if tensor is not None),
            outputs=tuple(tensor for tensor in outputs if tensor is not None),
        )

    def _operands(self, array: Any) -> tuple[int | None, ...]:
        indices = self._numbers(array)
        for index in indices:
            if not _ABSENT <= index < self._tensor_count:
                raise InputError(f"it names tensor {index}, but there are {self._tensor_count} tensors.")
        return tuple(None if index == _ABSENT else index for index in indices)

    def _operator(self, operator: Any) -> Operator:
        if operator.OpcodeIndex() >= len(self._codes):
            raise InputError(f"it names operator code {operator.OpcodeIndex()}, of {len(self._codes)}.")
        inputs, outputs = self._operands(operator.InputsAsNumpy()), self._operands(operator.OutputsAsNumpy())
        in_and_out = set(inputs) & set(outputs) - {None}
        if in_and_out and operator.BuiltinOptionsType() != schema.BuiltinOptions.NONE:
            raise InputError(f"tensor {in_and_out.pop()} is both its input and its output.")
        code: Operator = self._codes[operator.OpcodeIndex()]
        options = read_options(operator)
        calls = called_subgraphs(operator, options)
        self._spend(len(calls))
        for called in calls:
            if not 0 <= called < self._subgraph_count:
                raise InputError(f"it calls subgraph {called}, but there are {self._subgraph_count}.")
        inner = tuple(index for index in self._operands(operator.IntermediatesAsNumpy()) if index is not None)
        code = replace(code, custom_options=self._custom_options(operator)) if code.is_custom else code
        return replace(code, inputs=inputs, outputs=outputs, options=options, calls=calls, intermediates=inner)

    def _custom_options(self, operator: Any) -> bytes:
        if not 0 < operator.CustomOptionsLength() <= _MOST_OPTION_BYTES:
            return b""
        self._spend(operator.CustomOptionsLength() // 16)
        return bytes(operator.CustomOptionsAsNumpy())

    def _tensor(self, tensor: Any) -> Tensor:
        name = self._text(tensor.Name())
        self.place += f" ({name[:80]!r})"
        shape = tuple(self._numbers(tensor.ShapeAsNumpy()))
        dtype = _TYPE_NAMES.get(tensor.Type(), str(tensor.Type())).lower()
        nbytes = dense_bytes(shape, dtype)
        storage = self._storage(tensor, nbytes)
        signature = self._numbers(tensor.ShapeSignatureAsNumpy())
        return Tensor(
            name,
            shape,
            dtype,
            nbytes,
            _role(tensor, storage, nbytes),
            storage,
            open_axes=tuple(axis for axis, size in enumerate(signature) if size == _ABSENT),
            quantisation=read_quantisation(tensor.Quantization()),
            sparsity=self._sparsity(tensor.Sparsity()),
        )

    def _sparsity(self, table: Any) -> Sparsity | None:
        if table is None:
            return None
        self._spend(4 * table.DimMetadataLength() + table.TraversalOrderLength() + table.BlockMapLength())
        return read_sparsity(table)

    def _storage(self, tensor: Any, nbytes: int | None) -> Storage | None:
        buffer = tensor.Buffer()
        if buffer and buffer >= len(self._buffers):
            raise InputError(f"it names buffer {buffer}, but there are {len(self._buffers)} buffers.")
        stored: Storage | None = self._buffers[buffer] if buffer else None
        if tensor.ExternalBuffer():
            if stored is not None:
                raise InputError("it has data both in this file and in another.")
            return Storage(f"external {tensor.ExternalBuffer()}", nbytes or 0)
        if stored and nbytes is not None and stored.nbytes < nbytes and tensor.Sparsity() is None:
            raise InputError(f"its shape needs {nbytes:,} bytes, but its data has {stored.nbytes:,}.")
        return stored


def _role(tensor: Any, storage: Storage | None, nbytes: int | None) -> Role:
    if tensor.IsVariable():
        if storage is not None or nbytes is None:
            raise InputError("it is a variable, which can have neither data nor a type of unknown size.")
        return Role.VARIABLE
    if storage is not None:
        return Role.CONSTANT
    return Role.DYNAMIC if nbytes is None else Role.RUNTIME
