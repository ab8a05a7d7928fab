"""Read a FlatBuffer that may be damaged. Nothing is taken from outside it, and nothing takes unbounded time."""

import struct
from collections.abc import Iterator
from typing import Any

from tensorplan._support.errors import InputError
from tensorplan.graph.model import MappedFile

WORD = 4  # the bytes of an offset, and of a vector's length
_VTABLE_HEAD = 4
# Tables may share a vector, so a small file could ask for endless reading. A sound one reads each byte about once.
_MOST_READS_PER_BYTE = 4


class DamageError(InputError):
    """The argument is a clause."""

    def __str__(self) -> str:
        return f"the file is damaged: {self.args[0]}. Export or download the program again."


class FlatBuffer:
    """The bytes from `start` to `end`. Positions count from the beginning of `data`."""

    def __init__(self, data: bytes | MappedFile | memoryview, start: int, end: int) -> None:
        self._data, self._start, self._end = data, start, min(end, len(data))
        self._reads_left = _MOST_READS_PER_BYTE * (self._end - start)
        self._vtables: dict[int, tuple[int, ...]] = {}
        self.unknown: dict[str, None] = {}  # what lies beyond the fields that the caller knows, in the order found

    def root(self, name: str, known_fields: int) -> "Table":
        return Table(self, self.follow(self._start), name, known_fields)

    def require(self, position: int, nbytes: int) -> None:
        if not self._start <= position <= self._end - nbytes:
            raise DamageError(f"it refers to byte {max(position + nbytes, 0):,}, outside its {self._end:,}")

    def numbers(self, code: str, position: int, count: int = 1) -> tuple[Any, ...]:
        self.require(position, struct.calcsize(code) * count)
        self._reads_left -= count
        if self._reads_left < 0:
            raise DamageError("its tables refer to the same bytes over and over")
        return struct.unpack_from(f"<{count}{code}", self._data, position)

    def follow(self, position: int) -> int:
        """Return where the offset at this position points."""
        return position + int(self.numbers("I", position)[0])

    def vtable(self, table: int) -> tuple[int, ...]:
        """Return each field's place in a table, or 0 for one that is left out, up to the last that is there."""
        position = table - self.numbers("i", table)[0]
        if position not in self._vtables:
            count = (self.numbers("H", position)[0] - _VTABLE_HEAD) // 2
            if count < 0:
                raise DamageError(f"the table at byte {table:,} has no list of fields")
            places = self.numbers("H", position + _VTABLE_HEAD, count)
            self._vtables[position] = places[: max((field + 1 for field, at in enumerate(places) if at), default=0)]
        return self._vtables[position]


class Table:
    """Fields go by their positions in the schema, from 0. A union takes two: its type, and then its table."""

    def __init__(self, buffer: FlatBuffer, position: int, name: str, known_fields: int) -> None:
        self._buffer, self._position = buffer, position
        self._places = buffer.vtable(position)
        if len(self._places) > known_fields:
            buffer.unknown[f"field {len(self._places) - 1} of {name}"] = None

    def slot(self, field: int) -> int | None:
        """Return where a field lies, or None if it has its default value."""
        place = self._places[field] if field < len(self._places) else 0
        return self._position + place if place else None

    def number(self, field: int, code: str) -> Any:
        slot = self.slot(field)
        return 0 if slot is None else self._buffer.numbers(code, slot)[0]

    def span(self, field: int) -> tuple[int, int]:
        """Return where a vector's first element lies, and how many there are."""
        if (slot := self.slot(field)) is None:
            return 0, 0
        vector = self._buffer.follow(slot)
        count = self._buffer.numbers("I", vector)[0]
        self._buffer.require(vector + WORD, count)
        return vector + WORD, count

    def numbers(self, field: int, code: str) -> tuple[Any, ...]:
        start, count = self.span(field)
        return self._buffer.numbers(code, start, count) if count else ()

    def text(self, field: int) -> str:
        return bytes(self.numbers(field, "B")).decode(errors="replace")

    def table(self, field: int, name: str, known_fields: int) -> "Table | None":
        slot = self.slot(field)
        return None if slot is None else Table(self._buffer, self._buffer.follow(slot), name, known_fields)

    def tables(self, field: int, name: str, known_fields: int) -> Iterator["Table"]:
        start, _ = self.span(field)
        for place, offset in enumerate(self.numbers(field, "I")):
            yield Table(self._buffer, start + WORD * place + offset, name, known_fields)
