"""Find what a newer converter has put in a model, and writing it again would lose or leave stale."""

import struct
from collections.abc import Iterator, Mapping
from functools import cache
from types import MappingProxyType, SimpleNamespace
from typing import Any

from ai_edge_litert import schema_py_generated as schema

# How many fields each table had when it was last gone through for those that hold an index. A union counts as two.
REVIEWED_FIELDS: Mapping[str, int] = MappingProxyType(
    {
        "Model": 10,
        "SubGraph": 6,
        "Tensor": 11,
        "QuantizationParameters": 7,
        "BlockwiseQuantization": 4,
        "MultiAxisQuantization": 4,
        "SparsityParameters": 3,
        "Operator": 14,
        "SignatureDef": 5,
        "TensorMap": 2,
        "Metadata": 2,
    }
)


def unknown_fields(content: bytes, model: Any, most_fields: Mapping[str, int]) -> Iterator[str]:
    """Yield the name of each table that has a field beyond the installed schema, or beyond `most_fields`."""
    waiting = [(schema.Model.GetRootAs(content), model)]
    while waiting:
        stored, unpacked = waiting.pop()
        name = type(stored).__name__
        if any(_field_offsets(stored)[min(field_count(name), most_fields.get(name, 1 << 16)) :]):
            yield name
        for field, value in vars(unpacked).items():
            if _is_table(value):
                waiting.append((_as_table(_accessor(stored, field)(), value), value))
            elif isinstance(value, list) and value and _is_table(value[0]):
                waiting += ((_accessor(stored, field)(place), item) for place, item in enumerate(value))
            elif value is None and vars(unpacked).get(f"{field}Type") and _accessor(stored, field)():
                yield name  # a union's member that the schema lacks


@cache
def field_count(table: str) -> int:
    """The generated code states it only as an argument to the builder."""
    counts: list[int] = []
    getattr(schema, f"{table}Start")(SimpleNamespace(StartObject=counts.append))
    return counts[0]


def _is_table(value: object) -> bool:
    return hasattr(value, "Pack")


def _accessor(stored: Any, field: str) -> Any:
    return getattr(stored, field[0].upper() + field[1:])


def _as_table(found: Any, unpacked: object) -> Any:
    """A union's accessor gives only a position, which becomes a table of the member's type."""
    if hasattr(found, "Init"):
        return found
    table = getattr(schema, type(unpacked).__name__.removesuffix("T"))()
    table.Init(found.Bytes, found.Pos)
    return table


def _field_offsets(stored: Any) -> tuple[int, ...]:
    """Return the table's vtable, which has 0 for each field that is left out."""
    data, position = stored._tab.Bytes, stored._tab.Pos
    vtable = position - struct.unpack_from("<i", data, position)[0]
    count = (struct.unpack_from("<H", data, vtable)[0] - 4) // 2
    return struct.unpack_from(f"<{max(count, 0)}H", data, vtable + 4)
