"""`offsets/search`: exact search on the whole and on parts, beside new skyline passes."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tensorplan.plans import OffsetPlan
from tensorplan.records import Records
from tensorplan.strategies.effort import Effort
from tensorplan.strategies.search.offsets.parts import PartSearch
from tensorplan.strategies.search.offsets.reranking import Reranking
from tensorplan.strategies.search.offsets.whole import WholeSearch, at_the_bound, below_the_best
from tensorplan.strategies.search.race import Lane, Standing, race, shared
from tensorplan.strategies.skyline import Passes

_MOST_RECORDS_FOR_WHOLE = 5000
_FEWEST_RECORDS_FOR_RERANKING = 500  # below that, the passes that offsets/skyline has made leave little to find


def offsets_search(records: Records, effort: Effort, start: OffsetPlan) -> OffsetPlan:
    return race(start, effort, partial(_lanes, records, effort.budget), _rehearse)


def _lanes(
    records: Records, budget: int | None, random: np.random.Generator, wanted: Callable[[], bool]
) -> Iterator[Lane[OffsetPlan]]:
    passes = shared(partial(Passes, records))
    while True:
        if len(records) <= _MOST_RECORDS_FOR_WHOLE:
            if budget is not None:
                yield WholeSearch(records, lambda *_: budget, *random.spawn(1))
            yield WholeSearch(records, at_the_bound, *random.spawn(1))
            yield WholeSearch(records, below_the_best, *random.spawn(1))
        if len(records) >= _FEWEST_RECORDS_FOR_RERANKING:
            yield Reranking(passes, wanted, *random.spawn(1))
        yield PartSearch(records, *random.spawn(1))


def _rehearse() -> None:
    records, random = Records([2, 1], [0, 1], [1, 2]), np.random.default_rng(0)
    standing = Standing(OffsetPlan(records, [0, 3]), 3)
    PartSearch(records, random)(standing)
    Passes(records).one_pass((np.zeros(2),), lambda: True)
