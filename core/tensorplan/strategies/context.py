"""What a strategy may spend, and the checkpoints at which it can be stopped."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tensorplan._support.errors import TimeLimitError
from tensorplan._support.progress import Monitor
from tensorplan.problem.plans import Plan
from tensorplan.strategies.clock import STEPS_PER_SECOND, Clock

# Kernels return to Python after about this many simple steps, a millisecond, so that they can be stopped or compiled.
STEPS_PER_CALL = 500_000

# Progress is not even, so a forecast ends a run early only after a fair trial and when it is far over.
_TRIAL_SHARE = 0.05
_HOPELESS_FACTOR = 2

ImprovementCallback = Callable[[Plan, float], None]  # a plan with its bound, and the seconds that it took


@dataclass(frozen=True, kw_only=True)
class StrategyContext:
    clock: Clock
    started: float  # by the clock's `now`
    really_started: float
    seconds: float
    must_finish: bool  # a first plan is wanted even if it comes late
    seed: int
    threads: int
    monitor: Monitor
    budget: int | None = None
    largest_allocation: int | None = None
    on_improvement: ImprovementCallback | None = None

    @property
    def spent(self) -> float:
        """Of its `seconds`."""
        return self.clock.now() - self.started

    @property
    def elapsed(self) -> float:
        """The real seconds, to report."""
        return self.clock.real() - self.really_started

    def has_time(self, reserve: float = 0) -> bool:
        """Call while improving a plan: say whether there is time left. Raises if cancelled."""
        self.monitor.raise_if_cancelled()
        return not self.clock.cuts(self.spent + reserve >= self.seconds)

    @property
    def steps_left(self) -> float:
        """The work that may still begin. The real clock sets no such limit, since it stops work as it goes."""
        return (self.seconds - self.spent) * STEPS_PER_SECOND if self.clock.counts_steps else math.inf

    def is_answered(self, total: int, bound: int) -> bool:
        """Whether a search can stop: its plan is optimal, or the budget is met or out of reach."""
        return total <= bound or (self.budget is not None and not bound <= self.budget < total)

    def checkpoint(self, done: int, count: int) -> None:
        """Call between kernel calls while building a first plan, with `done` of `count` records placed.

        Raises if cancelled or out of time.
        """
        self.monitor.raise_if_cancelled()
        self.clock.charge(STEPS_PER_CALL if done else 0)
        spent = self.spent
        forecast = spent * count / done if done else 0
        is_hopeless = spent > _TRIAL_SHARE * self.seconds and forecast > _HOPELESS_FACTOR * self.seconds
        if not self.must_finish and self.clock.cuts(is_hopeless or spent > self.seconds):
            raise TimeLimitError(f"too slow for {count:,} records within the time limit")

    def chunks(self, count: int, steps_each: int) -> Iterator[tuple[int, int]]:
        """Cut `range(count)` into (start, stop) pieces of one kernel call each, with checkpoints between."""
        length = max(1, STEPS_PER_CALL // max(1, steps_each))
        for start in range(0, count, length):
            self.checkpoint(start, count)
            yield start, min(start + length, count)
