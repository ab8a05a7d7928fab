"""Parse JSON so that a repeated key is noticed, and take whole numbers out of it."""

import json
from collections.abc import Collection
from gzip import GzipFile
from typing import IO, Any

from tensorplan._support.errors import InputError
from tensorplan._support.host import free_bytes
from tensorplan._support.integers import MAX_VALUE
from tensorplan._support.units import format_bytes

_BYTES_FOR_MARK = {b"[": 64, b"{": 160, b",": 32, b":": 24}  # what Python takes for a list, an object, a value, a key
_MOST_GROWTH = 24  # from text to objects; the densest file of records has 13
_ALWAYS_AFFORDABLE = 128 << 20
_CHUNK_BYTES = 1 << 20


class _Repeating(dict[str, Any]):
    """An object that gives some keys twice, with different values."""

    repeated: list[str]


def require_affordable(file: IO[bytes] | GzipFile, most_bytes: int) -> None:
    """Run through a file without keeping it. Raise if its text is too long, or its values would take too much."""
    length = need = 0
    while chunk := file.read(_CHUNK_BYTES):
        length += len(chunk)
        need += 2 * len(chunk) + sum(nbytes * chunk.count(mark) for mark, nbytes in _BYTES_FOR_MARK.items())
        if length > most_bytes:
            raise InputError(
                f"it expands past the limit of {format_bytes(most_bytes)}. Unpack it, or trace fewer steps."
            )
        if need > max(_ALWAYS_AFFORDABLE, _MOST_GROWTH * length):
            raise InputError(
                "it is millions of nearly empty lists or objects, and no trace or records. Write it again."
            )
    if need > _ALWAYS_AFFORDABLE and need > free_bytes():
        cause = f"reading it would take about {format_bytes(need)}, more than this machine has free"
        raise InputError(f"{cause}. Trace fewer steps, or split it.")
    file.seek(0)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_object)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid JSON: {error}. Correct it, or write the file again.") from None


def require_single_keys(entry: object, place: str, among: Collection[str] | None = None) -> None:
    """Raise if an object repeats a key, or one of `among`. Profilers repeat some keys that mean nothing here."""
    for key in entry.repeated if isinstance(entry, _Repeating) else ():
        if among is None or key in among:
            raise InputError(f"{place}: the key {key!r} is there twice, with different values. Remove one.")


def whole_number(entry: dict[str, Any], key: str, place: str) -> int:
    require_single_keys(entry, place, (key,))
    value = entry.get(key)
    if not isinstance(value, int | float) or isinstance(value, bool) or not abs(value) <= MAX_VALUE or value % 1:
        found = repr(value)[:40] if key in entry else "missing"
        raise InputError(f"{place}: {key!r} is {found}, but must be a whole number. Write the trace again.")
    return int(value)


def as_text(value: object) -> str:
    """JSON can spell half of a surrogate pair, which no file or label can hold, so that is escaped."""
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entry = dict(pairs)
    if len(entry) < len(pairs):
        entry = _Repeating(entry)
        entry.repeated = [key for key, value in pairs if entry[key] != value]
    return entry
