"""`offsets/search`: exact search on the whole and on parts, beside new skyline passes."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import Records
from tensorplan.strategies.context import StrategyContext
from tensorplan.strategies.search.offsets.elastic import ElasticSearch
from tensorplan.strategies.search.offsets.exact import Aim, ExactSearch, WholeSearch, at_the_bound, below_the_best
from tensorplan.strategies.search.offsets.neighbourhood import NeighbourhoodSearch
from tensorplan.strategies.search.offsets.reranking import Reranking
from tensorplan.strategies.search.portfolio import Solver, run_portfolio, shared
from tensorplan.strategies.skyline import Passes

_MOST_RECORDS_FOR_EXACT = 5000
_FEWEST_RECORDS_FOR_RERANKING = 500  # below that, the passes that offsets/skyline has made leave little to find


def offsets_search(records: Records, context: StrategyContext, start: OffsetPlan) -> OffsetPlan:
    return run_portfolio(start, context, partial(_solvers, records, context.budget), int(len(records) <= 500))


def _solvers(
    records: Records, budget: int | None, random: np.random.Generator, wanted: Callable[[], bool]
) -> Iterator[Solver[OffsetPlan]]:
    passes = shared(partial(Passes, records))

    def exact(aim: Aim) -> ExactSearch:
        (own,) = random.spawn(1)
        return ExactSearch(WholeSearch(records, own), aim, own)

    while True:
        if len(records) <= _MOST_RECORDS_FOR_EXACT:
            if budget is not None:
                yield exact(lambda *_: budget)
            yield exact(at_the_bound)
            yield ElasticSearch(records, *random.spawn(1))
            yield NeighbourhoodSearch(records, *random.spawn(1))
            yield exact(below_the_best)
        else:
            yield Reranking(passes, wanted, *random.spawn(1))
        if len(records) >= _FEWEST_RECORDS_FOR_RERANKING:
            yield Reranking(passes, wanted, *random.spawn(1))
        yield NeighbourhoodSearch(records, *random.spawn(1))
