"""Run strategies on one pool of records. No plan leaves here without its bound and the checker's approval."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

from tensorplan._support.errors import InputError, InvalidPlanError, TimeLimitError, UnsupportedStrategyError
from tensorplan.check import check
from tensorplan.problem.bounds import objects_bound, offsets_bound, share_bounds
from tensorplan.problem.plans import ObjectPlan, OffsetPlan, Plan
from tensorplan.problem.records import UNPINNED, Records
from tensorplan.strategies.clock import DEFAULT_TIME_LIMIT
from tensorplan.strategies.context import StrategyContext
from tensorplan.strategies.delegate.simple import end_to_end
from tensorplan.strategies.options import SearchOptions
from tensorplan.strategies.table import STRATEGIES, Strategy, find_strategy

# Of a search's time, this may go to the strategies that it starts from. For offsets the slow ones seldom help.
_STARTING_SHARE = {OffsetPlan: 0.15, ObjectPlan: 0.6}
_STEPS_PER_PLAN, _STEPS_PER_RECORD = 100_000, 300  # for a strategy's sorting, the bound and the checker
_SLOW_TO_SORT = 30_000  # records; from here on, one step could hold up a cancel

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class TimedPlan:
    plan: Plan
    seconds: float  # with the strategies it was made from, or that a search had to run; without warming up


class Planner:
    """Runs strategies on one set of records. It keeps their results, because some strategies are made from others."""

    def __init__(self, records: Records, options: SearchOptions) -> None:
        self._records, self._options = records, options
        self._solved: dict[str, TimedPlan] = {}
        self._refusals: dict[str, str | None] = {}
        self._timed_out: dict[str, tuple[TimeLimitError, float]] = {}  # with the deadline that it missed
        if (records.pinned != UNPINNED).any():
            _require_sound_pins(records)

    def run(self, name: str, *, must_finish: bool = False, share: float = 1) -> TimedPlan:
        """Run a strategy in at most `share` of the time that is left.

        With `must_finish`, it may pass the time limit to complete its first plan. A search always gives a plan.
        """
        if refusal := self.refusal(name):
            raise UnsupportedStrategyError(refusal, name)
        try:
            with self._options.announcing_compiles():
                if STRATEGIES[name].is_search:
                    return self._search(STRATEGIES[name], share)
                return self._solve(STRATEGIES[name], must_finish, self._options.deadline(share))
        except TimeLimitError as error:
            raise TimeLimitError(error.reason, name) from None

    def refusal(self, name: str) -> str | None:
        if name not in self._refusals:
            self._refusals[name] = find_strategy(name).refusal(self._records)
        return self._refusals[name]

    def bounded(self, plan: Plan) -> Plan:
        """Return the plan with its lower bound, unless its strategy gave it one."""
        if plan.lower_bound:
            return plan
        return replace(plan, lower_bound=self._objects_bound if isinstance(plan, ObjectPlan) else self._offsets_bound)

    def _solve(self, strategy: Strategy, must_finish: bool, deadline: float) -> TimedPlan:
        name = strategy.name
        if name in self._timed_out and deadline <= self._timed_out[name][1] and not must_finish:
            raise self._timed_out[name][0]
        if name not in self._solved:
            sources = [self._solve(STRATEGIES[need], must_finish, deadline) for need in strategy.needs]
            context = replace(self._options, time_limit=max(deadline, 0)).context(must_finish)
            try:
                plan = self._stoppable(strategy.solve, self._records, context, *(source.plan for source in sources))
            except TimeLimitError as error:
                self._timed_out[name] = error, deadline
                raise
            context.clock.charge(_STEPS_PER_PLAN + _STEPS_PER_RECORD * len(self._records))
            seconds = context.elapsed + sum(source.seconds for source in sources)
            self._solved[name] = TimedPlan(self._approved(name, plan), seconds)
        return self._solved[name]

    def _search(self, search: Strategy, share: float) -> TimedPlan:
        options, listener = self._options, self._options.on_improvement
        seconds = DEFAULT_TIME_LIMIT if options.time_limit is None else options.seconds_left
        context = replace(options.context(must_finish=True), seconds=seconds * share)
        latest = start = self._starting_plan(search, context)

        def approve(plan: Plan) -> Plan:
            """Check a smaller plan. One that only has a better bound needs no new check."""
            is_new = plan.total < latest.total
            return self._approved(search.name, plan) if is_new else replace(latest, lower_bound=plan.lower_bound)

        def report(plan: Plan, seconds: float) -> None:
            nonlocal latest
            latest = approve(plan)
            if listener is not None:
                listener(latest, seconds)

        plan = search.solve(self._records, replace(context, on_improvement=listener and report), start)
        seconds = context.elapsed
        if (plan.total, plan.lower_bound) != (latest.total, latest.lower_bound):
            report(plan, seconds)
        self._solved[search.name] = TimedPlan(latest, seconds)
        return self._solved[search.name]

    def _starting_plan(self, search: Strategy, context: StrategyContext) -> Plan:
        """Return the plan that a search starts from: the best so far, or a better one from a quick run of other
        strategies.
        """
        plan_type = search.plan_type
        plans = [*self._earlier_plans(), *(plan.plan for plan in self._solved.values())]
        if plan_type is OffsetPlan:
            plans = [self._as_offsets(plan, context) for plan in plans]
        plans = [plan for plan in plans if isinstance(plan, plan_type)]
        is_resumed = any(plan.strategy == search.name for plan in plans)
        deadline = context.started + _STARTING_SHARE[plan_type] * context.seconds
        for strategy in [STRATEGIES[name] for name in (*search.needs, *STRATEGIES)]:
            if strategy.is_search or strategy.plan_type is not plan_type or self.refusal(strategy.name):
                continue
            if plans and (is_resumed or context.is_answered(*_total_and_bound(plans))):
                break
            if plans and context.clock.cuts(context.clock.now() > deadline):
                break
            with suppress(TimeLimitError):
                plans.append(self._solve(strategy, not plans, deadline).plan)
        best = min(plans, key=lambda plan: plan.total)
        bound = _total_and_bound(plans)[1]
        places = best.object_ids if isinstance(best, ObjectPlan) else best.offsets
        return plan_type(self._records, places, strategy=search.name, lower_bound=bound)

    def _as_offsets(self, plan: Plan, context: StrategyContext) -> Plan:
        return plan if isinstance(plan, OffsetPlan) else self.bounded(end_to_end(self._records, context, plan))

    def _earlier_plans(self) -> Iterator[Plan]:
        for plan in self._options.earlier:
            if not share_bounds(plan.records, self._records):
                raise InputError("A search cannot start from a plan of other records. Plan these afresh.")
            if not check(plan):
                yield self.bounded(replace(plan, records=self._records))

    def _approved(self, name: str, plan: Plan) -> Plan:
        if faults := self._stoppable(check, plan):
            raise InvalidPlanError(f"{name} made an invalid plan, which is a bug in tensorplan: {faults[0].message}")
        return replace(self.bounded(plan), strategy=name)

    def _stoppable(self, step: Callable[..., _Value], *arguments: object) -> _Value:
        work = partial(step, *arguments)
        return work() if len(self._records) < _SLOW_TO_SORT else self._options.monitor.wait_for(work)

    @cached_property
    def _objects_bound(self) -> int:
        return self._stoppable(objects_bound, self._records)

    @cached_property
    def _offsets_bound(self) -> int:
        return self._stoppable(offsets_bound, self._records)


def _require_sound_pins(records: Records) -> None:
    """Check the pinned records alone, by giving the others no size."""
    is_pinned = records.pinned != UNPINNED
    pins = OffsetPlan(replace(records, sizes=records.nbytes * is_pinned), records.pinned * is_pinned)
    if faults := check(pins):
        raise InputError(f"No plan can keep the pinned offsets: {faults[0].message} Change or clear a pin.")


def _total_and_bound(plans: Sequence[Plan]) -> tuple[int, int]:
    return min(plan.total for plan in plans), max(plan.lower_bound for plan in plans)
