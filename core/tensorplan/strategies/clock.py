"""What a time limit is held against: the real clock, or by default a count of the work done."""

import time

from tensorplan._support.jit import warm_up_seconds

# What one thread of a typical machine does. It only sizes the default limit, and is the same everywhere.
STEPS_PER_SECOND = 400_000_000


class Effort(float):
    """A time limit that is held in steps of work, so that neither the machine nor its load changes a result.

    A multiple or a share of one is one too.
    """

    def __mul__(self, factor: float) -> "Effort":
        return Effort(float(self) * factor)

    def __rmul__(self, factor: float) -> "Effort":
        return self * factor

    def __truediv__(self, divisor: float) -> "Effort":
        return Effort(float(self) / divisor)


DEFAULT_TIME_LIMIT: float = Effort(3.0)


class Clock:
    """It starts when it is made. Time in which kernels were not yet at full speed is left out."""

    def __init__(self, counts_steps: bool) -> None:
        self.counts_steps = counts_steps
        self.has_cut = False  # the real time has decided something, so another run could differ
        self._steps = 0
        self._zero = time.perf_counter() - warm_up_seconds()

    def real(self) -> float:
        return time.perf_counter() - warm_up_seconds() - self._zero

    def now(self) -> float:
        """Return the seconds that limits are held against."""
        return self._steps / STEPS_PER_SECOND if self.counts_steps else self.real()

    def charge(self, steps: int) -> None:
        """Count work. Only the thread that leads a strategy may, so that the count never depends on a race."""
        self._steps += steps

    def cuts(self, is_late: bool) -> bool:
        """Pass on a decision that was read from the clock, and remember if it was to stop."""
        self.has_cut |= is_late and not self.counts_steps
        return is_late
