"""The search for rewrites, and the one that the window previews."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

import tensorplan as tp
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.job import Job
from tensorplan_app.gui.state.opened import Opened, described
from tensorplan_app.gui.state.session import Session


class Fitting(QObject):
    """It holds for the document with the settings that it had at the start, and ends when those change."""

    changed = Signal()
    saved = Signal(object)  # the Fit that was written

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.original: Opened | None = None  # None while nothing is being fitted
        self.fit: tp.Fit | None = None  # all that has been found so far
        self.picked: tp.Rewrite | None = None
        self.quantised_io = False
        self.is_finished = False
        self.error: tp.TensorPlanError | None = None
        self._promised: tp.Rewrite | None = None
        self._previewed: tuple[tp.Rewrite, Opened] | None = None
        session.opened.connect(self.close)

    def start(self, *, quantised_io: bool = False, promised: tp.Fit | None = None) -> None:
        """Search for the whole curve. `promised` is what a remedy's button has shown, and is previewed at once."""
        self._session.leave_preview()
        if (original := self._session.current) is None:
            return
        self._session.activities.stop(Activity.ADVISING)
        self.original, self.quantised_io, self.is_finished, self.error = original, quantised_io, False, None
        self.fit, self.picked, self._promised = promised, None, promised.chosen if promised else None
        path = original.document.path
        settings, add = original.settings.in_effect(path), self._add

        def work(job: Job) -> tp.Fit:
            return settings.fit(
                path,
                quantised_io=quantised_io,
                full_curve=True,
                on_improvement=job.relay(add),
                progress=job.report,
                cancel=job.cancel,
            )

        self._session.activities.start(Activity.FITTING, "Looking for rewrites", work, self._finish, self._fail)
        self.changed.emit()
        if self._promised:
            self.pick(self._promised)

    def pick(self, rewrite: tp.Rewrite) -> None:
        self.picked, original = rewrite, self.original
        self._session.activities.stop(Activity.PREVIEWING)
        self.changed.emit()
        if original is None or not rewrite.steps:
            self._session.leave_preview()
        elif self._previewed and self._previewed[0] is rewrite:
            self._session.preview(self._previewed[1], rewrite.comparison)
        else:
            self._session.activities.start(
                Activity.PREVIEWING,
                "Drawing the rewritten model",
                lambda _job: described(original.document, original.settings, rewrite.comparison.problem),
                partial(self._preview, rewrite),
            )

    def switch(self) -> None:
        """Go from the preview to the original, or back."""
        if self._session.is_preview:
            self._session.leave_preview()
        elif self.picked:
            self.pick(self.picked)

    def save(self, path: Path) -> None:
        fit, picked = self.fit, self.picked
        assert fit is not None

        def write(job: Job) -> tp.Fit:
            return fit.write(path, picked, progress=job.report, cancel=job.cancel)

        if self._session.activities.start_export(path, "Writing the model", write, self.saved.emit):
            self._session.activities.stop(Activity.FITTING)

    def close(self) -> None:
        if self.original is not None:
            self.original = self.fit = self.picked = self._promised = self._previewed = None
            self._session.activities.stop(Activity.FITTING, Activity.PREVIEWING)
            self._session.leave_preview()
            self.changed.emit()

    def _preview(self, rewrite: tp.Rewrite, opened: Opened) -> None:
        self._previewed = rewrite, opened
        self._session.preview(opened, rewrite.comparison)

    def _add(self, fit: tp.Fit) -> None:
        """A point that is in view stays on the curve, and stands for any other with the same changes."""
        kept = {rewrite.steps: rewrite for rewrite in (*fit.curve, self._promised, self.picked) if rewrite}
        curve = sorted(kept.values(), key=lambda rewrite: (rewrite.extra_work, len(rewrite.steps), -rewrite.needed))
        self.fit = replace(fit, curve=tuple(curve))
        self.changed.emit()

    def _finish(self, fit: tp.Fit) -> None:
        self.is_finished = True
        self._add(fit)
        if self.picked is None:  # of a model that fits already, the user wants to see how small it can be
            self.pick(fit.chosen if fit.chosen.steps else min(fit.curve, key=lambda rewrite: rewrite.needed))

    def _fail(self, error: tp.TensorPlanError) -> None:
        self.error = error
        self.changed.emit()
