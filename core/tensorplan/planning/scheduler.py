"""The strategies side by side on one pool, with the file's own plan and the stock runtime's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from tensorplan._support.errors import InputError, InvalidPlanError, NoPlanError, TensorPlanError, TimeLimitError
from tensorplan._support.progress import Progress
from tensorplan.check import check
from tensorplan.device.allocations import allocations
from tensorplan.planning.comparison import Comparison, Outcome, PoolComparison
from tensorplan.planning.planner import Planner
from tensorplan.problem.bounds import peak_breadth, share_bounds
from tensorplan.problem.plans import GIVEN_NAMES, ObjectPlan, OffsetPlan, Plan
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import Records, block_alignment
from tensorplan.strategies.options import SearchOptions
from tensorplan.strategies.table import STRATEGIES, find_strategy, is_search

_RUNTIME = "runtime"
_RESERVED_FOR_SEARCHING = 2 / 3  # of the time limit
_SHARE_OF_OFFSETS = 0.9  # of a pool's time for searching
_POOLS_ALWAYS_SEARCHED = 16  # starting a search takes a millisecond, which adds up over many pools


def schedule(
    problem: Problem,
    names: Sequence[str] | None,
    options: SearchOptions,
    earlier: Comparison | None,
    on_outcome: Callable[[Outcome], None] | None,
    on_improvement: Callable[[Comparison], None] | None,
) -> Comparison:
    """Run the named strategies, or all, on every pool. With an earlier comparison, only the searches run again.

    There are three rounds, so that one pool's slow strategies cannot use up the time for another pool's search.
    """

    def so_far() -> Comparison:
        return Comparison(problem, tuple(scheduler.result for scheduler in schedulers))

    def report() -> None:
        if on_improvement is not None and all(scheduler.has_plan for scheduler in schedulers):
            on_improvement(so_far())

    schedulers = [
        _PoolScheduler(pool, names, options, start, on_outcome, on_improvement and report)
        for pool, start in zip_longest(problem.pools, earlier.pools if earlier else ())
    ]
    for scheduler in schedulers:
        scheduler.start()
    # Small pools are searched first, since they leave most of their time to the others.
    by_size = sorted(range(len(schedulers)), key=lambda place: len(problem.pools[place].records))
    for done, place in enumerate(by_size):
        schedulers[place].search(1 / (len(schedulers) - done), may_skip=done >= _POOLS_ALWAYS_SEARCHED)
    for scheduler in schedulers:
        scheduler.catch_up()
    return so_far()


class _PoolScheduler:
    """Runs the strategies on one pool, beside the plans of the file and of the stock runtime."""

    def __init__(
        self,
        pool: Pool,
        names: Sequence[str] | None,
        options: SearchOptions,
        earlier: PoolComparison | None,
        on_outcome: Callable[[Outcome], None] | None,
        on_improvement: Callable[[], None] | None,
    ) -> None:
        self._pool, self._names, self._on_outcome, self._on_improvement = pool, names, on_outcome, on_improvement
        self._outcomes = {outcome.strategy: outcome for outcome in earlier.outcomes} if earlier else {}
        self._options = replace(options, on_improvement=on_improvement and self._improve)
        self._failure: TensorPlanError = InputError(f"No strategy was named for the pool {pool.name!r}.")
        self._late: list[str] = []  # out of time in the first round
        self._for_offsets = Planner(pool.records, replace(self._options, earlier=self._starts(OffsetPlan)))
        self._for_objects = Planner(
            self._padded(pool.records), replace(self._options, earlier=self._starts(ObjectPlan))
        )

    @property
    def has_plan(self) -> bool:
        return any(outcome.status == "ok" for outcome in self._outcomes.values())

    @property
    def result(self) -> PoolComparison:
        """The results so far. Raises if there is no valid plan among them."""
        if not self.has_plan:
            raise self._failure
        outcomes = tuple(self._with_best_bound(self._outcomes[name]) for name in sorted(self._outcomes, key=_place))
        runtime = next((outcome.plan for outcome in outcomes if outcome.is_runtime), self._runtime_plan)
        return PoolComparison(self._pool, outcomes, self._peak, runtime)

    def start(self) -> None:
        """Collect the runtime's and the file's plans, and run the strategies that are not searches."""
        given, runtime, names = self._pool.given, self._runtime_plan, self._names
        if runtime and (names is None or _RUNTIME in names or runtime.strategy in names):
            self._add(replace(self._judged(runtime), is_runtime=True))
        plain = [name for name in self._strategies if name not in (*self._searches, *self._outcomes)]
        for done, name in enumerate(plain):
            self._options.monitor.report(Progress(f"Planning with {name}", done / len(plain)))
            outcome = self._attempt(name, self._share_before_searching())
            if self._searches and outcome.plan is None and not self._planner(name).refusal(name):
                self._late.append(name)
            else:
                self._add(outcome)
        if given and (names is None or given.strategy in names):
            # Among other plans it must keep the device's alignment, as they do.
            self._add(self._audit((self._strategies and self._pool.given_for(self._pool.records)) or given))

    def search(self, share: float, may_skip: bool) -> None:
        """Run the searches, in this share of the time that is left. With none left, they may be skipped."""
        for name in self._searches:
            self._options.monitor.report(Progress(f"Searching with {name}"))
            own_share = share * (1 if name == self._searches[-1] else _SHARE_OF_OFFSETS)
            self._add(self._attempt(name, own_share, may_skip=may_skip and name not in self._outcomes))

    def catch_up(self) -> None:
        """Give the strategies that ran out of time what the searches have left over."""
        for name in self._late:
            self._options.monitor.report(Progress(f"Planning with {name}"))
            self._add(self._attempt(name, 1))

    @cached_property
    def _strategies(self) -> list[str]:
        given, runtime = self._pool.given, self._runtime_plan
        ready_made = {*(GIVEN_NAMES if given else []), *([_RUNTIME, runtime.strategy] if runtime else [])}
        return [name for name in (STRATEGIES if self._names is None else self._names) if name not in ready_made]

    @cached_property
    def _searches(self) -> list[str]:
        """The searches to run. The one for offsets goes first, since its plan is the smaller."""
        searches = (name for name in self._strategies if find_strategy(name).is_search)
        return sorted(searches, key=lambda name: STRATEGIES[name].plan_type is ObjectPlan)

    @cached_property
    def _peak(self) -> int:
        return peak_breadth(self._pool.records)

    def _share_before_searching(self) -> float:
        """Return the share of the remaining time that other strategies may take before the searches start."""
        limit, left = self._options.time_limit, self._options.seconds_left
        if not self._searches or limit is None or left <= 0:
            return 1
        return max(1 - _RESERVED_FOR_SEARCHING * limit / left, 0)

    def _padded(self, records: Records) -> Records:
        """Return the records for shared-object strategies.

        They have no alignment where each object is an allocation of its own.
        """
        return records if self._pool.pads_objects else replace(records, alignment=np.ones_like(records.first))

    def _planner(self, name: str) -> Planner:
        return self._for_objects if find_strategy(name).plan_type is ObjectPlan else self._for_offsets

    def _starts(self, plan_type: type[Plan]) -> list[Plan]:
        """Return the known plans of this type that a search can go on from."""
        given = self._pool.given
        plans = [each.plan for name, each in self._outcomes.items() if name in STRATEGIES and not each.is_runtime]
        plans += [given] if given and given.records is self._pool.records else []
        return [plan for plan in plans if plan and isinstance(plan, plan_type)]

    def _add(self, outcome: Outcome) -> None:
        outcome = self._keep(outcome)
        if self._on_outcome is not None:
            self._on_outcome(outcome)

    def _keep(self, outcome: Outcome) -> Outcome:
        outcome = replace(outcome, is_search=is_search(outcome.strategy))
        if outcome.status == "ok" and outcome.plan is not None:
            outcome = replace(outcome, reason=self._obstacle(outcome.plan, outcome.is_runtime))
        self._outcomes[outcome.strategy] = outcome
        return outcome

    def _obstacle(self, plan: Plan, is_runtime: bool) -> str | None:
        """Return why a valid plan must give way to larger ones."""
        nbytes, _, offsets = allocations(plan)
        if nbytes.max(initial=0) > (self._options.largest_allocation or math.inf):
            return "it needs more than the device's largest allocation"
        is_constrained = self._pool.records is not self._pool.own_records
        if is_runtime and is_constrained and (offsets % block_alignment(self._pool.records)).any():
            return "it keeps the runtime's own alignment"
        return None

    def _improve(self, plan: Plan, seconds: float) -> None:
        self._keep(Outcome(self._pool.name, plan.strategy, "ok", self._settled(plan), seconds))
        if self._on_improvement is not None:
            self._on_improvement()

    def _attempt(self, name: str, share: float, may_skip: bool = True) -> Outcome:
        self._options.monitor.raise_if_cancelled()
        planner = self._planner(name)
        may_skip = may_skip and self.has_plan and not planner.refusal(name)
        try:
            if may_skip and self._options.clock.cuts(share == 0 or self._options.seconds_left <= 0):
                raise TimeLimitError("the time limit ended before its turn", name)
            result = planner.run(name, must_finish=self._names is None and not self.has_plan, share=share)
        except NoPlanError as error:
            self._failure = error
            return Outcome(self._pool.name, name, "skipped", reason=error.reason, applies=not planner.refusal(name))
        return Outcome(self._pool.name, name, "ok", self._settled(result.plan), result.seconds)

    def _settled(self, plan: Plan) -> Plan:
        if self._pool.settle is None:
            return plan
        settled = self._pool.settle(plan)
        if faults := check(settled):
            raise InvalidPlanError(
                f"{plan.strategy} made an invalid plan, which is a bug in tensorplan: {faults[0].message}"
            )
        return settled

    def _with_best_bound(self, outcome: Outcome) -> Outcome:
        """Return the outcome with the bound that a search has proven, which holds for every plan of the same type."""
        plan = outcome.plan
        searches = (
            outcome for outcome in self._outcomes.values() if outcome.is_search and type(outcome.plan) is type(plan)
        )
        search = next(searches, None)
        if plan is None or search is None or search.plan is None:
            return outcome
        if plan.lower_bound < search.plan.lower_bound <= plan.total and share_bounds(plan.records, search.plan.records):
            outcome = self._outcomes[outcome.strategy] = replace(
                outcome, plan=replace(plan, lower_bound=search.plan.lower_bound)
            )
        return outcome

    def _audit(self, given: Plan) -> Outcome:
        is_of_pool = len(given.records) == len(self._pool.records)
        # A plan that merges fewer tensors than the pool is not called optimal for being the best of its own records.
        planner = Planner(given.records, self._options) if is_of_pool else self._for_offsets
        return self._judged(planner.bounded(given))

    def _judged(self, plan: Plan) -> Outcome:
        """Check a plan from a file or a runtime, which can be wrong, and return it as an outcome."""
        if faults := check(plan):
            self._failure = InvalidPlanError(f"{plan.strategy}: {faults[0].message}")
            return Outcome(self._pool.name, plan.strategy, "unsafe", plan, reason=faults[0].message)
        return Outcome(self._pool.name, plan.strategy, "ok", plan)

    @cached_property
    def _runtime_plan(self) -> Plan | None:
        """The stock runtime's plan.

        The verdict rests on it, so it ignores the time limit and the caller's constraints.
        """
        if self._pool.runtime is None:
            return None
        own, offsets, objects = self._pool.own_records, self._for_offsets, self._for_objects
        if own is not self._pool.records:
            offsets, objects = Planner(own, self._options), Planner(self._padded(own), self._options)

        def run(name: str) -> Plan:
            planner = objects if find_strategy(name).plan_type is ObjectPlan else offsets
            return planner.run(name, must_finish=True).plan

        plan = self._pool.runtime(own, run)
        return (objects if isinstance(plan, ObjectPlan) else offsets).bounded(plan)


def _place(strategy: str) -> int:
    """Return a result's place: in the table's order, whichever came first, with ready-made plans at the end."""
    return [*STRATEGIES, strategy].index(strategy)
