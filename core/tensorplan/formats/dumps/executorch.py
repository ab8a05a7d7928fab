"""ExecuTorch's memory trace, from generate_memory_trace in util/activation_memory_profiler.py.

It has an event for each tensor in each step of its life. `tid` is the step, `pid` the memory, `dur` the size and `ts`
the offset.
"""

import math
import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from tensorplan._support.errors import naming_tensors
from tensorplan.formats.json_values import as_text, whole_number
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.notices import Notice, Topic
from tensorplan.problem.plans import DEFAULT_POOL, OffsetPlan
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import Records
from tensorplan.problem.takeovers import NO_SOURCE, chained, chained_plan, sources_in_place

_ALIGNMENT = 16  # the default of ExecuTorch's planner
_IN_PLACE = re.compile(r"\w(?:\.|::)\w*[^\W_]_\b")  # such as aten.relu_.default
_NO_OFFSETS = (
    "The trace has no offsets, so ExecuTorch's own plan is not compared. Write it with enable_memory_offsets=True."
)
_CALL_OF_A_DELEGATE = "executorch_call_delegate"
_DELEGATED = Notice(
    "The trace leaves out what its delegates allocate, which can be many times the arenas. Open the .pte file, so "
    "that it can be measured.",
    topic=Topic.MISSING,
)


class _Event(NamedTuple):
    name: str
    memory: int
    size: int
    offset: int
    step: int
    operator: str


def is_allocation(event: dict[str, Any]) -> bool:
    return event.get("cat") == "memory_allocation"


def read_trace(entries: dict[int, dict[str, Any]]) -> Problem:
    events = [_event(each, f"event {number}") for number, each in entries.items() if is_allocation(each)]
    is_delegated = any(event.operator == _CALL_OF_A_DELEGATE for event in events)
    has_offsets = not _is_running_sum(events)
    # The outputs of one node share its name, so they differ only in their offset, or else in their order.
    tensors, in_step = defaultdict(list), Counter[tuple[object, ...]]()
    for event in events:
        tensor = event.name, event.memory, event.size, event.offset if has_offsets else 0
        in_step[tensor, event.step] += 1
        tensors[tensor, in_step[tensor, event.step]].append(event)
    memories = defaultdict(list)
    for life in tensors.values():
        memories[life[0].memory].append(life)
    return Problem(
        tuple(
            _pool(f"memory {memory}" if len(memories) > 1 else DEFAULT_POOL, lives, has_offsets)
            for memory, lives in sorted(memories.items())
        ),
        lifetimes="inclusive: a tensor is alive in each step that lists it",
        beside=(OtherMemory("delegates' memory", None, "unknown"),) if is_delegated else (),
        warnings=(*([] if has_offsets else [Notice(_NO_OFFSETS)]), *([_DELEGATED] if is_delegated else [])),
    )


def _event(entry: dict[str, Any], place: str) -> _Event:
    memory, size, offset, step = (whole_number(entry, key, place) for key in ("pid", "dur", "ts", "tid"))
    operator = details.get("op_name") if isinstance(details := entry.get("args"), dict) else None
    return _Event(as_text(entry.get("name")), memory, size, offset, step, as_text(operator))


def _is_running_sum(events: list[_Event]) -> bool:
    """By default `ts` is no offset: it lays each step's tensors end to end, whatever their memory."""
    ends = Counter[int]()
    for event in events:
        if event.offset != ends[event.step]:
            return False
        ends[event.step] += event.size
    return True


def _pool(name: str, lives: list[list[_Event]], has_offsets: bool) -> Pool:
    names, seen = [], Counter[str]()
    for event, *_ in lives:
        seen[event.name] += 1
        names.append(event.name if seen[event.name] == 1 else f"{event.name}#{seen[event.name]}")
    offsets = np.array([life[0].offset if has_offsets else 0 for life in lives])
    with naming_tensors(names):
        rows = Records(
            [life[0].size for life in lives],
            [min(event.step for event in life) for life in lives],
            [max(event.step for event in life) for life in lives],
            names=names,
            alignment=math.gcd(_ALIGNMENT, *offsets.tolist()),
        )
        if not has_offsets:
            return Pool(name, rows)
        is_in_place = [bool(_IN_PLACE.search(life[0].operator)) for life in lives]
        records = chained(rows, np.where(is_in_place, sources_in_place(rows, offsets), NO_SOURCE))
        return Pool(name, records, chained_plan(OffsetPlan(rows, offsets), records))
