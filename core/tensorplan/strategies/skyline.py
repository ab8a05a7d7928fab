"""`offsets/skyline`: the best of several skyline passes, each with another ranking of the records."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from threading import Event

import numpy as np
from numpy.typing import NDArray

from tensorplan.bounds import offsets_bound
from tensorplan.plans import OffsetPlan
from tensorplan.records import Ints, Records, round_up
from tensorplan.spans import Spans
from tensorplan.strategies.effort import Effort
from tensorplan.strategies.skyline_pass import Items, fill

# The work is fixed by the number of records, not by the clock, so that the plan is the same on every machine.
_PLACEMENTS = 60_000
_FEWEST_PASSES, _MOST_PASSES = 4, 200

_Ranking = tuple[NDArray[np.number], ...]  # sort keys, highest first; the last key decides, as in np.lexsort


def skyline(records: Records, effort: Effort) -> OffsetPlan:
    bound = offsets_bound(records)
    if not records.nbytes.any():
        return OffsetPlan(records, np.zeros(len(records), np.int64), lower_bound=bound)
    layout = _Layout(records, bound, effort)
    passes = min(max(_PLACEMENTS // len(records), _FEWEST_PASSES), _MOST_PASSES)
    rankings = list(islice(layout.rankings(), passes))
    best = layout.best_of(rankings)
    return layout.promote_the_top(best, passes - len(rankings))


class _Layout:
    """The records that take space, as a pass wants them."""

    def __init__(self, records: Records, bound: int, effort: Effort) -> None:
        self._records, self._bound, self._effort = records, bound, effort
        order = np.argsort(records.first, kind="stable")
        self._order = order = order[records.nbytes[order] > 0]
        self._spans = spans = Spans.sections(records.first[order], records.last[order])
        alignment = records.alignment[order]
        # With the padding inside the sizes, runs that differ only by padding are level, and merge.
        size = round_up(records.nbytes[order], int(np.gcd.reduce(alignment)))
        first_from = np.searchsorted(spans.begin, np.arange(len(spans.tasks) + 1))
        self._items = Items(spans.begin, spans.end, size, alignment, first_from)

    def rankings(self) -> Iterator[_Ranking]:
        """The most often successful first. Remaining ties go to the record born first."""
        spans, size = self._spans, self._items.size
        length = spans.end - spans.begin
        tasks = (self._records.last - self._records.first + 1.0)[self._order]
        area = length * size.astype(float)
        highest_load = spans.max_by_record(spans.sum_by_slot(size))
        yield (tasks * size,)
        yield area, highest_load
        yield length, size
        yield size, length, -spans.begin
        yield size, length, highest_load
        yield (area,)
        yield size, length, spans.end
        yield size, length

    def best_of(self, rankings: list[_Ranking]) -> OffsetPlan:
        """Passes run side by side, but are judged in order: the number of threads does not change the plan."""
        settled = Event()

        def wanted() -> bool:
            return not settled.is_set() and self._effort.has_time()

        def first_wanted() -> bool:  # however short the time, there must be a plan
            self._effort.watcher.raise_if_cancelled()
            return not settled.is_set()

        with ThreadPoolExecutor(self._effort.threads) as threads:
            try:
                conditions = [first_wanted] + [wanted] * (len(rankings) - 1)
                plans = filter(None, threads.map(self._one_pass, rankings, conditions))
                best = next(plans)
                while best.total > self._bound and (plan := next(plans, None)):
                    best = min(best, plan, key=lambda each: each.total)
            finally:
                settled.set()
        return best

    def promote_the_top(self, best: OffsetPlan, passes: int) -> OffsetPlan:
        """Rank by area, and after each pass raise the rank of the records that ended above the bound."""
        random = np.random.default_rng(self._effort.seed)
        priority = np.log((self._items.end - self._items.begin) * self._items.size.astype(float))
        latest: OffsetPlan | None = best
        for _ in range(passes):
            if latest is None or best.total == self._bound:
                break
            too_high = (latest.offsets + self._records.nbytes)[self._order] > self._bound
            priority += too_high * random.random(len(priority))
            latest = self._one_pass((priority,), self._effort.has_time)
            best = min(best, latest or best, key=lambda each: each.total)
        return best

    def _one_pass(self, ranking: _Ranking, keep_going: Callable[[], bool]) -> OffsetPlan | None:
        placed = fill(self._items, np.lexsort([-key for key in ranking]), keep_going) if keep_going() else None
        if placed is None:
            return None
        offsets: Ints = np.zeros(len(self._records), np.int64)
        offsets[self._order] = placed
        return OffsetPlan(self._records, offsets, lower_bound=self._bound)
