"""Plan with one strategy, or with all of them side by side.

The planner is imported where it is needed, so that `import tensorplan` does not wait for numba.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING

from tensorplan.bounds import peak_breadth
from tensorplan.check import check
from tensorplan.comparison import Comparison, Outcome, PoolComparison
from tensorplan.device.limits import Device, broken_limits
from tensorplan.errors import InputError, InvalidPlanError, NoPlanError, TensorPlanError
from tensorplan.plans import DEFAULT_POOL, Plan
from tensorplan.problem import Pool, Problem
from tensorplan.progress import Progress, ProgressCallback, Watcher
from tensorplan.records import Records, aligned

if TYPE_CHECKING:
    from tensorplan.planner import Allowance

DEFAULT_TIME_LIMIT = 3.0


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
        TimeLimitError: the strategy had no plan after `time_limit` seconds. By default there is no limit.
            `offsets/skyline` always finishes one pass.
        CancelledError: `cancel` was set.
    """
    from tensorplan.planner import Allowance, Planner

    allowance = Allowance(time_limit, seed, threads, Watcher(progress, cancel))
    return Planner(aligned(records, alignment), allowance).run(strategy).plan


def compare(
    problem: Problem | Records,
    *,
    strategies: Sequence[str] | None = None,
    budget: int | None = None,
    device: Device | None = None,
    time_limit: float | None = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    threads: int | None = None,
    on_outcome: Callable[[Outcome], None] | None = None,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
) -> Comparison:
    """Run the strategies on every pool, and judge the best plans against a budget and a device's limits.

    By default every strategy runs, beside the plan that the file carries. They share `time_limit`, and one that
    cannot finish in time is skipped. Unless `strategies` are named, each pool's first plan is always finished.
    `on_outcome` gets each result as soon as it is there.
    """
    from tensorplan.planner import Allowance

    if isinstance(problem, Records):
        problem = Problem((Pool(DEFAULT_POOL, problem),))
    given_names = {pool.given.strategy for pool in problem.pools if pool.given is not None}
    allowance = Allowance(time_limit, seed, threads, Watcher(progress, cancel))
    names = strategy_names() if strategies is None else [name for name in strategies if name not in given_names]
    pools = []
    for pool in problem.pools:
        has_given = pool.given is not None and (strategies is None or pool.given.strategy in strategies)
        outcomes = []
        for outcome in _outcomes(pool, names, allowance, has_given, must_finish=strategies is None):
            outcomes.append(outcome)
            if on_outcome is not None:
                on_outcome(outcome)
        pools.append(PoolComparison(pool, tuple(outcomes), peak_breadth(pool.records)))
    comparison = Comparison(problem, tuple(pools))
    if budget is None and device is None:
        return comparison
    problems = tuple(broken_limits(comparison.plans, device, budget))
    return replace(comparison, fits=not problems, problems=problems)


def _outcomes(
    pool: Pool, names: Sequence[str], allowance: "Allowance", has_given: bool, must_finish: bool
) -> Iterator[Outcome]:
    """Raises, at the end, if none of them is a valid plan."""
    from tensorplan.planner import Planner

    planner, has_plan = Planner(pool.records, allowance), False
    failure: TensorPlanError = InputError(f"No strategy was named for the pool {pool.name!r}.")
    for done, name in enumerate(names):
        allowance.watcher.raise_if_cancelled()
        allowance.watcher.report(Progress(f"Planning with {name}", done / len(names)))
        refusal = planner.refusal(name)
        if has_plan and allowance.seconds_left <= 0:
            yield Outcome(pool.name, name, "skipped", reason=refusal or "the time limit ended before its turn")
            continue
        try:
            result = planner.run(name, must_finish=must_finish and not has_plan)
        except NoPlanError as error:
            failure = error
            yield Outcome(pool.name, name, "skipped", reason=error.reason)
        else:
            has_plan = True
            yield Outcome(pool.name, name, "ok", result.plan, result.seconds)
    if has_given and pool.given is not None:
        given = planner.bounded(pool.given)
        if faults := check(given):
            failure = InvalidPlanError(f"{given.strategy}: {faults[0].message}")
            yield Outcome(pool.name, given.strategy, "unsafe", given, reason=faults[0].message)
        else:
            has_plan = True
            yield Outcome(pool.name, given.strategy, "ok", given)
    if not has_plan:
        raise failure
