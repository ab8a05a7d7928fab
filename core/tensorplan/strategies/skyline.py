"""`offsets/skyline`: the best of several skyline passes, each with another ranking of the records."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from threading import Event

import numpy as np
from numpy.typing import NDArray

from tensorplan.bounds import offsets_bound
from tensorplan.plans import OffsetPlan
from tensorplan.records import UNPINNED, Ints, Records, round_up
from tensorplan.spans import Spans
from tensorplan.strategies.effort import Effort
from tensorplan.strategies.skyline_pass import Items, Pins, fill

# The work is fixed by the number of records, not by the clock, so that the plan is the same on every machine.
_PLACEMENTS = 60_000
_FEWEST_PASSES, _MOST_PASSES = 4, 200

_Ranking = tuple[NDArray[np.number], ...]  # sort keys, highest first; the last key decides, as in np.lexsort


def skyline(records: Records, effort: Effort) -> OffsetPlan:
    layout = _Layout(records, offsets_bound(records), effort)
    passes = min(max(_PLACEMENTS // max(len(records), 1), _FEWEST_PASSES), _MOST_PASSES)
    rankings = list(islice(layout.rankings(), passes))
    best = layout.best_of(rankings)
    return layout.promote_the_top(best, passes - len(rankings))


class _Layout:
    """The free records that take space, in order of birth, and the passes over them."""

    def __init__(self, records: Records, bound: int, effort: Effort) -> None:
        self._records, self._bound, self._effort = records, bound, effort
        spans = Spans.sections(records.first, records.last)
        is_pinned = records.pinned != UNPINNED
        self._order = order = _sorted_by(records.first, (records.nbytes > 0) & ~is_pinned)
        pinned = _sorted_by(records.pinned, (records.nbytes > 0) & is_pinned)
        self._pins = Pins(spans.begin[pinned], spans.end[pinned], records.pinned[pinned], records.nbytes[pinned])
        self._spans = Spans(spans.tasks, spans.begin[order], spans.end[order])
        alignment = records.alignment[order]
        # With the padding inside the sizes, runs that differ only by padding are level, and merge.
        self._size = round_up(records.nbytes[order], int(np.gcd.reduce(alignment)) or 1)
        self._area = (self._spans.end - self._spans.begin) * self._size.astype(float)
        self._items = Items.arrange(self._spans, self._size, alignment)

    def rankings(self) -> Iterator[_Ranking]:
        """The most often successful first. Remaining ties go to the record born first."""
        spans, size, area = self._spans, self._size, self._area
        length = spans.end - spans.begin
        tasks = (self._records.last - self._records.first + 1.0)[self._order]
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
        priority = np.log(self._area)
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
        if not keep_going():
            return None
        placed = fill(self._items, self._pins, np.lexsort([-key for key in ranking]), keep_going)
        if placed is None:
            return None
        offsets = self._records.pinned.clip(min=0)
        offsets[self._order] = placed
        return OffsetPlan(self._records, offsets, lower_bound=self._bound)


def _sorted_by(key: Ints, chosen: NDArray[np.bool_]) -> Ints:
    indices = np.flatnonzero(chosen)
    return indices[np.argsort(key[indices], kind="stable")]
