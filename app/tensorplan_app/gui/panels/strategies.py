"""The strategies in groups, each total a bar against its group's lower bound. Choosing a row selects its plan."""

from collections.abc import Sequence
from html import escape

from PySide6.QtCore import QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QPushButton,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.layouts import column, named, row
from tensorplan_app.gui.panels.search_strip import SearchStrip
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.table_view import Index
from tensorplan_app.report import wording
from tensorplan_app.report.strategy_notes import explanation

_TOTAL = 1  # the column
_WIDEST_CELLS = {_TOTAL: "888 MiB a bar", 2: "optimal", 3: "<0.1 ms "}
_TONES: dict[str, theme.Tone] = {"skipped": "quiet", "unsafe": "bad"}
_LONGEST_BAR = 2.0  # times the smallest total; longer ones are cut, or the good plans would all look alike
_OFFSETS, _OBJECTS, _OTHERS = _GROUPS = "Offsets in one block", "Shared objects", "Do not apply"
_STRATEGY, _SHARES = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1


class _Bars(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if (shares := index.data(_SHARES)) is None:
            return
        area = QRectF(option.rect).adjusted(2, 5, -option.fontMetrics.horizontalAdvance("8.88 MiB") - 8, -5)
        is_selected = bool(option.state & QStyle.StateFlag.State_Selected)
        ink = option.palette.highlightedText().color() if is_selected else theme.colour("accent")
        ink.setAlpha(150)
        total, bound = (area.width() * min(share, 1) for share in shares)
        painter.fillRect(QRectF(area.left(), area.top(), total, area.height()), ink)
        painter.fillRect(QRectF(area.left() + bound - 1, area.top() - 3, 1.5, area.height() + 6), theme.colour("plain"))


class StrategiesPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._bars, self._shown = session, _Bars(), list[tp.Outcome]()
        self.view = named(QTreeWidget(), "Strategies")
        self.view.setUniformRowHeights(True)
        self.view.setIndentation(10)
        self.view.setHeaderLabels(["Strategy", "Total", "Gap", "Time"])
        self.view.setItemDelegateForColumn(_TOTAL, self._bars)
        self.view.header().setStretchLastSection(False)
        self.view.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.view.header().setToolTip("The mark on a bar is the lower bound, which the gap is counted from.")
        for place, text in _WIDEST_CELLS.items():  # fixed, so that nothing jumps as results come in
            self.view.setColumnWidth(place, self.fontMetrics().horizontalAdvance(text) + 8)
            self.view.headerItem().setTextAlignment(place, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.groups = {title: QTreeWidgetItem(self.view) for title in _GROUPS}
        for title, group in self.groups.items():
            group.setFirstColumnSpanned(True)
            group.setFlags(Qt.ItemFlag.ItemIsEnabled)
            group.setExpanded(title != _OTHERS)
            group.setFont(0, theme.scaled(self.font(), 1))
        self.items: dict[str, QTreeWidgetItem] = {}
        self.note, self.run_button, self.search = (
            theme.Label(tone="quiet", scale=0.9),
            QPushButton("Run It"),
            SearchStrip(session),
        )
        self.setFocusProxy(self.view)
        self.setLayout(column(self.view, row(self.note, self.run_button, grow=self.note), self.search, grow=self.view))
        self.view.currentItemChanged.connect(self._choose)
        self.run_button.clicked.connect(self._run)
        for signal in (session.results_changed, session.selection.plan_changed):
            signal.connect(self._show)

    def _show(self) -> None:
        outcomes, chosen = self._session.outcomes, self._session.outcome
        with QSignalBlocker(self.view):
            if outcomes != self._shown:
                self._shown = outcomes
                self._refill(outcomes)
            if chosen and self.view.currentItem() is not self.items[chosen.strategy]:
                self.view.setCurrentItem(self.items[chosen.strategy])
        self.note.say(self._about(chosen) if chosen else "")
        self.run_button.setVisible(chosen is not None and chosen.plan is None and chosen.applies)

    def _refill(self, outcomes: Sequence[tp.Outcome]) -> None:
        totals = [outcome.plan.total for outcome in outcomes if outcome.plan] or [1]
        longest = max(min(max(totals), _LONGEST_BAR * min(totals)), 1)
        self.items = {}
        for title, group in self.groups.items():
            members = [outcome for outcome in outcomes if _group_of(outcome) == title]
            while group.childCount() > len(members):
                group.takeChild(group.childCount() - 1)
            for place, outcome in enumerate(members):
                self.items[outcome.strategy] = self._filled(
                    group.child(place) or QTreeWidgetItem(group), outcome, longest
                )
            bound = max((outcome.plan.lower_bound for outcome in members if outcome.plan), default=0)
            group.setText(0, f"{title}: at least {tp.format_bytes(bound)}" if bound else f"{title} ({len(members)})")
            group.setHidden(not members)

    def _filled(self, item: QTreeWidgetItem, outcome: tp.Outcome, longest: float) -> QTreeWidgetItem:
        figures, plan = wording.figures(outcome), outcome.plan
        name = outcome.strategy.partition("/")[2] if outcome.applies else outcome.strategy
        cells = (
            f"stock: {name}" if outcome.is_runtime else name,
            figures.total if plan else "out of time",
            figures.gap,
            figures.time,
        )
        tooltip = f"<p>{escape(self._about(outcome))}</p>"
        ink = theme.colour(_TONES[outcome.status]) if outcome.status in _TONES else None
        for place, text in enumerate(cells):
            item.setText(place, text)
            item.setToolTip(place, tooltip)
            item.setData(place, Qt.ItemDataRole.ForegroundRole, ink)
            item.setTextAlignment(
                place,
                Qt.AlignmentFlag.AlignVCenter | (Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft),
            )
        item.setFont(0, theme.scaled(self.font(), 1) if outcome.is_runtime else self.font())
        item.setFirstColumnSpanned(not outcome.applies)
        item.setData(0, _STRATEGY, outcome.strategy)
        item.setData(_TOTAL, _SHARES, [plan.total / longest, plan.lower_bound / longest] if plan else None)
        return item

    def _about(self, outcome: tp.Outcome) -> str:
        problem = self._session.problem
        text = explanation(outcome, tp.TARGETS.get(problem.target if problem else "") or tp.find_target())
        return f"{text} {wording.capitalised(outcome.reason.removesuffix('.'))}." if outcome.reason else text

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item is not None and (strategy := item.data(0, _STRATEGY)):
            self._session.selection.change(strategy=strategy)

    def _run(self) -> None:
        if (outcome := self._session.outcome) and Activity.LOADING not in self._session.activities.progress:
            self._session.run_in_full(outcome)


def _group_of(outcome: tp.Outcome) -> str:
    if not outcome.applies:
        return _OTHERS
    is_of_objects = isinstance(outcome.plan, tp.ObjectPlan) if outcome.plan else outcome.strategy.startswith("objects/")
    return _OBJECTS if is_of_objects else _OFFSETS
