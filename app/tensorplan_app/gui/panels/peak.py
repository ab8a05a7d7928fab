"""Why it is so big: the tensors alive in the selected task, which at first is the peak."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter

import tensorplan as tp
from tensorplan_app import insights, sheets, wording
from tensorplan_app.gui.linked_text import Link, LinkedText, Phrase, Styled
from tensorplan_app.gui.sheet_view import SheetView
from tensorplan_app.gui.state.session import Session
from tensorplan_app.study import Study

_MOST_ROWS = 5000


class PeakPanel(QSplitter):
    def __init__(self, session: Session) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._session, self._alive = session, np.arange(0)
        self._listed: tuple[Study | None, int] | None = None
        self._insights: list[insights.Insight] = []
        self.text, self.view = LinkedText("Findings"), SheetView("Tensors alive")
        self.addWidget(self.text)
        self.addWidget(self.view)
        self.setSizes([1200, 1000])
        self.setFocusProxy(self.view)
        self.view.chosen.connect(self._choose)
        session.selection.plan_changed.connect(self._think)
        for signal in (session.selection.focus_changed, session.results_changed):
            signal.connect(self._show)

    def _think(self) -> None:
        study = self._session.study
        self._insights = insights.insights(study, self._session.plan) if study else []
        self._show()

    def _show(self) -> None:
        study, now = self._session.study, self._session.selection.now
        task = now.task if now.task is not None else study.peak_task if study else 0
        if self._listed != (study, task):
            self._listed = study, task
            self._alive = tp.task_profile(study.records, task)[:_MOST_ROWS] if study else np.arange(0)
            self.view.show_sheet(sheets.alive(study, self._alive) if study else sheets.Sheet("", []))
        self.view.mark(next(iter(np.flatnonzero(self._alive == now.tensor).tolist()), None))
        self.text.say(self._paragraphs(study, task) if study else ())

    def _paragraphs(self, study: Study, task: int) -> Iterator[Phrase]:
        change, live = self._session.selection.change, int(study.live_at(np.array([task]))[0])
        if task != study.peak_task:
            yield [Styled(tp.format_bytes(live), is_bold=True), f" alive at {study.task_label(task)}."]
            yield [Link(f"Back to the peak, {wording.size(study.peak)}", partial(change, task=study.peak_task))]
            return
        yield [Styled(f"The peak is {tp.format_bytes(live)}", is_bold=True), f", at {study.task_label(task)}."]
        for text, record in [*self._session.advice, *self._insights]:
            named = (
                []
                if record is None
                else [Link(wording.short(study.records.name(record)), partial(change, tensor=record))]
            )
            yield ["• ", *named, " " * len(named) + text]

    def _choose(self, row: int) -> None:
        self._session.selection.change(tensor=int(self._alive[row]))
