"""`offsets/skyline`: the best of several skyline passes, each with another ranking of the records."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from threading import Event

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.integers import Ints, round_up
from tensorplan.problem.bounds import offsets_bound
from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import UNPINNED, Records, padding_unit
from tensorplan.problem.spans import Spans
from tensorplan.strategies.context import StrategyContext
from tensorplan.strategies.skyline.one_pass import Pins, fill
from tensorplan.strategies.skyline.waiting import Items

# The work is fixed by the number of records, not by the clock, so that the plan is the same on every machine.
_PLACEMENTS = 60_000
_FEWEST_PASSES, _MOST_PASSES = 4, 60
_RECORDS_AT_ONCE = 1_000_000  # in passes beyond the second, since each needs memory of its own
_FEWEST_RECORDS_FOR_THREADS = 2000
_STEPS_PER_PASS, _STEPS_PER_RECORD = 40_000, 400

_Ranking = tuple[NDArray[np.number], ...]  # sort keys, highest first; the last key decides, as in np.lexsort


def skyline(records: Records, context: StrategyContext) -> OffsetPlan:
    passes, bound = Passes(records), offsets_bound(records)
    wanted = min(max(_PLACEMENTS // max(len(records), 1), _FEWEST_PASSES), _MOST_PASSES)
    pass_count = int(max(min(wanted, context.steps_left / passes.steps), 1))
    rankings = list(islice(_rankings(passes), pass_count))
    best = _best_of(passes, rankings, bound, context)
    return replace(_promote_the_top(passes, best, pass_count - len(rankings), bound, context), lower_bound=bound)


class Passes:
    """The free records that take space, in order of birth, with the traits to rank them by."""

    def __init__(self, records: Records) -> None:
        self._records = records
        spans = Spans.sections(records.first, records.last)
        is_pinned = records.pinned != UNPINNED
        self._order = order = _sorted_by(records.first, (records.nbytes > 0) & ~is_pinned)
        pinned = _sorted_by(records.pinned, (records.nbytes > 0) & is_pinned)
        self._pins = Pins(spans.begin[pinned], spans.end[pinned], records.pinned[pinned], records.nbytes[pinned])
        self.spans = spans = Spans(spans.tasks, spans.begin[order], spans.end[order])
        # With the padding inside the sizes, runs that differ only by padding are level, and merge.
        self.size = round_up(records.nbytes[order], padding_unit(records))
        self.length = spans.end - spans.begin
        self.tasks = (records.last - records.first + 1.0)[order]
        self.area = self.length * self.size.astype(float)
        self.highest_load = spans.max_by_record(spans.sum_by_slot(self.size))
        self._items = Items.arrange(spans, self.size, records.alignment[order])
        self.steps = _STEPS_PER_PASS + _STEPS_PER_RECORD * len(records)  # of one pass

    def ends_above(self, plan: OffsetPlan, height: int) -> NDArray[np.bool_]:
        return (plan.offsets + self._records.nbytes)[self._order] > height

    def one_pass(self, ranking: _Ranking, keep_going: Callable[[], bool]) -> OffsetPlan | None:
        if not keep_going():
            return None
        placed = fill(self._items, self._pins, np.lexsort([-key for key in ranking]), keep_going)
        if placed is None:
            return None
        offsets = self._records.pinned.clip(min=0)
        offsets[self._order] = placed
        return OffsetPlan(self._records, offsets)


def _rankings(passes: Passes) -> Iterator[_Ranking]:
    """Yield the rankings, the most often successful first. Remaining ties go to the record that starts first."""
    size, length = passes.size, passes.length
    yield (passes.tasks * size,)
    yield passes.area, passes.highest_load
    yield length, size
    yield size, length, -passes.spans.begin
    yield size, length, passes.highest_load
    yield (passes.area,)
    yield size, length, passes.spans.end
    yield size, length


def _best_of(passes: Passes, rankings: list[_Ranking], bound: int, context: StrategyContext) -> OffsetPlan:
    """Return the best pass.

    Passes run side by side but are compared in order, so the threads do not change the plan.
    """
    settled = Event()

    def wanted() -> bool:
        return not settled.is_set() and context.has_time()

    def first_wanted() -> bool:  # however short the time, there must be a plan
        context.monitor.raise_if_cancelled()
        return not settled.is_set()

    at_once = min(context.threads, 2 + _RECORDS_AT_ONCE // (len(passes.size) + 1))
    with ThreadPoolExecutor(at_once) as threads:
        try:
            conditions = [first_wanted] + [wanted] * (len(rankings) - 1)
            run_each: Callable[..., Iterator[OffsetPlan | None]] = threads.map
            if len(passes.size) < _FEWEST_RECORDS_FOR_THREADS:
                run_each = map
            plans = filter(None, run_each(passes.one_pass, rankings, conditions))
            best, count = next(plans), 1
            while best.total > bound and (plan := next(plans, None)):
                best, count = min(best, plan, key=lambda plan: plan.total), count + 1
        finally:
            settled.set()
    context.clock.charge(count * passes.steps)
    return best


def _promote_the_top(passes: Passes, best: OffsetPlan, count: int, bound: int, context: StrategyContext) -> OffsetPlan:
    """Rank by area, and after each pass raise the rank of the records that ended above the bound."""
    random = np.random.default_rng(context.seed)
    priority = np.log(passes.area)
    latest: OffsetPlan | None = best
    for _ in range(count):
        if latest is None or best.total == bound:
            break
        priority += passes.ends_above(latest, bound) * random.random(len(priority))
        latest = passes.one_pass((priority,), context.has_time)
        best = min(best, latest or best, key=lambda plan: plan.total)
        context.clock.charge(passes.steps)
    return best


def _sorted_by(key: Ints, chosen: NDArray[np.bool_]) -> Ints:
    indices = np.flatnonzero(chosen)
    return indices[np.argsort(key[indices], kind="stable")]
