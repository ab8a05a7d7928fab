"""Why it is so big: the tensors alive in the selected task, which at first is the peak."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

import tensorplan as tp
from tensorplan_app.gui.layouts import column
from tensorplan_app.gui.linked_text import Link, LinkedText, Phrase, Styled
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.table_view import TableView
from tensorplan_app.report import insights, tables, wording
from tensorplan_app.report.pool_stats import PoolStats

_MOST_ROWS = 5000
_TEXT_SHARE = 0.6  # of the height, at most


class PeakPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._alive = session, np.arange(0)
        self._listed: tuple[PoolStats | None, int] | None = None
        self._insights: list[insights.Insight] = []
        self.text, self.view = LinkedText("Findings"), TableView("Tensors alive")
        self.setLayout(column(self.text, self.view, grow=self.view))
        self.text.document().documentLayout().documentSizeChanged.connect(self._share_height)
        self.setFocusProxy(self.view)
        self.view.chosen.connect(self._choose)
        session.selection.plan_changed.connect(self._think)
        session.selection.focus_changed.connect(self._show)
        session.selection.matches_changed.connect(self._light)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._share_height()

    def _share_height(self) -> None:
        self.text.setFixedHeight(min(self.text.height_of_text(), int(_TEXT_SHARE * self.height())))

    def _think(self) -> None:
        stats = self._session.stats
        self._insights = insights.insights(stats, self._session.plan) if stats else []
        self._show()

    def _show(self) -> None:
        stats, now = self._session.stats, self._session.selection.now
        task = now.task if now.task is not None else stats.peak_task if stats else 0
        if self._listed != (stats, task):
            self._listed = stats, task
            self._alive = tp.task_profile(stats.records, task)[:_MOST_ROWS] if stats else np.arange(0)
            self.view.show_table(tables.alive(stats, self._alive) if stats else tables.Table("", []))
            self._light()
        self.view.mark(next(iter(np.flatnonzero(self._alive == now.tensor).tolist()), None))
        self.text.say(self._paragraphs(stats, task) if stats else ())

    def _light(self) -> None:
        matches, stats = self._session.selection.matches, self._session.stats
        is_listed = self._listed is not None and self._listed[0] is stats
        self.view.light(matches.records[stats.pool.name][self._alive] if matches and stats and is_listed else None)

    def _paragraphs(self, stats: PoolStats, task: int) -> Iterator[Phrase]:
        change, live = self._session.selection.change, int(stats.live_at(np.array([task]))[0])
        if task != stats.peak_task:
            yield [Styled(tp.format_bytes(live), is_bold=True), f" alive at {stats.task_label(task)}."]
            yield [Link(f"Back to the peak, {wording.size(stats.peak)}", partial(change, task=stats.peak_task))]
            return
        whole = stats.problem.modules if stats.problem.pools[1:] else None
        together = f" That of all pools together is {tp.format_bytes(whole.peak_bytes)}." if whole else ""
        subject = "This pool's peak" if stats.problem.pools[1:] else "The peak"
        yield [
            Styled(f"{subject} is {tp.format_bytes(live)}", is_bold=True),
            f", at {stats.task_label(task)}.{together}",
        ]
        if (plan := self._session.plan) and plan.total < live:
            yield [f"Outputs overlap their inputs, so the plan holds that in {tp.format_bytes(plan.total)}."]
        for text, record in self._insights:
            named = (
                [] if record is None else [Link(wording.short(stats.label(record), 60), partial(change, tensor=record))]
            )
            yield ["• ", *named, " " * len(named) + text]

    def _choose(self, row: int) -> None:
        self._session.selection.change(tensor=int(self._alive[row]))
