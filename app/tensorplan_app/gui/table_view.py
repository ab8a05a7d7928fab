"""A sortable table of a Table. It holds no item for a row, so a million cost nothing to show."""

from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QApplication, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from tensorplan_app.gui import theme
from tensorplan_app.report.tables import Table

Index = QModelIndex | QPersistentModelIndex

_ROOT = QModelIndex()
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_CELL_PADDING, _GAP = 18, "\N{EN SPACE}"
_ROWS_MEASURED = 50


class TableModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.table, self.order = Table("", []), np.arange(0)  # the table's rows, as shown
        self._sorting = -1, Qt.SortOrder.AscendingOrder
        self.lit: NDArray[np.bool_] | None = None  # for each row, whether a search has found it
        self._tint = theme.match_tint()

    def show_table(self, table: Table) -> None:
        self.beginResetModel()
        self.table, self.order = table, np.arange(table.length)
        place, direction = self._sorting
        if 0 <= place < len(table.columns):
            cells = table.columns[place].cells
            ranked = np.argsort(cells, kind="stable") if isinstance(cells, np.ndarray) else _by_text(list(cells))
            self.order = ranked if direction == Qt.SortOrder.AscendingOrder else ranked[::-1]
        if self.lit is not None and len(self.lit) == table.length:
            self.order = np.concatenate([self.order[self.lit[self.order]], self.order[~self.lit[self.order]]])
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting = column, order
        self.show_table(self.table)

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.order)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.table.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical or section >= len(self.table.columns):
            return None
        own = self.table.columns[section]
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _RIGHT if own.is_numeric else _LEFT
        return own.title if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in _ROLES:
            return None
        own, row = self.table.columns[index.column()], int(self.order[index.row()])
        if role == _ROLES[0]:
            return own.text(row)
        if role == _ROLES[3]:
            return self._tint if self.lit is not None and row < len(self.lit) and self.lit[row] else None
        if role == _ROLES[1]:
            return _RIGHT if own.is_numeric else _LEFT
        exact = own.text(row, exact=True)
        return exact and f"<p>{escape(exact)}{' bytes' if own.is_bytes else ''}</p>"


_ROLES = tuple(
    map(
        int,
        (
            Qt.ItemDataRole.DisplayRole,
            Qt.ItemDataRole.TextAlignmentRole,
            Qt.ItemDataRole.ToolTipRole,
            Qt.ItemDataRole.BackgroundRole,
        ),
    )
)


def _by_text(cells: list[str]) -> np.ndarray[Any, Any]:
    return np.array(sorted(range(len(cells)), key=cells.__getitem__), np.int64)


class _Cells(QStyledItemDelegate):
    """Keeps a number clear of the text in the next column."""

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        if option.displayAlignment & Qt.AlignmentFlag.AlignRight:
            option.text += _GAP


class TableView(QTableView):
    chosen = Signal(int)  # by the user: a row of the table

    def __init__(self, accessible_name: str, model: TableModel | None = None) -> None:
        super().__init__()
        self.rows = model or TableModel()
        self.marked: int | None = None
        self._is_marking, self._least_first = False, 0
        self.setModel(self.rows)
        self.setAccessibleName(accessible_name)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        for switch in (self.setTabKeyNavigation, self.setShowGrid, self.setWordWrap):
            switch(False)
        self.setAlternatingRowColors(True)
        self.setItemDelegate(_Cells(self))
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.selectionModel().selectionChanged.connect(self._choose)
        self.rows.modelReset.connect(self._restore_mark)

    def light(self, lit: NDArray[np.bool_] | None) -> None:
        """Light these rows, and put them first."""
        if lit is not None or self.rows.lit is not None:
            self.rows.lit = lit
            self.rows.show_table(self.rows.table)
            if lit is not None:
                self.scrollToTop()

    def show_table(self, table: Table) -> None:
        """The first column takes the room that the others leave."""
        self.rows.show_table(table)
        sample = range(
            table.length - 1, -1, -max(table.length // _ROWS_MEASURED, 1)
        )  # the last has the longest numbers
        advance = self.fontMetrics().horizontalAdvance
        widest = max((advance(own.text(row)) for own in table.columns[:1] for row in sample), default=0) + _CELL_PADDING
        self._least_first = min(max(widest, advance("8" * 9)), advance("8" * 28))
        for place, own in enumerate(table.columns[1:], start=1):
            texts = {own.title, "888 MiB"} if own.is_bytes else {own.title, *map(own.text, sample)}
            self.setColumnWidth(
                place, max(map(self.fontMetrics().horizontalAdvance, texts)) + _CELL_PADDING + 6 * own.is_bytes
            )
        self._widen_first_column()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._widen_first_column()

    def _widen_first_column(self) -> None:
        """It stays readable where there are more columns than fit, and the table then scrolls."""
        others = sum(map(self.columnWidth, range(1, self.rows.columnCount())))
        self.setColumnWidth(
            0, max(self.viewport().width() - others, min(self._least_first, self.viewport().width() * 2 // 5))
        )

    def mark(self, row: int | None) -> None:
        """Show a row as selected, without sending `chosen`."""
        self.marked, self._is_marking = row, True
        places = np.flatnonzero(self.rows.order == row)
        if len(places):
            self.setCurrentIndex(self.rows.index(int(places[0]), max(self.currentIndex().column(), 0)))
        else:
            self.clearSelection()
        self._is_marking = False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy) and self.marked is not None:
            cells = (own.text(self.marked, exact=True) for own in self.rows.table.columns)
            QApplication.clipboard().setText("\t".join(cells))
        else:
            super().keyPressEvent(event)

    def _restore_mark(self) -> None:
        self.mark(self.marked)

    def _choose(self) -> None:
        if not self._is_marking and (indices := self.selectedIndexes()):
            self.marked = int(self.rows.order[indices[0].row()])
            self.chosen.emit(self.marked)
