"""`offsets/search`: exact search on the whole and on parts, beside new skyline passes."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import cycle

import numpy as np

from tensorplan.plans import OffsetPlan
from tensorplan.records import Records
from tensorplan.strategies.effort import Effort
from tensorplan.strategies.search.offsets.parts import PartSearch
from tensorplan.strategies.search.offsets.reranking import Reranking
from tensorplan.strategies.search.offsets.whole import WholeSearch, at_the_bound, below_the_best
from tensorplan.strategies.search.race import Lane, Standing, race
from tensorplan.strategies.skyline import Layout
import os

_MOST_RECORDS_FOR_WHOLE = 4000


def offsets_search(records: Records, effort: Effort, start: OffsetPlan) -> OffsetPlan:
    return race(start, effort, partial(_lanes, records, effort.budget), _rehearse)


def _lanes(
    records: Records, budget: int | None, random: np.random.Generator, wanted: Callable[[], bool]
) -> Iterator[Lane[OffsetPlan]]:
    layout = cache(partial(Layout, records))
    aim = at_the_bound if budget is None else lambda *_: budget
    for c in cycle(
        os.environ.get("LANES", "bdpbdr") if len(records) <= _MOST_RECORDS_FOR_WHOLE else os.environ.get("BIG", "rp")
    ):
        r = random.spawn(1)[0]
        yield (
            WholeSearch(records, aim, r)
            if c == "b"
            else WholeSearch(records, below_the_best, r)
            if c == "d"
            else PartSearch(records, r)
            if c == "p"
            else Reranking(layout, r, wanted)
        )


def _rehearse() -> None:
    records, random = Records([2, 1], [0, 1], [1, 2]), np.random.default_rng(0)
    standing = Standing(OffsetPlan(records, [0, 3]), 3)
    PartSearch(records, random)(standing)
    Reranking(partial(Layout, records), random, lambda: True)(standing)
