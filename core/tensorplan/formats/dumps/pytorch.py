"""PyTorch's profiler trace. Each `[memory]` event allocates or frees a block, and is one task."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from tensorplan._support.errors import InputError, naming_tensors
from tensorplan._support.units import counted, format_bytes
from tensorplan.formats.json_values import as_text, require_single_keys, whole_number
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.notices import NextStep, Notice, Topic
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import Records

_DEVICE_TYPES = {0: "cpu", 1: "cuda", 6: "hip", 9: "xla", 10: "vulkan", 11: "metal", 12: "xpu", 13: "mps"}  # c10's


class _Event(NamedTuple):
    time: float
    thread: str
    device: str
    address: int
    change: int  # in bytes; negative for a free
    total: int | None  # allocated on the device after it


class _Block(NamedTuple):
    name: str
    size: int
    first: int
    last: int


def is_memory(event: dict[str, Any]) -> bool:
    return event.get("name") == "[memory]"


def read_trace(entries: dict[int, dict[str, Any]]) -> Problem:
    unordered = (_event(each, f"event {number}") for number, each in entries.items() if is_memory(each))
    events = sorted((event for event in unordered if event.change), key=lambda event: event.time)
    if not events:
        raise InputError("its memory events allocate nothing. Profile a run of the model.")
    operators, tasks_of = _operators(events, entries), defaultdict(list)
    for task, event in enumerate(events):
        tasks_of[event.device].append(task)
    pools, beside, notices = [], [], []
    for device, tasks in tasks_of.items():
        blocks, earlier, unfreed = _blocks(events, tasks, operators)
        names, sizes, first, last = zip(*blocks, strict=True)
        with naming_tensors(names):
            pools.append(Pool(device, Records(sizes, first, last, names=names)))
        opening = events[tasks[0]]
        if opening.total is not None and (held := opening.total - opening.change - earlier) > 0:
            name = f"allocated on {device} before the trace"
            beside.append(OtherMemory(name, held, "as stated", weights=((name, held),)))
        if unfreed:
            cause = f"On {device}, the trace lacks the free of {counted(unfreed, 'block')}"
            notices.append(Notice(f"{cause}. Each counts as alive until its address is used again."))
    notices += _notices(beside, entries)
    return Problem(
        tuple(pools),
        task_names=tuple(operators),
        lifetimes="half-open: a block is alive from the event that allocates it to the one that frees it",
        beside=tuple(beside),
        warnings=tuple(notices),
    )


def _event(entry: dict[str, Any], place: str) -> _Event:
    require_single_keys(entry, place, ("ts", "args"))
    details, time = entry.get("args"), entry.get("ts")
    if not isinstance(details, dict) or not _is_time(time):
        raise InputError(f"{place}: it lacks its 'args' or its time, 'ts'. Write the trace again.")
    kind, index, address, change = (
        whole_number(details, key, place) for key in ("Device Type", "Device Id", "Addr", "Bytes")
    )
    device = _DEVICE_TYPES.get(kind, f"device type {kind}") + (f":{index}" if kind != 0 and index >= 0 else "")
    total = whole_number(details, "Total Allocated", place) if "Total Allocated" in details else None
    return _Event(entry["ts"], str(entry.get("tid")), device, address, change, total)


def _is_time(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 2**63


def _blocks(events: list[_Event], tasks: list[int], operators: list[str]) -> tuple[list[_Block], int, int]:
    """Return a device's blocks, the bytes of those that are older than the trace, and how many frees are missing."""
    blocks: list[_Block] = []
    live: dict[int, int] = {}  # by address, the place in `blocks`
    earlier = unfreed = 0
    for task in tasks:
        address, change = events[task].address, events[task].change
        place = live.pop(address, None)
        if place is not None:
            blocks[place] = blocks[place]._replace(last=task - 1)
        if change > 0:
            unfreed += place is not None
            live[address] = len(blocks)
            blocks.append(_Block(f"{operators[task]} #{task}", change, task, len(events) - 1))
        elif place is None:
            earlier -= change
            blocks.append(_Block(f"before the trace #{task}", -change, 0, max(task - 1, 0)))
    return blocks, earlier, unfreed


def _operators(events: list[_Event], entries: dict[int, dict[str, Any]]) -> list[str]:
    """Name each event after the outermost ATen operator that runs in its thread at that time."""
    calls = defaultdict(list)
    for entry in entries.values():
        if str(entry.get("name")).startswith("aten::") and _is_time(entry.get("ts")) and _is_time(entry.get("dur")):
            calls[str(entry.get("tid"))].append((entry["ts"], entry["ts"] + entry["dur"], as_text(entry["name"])))
    for thread in calls.values():
        thread.sort(key=lambda call: (-call[0], call[1]))  # the next to start is the last
    names = []
    for event in events:
        waiting = calls[event.thread]
        while waiting and waiting[-1][1] < event.time:
            waiting.pop()
        start, _, name = waiting[-1] if waiting else (math.inf, math.inf, "")
        names.append(name if start <= event.time else "allocate" if event.change > 0 else "free")
    return names


def _notices(beside: list[OtherMemory], entries: dict[int, dict[str, Any]]) -> Iterator[Notice]:
    if beside:
        total = format_bytes(sum(part.nbytes or 0 for part in beside))
        cause = f"PyTorch states that another {total} was allocated before the trace. A verdict counts it on request"
        yield Notice(cause, NextStep("count_weights"), ".", topic=Topic.INCOMPLETE)
    if any(entry.get("name") == "[OutOfMemory]" for entry in entries.values()):
        cause = "An allocation failed during the trace, so the run may need more than the trace shows."
        yield Notice(cause, topic=Topic.MISSING)
