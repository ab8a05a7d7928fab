"""The open document, its settings, and the results so far."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

import tensorplan as tp
from tensorplan_app.common.settings import Settings
from tensorplan_app.export.exporter import Exporter
from tensorplan_app.gui.state import opened as opened_state
from tensorplan_app.gui.state.activities import Activities, Activity
from tensorplan_app.gui.state.document import Document
from tensorplan_app.gui.state.job import Job
from tensorplan_app.gui.state.opened import Opened
from tensorplan_app.gui.state.selection import Choice, Selection
from tensorplan_app.report.pool_stats import PoolStats
from tensorplan_app.report.ranges import peak_within
from tensorplan_app.report.remedies import Remedy, remedies


class SearchPoint(NamedTuple):
    seconds: float
    total: int
    bound: int


class _Original(NamedTuple):
    """What the window showed before a preview."""

    opened: Opened
    comparison: tp.Comparison | None
    remedies: list[Remedy]
    history: list[SearchPoint]
    choice: Choice
    was_planning: bool


def _outcomes_of(comparison: tp.Comparison) -> list[tp.Outcome]:
    return [outcome for pool in comparison.pools for outcome in pool.outcomes]


class Session(QObject):
    opened = Signal(bool)  # whether it is the same document as before
    settings_changed = Signal()
    results_changed = Signal()  # the outcomes, the comparison or the remedies
    verdict_changed = Signal()
    shapes_needed = Signal(object, object, object)  # the document, its settings and its inputs
    member_needed = Signal(object, object, object)  # the document, its settings and the names of its models

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings, self.activities, self.selection = settings, Activities(), Selection()
        self.current: Opened | None = None
        self.comparison: tp.Comparison | None = None  # once every pool has a plan
        self.needed_before: int | None = None  # before the last change of settings
        self._of_selected: tp.Comparison | None = None  # the verdict on a selected plan that is not the best
        self.history: list[SearchPoint] = []  # of the searches
        self._search_clock_zero: float | None = None
        self.remedies: list[Remedy] = []
        self.run_on: str | None = None  # where to verify; by default the best device here
        self._outcomes: dict[tuple[str, str], tp.Outcome] = {}
        self._verdicts: dict[tuple[tp.Plan, ...], tp.Verdict] = {}
        self._wanted: Document | None = None  # the open one, or a later draft of it
        self._loading: Document | None = None  # the last one asked for
        self._shown_plans: tuple[tp.Plan, ...] = ()
        self._original: _Original | None = None
        self.is_stopped = False  # before there was a plan
        self.selection.plan_changed.connect(self._follow_plan)
        self.activities.interrupted.connect(self._notice_stop)

    @property
    def is_preview(self) -> bool:
        """Whether a rewrite stands in for the document. Its values are unchecked, so it has no `plans` to write."""
        return self._original is not None

    @property
    def before_preview(self) -> tp.Comparison | None:
        return self._original.comparison if self._original else None

    @property
    def answer(self) -> tp.Comparison | None:
        """What the headline judges, and an export writes: the selected plan, wherever ours is the one to ship."""
        return self._of_selected or self.comparison

    @property
    def is_selection_judged(self) -> bool:
        return self._of_selected is not None

    @property
    def problem(self) -> tp.Problem | None:
        """The comparison's problem if there is one, since comparing may measure what loading could only estimate."""
        return self.comparison.problem if self.comparison else self.current.problem if self.current else None

    @property
    def stats(self) -> PoolStats | None:
        return self.current.pool_stats.get(self.selection.now.pool or "") if self.current else None

    @property
    def outcomes(self) -> list[tp.Outcome]:
        """The strategies' results for the selected pool, best first."""
        own = (outcome for outcome in self._outcomes.values() if outcome.pool == self.selection.now.pool)
        return sorted(own, key=lambda outcome: outcome.sort_key)

    @property
    def outcome(self) -> tp.Outcome | None:
        """The selected strategy's result. By default it is the one that the verdict judges."""
        outcomes, is_judged = self.outcomes, self.stats is not None and not self.stats.pool.takes_any_plan
        default = next(
            (outcome for outcome in outcomes if outcome.is_runtime and is_judged), outcomes[0] if outcomes else None
        )
        return self.outcome_of(self.selection.now.strategy) or default

    def outcome_of(self, strategy: str | None) -> tp.Outcome | None:
        return self._outcomes.get((self.selection.now.pool or "", strategy or ""))

    @property
    def plan(self) -> tp.Plan | None:
        return self.outcome.plan if self.outcome else None

    @property
    def plans(self) -> dict[str, tp.Plan]:
        """The selected plan. Other pools get the runtime's own plans if that is selected, and otherwise their best."""
        outcome = self.outcome
        if self.is_preview or self.comparison is None or outcome is None or outcome.plan is None:
            return {}
        others = self.comparison.deployable if outcome.is_runtime else self.comparison.plans
        return {**others, outcome.pool: outcome.plan}

    @property
    def verdict(self) -> tp.Verdict | None:
        """The result of verifying the selected plans on a device, if that was done."""
        return self._verdicts.get(tuple(self.plans.values()))

    @property
    def exporter(self) -> Exporter | None:
        current, answer, now = self.current, self.answer, self.selection.now
        if current is None or answer is None:
            return None
        second, verdict = self.outcome_of(now.rival), self._verdicts.get(tuple(answer.deployable.values()))
        rival = (second.pool, second.plan) if second and second.plan else None
        plans = self.plans or answer.plans
        return Exporter(answer, plans, current.pool_stats, current.settings, self.remedies, verdict, rival, now.scheme)

    def open(
        self,
        document: Document | Path,
        settings: Settings | None = None,
        otherwise: Settings | None = None,
        refused: Callable[[tp.TensorPlanError], None] | None = None,
        *,
        is_carried: bool = False,
    ) -> None:
        """Load a document in the background.

        The open one stays until then. If the file refuses `settings`, `otherwise` is tried. An error goes to
        `refused`, if that is given. Settings that are carried over from another file give way to the document's own.
        """
        document = Document(document) if isinstance(document, Path) else document
        self.settings = (settings or self.settings).suiting(document.path)
        if self.current and document.path == self.current.document.path:
            self._wanted = document
        self._loading = document
        self.settings_changed.emit()
        read, failed = (
            partial(opened_state.read, document, self.settings, otherwise, is_carried),
            partial(self._refuse, document, refused),
        )
        self.activities.start(Activity.LOADING, f"Reading {document.path.name}", read, self._show, failed)

    def change(self, **changes: Any) -> None:
        """Plan again with other settings."""
        document = self._loading if Activity.LOADING in self.activities.progress else self._wanted
        if document and (settings := self.settings.changed(**changes)) != self.settings:
            self.open(document, settings)

    def select_pool(self, pool: str, tensor: int | None = None) -> None:
        if self.current and pool != self.selection.now.pool:
            task = self.current.pool_stats[pool].peak_task
            self.selection.change(pool=pool, strategy=None, rival=None, tensor=tensor, task=task)
        elif tensor is not None:
            self.selection.change(tensor=tensor)

    def select_span(self, first: int, last: int) -> None:
        """Select a range of tasks, and the fullest among them."""
        if stats := self.stats:
            first, last = (min(max(task, stats.task_range.start), stats.task_range.stop - 1) for task in (first, last))
            self.selection.change(task=peak_within(stats, first, last), tensor=None, span=(first, last))

    def select_module(self, path: tuple[str, ...] | None, tasks: Sequence[int]) -> None:
        if (stats := self.stats) and tasks:
            fullest = tasks[int(stats.live_at(np.array(tasks)).argmax())]
            self.selection.change(task=fullest, tensor=None, span=(tasks[0], tasks[-1]), module=path)

    def preview(self, opened: Opened, comparison: tp.Comparison) -> None:
        """Show a rewritten model in place of the document."""
        if self._original is None and self.current:
            is_planning = Activity.COMPARING in self.activities.progress
            self._original = _Original(
                self.current, self.comparison, self.remedies, self.history, self.selection.now, is_planning
            )
        self.needed_before = None
        self._replace(opened, comparison, None)
        self.results_changed.emit()

    def leave_preview(self) -> None:
        original, self._original = self._original, None
        if original is None:
            return
        self._replace(original.opened, original.comparison, replace(original.choice, strategy=None))
        self.remedies, self.history = original.remedies, original.history
        self.results_changed.emit()
        if original.was_planning or original.comparison is None:
            self.plan_again()

    def plan_again(self) -> None:
        if self.current:
            self._compare(self.current.settings, self.comparison or self.current.problem)
            self.results_changed.emit()

    @property
    def can_search_longer(self) -> bool:
        is_open = self.comparison is not None and self.comparison.total > self.comparison.lower_bound
        return is_open and not self.is_preview and Activity.COMPARING not in self.activities.progress

    def search_longer(self) -> None:
        """Go on searching, for twice as long as all the searching so far."""
        if self.current and self.comparison:
            so_far = self.history[-1].seconds if self.history else 0
            limit = max(2 * so_far, tp.DEFAULT_TIME_LIMIT)
            self.activities.stop(Activity.ADVISING, Activity.VERIFYING)
            self._compare(replace(self.current.settings, time_limit=limit, seed=len(self.history)), self.comparison)

    def run_in_full(self, skipped: tp.Outcome) -> None:
        """Give a strategy that ran out of time all that it needs."""
        if self.current and self.comparison and not self.is_preview:
            start = opened_state.without(self.comparison, skipped)
            self._compare(replace(self.current.settings, time_limit=None), start, [skipped.strategy])

    def choose_run_on(self, run_on: str | None) -> None:
        self._stop_verifying()
        self.run_on, self._verdicts = run_on, {}
        self.verdict_changed.emit()

    def verify(self) -> None:
        if not (plans := self.plans) or self.current is None:
            return
        self.activities.stop(Activity.COMPARING)  # or a better plan would replace the one on trial
        problem, budget, run_on = (
            self.answer.problem if self.answer else None,
            self.current.settings.budget,
            self.run_on,
        )
        self.activities.start(
            Activity.VERIFYING,
            "Starting the driver",
            lambda job: tp.verify(
                plans, problem=problem, run_on=run_on, budget=budget, progress=job.report, cancel=job.cancel
            ),
            partial(self._keep_verdict, tuple(plans.values())),
        )

    def _refuse(
        self, document: Document, refused: Callable[[tp.TensorPlanError], None] | None, error: tp.TensorPlanError
    ) -> None:
        attempted = self.settings
        if self.current:
            self.settings = self.current.settings
            self.settings_changed.emit()
        if refused is not None:
            refused(error)
        elif isinstance(error, tp.MissingShapeError):
            self.shapes_needed.emit(document, attempted, error.inputs)
        elif isinstance(error, tp.MemberError):
            self.member_needed.emit(document, attempted, error.members)
        else:
            self.activities.failed.emit(error)

    def _notice_stop(self, activity: Activity) -> None:
        if activity is Activity.LOADING and self.current:
            self.settings = self.current.settings
            self.settings_changed.emit()
        elif activity is Activity.JUDGING:
            self.selection.change(strategy=None)
        elif activity is Activity.COMPARING and self.comparison is None:
            self.is_stopped = True
            self.results_changed.emit()

    def _show(self, opened: Opened) -> None:
        is_same = self.current is not None and self.current.document.path == opened.document.path
        if original := self._original:
            self._original, self.comparison, self._of_selected = None, original.comparison, None
        if self.comparison or not is_same:
            self.needed_before = self.answer.needed if is_same and self.answer else None
        start = opened_state.with_searches_of(self.comparison if is_same else None, opened.problem)
        self._wanted, self.settings = opened.document, opened.settings
        self.activities.stop(Activity.SWEEPING)
        self._replace(opened, None, self._carried_over(opened) if is_same else None)
        self.opened.emit(is_same)
        self.results_changed.emit()
        self._compare(opened.settings, start)

    def _replace(self, opened: Opened, comparison: tp.Comparison | None, choice: Choice | None) -> None:
        self.activities.stop(Activity.COMPARING, Activity.JUDGING, Activity.ADVISING, Activity.VERIFYING)
        self.current, self.comparison, self._of_selected, self.is_stopped = opened, comparison, None, False
        outcomes = _outcomes_of(comparison) if comparison else []
        self._outcomes = {(outcome.pool, outcome.strategy): outcome for outcome in outcomes}
        self._verdicts, self.remedies, self.history = {}, [], []
        first, scheme = (
            max(opened.pool_stats.values(), key=lambda stats: stats.peak, default=None),
            self.selection.now.scheme,
        )
        at_the_peak = (
            Choice(first.pool.name, task=first.peak_task, scheme=scheme if self.is_preview else None)
            if first
            else Choice()
        )
        self.selection.reset(choice or at_the_peak)

    def _carried_over(self, opened: Opened) -> Choice | None:
        """Return the selection in the new problem, where it has the same pool and a tensor of the same name."""
        now, old, new = self.selection.now, self.stats, opened.pool_stats.get(self.selection.now.pool or "")
        if old is None or new is None:
            return None
        name = old.records.name(now.tensor) if now.tensor is not None and now.tensor < len(old.records) else None
        names = new.records.names or ()
        return replace(
            now,
            tensor=names.index(name) if name in names else None,
            task=new.peak_task,
            operator=None,
            span=None,
            module=None,
        )

    def _compare(self, settings: Settings, start: tp.Problem | tp.Comparison, names: list[str] | None = None) -> None:
        def work(job: Job) -> tp.Comparison:
            def improve(comparison: tp.Comparison) -> None:
                add_early(_outcomes_of(comparison))  # the first plans are painted before the first answer, not with it
                job.relay(self._keep)(comparison)

            add_early = job.relay(self._add_early)
            return settings.compare(
                start,
                names,
                on_outcome=lambda outcome: add_early([outcome]),
                on_improvement=improve,
                progress=job.report,
                cancel=job.cancel,
            )

        self._search_clock_zero, self.is_stopped = None, False
        self.activities.start(Activity.COMPARING, "Starting the planner", work, self._finish, self._fail)

    def _fail(self, error: tp.TensorPlanError) -> None:
        self._notice_stop(Activity.COMPARING)
        self.activities.failed.emit(error)

    def _add_early(self, outcomes: list[tp.Outcome]) -> None:
        """Once there is an answer, plans arrive only with a new one, so that the two agree wherever the user stops."""
        if self.comparison is None:
            self._add(outcomes)

    def _add(self, outcomes: list[tp.Outcome]) -> None:
        shown = self.outcome, self.outcome_of(self.selection.now.rival)
        self._outcomes |= {(outcome.pool, outcome.strategy): outcome for outcome in outcomes}
        self.results_changed.emit()
        if shown != (self.outcome, self.outcome_of(self.selection.now.rival)):
            self.selection.plan_changed.emit()

    def _keep(self, comparison: tp.Comparison) -> None:
        if self._search_clock_zero is None:  # the clock runs only while a search does
            self._search_clock_zero = time.monotonic() - (self.history[-1].seconds if self.history else 0)
        self.history.append(
            SearchPoint(time.monotonic() - self._search_clock_zero, comparison.total, comparison.lower_bound)
        )
        self.comparison = comparison
        self._add(_outcomes_of(comparison))

    def _finish(self, comparison: tp.Comparison) -> None:
        self._keep(comparison)
        self._judge_selected()
        if Activity.FITTING in self.activities.progress:
            return
        settings = self.current.settings if self.current else self.settings
        self.activities.start(
            Activity.ADVISING,
            "Trying other settings",
            lambda job: remedies(comparison, settings, job.cancel, always=True),
            self._keep_remedies,
            failed=lambda _error: None,  # nobody asked for it
        )

    def _keep_remedies(self, found: list[Remedy]) -> None:
        self.remedies = found
        self.results_changed.emit()

    def _keep_verdict(self, plans: tuple[tp.Plan, ...], verdict: tp.Verdict) -> None:
        self._verdicts[plans] = verdict
        self.verdict_changed.emit()

    def _follow_plan(self) -> None:
        if (plans := tuple(self.plans.values())) != self._shown_plans:
            self._shown_plans = plans
            self._stop_verifying()
            self._judge_selected()

    def _judge_selected(self) -> None:
        self.activities.stop(Activity.JUDGING)
        comparison, outcome, stats, current = self.comparison, self.outcome, self.stats, self.current
        if (
            not self.is_preview
            and comparison
            and outcome
            and outcome.plan
            and stats
            and current
            and outcome.status == "ok"
        ):
            would_ship = (stats.pool.takes_any_plan or stats.pool.runtime is None) and not comparison.problem.as_is
            if would_ship and outcome.plan.total > comparison.plans[outcome.pool].total:
                start, settings = opened_state.with_only(comparison, outcome), current.settings
                work = lambda job: settings.compare(start, [], cancel=job.cancel)  # noqa: E731
                self.activities.start(Activity.JUDGING, f"Judging {outcome.strategy}", work, self._keep_answer)
                return
        if self._of_selected:
            self._keep_answer(None)

    def _keep_answer(self, of_selected: tp.Comparison | None) -> None:
        self._of_selected = of_selected
        self.results_changed.emit()

    def _stop_verifying(self) -> None:
        self.activities.stop(Activity.VERIFYING)
