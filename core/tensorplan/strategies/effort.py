"""What a strategy may spend, and the checkpoints at which it can be stopped."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from tensorplan.errors import TimeLimitError
from tensorplan.progress import Watcher

# Kernels return to Python after about this many simple steps, a few milliseconds, so that they can be stopped.
STEPS_PER_CALL = 2_000_000

# Progress is not even, so a forecast ends a run early only after a fair trial and when it is far over.
_TRIAL_SHARE = 0.05
_HOPELESS_FACTOR = 2


@dataclass(frozen=True)
class Effort:
    """Time counts from when this is made."""

    seconds: float
    must_finish: bool  # a first plan is wanted even if it comes late
    seed: int
    threads: int
    watcher: Watcher
    started: float = field(default_factory=time.perf_counter, init=False)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def has_time(self) -> bool:
        """For a strategy that already has a plan and could improve it."""
        self.watcher.raise_if_cancelled()
        return self.elapsed < self.seconds

    def checkpoint(self, done: int, count: int) -> None:
        """For one that has none yet: raise if it should stop, with `done` of `count` records placed."""
        self.watcher.raise_if_cancelled()
        elapsed = self.elapsed
        forecast = elapsed * count / done if done else 0
        hopeless = elapsed > _TRIAL_SHARE * self.seconds and forecast > _HOPELESS_FACTOR * self.seconds
        if (hopeless or elapsed > self.seconds) and not self.must_finish:
            raise TimeLimitError(f"too slow for {count:,} records within the time limit")

    def chunks(self, count: int, steps_each: int) -> Iterator[tuple[int, int]]:
        """Cut `range(count)` into (start, stop) pieces of one kernel call each, with checkpoints between."""
        length = max(1, STEPS_PER_CALL // max(1, steps_each))
        for start in range(0, count, length):
            self.checkpoint(start, count)
            yield start, min(start + length, count)
