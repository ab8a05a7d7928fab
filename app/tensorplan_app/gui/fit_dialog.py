"""Make It Fit: memory against extra work to pick from, the timeline before and after, and each change in words."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QPushButton, QWidget

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.files import Files
from tensorplan_app.gui.layouts import column, row
from tensorplan_app.gui.linked_text import LinkedText, Phrase, Styled
from tensorplan_app.gui.small_plots import TradeOffPlot
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.job import Job
from tensorplan_app.gui.state.opened import Opened
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.table_view import TableView
from tensorplan_app.gui.timeline.before_after import BeforeAndAfter
from tensorplan_app.report import rewrites, summary


class FitDialog(QDialog):
    """It works on the document with the settings that it had when this opened, and closes when those change."""

    def __init__(
        self, parent: QWidget, session: Session, files: Files, opened: Opened, quantised_io: bool = False
    ) -> None:
        super().__init__(parent)
        self._session, self._files, self._opened = session, files, opened
        self.fit: tp.Fit | None = None
        self.picked: tp.Rewrite | None = None
        self.setWindowTitle("Make It Fit")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.headline, self.message = theme.Label(scale=1.3), theme.Label()
        self.curve, self.table, self.changes = TradeOffPlot(), TableView("Rewrites"), LinkedText("Changes")
        self.timelines = BeforeAndAfter()
        self.run_button, self.save_button = QPushButton("Stop", autoDefault=False), QPushButton("Save the Model…")
        self.quantised_io = QCheckBox("Integer inputs and outputs")
        self.quantised_io.setChecked(quantised_io)
        self.quantised_io.setToolTip("Drop the conversions from and to floats. Your code must then convert.")
        self._lay_out()
        self.quantised_io.setVisible(bool(opened.problem.outline and opened.problem.outline.converted))
        self.quantised_io.toggled.connect(self._search)
        self.curve.picked.connect(self.pick)
        self.table.chosen.connect(self.pick)
        self.run_button.clicked.connect(self._run_or_stop)
        self.save_button.clicked.connect(self._save)
        self.finished.connect(self._stop)
        session.activities.changed.connect(self._show_activity)
        session.opened.connect(self.reject)
        self._search()

    def _lay_out(self) -> None:
        choices, result = column(self.curve, self.table), column(self.timelines, self.changes)
        middle = row(choices, result)
        for box, shares in ((choices, (1, 1)), (result, (3, 1)), (middle, (5, 7))):
            for place, share in enumerate(shares):
                box.setStretch(place, share)
        ending = row(self.message, None, self.quantised_io, self.run_button, self.save_button)
        ending.setStretch(0, 100)
        whole = column(self.headline, middle, ending, margin=12)
        whole.setStretch(1, 1)
        self.setLayout(whole)
        self.resize(self.screen().availableSize().boundedTo(QSize(1120, 680)))

    def pick(self, place: int) -> None:
        assert self.fit is not None
        self.picked = rewrite = self.fit.curve[place]
        self.curve.mark(place)
        self.table.mark(place)
        self.headline.say(rewrites.gain(self.fit.before, rewrite), summary.tone_of(rewrite.comparison.verdict))
        self.timelines.show_pair(self.fit.before, rewrite.comparison)
        self.changes.say(self._paragraphs(self.fit, rewrite))

    def _paragraphs(self, fit: tp.Fit, rewrite: tp.Rewrite) -> Iterator[Phrase]:
        yield from ([f"{number}. {step.description}"] for number, step in enumerate(rewrite.steps, start=1))
        if not rewrite.steps:
            yield ["The operators stay as they are." if fit.curve[1:] else rewrites.why_unchanged(fit)]
        yield from ([sentence] for sentence in rewrites.resolver_advice(rewrite.added_operators))
        yield from ([Styled(problem, "bad")] for problem in rewrite.comparison.problems[:1])
        yield from ([sentence] for sentence in (rewrites.floors(fit) if rewrite is fit.chosen else ()))
        yield from ([Styled(notice, "caution")] for notice in fit.notices)

    def _run_or_stop(self) -> None:
        if Activity.FITTING in self._session.activities.progress:
            self._stop()
            self.headline.say("Stopped.", "quiet")
        else:
            self._search()

    def _search(self) -> None:
        self._stop()
        self.fit, quantised_io = None, self.quantised_io.isChecked()
        path = self._opened.document.path
        settings = self._opened.settings.in_effect(path)

        def work(job: Job) -> tp.Fit:
            return settings.fit(
                path, quantised_io=quantised_io, full_curve=True, progress=job.report, cancel=job.cancel
            )

        self.headline.say(f"Looking for ways to make {path.name} smaller…", "plain")
        self._session.activities.start(Activity.FITTING, "Reading the model", work, self._finish, self._fail)

    def _stop(self) -> None:
        self._session.activities.stop(Activity.FITTING)

    def _show_activity(self) -> None:
        progress = self._session.activities.progress.get(Activity.FITTING)
        self.run_button.setText("Stop" if progress else "Search")
        self.run_button.setVisible(progress is not None or self.fit is None)
        self.save_button.setEnabled(progress is None and self.fit is not None and self.fit.verdict != "cannot-run")
        self.message.say(f"{progress.message}…" if progress else "", "quiet")

    def _finish(self, fit: tp.Fit) -> None:
        self.fit = fit
        self.curve.show_points([(rewrite.extra_work, rewrite.needed) for rewrite in fit.curve], fit.after.budget)
        self.table.show_table(rewrites.curve(fit.curve))
        self.pick(fit.curve.index(fit.chosen))
        self._show_activity()

    def _fail(self, error: tp.TensorPlanError) -> None:
        self.headline.say("That did not work.", "bad")
        self.message.say(str(error), "bad")

    def _save(self) -> None:
        fit, picked, suffix = self.fit, self.picked, self._opened.problem.model_suffix
        assert fit is not None
        assert suffix is not None
        exports = tp.TARGETS[fit.after.problem.target].exports if suffix == ".tflite" else {}
        kinds = {"Model": suffix} | {title: each for each, title in exports.items() if each in (".cc", ".cpp")}
        if path := self._files.ask_for_name("Save the model", kinds, "fit"):
            self._session.activities.start(
                Activity.FITTING,
                "Writing the model",
                lambda job: fit.write(path, picked, progress=job.report, cancel=job.cancel),
                lambda written: self._announce(path, written),
                self._fail,
            )

    def _announce(self, path: Path, written: tp.Fit) -> None:
        checked = [f"Its values are the original's in {written.checked}."] if written.checked else []
        facts = (
            rewrites.gain(written.before, written.chosen),
            *checked,
            *rewrites.measured_time(written),
            *rewrites.file_growth(written),
            *rewrites.resolver_advice(written.added_operators),
        )
        self._files.wrote.emit(path, (*facts, *written.notices))
        self.accept()
