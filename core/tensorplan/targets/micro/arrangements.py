"""The layouts that could ship for a plan.

The runtime puts its kernels' scratch into the lowest gaps between the tensors, the largest buffer first. A plan that
was made without the scratch, or that spreads one kernel's buffers over several gaps, can then need more than it says.
"""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from tensorplan._support.progress import Monitor
from tensorplan.check import check
from tensorplan.formats.tflite.offline_plan import MAX_HEAD, Offsets
from tensorplan.planning.planner import Planner
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.plans import GIVEN_NAMES, OffsetPlan, Plan
from tensorplan.problem.records import UNPINNED, Records, block_alignment
from tensorplan.strategies.options import SearchOptions
from tensorplan.strategies.table import is_search
from tensorplan.targets.micro.arena_size import arena_size
from tensorplan.targets.micro.kernels.call import ALIGNMENT
from tensorplan.targets.micro.lowering import MicroLowering
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import Schedule


class Arrangement(StrEnum):
    PLAN = "the plan"
    STOCK = "the stock layout"
    EARLIER = "the model's earlier plan"
    REARRANGED = "the plan rearranged around the kernels' scratch"


class LayoutChoice(NamedTuple):
    arrangement: Arrangement
    offsets: Offsets  # as the offline plan would have them
    plan: Plan | None = None  # for a layout of our own, which gives every tensor an offset
    is_repeatable: bool = True


def candidates(plan: Plan, lowering: MicroLowering, limits: SearchLimits, monitor: Monitor) -> Iterator[LayoutChoice]:
    """Yield the plan, and then each layout that may take its place. A file's own plan is deployed as it is."""
    head, records = lowering.head, plan.records
    if head.carried and _is_carried(plan, head):
        yield LayoutChoice(Arrangement.PLAN, head.carried, plan)
        return
    is_best = isinstance(plan, OffsetPlan) and plan.optimal and not lowering.schedule.floating
    is_best = is_best and not lowering.fillers(head.offsets(plan))
    options = SearchOptions(*limits, monitor)
    rearranged = None if is_best else _rearranged(plan, lowering, options)
    yield LayoutChoice(Arrangement.PLAN, head.offsets(plan), plan, is_repeatable=not options.clock.has_cut)
    if is_best:
        return
    # The user's alignment and pins outrank a smaller arena.
    is_constrained = len(records) and (block_alignment(records) > ALIGNMENT or (records.pinned != UNPINNED).all())
    if not is_constrained:
        yield LayoutChoice(Arrangement.STOCK, head.stock_offsets)
        earlier = head.pool.given
        if is_search(plan.strategy) and head.carried and earlier and not head.pins and not check(earlier):
            yield LayoutChoice(Arrangement.EARLIER, head.carried)
    if rearranged:
        yield LayoutChoice(Arrangement.REARRANGED, head.offsets(rearranged), rearranged)


def _is_carried(plan: Plan, head: HeadPool) -> bool:
    given = head.pool.given
    return given is not None and plan.strategy in GIVEN_NAMES and head.offsets(plan) == head.offsets(given)


def _rearranged(plan: Plan, lowering: MicroLowering, options: SearchOptions) -> Plan | None:
    """Search again, with one gap for all of a kernel's scratch. Return None unless that makes the head smaller."""
    if (
        not is_search(plan.strategy)
        or not isinstance(plan, OffsetPlan)
        or not lowering.may_need_rearranging(plan.records)
    ):
        return None
    head = arena_size(lowering.schedule, lowering.head.offsets(plan)).head
    if head <= plan.lower_bound:
        return None
    joined = _with_joined_scratch(plan.records, lowering.schedule)
    found = Planner(joined, options).run(plan.strategy).plan
    if not isinstance(found, OffsetPlan) or found.total >= min(head, MAX_HEAD):
        return None
    return lowering.head.settled(OffsetPlan(plan.records, found.offsets[: len(plan.records)]))


def _with_joined_scratch(records: Records, schedule: Schedule) -> Records:
    """Return the records with one more for each kernel's scratch. Its own buffers keep their places, but are empty."""
    joined: Counter[tuple[int, int]] = Counter()
    for buffer in schedule.scratch:
        joined[buffer.first, buffer.last] += buffer.nbytes
    (first, last), sizes = np.array(list(joined), np.int64).T, np.array(list(joined.values()), np.int64)
    scratch = {buffer.name for buffer in schedule.scratch}
    is_scratch = np.array([name in scratch for name in records.names or ()], bool)
    return Records(
        np.append(records.nbytes * ~is_scratch, sizes),
        np.append(records.first, first),
        np.append(records.last, last),
        alignment=np.append(records.alignment, np.full_like(sizes, ALIGNMENT)),
        pinned=np.append(records.pinned, np.full_like(sizes, UNPINNED)),
        overlaps=records.overlaps,
    )
