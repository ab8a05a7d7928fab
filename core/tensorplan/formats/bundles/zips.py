"""The models in a zip, such as a MediaPipe .task, and in the bundles and C files that it holds."""

import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from tensorplan._support.errors import InputError
from tensorplan._support.units import format_bytes
from tensorplan.formats.bundles.litertlm import LITERTLM_MARK
from tensorplan.formats.bundles.member import C_SUFFIXES, Member, naming_member
from tensorplan.formats.model_format import FORMATS, suffix_by_mark
from tensorplan.formats.screening import MAX_UNPACKED_BYTES, is_zip, refuse_checkpoint, screen_start
from tensorplan.graph.model import Content, MappedFile, as_bytes, part_of

ZIP_SUFFIXES = (".task", ".zip")

_MOST_LEVELS = 8
_MOST_ENTRIES = 100_000
_LOCAL_HEADER = struct.Struct("<26xHH")  # the lengths of the name and of the extra field, which precede the data
_ENCRYPTED = 1


@dataclass
class Expansion:
    """What is left of the limits, which hold for all the zips inside one file together."""

    nbytes: int = MAX_UNPACKED_BYTES
    entries: int = _MOST_ENTRIES
    level: int = 0


_Lister = Callable[[Content, str, Expansion], Iterator[Member]]


def members_in(content: Content, expansion: Expansion, inside: _Lister) -> Iterator[Member]:
    """Yield the models. `inside` gives those of an entry that is itself a bundle."""
    if expansion.level == _MOST_LEVELS:
        raise InputError(f"zips are nested beyond the limit of {_MOST_LEVELS}. Unpack it.")
    with _archive(content) as archive:
        entries = [entry for entry in archive.infolist() if entry.file_size and not _is_resource_fork(entry)]
        expansion.entries -= len(entries)
        if expansion.entries < 0:
            raise InputError(f"it has more than the limit of {_MOST_ENTRIES:,} entries. Unpack it.")
        members, obstacles = list[Member](), list[InputError]()
        for entry in entries:
            try:
                members += _members_of(archive, content, entry, expansion, inside)
            except InputError as error:  # it matters only if there is no model elsewhere
                obstacles.append(error)
        if not members and not expansion.level:
            refuse_checkpoint(archive.namelist())
        if not members and obstacles:
            raise obstacles[0]
    yield from members


def _members_of(
    archive: ZipFile,
    content: Content,
    entry: ZipInfo,
    expansion: Expansion,
    inside: _Lister,
) -> list[Member]:
    name, suffix = entry.filename.replace("\\", "/"), PurePosixPath(entry.filename).suffix.lower()
    if suffix in FORMATS:
        return [Member(name, suffix, partial(_model, content, entry))]
    with naming_member(name), _zip_errors():
        start = _unpacked(archive, entry, 8)
        if marked := suffix_by_mark(start):
            return [Member(name, marked, partial(_model, content, entry))]
        if suffix not in C_SUFFIXES and start != LITERTLM_MARK and not is_zip(start):
            return []
        inner = _content(archive, content, entry, expansion)
        expansion.level += 1
        try:
            return [member._replace(name=f"{name}/{member.name}") for member in inside(inner, suffix, expansion)]
        finally:
            expansion.level -= 1


def _model(content: Content, entry: ZipInfo) -> Content:
    with _archive(content) as archive:
        screen_start(_unpacked(archive, entry, 256))
        return _content(archive, content, entry, Expansion())


def _content(archive: ZipFile, content: Content, entry: ZipInfo, expansion: Expansion) -> Content:
    if entry.compress_type == ZIP_STORED and isinstance(content, MappedFile):
        start = entry.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(content, entry.header_offset))
        if start + entry.file_size > len(content):
            raise BadZipFile
        return part_of(content, start, start + entry.file_size)
    if entry.file_size > expansion.nbytes:
        size, limit = format_bytes(entry.file_size), format_bytes(MAX_UNPACKED_BYTES)
        raise InputError(f"it expands to {size}, and the limit for a zip is {limit} in all. Unpack the model.")
    expansion.nbytes -= entry.file_size
    return _unpacked(archive, entry, entry.file_size)


def _unpacked(archive: ZipFile, entry: ZipInfo, most: int) -> bytes:
    if entry.flag_bits & _ENCRYPTED:
        raise InputError("it is encrypted. Unpack it with its password.")
    # zipfile expands the other methods without heeding a limit.
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise InputError("it is compressed by a method other than deflate. Unpack it.")
    with archive.open(entry) as file:
        return file.read(most)


@contextmanager
def _archive(content: Content) -> Iterator[ZipFile]:
    source = content.path if isinstance(content, MappedFile) else BytesIO(as_bytes(content))
    with _zip_errors(), ZipFile(source) as archive:
        yield archive


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (BadZipFile, zlib.error, EOFError, struct.error, ValueError, NotImplementedError, OverflowError):
        raise InputError("this is not a zip, or it is cut short or damaged. Download it again.") from None


def _is_resource_fork(entry: ZipInfo) -> bool:
    """macOS adds one of these, with the same suffix, for each file that it zips."""
    return PurePosixPath(entry.filename).name.startswith("._")
