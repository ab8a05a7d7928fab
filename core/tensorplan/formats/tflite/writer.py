"""Write a changed .tflite model. All that the change does not touch is kept."""

import io
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tensorplan._support.errors import ExportError
from tensorplan.formats.tflite.unknown_fields import unknown_fields
from tensorplan.graph import Graph, Role, Tensor

_BUFFER_ALIGNMENT = 16
_NPU_DISPATCH = b"DISPATCH_OP"  # its options hold the position of a program that follows the flatbuffer
_INLINE = 1  # an offset above this says that the data lies after the flatbuffer


class AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """A buffer whose data is aligned. The schema asks for that, but its generated Python code does not do it."""

    def Pack(self, builder: Any) -> Any:  # noqa: N802
        if self.data is not None:
            builder.Prep(_BUFFER_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def rewritten(original: bytes, change: Callable[[Any], None]) -> bytes:
    """Return the model after `change` has edited it, in place, as the schema's ModelT."""
    model = unpacked(original, {})
    with _schema_errors():
        change(model)
        builder = flatbuffers.Builder(len(original))
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return _with_archive(bytes(builder.Output()), original)


def unpacked(original: bytes, most_fields: Mapping[str, int]) -> Any:
    """Return the schema's ModelT. Raise ExportError if packing that again would lose a part of the model."""
    with _schema_errors():
        model = schema.ModelT.InitFromPackedBuf(original)
        for table in unknown_fields(original, model, most_fields):
            advice = "Upgrade tensorplan" if table in most_fields else "Upgrade ai-edge-litert"
            raise ExportError(f"the model has a newer kind of {table}, of which a part would be lost. {advice}.")
        if any(code.customCode == _NPU_DISPATCH for code in model.operatorCodes or ()):
            raise ExportError("the model was compiled for an NPU, and points into its own file. Open the original.")
        _bring_data_inline(model, original)
    return model


@contextmanager
def _schema_errors() -> Iterator[None]:
    try:
        yield
    except flatbuffers.builder.BuilderSizeError:
        raise ExportError("the model is larger than the 2 GiB that a flatbuffer can hold.") from None
    except (struct.error, IndexError, TypeError, ValueError, OverflowError):
        raise ExportError("the model is damaged. Convert or download it again.") from None


def _bring_data_inline(model: Any, original: bytes) -> None:
    """Move data that lies after the flatbuffer into it, since positions in the file would not survive repacking."""
    everything = np.frombuffer(original, np.uint8)
    model.buffers = [
        AlignedBuffer(everything[buffer.offset :][: buffer.size] if buffer.offset > _INLINE else buffer.data)
        for buffer in model.buffers or [schema.BufferT()]
    ]
    for operator in (operator for subgraph in model.subgraphs for operator in subgraph.operators or ()):
        if (start := operator.largeCustomOptionsOffset) > _INLINE:
            operator.customOptions = everything[start:][: operator.largeCustomOptionsSize]
            operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0


def set_shapes(model: Any, graph: Graph) -> None:
    for subgraph, resized in zip(model.subgraphs, graph.subgraphs, strict=True):
        for stored, tensor in zip(subgraph.tensors or (), resized.tensors, strict=True):
            if tensor.role is not Role.CONSTANT:
                set_shape(stored, tensor)


def set_shape(stored: Any, tensor: Tensor) -> None:
    """A dimension that is open stays open."""
    signature = [-1 if axis in tensor.open_axes else size for axis, size in enumerate(tensor.shape)]
    stored.shape, stored.shapeSignature = list(tensor.shape), signature if tensor.open_axes else None


def set_metadata(model: Any, name: str, data: bytes) -> None:
    """Replace every entry of this name. Buffers keep their numbers, since other metadata can refer to them."""
    entries = model.metadata or []
    model.metadata = [entry for entry in entries if entry.name != name.encode()]
    users = (*model.metadata, *(tensor for subgraph in model.subgraphs for tensor in subgraph.tensors or ()))
    spare = {entry.buffer for entry in entries} - {user.buffer for user in users} & set(range(1, len(model.buffers)))
    for number in spare:
        model.buffers[number] = AlignedBuffer()
    place = min(spare, default=len(model.buffers))
    model.buffers[place : place + 1] = [AlignedBuffer(np.frombuffer(data, np.uint8))]
    model.metadata.append(schema.MetadataT(name.encode(), place))


def _with_archive(packed: bytes, original: bytes) -> bytes:
    """Append the original's zip archive of labels and vocabularies.

    It is written anew, since it holds file positions.
    """
    if not zipfile.is_zipfile(io.BytesIO(original)):
        return packed
    result = io.BytesIO(packed)
    try:
        with zipfile.ZipFile(io.BytesIO(original)) as old:
            result.seek(0, io.SEEK_END)
            with zipfile.ZipFile(result, "w") as new:
                new.comment = old.comment
                for member in old.infolist():
                    with old.open(member) as source, new.open(copy(member), "w") as target:
                        shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError, OSError) as error:
        raise ExportError(
            f"the zip archive at the model's end cannot be copied ({error}). Download it again."
        ) from None
    return result.getvalue()
