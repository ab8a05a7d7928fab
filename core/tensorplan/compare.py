"""Plan with one strategy, or with all of them side by side.

The planner is imported where it is needed, so that `import tensorplan` does not wait for numba.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from threading import Event
from typing import TYPE_CHECKING

from tensorplan.comparison import Comparison, Outcome
from tensorplan.device.discovery import find_device
from tensorplan.judge import judged
from tensorplan.plans import DEFAULT_POOL, Plan
from tensorplan.problem import Pool, Problem
from tensorplan.profile import Device
from tensorplan.progress import ProgressCallback, Watcher
from tensorplan.records import Records, aligned
from tensorplan.strategies.effort import DEFAULT_TIME_LIMIT

if TYPE_CHECKING:
    from tensorplan.contest import Contest


def strategy_names() -> list[str]:
    """Every strategy, in the order in which `compare` runs them."""
    from tensorplan.strategies.table import STRATEGIES

    return list(STRATEGIES)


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
    from tensorplan.planner import Allowance, Planner

    allowance = Allowance(time_limit, seed, threads, Watcher(progress, cancel))
    return Planner(aligned(records, alignment), allowance).run(strategy).plan


def compare(
    problem: Problem | Records | Comparison,
    *,
    strategies: Sequence[str] | None = None,
    budget: int | None = None,
    device: Device | str | None = None,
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
        budget: a search for the plan that is judged stops once it is within this, or is proven not to be.
        device: a Device, or a name for `find_device`. By default the one that the problem was loaded for.
        time_limit: for all strategies together. One that cannot finish in time is skipped.
        on_outcome: gets each strategy's result as soon as it is there.
        on_improvement: gets the whole comparison so far, when a search starts and as it improves.
    """
    from tensorplan.contest import Contest
    from tensorplan.planner import Allowance

    earlier = problem if isinstance(problem, Comparison) else None
    opened = _as_problem(problem)
    limits = find_device(device, cancel=cancel) if isinstance(device, str) else device or opened.device
    watcher, largest_allocation = Watcher(progress, cancel), limits.max_alloc_bytes if limits else None
    allowance = Allowance(time_limit, seed, threads, watcher, largest_allocation=largest_allocation)
    if budget is not None and earlier is None and len(opened.pools) == 1 and opened.pools[0].runtime is None:
        allowance = replace(allowance, budget=budget - opened.held_bytes)

    def report() -> None:
        if on_improvement is not None and all(contest.has_plan for contest in contests):
            on_improvement(judged(Comparison(opened, tuple(contest.result for contest in contests)), limits, budget))

    contests = [
        Contest(pool, strategies, allowance, start, on_outcome or _ignore, on_improvement and report)
        for pool, start in zip_longest(opened.pools, earlier.pools if earlier else ())
    ]
    with opened.measuring(watcher) as measure:
        _run_rounds(contests, [len(pool.records) for pool in opened.pools])
        pools, measured = tuple(contest.result for contest in contests), opened
        for each in pools:
            # A file's own plan is deployed as it is. Any other gives way to a layout that needs less in all.
            measured = measure(measured, each.deployable, not each.deployable.strategy.endswith("/given"))
    return judged(Comparison(measured, pools), limits, budget)


def _as_problem(subject: Problem | Records | Comparison) -> Problem:
    if isinstance(subject, Records):
        return Problem((Pool(DEFAULT_POOL, subject),))
    return subject.problem if isinstance(subject, Comparison) else subject


def _run_rounds(contests: "list[Contest]", sizes: list[int]) -> None:
    """Small pools are searched first, since they leave most of their time to the others."""
    for contest in contests:
        contest.start()
    for done, place in enumerate(sorted(range(len(contests)), key=sizes.__getitem__)):
        contests[place].search(share=1 / (len(contests) - done))
    for contest in contests:
        contest.catch_up()


def _ignore(outcome: Outcome) -> None:
    """For a caller who does not listen."""
