"""A model: its graph, and the bytes that the graph was read from."""

import mmap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from tensorplan._support.errors import InputError
from tensorplan.graph import Graph, Operator, Tensor
from tensorplan.graph.ids import OperatorId, TensorId

_MOST_BYTES_COPIED = 32 << 20


class MappedFile(mmap.mmap):
    """A file that is too large to copy into memory. It is pickled as its path."""

    path: Path
    _stamp: tuple[int, int, int]

    def __new__(cls, path: Path) -> Self:
        with path.open("rb") as file:
            mapped = super().__new__(cls, file.fileno(), 0, access=mmap.ACCESS_READ)
        mapped.path, mapped._stamp = path.absolute(), _stamp_of(path)
        return mapped

    def __reduce__(self) -> tuple[Any, ...]:
        self.require_unchanged()
        return MappedFile, (self.path,)

    def require_unchanged(self) -> None:
        """Raise if the file was written since. The map would show its new bytes, which do not match the graph."""
        if not self.path.exists() or _stamp_of(self.path) != self._stamp:
            raise InputError(f"{self.path}: the file has changed since it was opened. Open it again.")


@dataclass(frozen=True)
class MappedPart:
    """A large model that lies uncompressed inside a mapped file."""

    file: MappedFile
    start: int
    end: int

    def __len__(self) -> int:
        return self.end - self.start

    def __reduce__(self) -> tuple[Any, ...]:
        """A runtime cannot map a part of a file, so its process gets a copy before it starts to measure."""
        return bytes, (as_bytes(self),)


Content = bytes | MappedFile | MappedPart


def read_content(path: Path) -> Content:
    """Read a model's file, or map it if it is large.

    Most models are copied, so that a converter can write their file again while they are open.
    """
    return path.read_bytes() if path.stat().st_size <= _MOST_BYTES_COPIED else MappedFile(path)


def part_of(content: Content, start: int, end: int) -> Content:
    if isinstance(content, MappedPart):
        return part_of(content.file, content.start + start, content.start + end)
    if isinstance(content, MappedFile) and end - start > _MOST_BYTES_COPIED:
        return MappedPart(content, start, end)
    return content[start:end]


def buffer_of(content: Content) -> bytes | MappedFile | memoryview:
    """Return the bytes without copying them."""
    return memoryview(content.file)[content.start : content.end] if isinstance(content, MappedPart) else content


def as_bytes(content: Content) -> bytes:
    if not isinstance(content, bytes):
        (content.file if isinstance(content, MappedPart) else content).require_unchanged()
    return bytes(buffer_of(content))


def _stamp_of(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True, eq=False)
class Model:
    path: Path  # what messages call it; there need not be such a file
    content: Content = field(repr=False)
    graph: Graph = field(repr=False)  # at the input shapes that were asked for
    member: str | None = None  # its name, if `path` is a bundle or a C file
    members: tuple[str, ...] = ()  # the names of all the models there
    is_draft: bool = False  # the graph has been rewritten, and `content` not yet

    @property
    def suffix(self) -> str:
        """That of a file of its format."""
        return self.graph.dialect.value

    @property
    def other_files(self) -> tuple[Path, ...]:
        """Those beside `path` that it was read from."""
        return (*self.graph.data_files, *([self.graph.sample.path] if self.graph.sample else ()))

    def tensor(self, tensor: TensorId) -> Tensor:
        return self.graph.subgraphs[tensor.subgraph].tensors[tensor.place]

    def operator(self, operator: OperatorId) -> Operator:
        return self.graph.subgraphs[operator.subgraph].operators[operator.place]
