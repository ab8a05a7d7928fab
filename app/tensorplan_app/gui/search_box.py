"""The one search box. What it finds lights up in every view."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.layouts import row
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report.search import Query

_HINT = (
    "A name, an operator, a module, a shape such as 1500x1500 or a size such as >1MiB, or several of them.\n"
    "Enter goes to the next match, and Shift+Enter to the one before."
)


class SearchBox(QLineEdit):
    def __init__(self, session: Session) -> None:
        super().__init__(placeholderText="Find: softmax, layer 2, 56x56, >1MiB")
        self._session = session
        self._place: int | None = None  # of the match that was stepped to
        self.count = theme.Label(scale=0.9)
        self.count.setWordWrap(False)
        self.count.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setLayout(row(None, self.count, margin=3))
        self.setAccessibleName("Find")
        self.setToolTip(_HINT)
        self.textChanged.connect(self._find)
        session.opened.connect(self._start_over)
        session.selection.pool_changed.connect(self._find_again)

    def take_focus(self) -> None:
        self.setFocus()
        self.selectAll()

    def step(self, direction: int) -> None:
        session, matches = self._session, self._session.selection.matches
        if not (matches and matches.total and session.current):
            return
        place = min(direction, 0) if self._place is None else self._place + direction
        hit = session.current.finder.hit(matches, place % matches.total)
        if hit.pool is not None:
            session.select_pool(hit.pool)
        session.selection.change(tensor=hit.record, task=hit.task, operator=hit.operator)
        self._place = place % matches.total
        self._say(f"{self._place + 1:,} of {matches.total:,}")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)

    def _start_over(self, is_same_file: bool) -> None:
        if not is_same_file:
            self.clear()

    def _find_again(self) -> None:
        if self.text() and self._session.selection.matches is None:
            self._find()

    def _find(self) -> None:
        current, matches, self._place = self._session.current, None, None
        try:
            query = Query.of(self.text())
        except tp.InputError:
            self._say("Not a size", "bad")
        else:
            if current and any(query):
                matches = current.finder.find(query)
            if matches is None or matches.total:
                self._say(f"{matches.total:,} match{'' if matches.total == 1 else 'es'}" if matches else "")
            else:
                self._say("No match", "bad")
        self._session.selection.light(matches if matches and matches.total else None)

    def _say(self, text: str, tone: theme.Tone = "quiet") -> None:
        self.count.say(text, tone)
        self.setTextMargins(0, 0, self.count.sizeHint().width() + 4 if text else 0, 0)
