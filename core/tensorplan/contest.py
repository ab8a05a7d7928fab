"""The strategies side by side on one pool, with the file's own plan and the stock runtime's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tensorplan.bounds import peak_breadth
from tensorplan.check import check
from tensorplan.comparison import Outcome, PoolComparison
from tensorplan.errors import InputError, InvalidPlanError, NoPlanError, TensorPlanError
from tensorplan.planner import Allowance, Planner
from tensorplan.plans import ObjectPlan, Plan
from tensorplan.problem import Pool
from tensorplan.progress import Progress
from tensorplan.strategies.table import STRATEGIES

_RUNTIME = "runtime"


class Contest:
    def __init__(self, pool: Pool, allowance: Allowance) -> None:
        self._pool, self._allowance = pool, allowance
        self._for_offsets = self._for_objects = Planner(pool.records, allowance)
        if not pool.pads_objects:
            self._for_objects = Planner(
                replace(pool.records, alignment=np.ones(len(pool.records), np.int64)), allowance
            )
        self._has_plan = False
        self._failure: TensorPlanError = InputError(f"No strategy was named for the pool {pool.name!r}.")

    def run(self, names: Sequence[str] | None, on_outcome: Callable[[Outcome], None] | None) -> PoolComparison:
        """By default everything. Raises if that gives no valid plan."""
        outcomes = []
        for outcome in self._outcomes(names):
            outcomes.append(outcome)
            self._has_plan |= outcome.status == "ok"
            if on_outcome is not None:
                on_outcome(outcome)
        if not self._has_plan:
            raise self._failure
        return PoolComparison(self._pool, tuple(outcomes), peak_breadth(self._pool.records), self._runtime_plan)

    def _outcomes(self, names: Sequence[str] | None) -> Iterator[Outcome]:
        given, runtime = self._pool.given, self._runtime_plan
        ready_made = {*([given.strategy] if given else []), *([_RUNTIME, runtime.strategy] if runtime else [])}
        strategies = [name for name in (STRATEGIES if names is None else names) if name not in ready_made]
        if runtime and (names is None or _RUNTIME in names or runtime.strategy in names):
            yield replace(self._judged(runtime), is_runtime=True)
        for done, name in enumerate(strategies):
            self._allowance.watcher.raise_if_cancelled()
            self._allowance.watcher.report(Progress(f"Planning with {name}", done / len(strategies)))
            yield self._attempt(name, must_finish=names is None and not self._has_plan)
        if given and (names is None or given.strategy in names):
            # Among other plans it must keep the device's alignment, as they do.
            yield self._audit((strategies and self._pool.given_for(self._pool.records)) or given)

    def _planner(self, name: str) -> Planner:
        return self._for_objects if name.startswith("objects/") else self._for_offsets

    def _attempt(self, name: str, must_finish: bool) -> Outcome:
        planner = self._planner(name)
        refusal = planner.refusal(name)
        if self._has_plan and self._allowance.seconds_left <= 0:
            return Outcome(self._pool.name, name, "skipped", reason=refusal or "the time limit ended before its turn")
        try:
            result = planner.run(name, must_finish=must_finish)
        except NoPlanError as error:
            self._failure = error
            return Outcome(self._pool.name, name, "skipped", reason=error.reason)
        return Outcome(self._pool.name, name, "ok", result.plan, result.seconds)

    def _audit(self, given: Plan) -> Outcome:
        is_of_pool = len(given.records) == len(self._pool.records)
        # A plan that merges fewer tensors than the pool is not called optimal for being the best of its own records.
        planner = Planner(given.records, self._allowance) if is_of_pool else self._for_offsets
        return self._judged(planner.bounded(given))

    def _judged(self, plan: Plan) -> Outcome:
        """For the plans of files and of runtimes, which can be wrong."""
        if faults := check(plan):
            self._failure = InvalidPlanError(f"{plan.strategy}: {faults[0].message}")
            return Outcome(self._pool.name, plan.strategy, "unsafe", plan, reason=faults[0].message)
        return Outcome(self._pool.name, plan.strategy, "ok", plan)

    @cached_property
    def _runtime_plan(self) -> Plan | None:
        """The verdict rests on it, so it is finished whatever the time limit."""
        if self._pool.runtime is None:
            return None
        plan = self._pool.runtime(self._pool.records, lambda name: self._planner(name).run(name, must_finish=True).plan)
        return (self._for_objects if isinstance(plan, ObjectPlan) else self._for_offsets).bounded(plan)
