"""The pool of the head, with the plan that the file carries and the one that the stock runtime makes."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from tensorplan.check import check, permitted_overlaps
from tensorplan.formats.tflite.offline_plan import RUNTIME_DECIDES, Offsets, tensor_count
from tensorplan.graph import Role
from tensorplan.problem.plans import DEFAULT_POOL, OffsetPlan, Plan
from tensorplan.problem.pool import ModelTensor, Pool
from tensorplan.problem.records import UNPINNED, Records, aligned, block_alignment
from tensorplan.strategies import runtimes
from tensorplan.targets.micro.head import (
    Containers,
    HeadRecords,
    npu_containers,
    reshape_containers,
    runtime_placement,
    slot_containers,
)
from tensorplan.targets.micro.repeats import Repeats, repeats
from tensorplan.targets.micro.schedule import HeadTensor, Schedule

_STOCK = "offsets/micro"


class HeadPool:
    """The head as a pool.

    `carried` is the file's plan. If that is Vela's, or places only some tensors, it pins them. The kernels'
    scratch buffers are records too, if `with_scratch`.
    """

    def __init__(self, schedule: Schedule, carried: Offsets | None, overlap: bool, with_scratch: bool = True) -> None:
        self._schedule, self.carried = schedule, carried
        usages = schedule.usages
        self._planned = [*usages, *(schedule.scratch if with_scratch else ())]
        placed = {
            usage: carried[usage.number] for usage in usages if carried and carried[usage.number] != RUNTIME_DECIDES
        }
        self._is_for_npu = schedule.graph.is_for_npu
        is_binding = bool(placed) and (self._is_for_npu or not {*placed, *schedule.floating}.issuperset(usages))
        self.pins = {usage: at for usage, at in placed.items() if is_binding or usage.tensor.role is Role.VARIABLE}

        # A plan that fixes only some offsets leaves the rest to the runtime, which has its own lifetimes.
        self._repeats = Repeats({}, []) if self.pins else repeats(schedule)
        block, slots = npu_containers(schedule, self.pins), slot_containers(self._repeats.slots)
        merged_anyway = block | slots
        taken = {*merged_anyway, *(container.host for container in merged_anyway.values()), *self._repeats.lifetimes}
        views = {
            view: container
            for view, container in reshape_containers(schedule).items()
            if not {view, container.host} & taken
        }
        aliased = {
            view: container for view, container in views.items() if placed.get(view, -1) == placed.get(container.host)
        }
        self._containers = merged_anyway | views

        # The file's plan is judged by what the kernels permit, whether or not overlap was asked for.
        audited = self._carried_plan(self._planned, block | aliased, overlap=True) if carried is not None else None
        uses_overlap = audited is not None and (bool(aliased) or _shares_bytes(audited))
        self.inherits_overlap = audited is not None and uses_overlap and not overlap and not check(audited)
        self.overlap = overlap or self.inherits_overlap
        merged = merged_anyway | ({} if not self.overlap else aliased if self.pins else views)
        # Merged tensors come last in plans that keep them apart, so that an index means the same in every plan.
        self._order = sorted(self._planned, key=lambda usage: usage in merged)
        self._head = HeadRecords(schedule, self._order, merged, self.pins, self.overlap, self._repeats.lifetimes)
        self._given = None
        if carried is not None:
            self._given = self._carried_plan(self._order, block | aliased, self.overlap or uses_overlap)
            if _are_alike(self._given.records, self._head.records) and (self.overlap or not uses_overlap):
                self._given = replace(self._given, records=self._head.records)

    @cached_property
    def pool(self) -> Pool:
        return Pool(
            DEFAULT_POOL,
            self._head.records,
            self._given,
            tensors=self._schedule.infos(self._order[: len(self._head.records)]),
            runtime=self._stock_plan,
            takes_any_plan=True,
            settle=self.settled if self._schedule.floating else None,
            to_place=tuple(map(self._described, self._schedule.usages)),
        )

    @property
    def can_share(self) -> bool:
        """Whether any tensor may lie on or in another."""
        in_slots = len(slot_containers(self._repeats.slots))
        return bool(len(self._head.records.overlaps)) or len(self._head.records) + in_slots < len(self._planned)

    @property
    def stock_offsets(self) -> Offsets:
        """Return the offline plan that leaves to the runtime all that may move."""
        kept = (usage for usage in self.pins if self._is_for_npu or usage.tensor.role is not Role.VARIABLE)
        pins = {usage.number: self.pins[usage] for usage in kept}
        return [pins.get(number, RUNTIME_DECIDES) for number in range(tensor_count(self._schedule.graph))]

    def offsets(self, plan: Plan) -> Offsets:
        """Return the offline plan that gives this layout."""
        offsets = list(self.stock_offsets)
        for usage, offset in zip(self._schedule.usages, self.pool.tensor_offsets(plan), strict=True):
            if usage not in self._schedule.floating:
                offsets[usage.number] = offset
        return offsets

    def settled(self, plan: Plan) -> Plan:
        """Move the records that an offline plan cannot place to where the runtime will put them."""
        if not isinstance(plan, OffsetPlan):
            return plan
        names = {usage.name for usage in self._schedule.floating}
        pinned = np.where([name in names for name in plan.records.names or ()], plan.records.pinned, plan.offsets)
        return replace(plan, offsets=runtimes.micro(replace(plan.records, pinned=pinned)).offsets)

    def _described(self, usage: HeadTensor) -> ModelTensor:
        container = self._containers.get(usage)
        inside = None if container is None else (container.host.name, container.shift)
        return ModelTensor(usage.name, usage.subgraph, usage.index, usage.nbytes, inside)

    def _carried_plan(self, order: list[HeadTensor], containers: Containers, overlap: bool) -> OffsetPlan:
        """Return the file's offsets as a plan, with the runtime's choice for the tensors that the file leaves open."""
        assert self.carried is not None
        placement = runtime_placement(self._schedule, self.carried, containers)
        plan = HeadRecords(self._schedule, order, containers, self.pins, overlap).plan(placement)
        if not self._repeats.lifetimes or not check(plan):
            return plan
        lifetimes, slots = repeats(self._schedule, lambda slot: len({placement[usage] for usage in slot}) == 1)
        merged = {**containers, **slot_containers(slots)}
        return HeadRecords(self._schedule, order, merged, self.pins, overlap, lifetimes).plan(placement)

    def _stock_plan(self, records: Records, run: Callable[[str], Plan]) -> Plan:
        """Return the stock runtime's plan. It merges no tensors, so it can have more records than the pool."""
        usages = self._planned
        if (len(records) == len(usages) and not self._repeats.lifetimes) or (records.pinned != UNPINNED).any():
            return run(_STOCK)
        alignment = block_alignment(records)
        offsets = runtimes.micro(aligned(HeadRecords(self._schedule, usages, {}, {}, False).records, alignment)).offsets
        plan = HeadRecords(self._schedule, self._order, {}, {}, False).plan(
            dict(zip(usages, offsets.tolist(), strict=True))
        )
        return replace(plan, records=aligned(plan.records, alignment), strategy=_STOCK)


def has_overlap(offsets: Offsets, schedule: Schedule) -> bool:
    """Say whether a plan relies on the order in which the kernels read and write."""
    plan = HeadPool(schedule, offsets, overlap=True).pool.given
    return isinstance(plan, OffsetPlan) and _shares_bytes(plan)


def _are_alike(one: Records, other: Records) -> bool:
    return one.names == other.names and np.array_equal([one.first, one.last], [other.first, other.last])


def _shares_bytes(plan: OffsetPlan) -> bool:
    ends = plan.offsets + plan.records.nbytes
    return any(ends[output] > plan.offsets[source] for output, source in permitted_overlaps(plan))
