"""How long calls report to their caller and are stopped by it."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from tensorplan.errors import CancelledError


@dataclass(frozen=True)
class Progress:
    """What a long call is doing now."""

    message: str
    fraction: float | None = None  # from 0 to 1, where that is known
    compiling: bool = False  # a wait that happens once after installing


ProgressCallback = Callable[[Progress], None]


@dataclass(frozen=True)
class Watcher:
    """The caller's optional `progress` and `cancel` arguments, as one thing to hand down."""

    progress: ProgressCallback | None = None
    cancel: Event | None = None

    def report(self, progress: Progress) -> None:
        if self.progress is not None:
            self.progress(progress)

    def raise_if_cancelled(self) -> None:
        if self.cancel is not None and self.cancel.is_set():
            raise CancelledError("Cancelled.")
