"""The middle of the window: the choice of pool, a caption for each plan, and the canvas."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QComboBox, QTabBar, QWidget

import tensorplan as tp
from tensorplan_app.gui.layouts import column, named, row
from tensorplan_app.gui.legend import Legend
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.theme import OneLine, Tone
from tensorplan_app.gui.timeline.canvas import Canvas
from tensorplan_app.gui.timeline.navigation import Navigator
from tensorplan_app.gui.timeline.overview import Overview
from tensorplan_app.pictures.colouring import SPLIT_COLOUR, schemes
from tensorplan_app.report import wording

_MOST_TABS, _WIDEST_OVERVIEW = 200, 220


class Timeline(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.canvas, self.caption = session, Canvas(session), OneLine()
        self.navigator = Navigator(session, self.canvas)
        self.pools = named(QTabBar(expanding=False, drawBase=False), "Pools")
        self.rivals = named(QComboBox(), "Second plan", "Draw a second plan on the same axes")
        self.rivals.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.rivals.setMinimumContentsLength(12)
        self.rivals.view().setMinimumWidth(self.fontMetrics().horizontalAdvance("8" * 27))
        self.schemes = named(QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents), "Colours")
        for box in (self.rivals, self.schemes):
            box.setMinimumWidth(self.fontMetrics().horizontalAdvance("8" * 9))
        self.legend, self.overview = Legend("What the colours mean"), Overview(self.canvas)
        self.header = row(self.caption, self.schemes, self.rivals, grow=self.caption)
        whole = column(
            self.header, self.pools, self.canvas, row(self.legend, self.overview, grow=self.legend), grow=self.canvas
        )
        whole.setSpacing(3)
        self.setLayout(whole)
        self.schemes.activated.connect(self._choose_scheme)
        self.setFocusProxy(self.canvas)
        self.pools.currentChanged.connect(self._choose_pool)
        self.rivals.activated.connect(self._choose_rival)
        session.selection.pool_changed.connect(self._show_pools)
        for signal in (session.selection.plan_changed, session.results_changed):
            signal.connect(self._show_plans)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.overview.setFixedWidth(min(self.width() // 4, _WIDEST_OVERVIEW))

    def _show_pools(self) -> None:
        names = list(self._session.current.pool_stats)[:_MOST_TABS] if self._session.current else []
        with QSignalBlocker(self.pools):
            if names != [self.pools.tabData(place) for place in range(self.pools.count())]:
                while self.pools.count():
                    self.pools.removeTab(0)
                for name in names:
                    self.pools.setTabData(self.pools.addTab(wording.short(name).replace("&", "&&")), name)
            if (pool := self._session.selection.now.pool) in names:
                self.pools.setCurrentIndex(names.index(pool))
        self.pools.setVisible(len(names) > 1)

    def _show_plans(self) -> None:
        session = self._session
        rival = session.outcome_of(session.selection.now.rival)
        text, tone = _caption(session.outcome) if session.stats else ("There is nothing to draw.", "quiet")
        if session.is_stopped and session.outcome is None:
            text = "Stopped."
        if rival and rival.plan and session.plan:
            totals = (f"{plan.strategy}, {tp.format_bytes(plan.total)}" for plan in (session.plan, rival.plan))
            text = "Above: {}. Below: {}.".format(*totals)
        self.caption.say(text, tone)
        names = [outcome.strategy for outcome in session.outcomes if outcome.plan]
        if not self.rivals.view().isVisible():
            self.rivals.clear()
            self.rivals.addItems(["One plan" if rival else "Second plan…", *names])
            self.rivals.setCurrentText(rival.strategy if rival else "")
        self.rivals.setEnabled(bool(names))
        entries = dict(self.canvas.colouring.legend if self.canvas.colouring else {})
        if session.stats and session.stats.structure and session.stats.structure.split_tasks:
            entries["Split stage"] = SPLIT_COLOUR
        self.legend.show_entries(entries)
        offered = schemes(session.stats) if session.stats else []
        if offered != [self.schemes.itemData(place) for place in range(self.schemes.count())]:
            self.schemes.clear()
            for scheme in offered:
                self.schemes.addItem(f"Colour by {scheme}", scheme)
        self.schemes.setCurrentIndex(max(self.schemes.findData(session.selection.now.scheme), 0))
        self.schemes.setVisible(bool(offered))

    def _choose_scheme(self, place: int) -> None:
        self._session.selection.change(scheme=self.schemes.itemData(place))

    def _choose_pool(self, place: int) -> None:
        self._session.select_pool(self.pools.tabData(place))

    def _choose_rival(self, place: int) -> None:
        self._session.selection.change(rival=self.rivals.itemText(place) if place else None)
        self.canvas.setFocus()


def _caption(outcome: tp.Outcome | None) -> tuple[str, Tone]:
    if outcome is None:
        return "Planning…", "quiet"
    if outcome.plan is None:
        return f"{outcome.strategy} was skipped: {outcome.reason}.", "caution"
    if outcome.status == "unsafe":
        return f"{outcome.strategy} is unsafe: {outcome.reason}", "bad"
    return f"{outcome.strategy}: {tp.format_bytes(outcome.plan.total)}, {wording.quality(outcome.plan)}.", "plain"
