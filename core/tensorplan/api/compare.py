"""Plan with one strategy, or with all of them side by side.

The planner is imported where it is needed, so that `import tensorplan` does not wait for it.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

from tensorplan._support.progress import Monitor, ProgressCallback
from tensorplan._support.units import given_bytes
from tensorplan.api.arguments import PROBLEM, checked
from tensorplan.device.discovery import find_device
from tensorplan.planning.comparison import Comparison, Outcome
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.device import Device
from tensorplan.problem.judged import as_loaded
from tensorplan.problem.notices import no_effect
from tensorplan.problem.plans import DEFAULT_POOL, Plan
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem, with_judging, with_notices
from tensorplan.problem.records import Records, aligned
from tensorplan.strategies.clock import DEFAULT_TIME_LIMIT
from tensorplan.targets import target_of


def strategy_names() -> list[str]:
    """Return every strategy, in the order in which `compare` runs them."""
    from tensorplan.strategies.table import STRATEGIES

    return list(STRATEGIES)


@checked()
def plan(
    records: Records,
    strategy: str,
    *,
    alignment: int = 1,
    time_limit: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
) -> Plan:
    """Plan the records with one strategy, and check the plan.

    Raises:
        UnsupportedStrategyError: the strategy cannot take this size kind or a constraint of the records.
        TimeLimitError: the strategy had no plan after `time_limit` seconds. By default there is no limit,
            and a search takes 3 seconds at most. The searches and `offsets/skyline` always give a plan.
        CancelledError: `cancel` was set.
    """
    from tensorplan.planning.planner import Planner
    from tensorplan.strategies.options import SearchOptions

    options = SearchOptions(time_limit, seed, threads, Monitor(progress, cancel))
    return Planner(aligned(records, alignment), options).run(strategy).plan


@checked(problem=PROBLEM)
def compare(
    problem: Problem | Records | Comparison,
    *,
    strategies: Sequence[str] | None = None,
    budget: int | str | None = None,
    device: Device | str | None = None,
    as_is: bool = False,
    count_weights: bool = False,
    output: str | os.PathLike[str] | None = None,
    time_limit: float | None = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    threads: int | None = None,
    on_outcome: Callable[[Outcome], None] | None = None,
    on_improvement: Callable[[Comparison], None] | None = None,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
) -> Comparison:
    """Run the strategies on every pool, and judge the deployable plans against a budget and a device's limits.

    Args:
        problem: given an earlier comparison, the searches go on from its plans, and past its budget.
        strategies: by default all, beside the file's plan and the stock runtime's, which "runtime" names. Unless
            they are named, each pool's first plan is always finished.
        budget: a search for the plan that is judged stops once it is within this, or is proven not to be. By default
            it is the RAM of the board that the problem was loaded for.
        device: a Device, or a name for `find_device`. By default the one that the problem was loaded for.
        as_is, count_weights: as for `load`.
        output: the file that will be exported. Its format can change what ships, and that is then what is judged.
        time_limit: for all strategies together. One that cannot finish in time is skipped. The default, and a
            multiple of it, is held in steps of work and not by the clock, so that the result is always the same.
        on_outcome: gets each strategy's result as soon as it is there.
        on_improvement: gets the whole comparison so far, when a search starts and as it improves.
    """
    from tensorplan.engine.evaluation import Evaluation

    budget = given_bytes(budget)
    earlier = problem if isinstance(problem, Comparison) else None
    opened = with_judging(_as_problem(problem), as_is=as_is, count_weights=count_weights)
    suffix = Path(output or "").suffix.lower()
    if suffix in target_of(opened.target).exports and opened.as_is:
        reason = "the file that is written is the one to judge"
        opened = with_notices(replace(opened, as_is=False), no_effect("Judging the file as it is", "as_is", reason))
    limits, monitor = SearchLimits(time_limit, seed, threads), Monitor(progress, cancel)
    found = find_device(device, cancel=cancel) if isinstance(device, str) else device
    evaluation = Evaluation(limits, monitor, budget, found, strategies, suffix, None, on_outcome, on_improvement)
    return evaluation.of(opened, earlier)


def _as_problem(subject: Problem | Records | Comparison) -> Problem:
    if isinstance(subject, Records):
        return Problem((Pool(DEFAULT_POOL, subject),))
    return as_loaded(subject.problem if isinstance(subject, Comparison) else subject)
