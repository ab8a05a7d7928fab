"""Turn plans into the writes and checks that a device replays."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from tensorplan.check import permitted_overlaps
from tensorplan.device.limits import allocations
from tensorplan.plans import OffsetPlan, Plan

TAG_BITS = 8


class Phase(IntEnum):
    """The order within a task. Writes come first, so an output that lies on an input damages it."""

    WRITE = 0
    CHECK_BEFORE_OVERLAP = 1  # an input that its operator's output may overlap...
    WRITE_OVERLAPPING = 2  # ...and then that output
    CHECK = 3


class Step(NamedTuple):
    task: int
    phase: Phase
    tensor: int  # a place in `Script.tensors`
    buffer: int
    start: int
    end: int

    @property
    def is_write(self) -> bool:
        return self.phase in (Phase.WRITE, Phase.WRITE_OVERLAPPING)


@dataclass(frozen=True)
class Script:
    """Tensors alive together have different tags, and a tensor's pattern is made from one byte of its tag.

    So with a round for each byte of the tags, any two such tensors differ at every address in some round,
    and an overlap of a single byte cannot go unseen.
    """

    buffer_bytes: list[int]
    tensors: list[str]
    tags: list[int]
    steps: list[Step]

    @property
    def rounds(self) -> int:
        return max(max(self.tags, default=0).bit_length() - 1, 0) // TAG_BITS + 1


def write_script(plans: Mapping[str, Plan]) -> Script:
    buffer_bytes: list[int] = []
    tensors: list[str] = []
    steps: list[Step] = []
    for plan in plans.values():
        steps += _steps(plan, len(tensors), len(buffer_bytes))
        buffer_bytes += allocations(plan)[0].tolist()
        tensors += map(plan.records.name, range(len(plan.records)))
    steps.sort()
    return Script(buffer_bytes, tensors, _tags(steps, len(tensors)), steps)


def _steps(plan: Plan, first_tensor: int, first_buffer: int) -> list[Step]:
    records = plan.records
    _, buffers, starts = allocations(plan)
    pairs = permitted_overlaps(plan) if isinstance(plan, OffsetPlan) else []
    sources = {source for _, source in pairs}
    outputs = {output for output, _ in pairs}
    columns = (records.first, records.last, buffers + first_buffer, starts, starts + records.nbytes)
    steps: list[Step] = []
    for index, (first, last, buffer, start, end) in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
        if end > start:
            is_late = index in outputs and (first < last or index not in sources)  # never after its own check
            write = Phase.WRITE_OVERLAPPING if is_late else Phase.WRITE
            check = Phase.CHECK_BEFORE_OVERLAP if index in sources else Phase.CHECK
            place = (first_tensor + index, buffer, start, end)
            steps += Step(first, write, *place), Step(last, check, *place)
    return steps


def _tags(steps: list[Step], tensor_count: int) -> list[int]:
    """Reuse the tags of dead tensors, so that up to 256 tensors alive together need one round."""
    tags, spare = [0] * tensor_count, list(range(tensor_count - 1, -1, -1))
    for step in steps:
        if step.is_write:
            tags[step.tensor] = spare.pop()
        else:
            spare.append(tags[step.tensor])
    return tags
