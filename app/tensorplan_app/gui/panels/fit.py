"""Make It Fit: memory against extra work to pick from, and the picked rewrite in words."""

from collections.abc import Callable, Iterator

from PySide6.QtWidgets import QCheckBox, QPushButton, QWidget

import tensorplan as tp
from tensorplan_app.gui.layouts import column, row
from tensorplan_app.gui.linked_text import LinkedText, Phrase, Styled
from tensorplan_app.gui.small_plots import TradeOffPlot
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.fitting import Fitting
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.table_view import TableView
from tensorplan_app.report import rewrites, summary, tables


class FitPanel(QWidget):
    def __init__(self, session: Session, fitting: Fitting, save: Callable[[], None]) -> None:
        super().__init__()
        self._session, self._fitting = session, fitting
        self._listed: tp.Fit | None = None
        self.curve, self.table, self.changes = TradeOffPlot(), TableView("Rewrites"), LinkedText("Changes")
        self.run_button, self.save_button = QPushButton("Stop"), QPushButton("Save the Model…")
        self.quantised_io = QCheckBox("Integer inputs and outputs")
        self.quantised_io.setToolTip("Drop the conversions from and to floats. Your code must then convert.")
        whole = column(
            self.curve, self.table, self.changes, self.quantised_io, row(None, self.run_button, self.save_button)
        )
        for place, share in enumerate((4, 3, 3)):
            whole.setStretch(place, share)
        self.setLayout(whole)
        self.setFocusProxy(self.table)
        self.quantised_io.clicked.connect(self._search)
        self.curve.picked.connect(self._pick)
        self.table.chosen.connect(self._pick)
        self.run_button.clicked.connect(self._run_or_stop)
        self.save_button.clicked.connect(save)
        fitting.changed.connect(self._show)
        session.activities.changed.connect(self._show_activity)

    def _pick(self, place: int) -> None:
        if fit := self._fitting.fit:
            self._fitting.pick(fit.curve[place])

    def _search(self) -> None:
        self._fitting.start(quantised_io=self.quantised_io.isChecked())

    def _run_or_stop(self) -> None:
        self._session.activities.toggle(Activity.FITTING, self._search)

    def _show(self) -> None:
        fitting, fit = self._fitting, self._fitting.fit
        outline = fitting.original and fitting.original.problem.outline
        self.quantised_io.setVisible(bool(outline and outline.converted))
        self.quantised_io.setChecked(fitting.quantised_io)
        if fit is not self._listed:
            self._listed, table = fit, rewrites.curve(fit.curve) if fit else tables.Table("", [])
            self.curve.show_rewrites(fit.curve if fit else ())
            self.table.show_table(table._replace(columns=[own for own in table.columns if own.title != "Bytes"]))
        place = fit.curve.index(fitting.picked) if fit and fitting.picked in fit.curve else None
        self.curve.mark(place)
        self.table.mark(place)
        self._show_activity()

    def _show_activity(self) -> None:
        fitting, progress = self._fitting, self._session.activities.progress
        if fitting.original is None:
            return
        is_searching = Activity.FITTING in progress
        self.run_button.setText("Stop" if is_searching else "Search Again")
        self.run_button.setVisible(not fitting.is_finished)
        can_run = fitting.picked is not None and fitting.picked.comparison.verdict != "cannot-run"
        self.save_button.setEnabled(can_run and Activity.EXPORTING not in progress)
        self.changes.say(self._paragraphs(is_searching))

    def _blockers(self, fit: tp.Fit) -> list[str]:
        return [blocker.reason for blocker in fit.blockers] if fit.after.fits else rewrites.floors(fit)

    def _paragraphs(self, is_searching: bool) -> Iterator[Phrase]:
        fitting, fit, rewrite = self._fitting, self._fitting.fit, self._fitting.picked
        if fitting.error:
            yield [Styled(str(fitting.error), "bad")]
        elif not fitting.is_finished and not is_searching:
            yield [Styled("The search was stopped.", "quiet")]
        if fit is None or rewrite is None:
            yield from ([[Styled("Looking for rewrites. Pick one to preview it.", "quiet")]] if is_searching else ())
            return
        yield [Styled(rewrites.gain(fit.before, rewrite), summary.tone_of(rewrite.comparison.verdict), is_bold=True)]
        yield from ([Styled(problem, "bad")] for problem in rewrite.comparison.problems[:1])
        if fitting.is_finished and (not fit.after.fits or not fit.curve[1:]):
            yield from ([Styled(sentence, "caution")] for sentence in self._blockers(fit))
        yield from ([f"{number}. {step.description}"] for number, step in enumerate(rewrite.steps, start=1))
        if not rewrite.steps:
            yield ["The operators stay as they are." if fit.curve[1:] else "No rewrite was found that needs less."]
        yield from ([sentence] for sentence in rewrites.resolver_advice(rewrite.added_operators))
        yield from ([Styled(notice, "caution")] for notice in fit.notices)
