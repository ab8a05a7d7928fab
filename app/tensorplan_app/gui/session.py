"""What the window shows, and the work that fills it in. There are no widgets here."""

from bisect import bisect_right
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

import tensorplan as tp
from tensorplan_app.gui.job import Job
from tensorplan_app.settings import Settings

_Value = TypeVar("_Value")


class Activity(Enum):
    LOADING = auto()
    COMPARING = auto()
    VERIFYING = auto()


class Session(QObject):
    problem_changed = Signal()
    outcome_added = Signal(int)  # its place in `outcomes`
    comparison_finished = Signal()
    selection_changed = Signal()
    verdict_changed = Signal()
    activity_changed = Signal()
    failed = Signal(str)

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.problem: tp.Problem | None = None
        self.outcomes: list[tp.Outcome] = []  # pool by pool, best first
        self.comparison: tp.Comparison | None = None  # once every strategy has had its turn
        self.selected: tp.Outcome | None = None
        self.progress: dict[Activity, tp.Progress] = {}  # of what is running
        self._follows_best = True
        self._verdicts: dict[tp.Outcome, tp.Verdict] = {}
        self._jobs: dict[Activity, Job] = {}

    @property
    def verdict(self) -> tp.Verdict | None:
        """The device's word on the selected plan."""
        return self._verdicts.get(self.selected) if self.selected else None

    @property
    def best_plans(self) -> dict[str, tp.Plan]:
        """By pool, so far."""
        return {each.pool: each.plan for each in reversed(self.outcomes) if each.plan and each.status == "ok"}

    def open(self, path: Path) -> None:
        """The open file stays until the new one has been read."""
        job = self._begin(Activity.LOADING, f"Reading {path.name}")
        self._run(Activity.LOADING, job, partial(self.settings.load, path), self._compare)

    def select(self, outcome: tp.Outcome) -> None:
        self._follows_best = False
        self._select(outcome)

    def verify(self) -> None:
        """Replay the selected plan, together with the best plan of every other pool."""
        outcome = self.selected
        if outcome is None or outcome.plan is None:
            return
        self._follows_best = False
        job = self._begin(Activity.VERIFYING, "Starting the driver")
        work = partial(
            tp.verify,
            self.best_plans | {outcome.pool: outcome.plan},
            problem=self.problem,
            budget=self.settings.budget,
            progress=job.relay(partial(self._advance, Activity.VERIFYING)),
            cancel=job.cancel,
        )
        self._run(Activity.VERIFYING, job, work, partial(self._keep_verdict, outcome))

    def stop(self, *activities: Activity) -> None:
        """Stop these, or everything."""
        for activity in activities or Activity:
            if activity in self._jobs:
                self._jobs.pop(activity).stop()
                del self.progress[activity]
                self.activity_changed.emit()

    def _compare(self, problem: tp.Problem) -> None:
        self.stop()
        self.problem, self.outcomes, self.comparison, self.selected = problem, [], None, None
        self._verdicts, self._follows_best = {}, True
        job = self._begin(Activity.COMPARING, "Starting the planner")
        self.problem_changed.emit()
        self.selection_changed.emit()
        work = partial(
            self.settings.compare,
            problem,
            on_outcome=job.relay(partial(self._add, {pool.name: place for place, pool in enumerate(problem.pools)})),
            progress=job.relay(partial(self._advance, Activity.COMPARING)),
            cancel=job.cancel,
        )
        self._run(Activity.COMPARING, job, work, self._keep_comparison)

    def _add(self, pool_order: dict[str, int], outcome: tp.Outcome) -> None:
        def key(each: tp.Outcome) -> tuple[int, tuple[int, ...]]:
            return pool_order[each.pool], each.sort_key

        row = bisect_right(self.outcomes, key(outcome), key=key)
        self.outcomes.insert(row, outcome)
        self.outcome_added.emit(row)
        if self._follows_best:
            self._select(self.outcomes[0])

    def _select(self, outcome: tp.Outcome) -> None:
        if outcome is not self.selected:
            self.stop(Activity.VERIFYING)
            self.selected = outcome
            self.selection_changed.emit()

    def _keep_comparison(self, comparison: tp.Comparison) -> None:
        self.comparison = comparison
        self.comparison_finished.emit()

    def _keep_verdict(self, outcome: tp.Outcome, verdict: tp.Verdict) -> None:
        self._verdicts[outcome] = verdict
        self.verdict_changed.emit()

    def _begin(self, activity: Activity, message: str) -> Job:
        self.stop(activity)
        self._jobs[activity] = Job()
        self._advance(activity, tp.Progress(message))
        return self._jobs[activity]

    def _advance(self, activity: Activity, progress: tp.Progress) -> None:
        self.progress[activity] = progress
        self.activity_changed.emit()

    def _run(self, activity: Activity, job: Job, work: Callable[[], _Value], keep: Callable[[_Value], None]) -> None:
        def done(value: _Value) -> None:
            self.stop(activity)
            keep(value)

        def failed(message: str) -> None:
            self.stop(activity)
            self.failed.emit(message)

        job.start(work, done, failed)
