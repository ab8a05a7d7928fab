"""What the window shows before a file is open."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QKeyEvent, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QCommandLinkButton, QLabel, QPushButton, QVBoxLayout, QWidget

from tensorplan_app.gui.layouts import column, row
from tensorplan_app.gui.theme import Label, paint_focus
from tensorplan_app.report import wording
from tensorplan_resources import EXAMPLES, ICON

_ABOUT_EXAMPLES = (
    "An image classifier, too large for its board",
    "Skip connections that break a budget",
    "A compiler's record file",
)
_MOST_RECENT = 5
_LIST_WIDTH = 340


class _Entry(QCommandLinkButton):
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        paint_focus(self, self.hasFocus())


class _OpenButton(QPushButton):
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        paint_focus(self, self.hasFocus())


class Welcome(QWidget):
    def __init__(
        self,
        ask_for_file: Callable[[], None],
        open_file: Callable[[Path], None],
        open_example: Callable[[Path], None],
        recent: Iterable[Path],
    ) -> None:
        super().__init__()
        icon, self.open_button = QLabel(), _OpenButton("Open a File…")
        icon.setPixmap(QIcon(str(ICON)).pixmap(64))
        self.open_button.clicked.connect(ask_for_file)
        labels = (
            icon,
            Label("Drop a model or a record file here", scale=1.8),
            Label("A .tflite, .onnx or .pte model, a table of tensor usage records, or a saved plan.", "quiet"),
        )
        keys = Label("Ctrl+O opens a file. Ctrl+V takes records from a spreadsheet. ? lists the keys.", "quiet", 0.9)
        for label in (*labels, keys):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        lists = [self._list("Examples", zip(EXAMPLES, _ABOUT_EXAMPLES, strict=True), open_example)]
        if files := list(recent)[:_MOST_RECENT]:
            lists.append(
                self._list("Recent", ((path, wording.short(str(path.parent), 40)) for path in files), open_file)
            )
        layout = column(
            None, *labels, row(None, self.open_button, None), row(None, *lists, None, margin=16), keys, None
        )
        layout.setSpacing(10)
        self.setLayout(layout)

    def _list(self, title: str, files: Iterable[tuple[Path, str]], open_file: Callable[[Path], None]) -> QVBoxLayout:
        layout = QVBoxLayout()
        layout.setSpacing(0)
        layout.addWidget(Label(title, "quiet", 1.0))
        for path, about in files:
            button = _Entry(wording.short(path.name).replace("&", "&&"), about)
            button.setIcon(QIcon())
            button.setIconSize(button.iconSize() * 0)
            button.setFixedSize(_LIST_WIDTH, round(3.6 * self.fontMetrics().height()))
            button.clicked.connect(partial(_open, open_file, path))
            layout.addWidget(button)
        layout.addStretch()
        return layout

    def showEvent(self, event: QShowEvent) -> None:
        self.open_button.setFocus(Qt.FocusReason.TabFocusReason)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Outside a dialog, a button takes only the space bar."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(
            button := self.focusWidget(), QPushButton
        ):
            button.click()
        else:
            super().keyPressEvent(event)


def _open(open_file: Callable[[Path], None], path: Path, _checked: bool = False) -> None:
    open_file(path)
