"""Run strategies on one pool of records. No plan leaves here without its bound and the checker's approval."""

import math
import os
import time
from dataclasses import dataclass, replace
from functools import cached_property

from tensorplan.bounds import objects_bound, offsets_bound
from tensorplan.check import check
from tensorplan.errors import InputError, InvalidPlanError, TimeLimitError, UnsupportedStrategyError
from tensorplan.kernel import when_compiling
from tensorplan.plans import ObjectPlan, OffsetPlan, Plan
from tensorplan.progress import Progress, Watcher
from tensorplan.records import UNPINNED, Records
from tensorplan.strategies.effort import Effort
from tensorplan.strategies.table import STRATEGIES, Strategy, find_strategy

_COMPILING = Progress("Compiling the planner's kernels. This happens once.", compiling=True)
_loaded: set[str] = set()  # the strategies whose kernels this process has


@dataclass(frozen=True)
class TimedPlan:
    plan: Plan
    seconds: float  # with the strategies it was made from; without compiling and checking


class Allowance:
    """The settings and the one time limit that all strategies of a call share."""

    def __init__(self, time_limit: float | None, seed: int, threads: int | None, watcher: Watcher) -> None:
        if time_limit is not None and not time_limit >= 0:
            raise InputError(f"The time limit must be 0 seconds or more, not {time_limit}.")
        if seed < 0 or (threads is not None and threads < 1):
            raise InputError("The seed must be 0 or more, and the number of threads 1 or more.")
        self.watcher = watcher
        self._seed, self._threads = seed, threads or os.cpu_count() or 1
        self._deadline = time.perf_counter() + (math.inf if time_limit is None else time_limit)

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.perf_counter()

    def effort(self, must_finish: bool) -> Effort:
        return Effort(self.seconds_left, must_finish, self._seed, self._threads, self.watcher)

    def load_kernels(self, name: str) -> None:
        """Plan a tiny problem off the clock, so that a first run gives the same results as any other."""
        if name in _loaded:
            return
        started = time.perf_counter()
        tiny = Planner(Records([2, 1], [0, 1], [1, 2]), Allowance(None, 0, 1, Watcher()))
        with when_compiling(lambda: self.watcher.report(_COMPILING)):
            tiny.solve(STRATEGIES[name], must_finish=True)
        _loaded.add(name)
        self._deadline += time.perf_counter() - started


class Planner:
    """Remembers its results, because some strategies are made from others."""

    def __init__(self, records: Records, allowance: Allowance) -> None:
        self._records, self._allowance = records, allowance
        self._solved: dict[str, TimedPlan] = {}
        self._timed_out: dict[str, TimeLimitError] = {}
        if (records.pinned != UNPINNED).any():
            _require_sound_pins(records)

    def run(self, name: str, *, must_finish: bool = False) -> TimedPlan:
        """With `must_finish`, a strategy may pass the time limit to complete its first plan."""
        if refusal := self.refusal(name):
            raise UnsupportedStrategyError(refusal, name)
        self._allowance.load_kernels(name)
        try:
            return self.solve(STRATEGIES[name], must_finish)
        except TimeLimitError as error:
            raise TimeLimitError(error.reason, name) from None

    def refusal(self, name: str) -> str | None:
        return find_strategy(name).refusal(self._records)

    def solve(self, strategy: Strategy, must_finish: bool) -> TimedPlan:
        if strategy.name in self._timed_out:
            raise self._timed_out[strategy.name]
        if strategy.name not in self._solved:
            sources = [self.solve(STRATEGIES[name], must_finish) for name in strategy.needs]
            effort = self._allowance.effort(must_finish)
            try:
                plan = strategy.solve(self._records, effort, *(source.plan for source in sources))
            except TimeLimitError as error:
                self._timed_out[strategy.name] = error
                raise
            seconds = effort.elapsed + sum(source.seconds for source in sources)
            self._solved[strategy.name] = TimedPlan(self._approved(strategy.name, plan), seconds)
        return self._solved[strategy.name]

    def bounded(self, plan: Plan) -> Plan:
        """The plan with its lower bound, unless its strategy gave it one."""
        if plan.lower_bound:
            return plan
        return replace(plan, lower_bound=self._objects_bound if isinstance(plan, ObjectPlan) else self._offsets_bound)

    def _approved(self, name: str, plan: Plan) -> Plan:
        if faults := check(plan):
            raise InvalidPlanError(f"{name} made an invalid plan, which is a bug in tensorplan: {faults[0].message}")
        return replace(self.bounded(plan), strategy=name)

    @cached_property
    def _objects_bound(self) -> int:
        return objects_bound(self._records)

    @cached_property
    def _offsets_bound(self) -> int:
        return offsets_bound(self._records)


def _require_sound_pins(records: Records) -> None:
    """Check the pinned records alone, by giving the others no size."""
    is_pinned = records.pinned != UNPINNED
    pins = OffsetPlan(replace(records, sizes=records.nbytes * is_pinned), records.pinned * is_pinned)
    if faults := check(pins):
        raise InputError(f"No plan can keep the pinned offsets: {faults[0].message} Change or clear a pin.")
