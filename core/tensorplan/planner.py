"""Run strategies on one pool of records. No plan leaves here without its bound and the checker's approval."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from tensorplan.bounds import objects_bound, offsets_bound
from tensorplan.check import check
from tensorplan.errors import InputError, InvalidPlanError, TimeLimitError, UnsupportedStrategyError
from tensorplan.plans import ObjectPlan, OffsetPlan, Plan
from tensorplan.progress import Watcher
from tensorplan.records import UNPINNED, Records
from tensorplan.strategies.allowance import Allowance
from tensorplan.strategies.effort import DEFAULT_TIME_LIMIT, Effort
from tensorplan.strategies.simple import end_to_end
from tensorplan.strategies.table import STRATEGIES, Strategy, find_strategy

__all__ = ["Allowance", "Planner", "TimedPlan"]

# Of a search's time, this may go to the strategies that it starts from. For offsets the slow ones seldom help.
_STARTING_SHARE = {OffsetPlan: 0.15, ObjectPlan: 0.6}
_SLOW_TO_SORT = 30_000  # records; from here on, one step could hold up a cancel
_GIVENS = ("sizes", "nbytes", "first", "last", "alignment", "pinned", "overlaps")  # all that a bound depends on

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class TimedPlan:
    plan: Plan
    seconds: float  # with the strategies it was made from, or that a search had to run; without compiling


class Planner:
    """Remembers its results, because some strategies are made from others."""

    def __init__(self, records: Records, allowance: Allowance) -> None:
        self._records, self._allowance = records, allowance
        self._solved: dict[str, TimedPlan] = {}
        self._timed_out: dict[str, tuple[TimeLimitError, float]] = {}  # with the deadline that it missed
        if (records.pinned != UNPINNED).any():
            _require_sound_pins(records)

    def run(self, name: str, *, must_finish: bool = False, share: float = 1) -> TimedPlan:
        """With `must_finish`, a strategy may pass the time limit to complete its first plan.

        It takes at most `share` of the time that is left. A search always gives a plan.
        """
        if refusal := self.refusal(name):
            raise UnsupportedStrategyError(refusal, name)
        if STRATEGIES[name].is_search:
            return self._search(STRATEGIES[name], share)
        try:
            return self._solve(STRATEGIES[name], must_finish, self._allowance.deadline(share))
        except TimeLimitError as error:
            raise TimeLimitError(error.reason, name) from None

    def refusal(self, name: str) -> str | None:
        return find_strategy(name).refusal(self._records)

    def bounded(self, plan: Plan) -> Plan:
        """The plan with its lower bound, unless its strategy gave it one."""
        if plan.lower_bound:
            return plan
        return replace(plan, lower_bound=self._objects_bound if isinstance(plan, ObjectPlan) else self._offsets_bound)

    def _solve(self, strategy: Strategy, must_finish: bool, deadline: float) -> TimedPlan:
        name = strategy.name
        if name in self._timed_out and deadline <= self._timed_out[name][1] and not must_finish:
            raise self._timed_out[name][0]
        if name not in self._solved:
            sources = [self._solve(STRATEGIES[each], must_finish, deadline) for each in strategy.needs]
            effort = replace(self._allowance, time_limit=max(deadline, 0)).effort(must_finish)
            effort.load_kernels(name, lambda: _rehearse(strategy))
            try:
                plan = self._stoppable(strategy.solve, self._records, effort, *(source.plan for source in sources))
            except TimeLimitError as error:
                self._timed_out[name] = error, deadline
                raise
            seconds = effort.elapsed + sum(source.seconds for source in sources)
            self._solved[name] = TimedPlan(self._approved(name, plan), seconds)
        return self._solved[name]

    def _search(self, search: Strategy, share: float) -> TimedPlan:
        allowance, listener = self._allowance, self._allowance.on_improvement
        seconds = DEFAULT_TIME_LIMIT if allowance.time_limit is None else allowance.seconds_left
        effort = replace(allowance.effort(must_finish=True), seconds=seconds * share)
        latest = start = self._starting_plan(search, effort)

        def approve(plan: Plan) -> Plan:
            """A better bound alone needs no new check."""
            is_new = plan.total < latest.total
            return self._approved(search.name, plan) if is_new else replace(latest, lower_bound=plan.lower_bound)

        def report(plan: Plan, seconds: float) -> None:
            nonlocal latest
            latest = approve(plan)
            if listener is not None:
                listener(latest, seconds)

        plan = search.solve(self._records, replace(effort, on_improvement=listener and report), start)
        seconds = effort.elapsed
        if (plan.total, plan.lower_bound) != (latest.total, latest.lower_bound):
            report(plan, seconds)
        self._solved[search.name] = TimedPlan(latest, seconds)
        return self._solved[search.name]

    def _starting_plan(self, search: Strategy, effort: Effort) -> Plan:
        """The best plan at hand. Unless that settles it, the other strategies have a turn, the fast ones first."""
        sort = ObjectPlan if search.gives_objects else OffsetPlan
        plans = [*self._earlier_plans(), *(each.plan for each in self._solved.values())]
        if sort is OffsetPlan:
            plans = [self._as_offsets(plan, effort) for plan in plans]
        plans = [plan for plan in plans if isinstance(plan, sort)]
        is_resumed = any(plan.strategy == search.name for plan in plans)
        deadline = effort.started + _STARTING_SHARE[sort] * effort.seconds
        for strategy in [STRATEGIES[name] for name in (*search.needs, *STRATEGIES)]:
            if strategy.is_search or strategy.gives_objects != search.gives_objects or self.refusal(strategy.name):
                continue
            is_late = effort.clock.now() > deadline
            if plans and (is_late or is_resumed or effort.is_answered(*_total_and_bound(plans))):
                break
            with suppress(TimeLimitError):
                plans.append(self._solve(strategy, not plans, deadline).plan)
        best = min(plans, key=lambda plan: plan.total)
        bound = _total_and_bound(plans)[1]
        places = best.object_ids if isinstance(best, ObjectPlan) else best.offsets
        return sort(self._records, places, strategy=search.name, lower_bound=bound)

    def _as_offsets(self, plan: Plan, effort: Effort) -> Plan:
        return plan if isinstance(plan, OffsetPlan) else self.bounded(end_to_end(self._records, effort, plan))

    def _earlier_plans(self) -> Iterator[Plan]:
        for plan in self._allowance.earlier:
            if not all(np.array_equal(getattr(plan.records, each), getattr(self._records, each)) for each in _GIVENS):
                raise InputError("A search cannot start from a plan of other records. Plan these afresh.")
            if not check(plan):
                yield self.bounded(replace(plan, records=self._records))

    def _approved(self, name: str, plan: Plan) -> Plan:
        if faults := self._stoppable(check, plan):
            raise InvalidPlanError(f"{name} made an invalid plan, which is a bug in tensorplan: {faults[0].message}")
        return replace(self.bounded(plan), strategy=name)

    def _stoppable(self, step: Callable[..., _Value], *arguments: object) -> _Value:
        work = partial(step, *arguments)
        return work() if len(self._records) < _SLOW_TO_SORT else self._allowance.watcher.wait_for(work)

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


def _rehearse(strategy: Strategy) -> None:
    """Run every kernel that the strategy's plans go through."""
    records, effort = Records([2, 1], [0, 1], [1, 2]), Allowance(None, 0, 1, Watcher()).effort(must_finish=True)
    plan = strategy.solve(records, effort, *[ObjectPlan(records, [0, 1])] * len(strategy.needs))
    check(plan)
    if strategy.gives_objects:
        objects_bound(records)
