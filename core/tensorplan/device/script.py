"""Turn plans into the writes and checks that a device replays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tensorplan._support.integers import Ints
from tensorplan.check import permitted_overlaps
from tensorplan.device.agent.protocol import TAG_BITS
from tensorplan.device.allocations import allocations, layouts_of, textures_of
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.layout import Layout
from tensorplan.problem.plans import OffsetPlan, Plan


class Phase(IntEnum):
    """The order within a task. Writes come first, so an output that lies on an input damages it."""

    WRITE = 0
    CHECK_BEFORE_OVERLAP = 1  # an input that its operator's output may overlap...
    WRITE_OVERLAPPING = 2  # ...and then that output
    CHECK = 3


class Block(NamedTuple):
    """One allocation."""

    name: str
    nbytes: int
    texture: Layout | None = None  # or else it is a buffer
    is_divided: bool = False  # its tensors lie at offsets, as sub-buffers


class ReplayTensor(NamedTuple):
    name: str
    pool: str
    record: int
    block: int  # a place in `Script.blocks`
    start: int
    nbytes: int
    layout: Layout | None  # or else it is plain bytes


class Steps(NamedTuple):
    """The writes and checks in their order, as columns."""

    tasks: list[int]
    are_writes: list[bool]
    tensors: list[int]  # places in `Script.tensors`


@dataclass(frozen=True)
class Script:
    """Tensors alive together have different tags, and a tensor's pattern is made from one byte of its tag.

    So with a round for each byte of the tags, any two such tensors differ at every address in some round,
    and an overlap of a single byte cannot go unseen.
    """

    blocks: list[Block]
    tensors: list[ReplayTensor]
    tags: list[int]
    steps: Steps

    @property
    def rounds(self) -> int:
        return max(max(self.tags, default=0).bit_length() - 1, 0) // TAG_BITS + 1


def write_script(plans: Mapping[str, Plan], beside: Sequence[OtherMemory] = ()) -> Script:
    blocks: list[Block] = []
    tensors: list[ReplayTensor] = []
    events = [np.empty((3, 0), np.int64)]
    for pool, plan in plans.items():
        events.append(_events(plan, len(tensors)))
        tensors += _tensors(pool, plan, len(blocks))
        blocks += _blocks(pool, plan)
    blocks += (Block(repr(name), nbytes) for other in beside for name, nbytes in other.held)
    steps = _in_order(np.hstack(events))
    return Script(blocks, tensors, _tags(steps, len(tensors)), steps)


def _blocks(pool: str, plan: Plan) -> list[Block]:
    if isinstance(plan, OffsetPlan):
        return [Block(f"the block of pool {pool!r}", plan.total, is_divided=True)]
    textures, sizes = textures_of(plan), enumerate(plan.object_bytes.tolist())
    return [Block(f"object {number} of pool {pool!r}", nbytes, textures.get(number)) for number, nbytes in sizes]


def _tensors(pool: str, plan: Plan, first_block: int) -> Iterator[ReplayTensor]:
    records, (_, owners, starts), layouts = plan.records, allocations(plan), layouts_of(plan.records)
    places = zip((owners + first_block).tolist(), starts.tolist(), records.nbytes.tolist(), strict=True)
    for record, place in enumerate(places):
        yield ReplayTensor(records.name(record), pool, record, *place, layouts[record] if layouts else None)


def _events(plan: Plan, first_tensor: int) -> Ints:
    """Return rows of tasks, phases and tensors, with a column for each write and each check."""
    records, places = plan.records, np.arange(len(plan.records))
    pairs = permitted_overlaps(plan) if isinstance(plan, OffsetPlan) else []
    is_output = np.isin(places, [output for output, _ in pairs])
    is_source = np.isin(places, [source for _, source in pairs])
    is_late = is_output & ((records.first < records.last) | ~is_source)  # never after its own check
    writes = records.first, np.where(is_late, Phase.WRITE_OVERLAPPING, Phase.WRITE), first_tensor + places
    checks = records.last, np.where(is_source, Phase.CHECK_BEFORE_OVERLAP, Phase.CHECK), first_tensor + places
    return np.hstack([np.stack(batch)[:, records.nbytes > 0] for batch in (writes, checks)])


def _in_order(events: Ints) -> Steps:
    tasks, phases, tensors = events[:, np.lexsort(events[::-1])]
    return Steps(tasks.tolist(), np.isin(phases, (Phase.WRITE, Phase.WRITE_OVERLAPPING)).tolist(), tensors.tolist())


def _tags(steps: Steps, tensor_count: int) -> list[int]:
    """Reuse the tags of dead tensors, so that up to 256 tensors alive together need one round."""
    tags, spare = [0] * tensor_count, list(range(tensor_count - 1, -1, -1))
    for is_write, tensor in zip(steps.are_writes, steps.tensors, strict=True):
        if is_write:
            tags[tensor] = spare.pop()
        else:
            spare.append(tags[tensor])
    return tags
