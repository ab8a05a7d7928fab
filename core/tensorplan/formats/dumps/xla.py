"""XLA's buffer assignment with its live ranges: the text of BufferAssignment::ToString and HloLiveRange::ToString."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tensorplan._support.errors import InputError, naming_tensors
from tensorplan._support.files import reading
from tensorplan._support.units import counted, format_bytes
from tensorplan.formats.screening import MAX_TEXT_BYTES, screen_file
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.notices import NextStep, Notice, Topic
from tensorplan.problem.plans import DEFAULT_POOL, OffsetPlan
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import UNPINNED, Records
from tensorplan.problem.takeovers import chained, chained_plan, sources_in_place

_ASSIGNMENT, _RANGES = "buffer-assignment", "live-range"
_PART = re.compile(rf"{_ASSIGNMENT}-values|{_ASSIGNMENT}|{_RANGES}|memory-usage-report")
_HEADING = re.compile(rb"(?m)(?:^|\r|\xef\xbb\xbf)\s*(?:BufferAssignment:|HloLiveRange \(max|allocation \d+: )")
_ALLOCATION = re.compile(r"allocation (\d+): (?:0x[0-9a-f]+, )?size (\d{1,18})(?=[,:])(.*)")
_VALUE = re.compile(
    r"value: <\d+ ([^\s{]+) ?(\{[\d,]*\})?( \(phi\))? ?(?:@\d+)?> \(size=(\d{1,18}),offset=(\d{1,18})\)"
)
_STEP = re.compile(r"(\d+):(\S+)")
_RANGE = re.compile(r"(\S+\{[\d,]*\}):(\d{1,18})-(\d{1,18})")
_CPU_ALIGNMENT, _GPU_ALIGNMENT = 64, 256
_DUMP_AGAIN = "Dump it again with XLA_FLAGS=--xla_dump_to=FOLDER."
# The first of these that an allocation is marked with says what it is for.
_OTHER_USES = {"parameter": "parameters", "constant": "constants", "maybe-live-out": "outputs"}


class _Value(NamedTuple):
    name: str  # with its index in a tuple, as the live ranges spell it
    size: int
    offset: int
    is_phi: bool  # it joins the values of a loop's rounds or of branches
    line: int


class _Allocation(NamedTuple):
    number: str
    size: int
    marks: list[str]
    values: list[_Value]


@dataclass
class _Dump:
    allocations: list[_Allocation] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    ranges: dict[str, tuple[int, int]] = field(default_factory=dict)


def is_xla_dump(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096)
    is_companion = _PART.search(path.name) and (b"Total bytes" in start or b"Used values" in start)
    return bool(_HEADING.search(start) or is_companion)


def read_xla_dump(path: Path) -> Problem:
    """Read a module's dump, given any of its files about memory."""
    dump = _Dump()
    _parse(path, dump)
    if not dump.allocations:
        _parse_sibling(path, _ASSIGNMENT, dump)
    if not dump.ranges:
        _parse_sibling(path, _RANGES, dump)
    temporary = [
        allocation for allocation in dump.allocations if "preallocated-temp" in allocation.marks and allocation.values
    ]
    if not temporary:
        raise InputError(
            "it has no temporary allocation, so there is nothing to plan. XLA dumps every module that it compiles: "
            "open the one with the largest files. If this is that one, it may be cut short."
        )
    alignment = _GPU_ALIGNMENT if "gpu_" in path.name else _CPU_ALIGNMENT
    names = [_pool_name(allocation) for allocation in temporary]
    pools = tuple(
        _pool(name if names.count(name) == 1 else f"allocation {each.number}", each, dump, alignment)
        for name, each in zip(names, temporary, strict=True)
    )
    beside = tuple(_beside(dump.allocations))
    return Problem(
        pools,
        task_names=(*dump.steps, "end") if dump.steps else (),  # results live until one step after the last
        lifetimes="inclusive: a value is still alive in the last step of its live range",
        beside=beside,
        warnings=(*(doubt for allocation in temporary for doubt in _doubts(allocation)), *_notices(pools, beside)),
    )


def _parse_sibling(path: Path, part: str, dump: _Dump) -> None:
    sibling = path.with_name(_PART.sub(part, path.name))
    if sibling == path or not sibling.is_file():
        name = f"*-{part}.txt" if sibling == path else sibling.name
        raise InputError(f"XLA's dump also needs {name}. Put both files in one folder, under the names that XLA gave.")
    with reading(Path(sibling.name)):
        screen_file(sibling, MAX_TEXT_BYTES)
        _parse(sibling, dump)


def _parse(path: Path, dump: _Dump) -> None:
    """The text is no stable interface, so lines of other kinds are passed over."""
    section = ""
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate((" ".join(text.split()) for text in file), start=1):
            if line.startswith(("InstructionSequence:", "BufferLiveRange:", "Live ranges at")):
                section = line
            elif re.match(r"allocation \d+:|value: <", line):
                _add_assignment(line, number, dump.allocations)
            elif section == "InstructionSequence:" and (match := _STEP.fullmatch(line)):
                dump.steps.append(match[2])
            elif section == "BufferLiveRange:" and (match := _RANGE.fullmatch(line)):
                lifetime = int(match[2]), int(match[3])
                if dump.ranges.setdefault(match[1], lifetime) != lifetime:
                    raise InputError(f"line {number}: {match[1]!r} has a second live range. {_DUMP_AGAIN}")


def _add_assignment(line: str, number: int, allocations: list[_Allocation]) -> None:
    if match := _ALLOCATION.match(line):
        marks = re.findall(r"color \d+|[a-z-]+", re.sub(r"\|[^|]*\|", "", match[3]))
        allocations.append(_Allocation(match[1], int(match[2]), marks, []))
    elif (match := _VALUE.match(line)) and allocations:
        name, index, phi, size, offset = match.groups()
        allocations[-1].values.append(_Value(name + (index or "{}"), int(size), int(offset), bool(phi), number))
    else:
        raise InputError(f"line {number}: {line[:60]!r} is cut short, or not as XLA writes it. {_DUMP_AGAIN}")


def _pool_name(allocation: _Allocation) -> str:
    colours = (mark.replace("color", "memory space") for mark in allocation.marks if mark.startswith("color "))
    return next(colours, DEFAULT_POOL)


def _pool(name: str, allocation: _Allocation, dump: _Dump, alignment: int) -> Pool:
    values = allocation.values
    _require_ranges(allocation, dump)
    names, offsets = [value.name.removesuffix("{}") for value in values], np.array([buffer.offset for buffer in values])
    first, last = zip(*(dump.ranges[value.name] for value in values), strict=True)
    alignment = int(np.gcd.reduce(offsets, initial=alignment))  # older releases align less
    with naming_tensors(names):
        rows = Records([value.size for value in values], first, last, names=names, alignment=alignment)
        plan = chained_plan(OffsetPlan(rows, offsets), records := chained(rows, sources_in_place(rows, offsets)))
    assert isinstance(plan, OffsetPlan)
    # A value that goes round a loop must come back to its address, though the bytes are free in between. The dump
    # does not say which values belong together, only that they have the same offset and size.
    carried = {(value.offset, value.size) for value in values if value.is_phi}
    places = list(zip(plan.offsets.tolist(), records.sizes.tolist(), strict=True))
    counts = Counter(places)
    is_kept = [place in carried and counts[place] > 1 for place in places]
    records = replace(records, pinned=np.where(is_kept, plan.offsets, UNPINNED))
    return Pool(name, records, replace(plan, records=records))


def _require_ranges(allocation: _Allocation, dump: _Dump) -> None:
    for value in (value for value in allocation.values if value.name not in dump.ranges):
        cause = f"{value.name!r}, on line {value.line} of the assignment, has no live range"
        raise InputError(f"{cause}. The two files may be of different modules, or cut short. {_DUMP_AGAIN}")


def _doubts(allocation: _Allocation) -> Iterator[Notice]:
    """XLA's allocation ends where its highest value does."""
    end = max(value.offset + value.size for value in allocation.values)
    if not end <= allocation.size < end + _GPU_ALIGNMENT:
        cause = f"allocation {allocation.number} has {allocation.size:,} bytes, but its values end at {end:,}"
        yield Notice(f"The dump is cut short or was changed: {cause}. {_DUMP_AGAIN}", topic=Topic.UNCERTAIN)


def _beside(allocations: list[_Allocation]) -> Iterator[OtherMemory]:
    uses = [
        next((use for mark, use in _OTHER_USES.items() if mark in allocation.marks), None) for allocation in allocations
    ]
    for use in _OTHER_USES.values():
        parts = [
            (f"allocation {each.number}", each.size) for each, own in zip(allocations, uses, strict=True) if own == use
        ]
        if total := sum(size for _, size in parts):
            yield OtherMemory(use, total, "exact", weights=tuple(parts))


def _notices(pools: tuple[Pool, ...], beside: tuple[OtherMemory, ...]) -> Iterator[Notice]:
    if beside:
        total = format_bytes(sum(part.nbytes or 0 for part in beside))
        yield Notice(
            f"XLA's temporary memory is planned. Parameters, constants and outputs take another {total}, which a "
            "verdict counts only on request",
            NextStep("count_weights"),
            ".",
            topic=Topic.INCOMPLETE,
        )
    if kept := sum(int((pool.records.pinned != UNPINNED).sum()) for pool in pools):
        yield Notice(
            f"XLA's offsets are kept for {counted(kept, 'buffer')} that may be carried through a loop or a branch, "
            "since the dump does not say which of them must share an address. Bounds hold for those offsets."
        )
