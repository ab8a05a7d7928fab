"""Plan with one strategy, or with all of them side by side.

The planner is imported where it is needed, so that `import tensorplan` does not wait for numba.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from threading import Event

from tensorplan.check import check
from tensorplan.comparison import Comparison, Finding, Outcome
from tensorplan.device.limits import broken_limits
from tensorplan.plans import DEFAULT_POOL, Plan
from tensorplan.problem import Pool, Problem
from tensorplan.profile import Device
from tensorplan.progress import ProgressCallback, Watcher
from tensorplan.records import Records, aligned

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
    """Run the strategies on every pool, and judge the deployable plans against a budget and a device's limits.

    By default every strategy runs, beside the plan that the file carries and the stock runtime's own, which the
    name "runtime" asks for alone. They share `time_limit`, and one that cannot finish in time is skipped. Unless
    `strategies` are named, each pool's first plan is always finished. `on_outcome` gets each result as soon as
    it is there. `device` is by default the one that the problem was loaded for. The comparison's own
    `problem` has the memory that stands beside the deployable plan, measured where the target can do that.
    """
    from tensorplan.contest import Contest
    from tensorplan.planner import Allowance

    if isinstance(problem, Records):
        problem = Problem((Pool(DEFAULT_POOL, problem),))
    allowance = Allowance(time_limit, seed, threads, Watcher(progress, cancel))
    with problem.measuring(allowance.watcher) as measure:
        pools = tuple(Contest(pool, allowance).run(strategies, on_outcome) for pool in problem.pools)
        for each in pools:
            # A file's own plan is deployed as it is. Any other gives way to the stock layout if that is smaller.
            problem = measure(problem, each.deployable, not each.deployable.strategy.endswith("/given"))
    comparison = Comparison(problem, pools)
    device = device or problem.device
    if (budget is None and device is None) or not problem.pools:
        return comparison
    findings = (*_unsafe(comparison), *broken_limits(comparison.deployable, problem.beside, device, budget))
    return replace(comparison, fits=not findings, findings=findings)


def _unsafe(comparison: Comparison) -> Iterator[Finding]:
    """A runtime that overwrites live data does not fit in any budget."""
    for each in comparison.pools:
        for fault in check(each.deployable)[:1] if each.deployable is each.runtime else ():
            yield Finding(f"The runtime's own plan is unsafe: {fault.message}", each.pool.name, fault.records[0])
