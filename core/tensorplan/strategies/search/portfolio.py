"""Run a search's methods side by side, until the plan meets its bound or the time is up.

Each method is a solver that works in short turns. Turns are measured in steps and their results are taken in a
fixed order, so the course of a search depends neither on the threads nor on their speed.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, islice
from threading import Event, Lock
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tensorplan.problem.plans import ObjectPlan, OffsetPlan
from tensorplan.strategies.context import StrategyContext

STEPS_PER_TURN = 4_000_000

_SOLVERS = 6  # on any machine, so that the number of threads changes only the speed
_STEPS_SIDE_BY_SIDE = 1.7  # for one on the clock, which is sized for two cores
_LEAST_STEPS_PER_TURN = 100_000
_POLL_SECONDS = 0.01
_CHECK_SECONDS_PER_RECORD = 1e-6  # kept back, because the last plan must still pass the checker
_REPORTING_SHARE = 0.1  # of the time, at most

_Value = TypeVar("_Value")
_Plan = TypeVar("_Plan", OffsetPlan, ObjectPlan)


@dataclass(frozen=True)
class Incumbent(Generic[_Plan]):
    """The best plan so far, and the bytes that none can go below."""

    plan: _Plan
    bound: int

    def with_plan(self, plan: _Plan) -> "Incumbent[_Plan]":
        return Incumbent(plan, self.bound) if plan.total < self.plan.total else self

    def with_bound(self, bound: int) -> "Incumbent[_Plan]":
        return Incumbent(self.plan, bound) if bound > self.bound else self

    def as_plan(self) -> _Plan:
        return self.plan if self.plan.lower_bound == self.bound else replace(self.plan, lower_bound=self.bound)


class Turn(NamedTuple, Generic[_Plan]):
    incumbent: Incumbent[_Plan]
    steps: int  # that it took


Solver = Callable[[Incumbent[_Plan]], Turn[_Plan]]
# An endless supply of solvers. One whose turn can be long asks the second argument whether to go on.
Solvers = Callable[[np.random.Generator, Callable[[], bool]], Iterator[Solver[_Plan]]]


def run_portfolio(start: _Plan, context: StrategyContext, solvers: Solvers[_Plan], head_start: int) -> _Plan:
    """Improve the plan with the solvers.

    The first has `head_start` turns alone. That settles most small problems, with no need to compile the others.
    """
    incumbent, reporter = Incumbent(start, start.lower_bound), _Reporter(context)
    reserve = _CHECK_SECONDS_PER_RECORD * len(start.records)
    reporter.offer(incumbent)
    if context.is_answered(start.total, start.lower_bound) or not context.has_time(reserve):
        return start
    over, threads = Event(), ThreadPoolExecutor(context.threads, "tensorplan-search")
    # With the total in the seed, a search that goes on from a better plan does not retrace its steps.
    supply = solvers(np.random.default_rng([context.seed, start.total]), lambda: not over.is_set())
    turns: deque[tuple[Solver[_Plan], Future[Turn[_Plan]]]] = deque()
    chosen = islice(supply, _SOLVERS)
    joining = list(islice(chosen, 1 if head_start else None))
    try:
        while context.has_time(reserve):
            turns += [(solver, threads.submit(solver, incumbent)) for solver in joining]
            joining.clear()
            solver, turn = turns[0]
            if wait([turn], _POLL_SECONDS).done:
                found, steps = turn.result()
                incumbent = incumbent.with_plan(found.plan).with_bound(found.bound)
                context.clock.charge(int(max(steps, _LEAST_STEPS_PER_TURN) / _STEPS_SIDE_BY_SIDE))
                if context.is_answered(incumbent.plan.total, incumbent.bound):
                    break
                turns.popleft()
                head_start -= 1
                if head_start <= 0:
                    joining.extend(chosen)
                joining.append(solver)
            reporter.offer(incumbent)
    finally:
        over.set()
        # A turn on a huge problem may be in the middle of a sort. It ends by itself, and nobody needs its result.
        threads.shutdown(wait=False, cancel_futures=True)
        wait([turn for _, turn in turns if not turn.cancelled()], 2 * _POLL_SECONDS)
    return incumbent.as_plan()


def shared(make: Callable[[], _Value]) -> Callable[[], _Value]:
    """Wrap `make` so that the first solver to ask runs it, and the thread that watches the time never waits for it."""
    lock, made = Lock(), cache(make)

    def get() -> _Value:
        with lock:
            return made()

    return get


def luby() -> Iterator[int]:
    """Yield Luby's restart lengths, 1 1 2 1 1 2 4 1 1 2...: mostly short ones, and in the end one of any length."""
    for number in count(1):
        yield from (1 << power for power in range((number & -number).bit_length()))


class _Reporter:
    """Reports improvements. Each report costs a check of the plan, so on a huge problem some are left out."""

    def __init__(self, context: StrategyContext) -> None:
        self._context, self._due = context, 0.0
        self._reported: object = None

    def offer(self, incumbent: Incumbent[_Plan]) -> None:
        context, started = self._context, self._context.elapsed
        if context.on_improvement is not None and incumbent is not self._reported and started >= self._due:
            context.on_improvement(incumbent.as_plan(), started)
            self._reported, self._due = incumbent, started + (context.elapsed - started) / _REPORTING_SHARE
