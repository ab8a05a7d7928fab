"""`objects/search`: local search for better plans, beside an exact search that raises the bound."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tensorplan.bounds import positional_maxima
from tensorplan.plans import ObjectPlan
from tensorplan.records import Records
from tensorplan.strategies.effort import Effort
from tensorplan.strategies.search.objects.annealing import Annealing
from tensorplan.strategies.search.objects.boxes import Boxes
from tensorplan.strategies.search.objects.growth import Growth
from tensorplan.strategies.search.race import Lane, Standing, race

# Beyond these the exact search has no hope.
_MOST_RECORDS_FOR_GROWTH, _MOST_ALIVE_FOR_GROWTH = 20_000, 64


def objects_search(records: Records, effort: Effort, start: ObjectPlan) -> ObjectPlan:
    return race(start, effort, partial(_lanes, records, effort.largest_allocation), _rehearse)


def _lanes(
    records: Records, largest_allocation: int | None, random: np.random.Generator, wanted: Callable[[], bool]
) -> Iterator[Lane[ObjectPlan]]:
    boxes = Boxes.of(records, largest_allocation)
    if len(records) <= _MOST_RECORDS_FOR_GROWTH and len(positional_maxima(records)) <= _MOST_ALIVE_FOR_GROWTH:
        yield Growth(records, boxes)
    while True:
        yield Annealing(boxes, random.spawn(1)[0])


def _rehearse() -> None:
    records = Records([2, 1], [0, 1], [0, 1])
    boxes, standing = Boxes.of(records, None), Standing(ObjectPlan(records, [0, 1]), 0)
    Growth(records, boxes)(standing)
    Annealing(boxes, np.random.default_rng(0))(standing)
