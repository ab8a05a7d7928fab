"""What the window shows before a file is open."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from tensorplan_app.gui.theme import Label


class Welcome(QWidget):
    def __init__(self, open_file: QAction, examples: Sequence[QAction]) -> None:
        super().__init__()
        layout = QVBoxLayout(self)
        layout.setSpacing(12)
        layout.addStretch(2)
        layout.addWidget(_centred(Label("Drop a model or a record file here", scale=1.8)))
        layout.addWidget(_centred(Label("A .tflite model, a .csv of tensor usage records, or a saved plan.", "quiet")))
        layout.addLayout(_buttons([open_file]))
        layout.addSpacing(24)
        layout.addWidget(_centred(Label("Or try an example:", "quiet")))
        layout.addLayout(_buttons(examples))
        layout.addStretch(3)


def _centred(label: Label) -> Label:
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return label


def _buttons(actions: Sequence[QAction]) -> QHBoxLayout:
    row = QHBoxLayout()
    row.addStretch()
    for action in actions:
        button = QPushButton(action.text())
        button.clicked.connect(action.trigger)
        row.addWidget(button)
    row.addStretch()
    return row
