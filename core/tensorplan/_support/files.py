"""Errors that name the file being read; and writing whole or not at all, never over the input."""

import io
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, TextIO

from tensorplan._support.errors import ExportError, InputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f'{path}: this is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).') from None
    except MemoryError:
        raise InputError(f"{path}: this machine has too little free memory to read it. Split it.") from None
    except OSError as error:
        raise InputError(f"{path}: it cannot be read: {error.strerror}. Check the path.") from None


@contextmanager
def replacing(path: Path, *, inputs: Iterable[Path] = (), make_folder: bool = False) -> Iterator[TextIO]:
    with replacing_bytes(path, inputs=inputs, make_folder=make_folder) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="")
        try:
            yield text
        finally:
            text.detach()


@contextmanager
def replacing_bytes(path: Path, *, inputs: Iterable[Path] = (), make_folder: bool = False) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if all goes well. None of the `inputs` is ever replaced."""
    real = Path(os.path.realpath(path))  # a link stays a link; `resolve` raises RuntimeError on a loop
    draft = real.parent / f".tensorplan-{os.urandom(4).hex()}.tmp"
    try:
        require_not_input(path, inputs)
        if make_folder:
            real.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            _copy_permissions(real, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    except OSError as error:
        raise ExportError(f"{path}: it cannot be written: {error.strerror}. Choose another place.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def require_not_input(path: Path, inputs: Iterable[Path]) -> None:
    if os.path.exists(path) and any(source.exists() and path.samefile(source) for source in inputs):  # noqa: PTH110 - never raises
        raise ExportError(f"{path}: this is the input file. Choose another name.")


def _copy_permissions(old: Path, new: Path) -> None:
    """Give a file the mode, and where allowed the owner, of the one that it will replace."""
    with suppress(OSError):  # there is no old file, or it belongs to someone else
        shutil.copymode(old, new)
        if hasattr(os, "chown"):
            os.chown(new, old.stat().st_uid, old.stat().st_gid)


def is_writable(folder: Path) -> bool:
    """Say whether files can be written in a folder, which is made if it is not there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
