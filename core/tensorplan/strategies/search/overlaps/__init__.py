"""Plans that make use of permitted overlaps: first fit, beside an exact search over the orders of pairs."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import Records
from tensorplan.strategies.context import StrategyContext
from tensorplan.strategies.search.offsets import offsets_search
from tensorplan.strategies.search.offsets.exact import Aim, ExactSearch, at_the_bound, below_the_best
from tensorplan.strategies.search.overlaps.conflicts import Conflicts, conflicts_of
from tensorplan.strategies.search.overlaps.first_fit import Refitting
from tensorplan.strategies.search.overlaps.restarts import RestartingOrdering
from tensorplan.strategies.search.portfolio import Solver, run_portfolio


def search_with_overlaps(records: Records, context: StrategyContext, start: OffsetPlan) -> OffsetPlan:
    """Run `offsets/search`. Where there are no overlaps, or too many pairs to order, this is the plain search."""
    if not len(records.overlaps) or (conflicts := conflicts_of(records)) is None:
        return offsets_search(records, context, start)
    return run_portfolio(start, context, partial(_solvers, conflicts, context.budget), head_start=1)


def _solvers(
    conflicts: Conflicts, budget: int | None, random: np.random.Generator, wanted: Callable[[], bool]
) -> Iterator[Solver[OffsetPlan]]:
    def exact(aim: Aim) -> ExactSearch:
        (own,) = random.spawn(1)
        return ExactSearch(RestartingOrdering(conflicts, own), aim, own)

    yield exact(at_the_bound)
    yield Refitting(conflicts, *random.spawn(1))
    if budget is not None:
        yield exact(lambda *_: budget)
    while True:
        yield exact(below_the_best)
