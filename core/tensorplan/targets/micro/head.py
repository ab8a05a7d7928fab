"""From the tensors of the head to records: which tensors become one, and which records may overlap."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from tensorplan._support.errors import naming_tensors
from tensorplan._support.integers import round_up
from tensorplan.check import check
from tensorplan.formats.tflite.offline_plan import RUNTIME_DECIDES, Offsets
from tensorplan.graph import NPU_OPERATOR, Role
from tensorplan.problem.aliases import Extent, Inside, merged, outermost
from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import UNPINNED, Records
from tensorplan.strategies import runtimes
from tensorplan.targets.micro.kernels.call import ALIGNMENT
from tensorplan.targets.micro.repeats import Lifetime, Slot
from tensorplan.targets.micro.schedule import HeadTensor, Schedule, ScheduledOperator

Containers = Mapping[HeadTensor, Inside[HeadTensor]]
Placement = Mapping[HeadTensor, int]

_STOCK_LIFETIMES: Mapping[HeadTensor, Lifetime] = MappingProxyType({})


def reshape_containers(schedule: Schedule) -> dict[HeadTensor, Inside[HeadTensor]]:
    """Put each RESHAPE's output on its dying input.

    The kernel copies nothing if its two pointers are equal. Any other overlap would break its memcpy.
    """
    containers = {}
    for step in schedule.steps:
        if step.operator.kind == "RESHAPE" and not step.operator.is_custom and step.operator.inputs:
            source, output = schedule.usage(step, step.operator.inputs[0]), _new_output(schedule, step)
            if source and output and source is not output and _dies(source, step) and source.nbytes == output.nbytes:
                containers[output] = Inside(source)
    floating = schedule.floating
    return {view: each for view, each in containers.items() if view not in floating and each.host not in floating}


def slot_containers(slots: Sequence[Slot]) -> dict[HeadTensor, Inside[HeadTensor]]:
    return {usage: Inside(slot[0]) for slot in slots for usage in slot[1:]}


def npu_containers(schedule: Schedule, pins: Placement) -> dict[HeadTensor, Inside[HeadTensor]]:
    """Put the NPU's tensors into one record. Vela lays its scratch tensors over the ones that the NPU works on."""
    block = _npu_operands(schedule) & pins.keys()
    while block:
        start, end = min(pins[usage] for usage in block), max(pins[usage] + usage.nbytes for usage in block)
        first, last = min(usage.first for usage in block), max(usage.last for usage in block)
        alive = (usage for usage in pins if usage.first <= last and first <= usage.last)
        met = {usage for usage in alive if pins[usage] < end and start < pins[usage] + usage.nbytes}
        if met == block:
            block -= _faulty(schedule, {usage: pins[usage] for usage in block})
            by_place = sorted(block, key=lambda tensor: (pins[tensor], -tensor.nbytes, tensor.number))
            return {usage: Inside(by_place[0], pins[usage] - pins[by_place[0]]) for usage in by_place[1:]}
        block = met
    return {}


def _faulty(schedule: Schedule, pins: Placement) -> set[HeadTensor]:
    """Return the operands that are misaligned, or clash while the CPU runs.

    They keep their own records, for the checker.
    """
    tasks = defaultdict(list)
    for step in schedule.steps:
        if step.operator.kind != NPU_OPERATOR:
            for index in step.operator.reads + step.operator.writes:
                if (usage := schedule.usage(step, index)) in pins:
                    tasks[usage].append(step.task)
    used = [usage for usage in tasks if usage is not None]
    sizes, offsets = [usage.nbytes for usage in used], [pins[usage] for usage in used]
    first, last = [min(tasks[usage]) for usage in used], [max(tasks[usage]) for usage in used]
    faults = check(OffsetPlan(Records(sizes, first, last, alignment=ALIGNMENT), offsets))
    return {used[record] for fault in faults for record in fault.records}


class HeadRecords:
    """A record for each of the `usages` that lies in no container, in their order."""

    def __init__(
        self,
        schedule: Schedule,
        usages: Sequence[HeadTensor],
        containers: Containers,
        pins: Placement,
        overlap: bool,
        lifetimes: Mapping[HeadTensor, Lifetime] = _STOCK_LIFETIMES,
    ):
        self._schedule = schedule
        self.owners = [usage for usage in usages if usage not in containers]
        self._record = {usage: record for record, usage in enumerate(self.owners)}
        extents = {
            usage: Extent(usage.nbytes, *lifetimes.get(usage, (usage.first, usage.last)))
            for usage in (*self.owners, *containers)
        }
        sizes, first, last = np.array(list(merged(extents, containers).values()), np.int64).reshape(-1, 3).T.tolist()
        self._first, self._last = first, last
        self._record |= {inner: self._record[place.host] for inner, place in outermost(containers).items()}
        # A block of the NPU's holds several tensors at once, so no distance describes it.
        # Nor can one be kept to a tensor that the runtime places.
        self._apart = {
            self._record[usage] for usage in (*_npu_operands(schedule), *schedule.floating) if usage in self._record
        }
        names = [usage.name for usage in self.owners]
        with naming_tensors(names):
            self.records = Records(
                sizes,
                first,
                last,
                names=names,
                alignment=ALIGNMENT,
                pinned=[pins.get(usage, UNPINNED) for usage in self.owners],
                overlaps=[row for step in schedule.steps for row in self._overlaps(step)] if overlap else None,
            )

    def plan(self, placement: Placement) -> OffsetPlan:
        return OffsetPlan(self.records, [placement[usage] for usage in self.owners])

    def _overlaps(self, step: ScheduledOperator) -> Iterator[tuple[int, int, int]]:
        schedule, inputs, writes = self._schedule, step.operator.inputs, step.operator.writes
        output = schedule.usage(step, writes[0]) if len(writes) == 1 else None
        if output is None or self._record[output] in self._apart or self._first[self._record[output]] != step.task:
            return
        for index in dict.fromkeys(inputs):
            source = schedule.usage(step, index)
            if not source or source.outlives_its_readers or self._last[self._record[source]] != step.task:
                continue
            if self._record[source] in (self._record[output], *self._apart):
                continue
            slots = (slot for slot, other in enumerate(inputs) if other == index)
            distances = [schedule.distance(step, slot) for slot in slots]
            if None not in distances:
                apart = round_up(max(distance or 0 for distance in distances), ALIGNMENT)
                if apart < output.nbytes:
                    yield self._record[output], self._record[source], apart


def runtime_placement(schedule: Schedule, offsets: Offsets, containers: Containers | None = None) -> Placement:
    """Return where the runtime puts every tensor and scratch buffer, given an offline plan."""
    pins = {usage: offsets[usage.number] for usage in schedule.usages if offsets[usage.number] != RUNTIME_DECIDES}
    in_head = (usage for usage in schedule.usages if usage in pins or usage.tensor.role is not Role.VARIABLE)
    head = HeadRecords(schedule, [*in_head, *schedule.scratch], containers or {}, pins, overlap=False)
    ends = zip(head.owners, head.records.last.tolist(), strict=True)
    # The runtime hands out a variable's bytes after its last use, though the next run needs them.
    last = [schedule.last_use(each) if each.tensor.role is Role.VARIABLE else end for each, end in ends]
    placed = runtimes.micro(replace(head.records, last=np.array(last, np.int64)))
    return dict(zip(head.owners, placed.offsets.tolist(), strict=True))


def _npu_operands(schedule: Schedule) -> set[HeadTensor]:
    steps = (step for step in schedule.steps if step.operator.kind == NPU_OPERATOR)
    operands = (schedule.usage(step, index) for step in steps for index in step.operator.reads + step.operator.writes)
    return set(filter(None, operands))


def _new_output(schedule: Schedule, step: ScheduledOperator) -> HeadTensor | None:
    """Return the operator's only output, if its life starts here."""
    writes = step.operator.writes
    output = schedule.usage(step, writes[0]) if len(writes) == 1 else None
    return output if output and output.first == step.task else None


def _dies(usage: HeadTensor, step: ScheduledOperator) -> bool:
    return usage.last == step.task and not usage.outlives_its_readers
