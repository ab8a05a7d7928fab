"""The editor of a record file."""

from itertools import accumulate

from PySide6.QtCore import QEvent, QModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import QApplication, QHeaderView, QLineEdit, QPushButton, QTableView, QWidget

from tensorplan_app.gui.layouts import column, named, row
from tensorplan_app.gui.state.record_edits import RecordEdits
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.theme import Label


class _Grid(QTableView):
    def event(self, event: QEvent) -> bool:
        """A typed character starts editing, so the timeline's one-key shortcuts must not take it."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            is_command = event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier)
            if event.text() and event.text().isprintable() and not is_command:
                event.accept()
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Delete and Backspace are for rows only if whole rows are selected. On a cell they start typing it afresh."""
        if event.key() not in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            super().keyPressEvent(event)
        elif self.selectionModel().selectedRows():
            event.ignore()
        elif self.currentIndex().isValid():
            self.edit(self.currentIndex())
            if isinstance(field := self.indexWidget(self.currentIndex()), QLineEdit):
                field.clear()


class RecordsPanel(QWidget):
    def __init__(self, session: Session, edits: RecordEdits) -> None:
        super().__init__()
        self._session = session
        self._edits, self.view = edits, named(_Grid(), "Records")
        self.view.setTabKeyNavigation(False)
        self.view.setModel(edits)
        self.view.verticalHeader().setMinimumSectionSize(1)
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.view.horizontalHeader().setDefaultSectionSize(self.fontMetrics().horizontalAdvance("8" * 8))
        self.add_button, self.delete_button = QPushButton("Add"), QPushButton("Delete")
        hint = Label("Type or paste. The last task is included.", "quiet", 0.9)
        self.setLayout(column(self.view, row(hint, self.add_button, self.delete_button, grow=hint)))
        self.setFocusProxy(self.view)
        self.add_button.clicked.connect(self._add)
        self.delete_button.clicked.connect(self._delete)
        edits.started_over.connect(self._attach)
        session.selection.focus_changed.connect(self._follow)
        self.view.clicked.connect(self._choose)

    def _first_rows(self) -> dict[str, int]:
        """The pools' records follow each other. While an edit is not yet planned, rows and records do not match."""
        pools = self._session.current.problem.pools if self._session.current else ()
        starts = [0, *accumulate(len(pool.records) for pool in pools)]
        return (
            dict(zip((pool.name for pool in pools), starts, strict=False))
            if starts[-1] == self._edits.rowCount()
            else {}
        )

    def _follow(self) -> None:
        now, starts = self._session.selection.now, self._first_rows()
        if now.tensor is not None and now.pool in starts and not self.view.isAncestorOf(self.window().focusWidget()):
            self.view.selectRow(starts[now.pool] + now.tensor)

    def _choose(self, index: QModelIndex) -> None:
        earlier = [(pool, start) for pool, start in self._first_rows().items() if start <= index.row()]
        for pool, start in earlier[-1:]:
            self._session.select_pool(pool, index.row() - start)

    def paste(self) -> None:
        current = self.view.currentIndex()
        place = (current.row(), current.column()) if current.isValid() else (self._edits.rowCount(), 0)
        self._edits.paste(QApplication.clipboard().text(), *place)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Delete) or event.key() == Qt.Key.Key_Backspace:
            self._delete()
        else:
            super().keyPressEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        self._attach()

    def _attach(self) -> None:
        """Build the grid once the editor is visible."""
        if self.isVisible() and self._edits.is_editable:
            self._edits.make_grid()
            self.view.horizontalHeader().setMinimumSectionSize(self.view.horizontalHeader().defaultSectionSize())
            self.view.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            self._follow()

    def _add(self) -> None:
        current = self.view.currentIndex()
        place = current.row() if current.isValid() else self._edits.rowCount() - 1
        self._edits.duplicate_row(place)
        self.view.setCurrentIndex(self._edits.index(place + 1, 0))

    def _delete(self) -> None:
        if rows := {index.row() for index in self.view.selectedIndexes()}:
            self._edits.remove_rows(rows)
