"""Patch a .pte file. Every byte keeps its place, but for the segments, which move up if the FlatBuffer must grow."""

import re
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from tensorplan._support.errors import ExportError
from tensorplan._support.integers import round_up
from tensorplan.formats.pte.flatbuffer import WORD
from tensorplan.formats.pte.program import Address, Method, Program
from tensorplan.formats.pte.reader import HEADER_SIZES_AT

_MOST_BYTES = 2**31 - 1  # of any FlatBuffer
_MOST_SEGMENT_ALIGNMENT = 1 << 16
_ALLOCATION_VTABLE = struct.pack("<5H2x", 10, 16, 4, 8, 12)  # its own size, the table's, and the three fields' places
# The schema has no field for it, so it ends the FlatBuffer, where nothing points at it. The 1 is its version.
_NOTE_START = b"\0tensorplan note 1: "
_NOTE = re.compile(re.escape(_NOTE_START) + rb"([ -~]*)\0\Z")
_LONGEST_NOTE = 1 << 14


class Patch(NamedTuple):
    """What a method is to have."""

    offsets: Mapping[int, int]  # by value
    arenas: Mapping[int, int]  # their sizes
    order: Sequence[int]  # the old place of each instruction


def why_not_patchable(program: Program) -> str | None:
    if not program.unknown:
        return None
    return f"it has {program.unknown[0]}, which this release of tensorplan does not know"


def note_of(content: bytes | memoryview, program: Program) -> re.Match[bytes] | None:
    return _NOTE.search(bytes(content[max(program.end - _LONGEST_NOTE, 0) : program.end]))


def patched(content: bytes, program: Program, patches: Mapping[int, Patch], note: str = "") -> bytes:
    """`patches` go by the numbers of the methods. A note replaces any earlier one."""
    if cause := why_not_patchable(program):
        raise ExportError(f"it was not written, since {cause}. Update tensorplan.")
    old_note = note_of(content, program)
    data = bytearray(memoryview(content)[: program.end - (len(old_note[0]) if old_note else 0)])
    tensors = (tensor for method in program.methods for tensor in method.tensors.values())
    users = Counter(slot for tensor in tensors if tensor.allocation for slot in tensor.allocation[1:])
    added: dict[Address, list[int]] = {}
    for number, patch in patches.items():
        method = program.methods[number]
        _set_offsets(data, method, patch.offsets, users, added)
        for arena, nbytes in patch.arenas.items():
            struct.pack_into("<q", data, method.arenas_at + 8 * arena, nbytes)
        for start in method.ordered_at:
            _permute(data, start, patch.order)
    _append_allocations(data, added)
    if note:
        data += _NOTE_START + note.encode("ascii", "replace")[: _LONGEST_NOTE // 2] + b"\0"
    if len(data) > _MOST_BYTES:
        raise ExportError("it was not written, since its FlatBuffer would pass 2 GiB. Export its data in segments.")
    return _with_segments(data, content, program)


def _set_offsets(
    data: bytearray,
    method: Method,
    offsets: Mapping[int, int],
    users: Mapping[int | None, int],
    added: dict[Address, list[int]],
) -> None:
    """An offset of 0 is not stored, so it cannot be overwritten. Such a tensor's pointer is noted in `added`."""
    for value, offset in offsets.items():
        address, allocation = method.tensors[value].address, method.tensors[value].allocation
        assert address is not None
        assert allocation is not None
        if offset == address.offset:
            continue
        halves = list(zip(allocation[1:], (offset & 0xFFFF_FFFF, offset >> 32), strict=True))
        if all(users[slot] == 1 if slot else not half for slot, half in halves):
            for slot, half in halves:
                if slot:
                    struct.pack_into("<I", data, slot, half)
        else:
            added.setdefault(address._replace(offset=offset), []).append(allocation.pointer)


def _append_allocations(data: bytearray, added: Mapping[Address, Sequence[int]]) -> None:
    """Each tensor gets a table of its own, so that the next plan can be written in place."""
    if not added:
        return
    data += bytes(-len(data) % WORD)
    vtable = len(data)
    data += _ALLOCATION_VTABLE
    for address, pointers in added.items():
        for pointer in pointers:
            struct.pack_into("<I", data, pointer, len(data) - pointer)
            data += struct.pack("<iIQ", len(data) - vtable, *address)


def _permute(data: bytearray, start: int, order: Sequence[int]) -> None:
    """Reorder a vector of tables. Each entry is the distance from itself to its table."""
    old = struct.unpack_from(f"<{len(order)}I", data, start)
    new = [old[was] + WORD * (was - place) for place, was in enumerate(order)]
    if min(new, default=0) < 0:
        raise ExportError("it was not written, since its instructions lie inside their own list. Export it again.")
    struct.pack_into(f"<{len(order)}I", data, start, *new)


def _with_segments(data: bytearray, content: bytes, program: Program) -> bytes:
    """The segments move by a multiple of their alignment, which only their present places show."""
    start = program.segments_start
    if not start:
        if program.has_header:
            struct.pack_into("<Q", data, HEADER_SIZES_AT, len(data))
        return b"".join((data, memoryview(content)[program.end :]))
    bits = reduce(or_, program.segment_offsets, start | _MOST_SEGMENT_ALIGNMENT)
    new_start = start + round_up(max(len(data) - start, 0), bits & -bits)
    struct.pack_into("<2Q", data, HEADER_SIZES_AT, len(data), new_start)
    return b"".join((data, bytes(new_start - len(data)), memoryview(content)[start:]))
