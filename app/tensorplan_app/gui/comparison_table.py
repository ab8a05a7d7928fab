"""Every strategy side by side, best first. Choosing a row selects its plan."""

from html import escape

from PySide6.QtCore import QEvent, QSignalBlocker, Qt
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

import tensorplan as tp
from tensorplan_app import wording
from tensorplan_app.gui import theme
from tensorplan_app.gui.session import Session

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_WIDEST_CELLS = ("offsets/greedy-by-breadth", "8888 MiB", "Saving", "<0.01%", "888.8 ms")
_CELL_PADDING = 18
_TONES: dict[str, theme.Tone] = {"skipped": "quiet", "unsafe": "bad"}


class ComparisonTable(QTableWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(0, len(wording.COLUMNS))
        self._session = session
        self.setAccessibleName("Strategies")
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self._set_up_columns()
        self.currentCellChanged.connect(self._choose)
        session.problem_changed.connect(self._refill)
        session.outcome_added.connect(self._insert)
        session.selection_changed.connect(self._show_selection)

    def _set_up_columns(self) -> None:
        """Widths are fixed in advance, so that nothing jumps as results come in."""
        widths = [self.fontMetrics().horizontalAdvance(text) + _CELL_PADDING for text in _WIDEST_CELLS]
        for column, title in enumerate(wording.COLUMNS):
            item = QTableWidgetItem(title)
            item.setTextAlignment(_RIGHT if column else _LEFT)
            self.setHorizontalHeaderItem(column, item)
            self.setColumnWidth(column, widths[column])
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setSectionsClickable(False)
        self.horizontalHeader().setHighlightSections(False)
        self.setMinimumWidth(sum(widths) + self.verticalScrollBar().sizeHint().width())

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.rowCount():
            self._refill()
        super().changeEvent(event)

    def _refill(self) -> None:
        with QSignalBlocker(self):
            self.setRowCount(0)
        for row in range(len(self._session.outcomes)):
            self._insert(row)
        self._show_selection()

    def _insert(self, row: int) -> None:
        problem, outcome = self._session.problem, self._session.outcomes[row]
        name = f"{outcome.pool}: {outcome.strategy}" if problem and len(problem.pools) > 1 else outcome.strategy
        with QSignalBlocker(self):
            self.insertRow(row)
        for column, text in enumerate((name, *wording.figures(outcome))):
            self.setItem(row, column, _cell(outcome, text, _RIGHT if column else _LEFT))
        if outcome.plan is None:
            self.setItem(row, 1, _cell(outcome, f"skipped: {outcome.reason}", _LEFT))
            self.setSpan(row, 1, 1, self.columnCount() - 1)

    def _show_selection(self) -> None:
        if self._session.selected is not None:
            with QSignalBlocker(self):
                self.setCurrentCell(self._session.outcomes.index(self._session.selected), 0)

    def _choose(self, row: int) -> None:
        if row >= 0:
            self._session.select(self._session.outcomes[row])


def _cell(outcome: tp.Outcome, text: str, alignment: Qt.AlignmentFlag) -> QTableWidgetItem:
    item = QTableWidgetItem(text)
    item.setTextAlignment(alignment)
    if outcome.status in _TONES:
        item.setForeground(theme.colour(_TONES[outcome.status]))
    if outcome.reason is not None:
        item.setToolTip(f"<p>{escape(outcome.reason)}</p>")
    elif outcome.plan is not None:
        item.setToolTip(f"{outcome.plan.total:,} bytes; the lower bound is {outcome.plan.lower_bound:,}")
    return item
