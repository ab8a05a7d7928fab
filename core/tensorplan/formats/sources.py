"""What a caller may give in place of a model's file."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from tensorplan._support.errors import InputError
from tensorplan.formats.bundles.litertlm import LITERTLM_MARK
from tensorplan.formats.model_format import suffix_by_mark
from tensorplan.formats.screening import is_zip, screen_start

_OwnPath = Path if TYPE_CHECKING else type(Path())  # before Python 3.12, only that can be subclassed


class _ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...  # noqa: N802


Source = str | os.PathLike[str] | bytes | bytearray | memoryview | _ModelProto


class HeldFile(_OwnPath):  # type: ignore[misc, valid-type]
    """A model in memory, under a name that messages can use. It can be opened again, as a path can."""

    content: bytes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldFile, (str(self),), {"content": self.content}


def path_of(source: Source) -> Path:
    if isinstance(source, str | os.PathLike):
        return source if isinstance(source, Path) else Path(source)
    try:
        content = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else source.SerializeToString()
    except Exception:  # protobuf's error for a message that is too large has changed its type
        raise InputError(
            "The model is too large for one ONNX file. Save it with external data, and give its path."
        ) from None
    try:
        screen_start(start := content[:256])
    except InputError as error:
        raise InputError(f"The bytes are no model: {error}") from None
    of_bundle = ".litertlm" if start.startswith(LITERTLM_MARK) else ".zip" if is_zip(start) else None
    held = HeldFile(f"<model>{suffix_by_mark(start) or of_bundle or '.onnx'}")
    held.content = content
    return held
