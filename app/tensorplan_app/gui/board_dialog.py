"""The list of boards, to search and choose from."""

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QWidget

import tensorplan as tp
from tensorplan_app.gui.layouts import column, dialog_buttons, named
from tensorplan_app.gui.table_view import TableView
from tensorplan_app.gui.theme import Label
from tensorplan_app.report.tables import Column, Table, bytes_column


class BoardDialog(QDialog):
    answered = Signal(object)  # a board's id, or None for no board

    def __init__(self, parent: QWidget, chosen: str | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Which board?")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._listed: list[tp.Board] = []
        self.search = named(QLineEdit(placeholderText="Find a board or a core"), "Find a board")
        self.table, self.remark = TableView("Boards"), Label(tone="quiet")
        buttons = dialog_buttons(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.none_button = buttons.addButton("No Board", QDialogButtonBox.ButtonRole.ResetRole)
        self.none_button.setVisible(chosen is not None)
        self.setLayout(column(self.search, self.table, self.remark, buttons, margin=12))
        self.resize(self.screen().availableSize().boundedTo(QSize(620, 520)))
        self.search.textChanged.connect(self._list)
        self.table.doubleClicked.connect(self._answer)
        self.none_button.clicked.connect(self._answer_none)
        buttons.accepted.connect(self._answer)
        buttons.rejected.connect(self.reject)
        self._list()
        self.table.mark(next((row for row, board in enumerate(self._listed) if board.id == chosen), 0))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The arrow keys move in the list while the search has the focus."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down) and self.search.hasFocus():
            self.table.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _list(self) -> None:
        words = self.search.text().casefold().split()
        texts = {board: f"{board.name} {board.id} {board.mcu} {board.npu or ''}".casefold() for board in tp.boards()}
        self._listed = boards = [board for board, text in texts.items() if all(word in text for word in words)]
        columns = [Column("Board", [board.name for board in boards]), Column("Core", [board.mcu for board in boards])]
        columns += (
            bytes_column(title, np.array([getattr(board, title.lower()) for board in boards]))
            for title in ("RAM", "Flash")
        )
        self.table.show_table(Table("Boards", columns))
        self.table.mark(0 if boards else None)
        self.remark.say(
            "The firmware needs its own share of the RAM and the flash."
            if boards
            else "No board matches. Choose TFLite Micro and a core instead, and type a budget."
        )

    def _answer(self) -> None:
        if self.table.marked is not None:
            self.answered.emit(self._listed[self.table.marked].id)
            self.accept()

    def _answer_none(self) -> None:
        self.answered.emit(None)
        self.accept()
