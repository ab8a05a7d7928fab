"""What can be deployed for a plan. The runtime fits its kernels' scratch into the gaps, and a tight plan has few."""

from dataclasses import replace

import numpy as np

from tensorplan.check import check
from tensorplan.planner import Allowance, Planner
from tensorplan.plans import OffsetPlan, Plan
from tensorplan.progress import Watcher
from tensorplan.records import UNPINNED, Records, block_alignment
from tensorplan.strategies import runtimes
from tensorplan.targets.micro import estimate
from tensorplan.targets.micro.head import Head
from tensorplan.targets.micro.offline_plan import MAX_HEAD, RUNTIME_DECIDES, Offsets
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import ALIGNMENT, Schedule

PLAN, STOCK, EARLIER = "the plan", "the stock layout", "the model's earlier plan"
ROOMIER = "the plan rearranged around the kernels' scratch"

_SEARCH, _SEARCH_SECONDS = "offsets/search", 1.0


def layouts(plan: Plan, schedule: Schedule, head: HeadPool, watcher: Watcher) -> dict[str, Offsets]:
    """The plan, and then what may take its place if that needs a smaller arena."""
    found, records, earlier = {PLAN: head.offsets(plan)}, plan.records, head.pool.given
    is_constrained = len(records) and (block_alignment(records) > ALIGNMENT or (records.pinned != UNPINNED).all())
    if not is_constrained:
        found[STOCK] = head.stock_offsets
        if plan.strategy == _SEARCH and head.carried and earlier and not head.pins and not check(earlier):
            found[EARLIER] = head.carried
    if (rearranged := roomier(plan, schedule, watcher)) is not plan:
        found[ROOMIER] = head.offsets(rearranged)
    return found


def roomier(plan: Plan, schedule: Schedule, watcher: Watcher) -> Plan:
    """A search's plan, searched again with the estimated scratch if that makes the head smaller. Or else itself."""
    if plan.strategy != _SEARCH or not isinstance(plan, OffsetPlan) or not estimate.scratch(schedule):
        return plan
    head = runtimes.micro(_with_scratch(replace(plan.records, pinned=plan.offsets), schedule)).total
    if head <= plan.total:
        return plan
    found = Planner(_with_scratch(plan.records, schedule), Allowance(_SEARCH_SECONDS, 0, None, watcher)).run(_SEARCH)
    if not isinstance(found.plan, OffsetPlan) or found.plan.total >= min(head, MAX_HEAD):
        return plan
    return OffsetPlan(plan.records, found.plan.offsets[: len(plan.records)])


def smallest_by_estimate(choices: dict[str, Offsets], schedule: Schedule) -> tuple[str, int]:
    """With its head. Where scratch is only estimated, a tie with the stock layout is not worth the risk."""
    heads = {name: _estimated_head(offsets, schedule) for name, offsets in choices.items()}
    is_safer = STOCK if estimate.scratch(schedule) else PLAN
    chosen = min(heads, key=lambda name: (heads[name], name != is_safer))
    return chosen, heads[chosen]


def _estimated_head(offsets: Offsets, schedule: Schedule) -> int:
    pins = {usage: offsets[usage.number] for usage in schedule.usages if offsets[usage.number] != RUNTIME_DECIDES}
    records = Head(schedule, schedule.usages, {}, pins, overlap=False).records
    return runtimes.micro(_with_scratch(records, schedule)).total


def _with_scratch(records: Records, schedule: Schedule) -> Records:
    tasks, sizes = np.array(estimate.scratch_buffers(schedule), np.int64).reshape(-1, 2).T
    return Records(
        np.append(records.nbytes, sizes),
        np.append(records.first, tasks),
        np.append(records.last, tasks),
        alignment=np.append(records.alignment, np.full_like(sizes, ALIGNMENT)),
        pinned=np.append(records.pinned, np.full_like(sizes, UNPINNED)),
        overlaps=records.overlaps,
    )
