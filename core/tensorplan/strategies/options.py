"""What the caller allows all the strategies of one call."""

import math
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, replace

from tensorplan._support.errors import InputError
from tensorplan._support.jit import when_compiling
from tensorplan._support.progress import Monitor, Progress
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.plans import Plan
from tensorplan.strategies.clock import DEFAULT_TIME_LIMIT, Clock, Effort
from tensorplan.strategies.context import ImprovementCallback, StrategyContext

_COMPILING = Progress("Compiling the planner's kernels. This happens once.", compiling=True)


@dataclass(frozen=True)
class SearchOptions:
    """The settings and the one time limit that all strategies of a call share.

    `dataclasses.replace` gives a pool settings of its own, on the same clock.

    Args:
        time_limit: with None, a search takes the default limit and the other strategies have none.
        budget: a search aims at these bytes, and stops once `total <= budget` or `lower_bound > budget`.
        largest_allocation: no texture grows beyond these bytes. A search's bound holds for such plans only.
        on_improvement: gets the plan that a search starts from, and then each better plan or bound, checked.
        earlier: plans of the same records for a search to start from. Their bounds are taken on trust.
    """

    time_limit: float | None
    seed: int
    threads: int | None
    monitor: Monitor
    _: KW_ONLY
    budget: int | None = None
    largest_allocation: int | None = None
    on_improvement: ImprovementCallback | None = None
    earlier: Sequence[Plan] = ()
    clock: Clock = None  # type: ignore[assignment] # by default a new one, of the kind that the time limit asks for

    def __post_init__(self) -> None:
        if self.clock is None:
            object.__setattr__(self, "clock", Clock(counts_steps=isinstance(self.time_limit, Effort | None)))
        if self.time_limit is not None and not self.time_limit >= 0:
            raise InputError(f"The time limit must be 0 seconds or more, not {self.time_limit}.")
        if self.seed < 0 or (self.threads is not None and self.threads < 1):
            raise InputError("The seed must be 0 or more, and the number of threads 1 or more.")

    @property
    def seconds_left(self) -> float:
        return math.inf if self.time_limit is None else self.time_limit - self.clock.now()

    def without(self, share: float) -> "SearchOptions":
        """Return these options with a share of the time kept back for later work."""
        return replace(self, time_limit=self.time_limit * (1 - share)) if self.time_limit else self

    def kept_back(self, share: float) -> SearchLimits:
        """Return the limits for that later work."""
        seconds = max(
            min(share * (DEFAULT_TIME_LIMIT if self.time_limit is None else self.time_limit), self.seconds_left), 0
        )
        return SearchLimits(Effort(seconds) if self.clock.counts_steps else float(seconds), self.seed, self.threads)

    def deadline(self, share: float) -> float:
        """Return the clock's reading at which this share of the remaining time will be over."""
        if self.time_limit is None:
            return math.inf
        return self.time_limit - (1 - share) * max(self.seconds_left, 0)

    def announcing_compiles(self) -> AbstractContextManager[None]:
        return when_compiling(lambda: self.monitor.report(_COMPILING))

    def context(self, must_finish: bool) -> StrategyContext:
        """Return the context for a strategy that may take all the time that is left."""
        return StrategyContext(
            clock=self.clock,
            started=self.clock.now(),
            really_started=self.clock.real(),
            seconds=self.seconds_left,
            must_finish=must_finish,
            seed=self.seed,
            threads=self.threads or _usable_cores(),
            monitor=self.monitor,
            budget=self.budget,
            largest_allocation=self.largest_allocation,
        )


def _usable_cores() -> int:
    """Return the cores that this process may use. In a container there may be far fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
