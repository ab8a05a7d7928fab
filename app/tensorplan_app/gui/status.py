"""What is running, and what went wrong."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QLabel, QProgressBar, QPushButton, QStatusBar

from tensorplan_app.gui.layouts import named, row
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.theme import Label, Tone

_BAR_MILLISECONDS = 50
_HINT = "Click to select, drag over a range, scroll to zoom, and Shift+drag to pan. ? lists the keys."


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._news = session, ""
        self._fraction: float | None = None
        self.message, self.stop_button = QLabel(), QPushButton("Stop")
        self._bar = named(QProgressBar(textVisible=False), "Progress")
        self.message.setTextFormat(Qt.TextFormat.PlainText)
        self.message.setMinimumWidth(1)
        self.message.setIndent(6)
        self._bar.setFixedSize(160, 10)
        self.addWidget(self.message, stretch=1)
        self.addPermanentWidget(self._bar)
        self.addPermanentWidget(self.stop_button)
        self.setMinimumHeight(self.sizeHint().height())  # the plots must not jump when the button goes
        # A bar paints itself at once whenever it is set, which adds up when reports come in a burst.
        self._bar_is_due = QTimer(self, singleShot=True, interval=_BAR_MILLISECONDS)
        self._bar_is_due.timeout.connect(self._move_bar)
        self.stop_button.clicked.connect(self._stop)
        session.activities.changed.connect(self._show)
        self._show()

    def say(self, news: str) -> None:
        """Show a message until the next activity starts."""
        self._news = news
        self._show()

    def _stop(self) -> None:
        self._session.activities.interrupt()

    def _show(self) -> None:
        progress = next(reversed(self._session.activities.progress.values()), None)
        self._bar.setVisible(progress is not None)
        self.stop_button.setVisible(progress is not None)
        if progress is None:
            self.message.setText(self._news or (_HINT if self._session.outcomes else ""))
            return
        self._news = ""
        self.message.setText(progress.message)
        self._fraction = progress.fraction
        if not self._bar_is_due.isActive():
            self._bar_is_due.start()

    def _move_bar(self) -> None:
        self._bar.setRange(0, 0 if self._fraction is None else 100)
        self._bar.setValue(round(100 * (self._fraction or 0)))


class Banner(QFrame):
    """Errors and notices appear in place, above the file that is still open."""

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.message, self.button, dismiss = Label(), QPushButton(), QPushButton("Dismiss")
        self._act: Callable[[], object] = self.hide
        self.setLayout(row(self.message, self.button, dismiss, grow=self.message, margin=6))
        self.button.clicked.connect(self._accept)
        dismiss.clicked.connect(self.hide)
        self.hide()

    def complain(self, error: object) -> None:
        self.say(str(error), "bad")

    def say(self, text: str, tone: Tone = "caution", offer: tuple[str, Callable[[], object]] | None = None) -> None:
        self.message.say(text, tone)
        self.button.setVisible(offer is not None)
        if offer is not None:
            self.button.setText(offer[0])
            self._act = offer[1]
        self.show()

    def _accept(self) -> None:
        self.hide()
        self._act()
