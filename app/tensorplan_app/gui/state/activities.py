"""The jobs that are running, at most one of each kind."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

import tensorplan as tp
from tensorplan_app.gui.state.job import Job

_Value = TypeVar("_Value")


class Activity(Enum):
    LOADING = auto()
    COMPARING = auto()
    ADVISING = auto()
    VERIFYING = auto()
    EXPORTING = auto()
    SWEEPING = auto()
    JUDGING = auto()
    LAYING_OUT = auto()
    DIFFING = auto()
    FITTING = auto()
    PREVIEWING = auto()
    LISTING_DEVICES = auto()


class Activities(QObject):
    changed = Signal()
    failed = Signal(object)  # a TensorPlanError
    interrupted = Signal(object)  # an Activity that the user has stopped

    def __init__(self) -> None:
        super().__init__()
        self.progress: dict[Activity, tp.Progress] = {}
        self._jobs: dict[Activity, Job] = {}

    def start(
        self,
        activity: Activity,
        message: str,
        work: Callable[[Job], _Value],
        done: Callable[[_Value], None],
        failed: Callable[[tp.TensorPlanError], None] | None = None,
    ) -> None:
        """Start a job, and stop any earlier one of its kind.

        `work` runs in a thread, and the callbacks on the GUI thread.
        """

        def end(then: Callable[[_Value], None], value: _Value) -> None:
            self.stop(activity)
            then(value)

        self.stop(activity)
        job = self._jobs[activity] = Job(partial(self._advance, activity))
        self._advance(activity, tp.Progress(message))
        job.start(work, partial(end, done), partial(end, failed or self.failed.emit))  # type: ignore[arg-type]

    def start_export(
        self, path: Path, message: str, work: Callable[[Job], _Value], done: Callable[[_Value], None]
    ) -> bool:
        """Start writing a file, unless that would stop another from being written. Say whether it started."""
        if Activity.EXPORTING in self.progress:
            self.failed.emit(tp.ExportError(f"{path}: another export is running. Try again when it is done."))
            return False
        self.start(Activity.EXPORTING, message, work, done)
        return True

    def stop(self, *activities: Activity) -> None:
        """Stop these activities, or all of them if none is named."""
        for activity in activities or Activity:
            if activity in self._jobs:
                self._jobs.pop(activity).stop()
                del self.progress[activity]
                self.changed.emit()

    def interrupt(self) -> None:
        """Stop everything at the user's request, and tell those who wait for it."""
        running = list(self.progress)
        self.stop()
        for activity in running:
            self.interrupted.emit(activity)

    def toggle(self, activity: Activity, start: Callable[[], None]) -> None:
        """Do what a button does that starts an activity, and interrupts it while it runs."""
        if activity in self.progress:
            self.stop(activity)
            self.interrupted.emit(activity)
        else:
            start()

    def _advance(self, activity: Activity, progress: tp.Progress) -> None:
        self.progress[activity] = progress
        self.changed.emit()
