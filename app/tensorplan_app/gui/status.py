"""What is running, and what went wrong."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QProgressBar, QPushButton, QStatusBar

from tensorplan_app.gui.session import Session
from tensorplan_app.gui.theme import Label

_HINT = "Hover to name a tensor. Scroll to zoom, drag to pan, and double-click to see the whole plan."


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.message, self._bar, self.stop_button = QLabel(), QProgressBar(), QPushButton("Stop")
        self.message.setTextFormat(Qt.TextFormat.PlainText)
        self.message.setMinimumWidth(1)
        self.message.setIndent(10)
        self._bar.setFixedSize(160, 10)
        self._bar.setTextVisible(False)
        self.addWidget(self.message, stretch=1)
        self.addPermanentWidget(self._bar)
        self.addPermanentWidget(self.stop_button)
        self.setMinimumHeight(self.sizeHint().height())  # the plots must not jump when the button goes
        self.stop_button.clicked.connect(self._stop)
        session.activity_changed.connect(self._show)
        self._show()

    def _stop(self) -> None:
        self._session.stop()

    def _show(self) -> None:
        progress = next(reversed(self._session.progress.values()), None)
        self._bar.setVisible(progress is not None)
        self.stop_button.setVisible(progress is not None)
        if progress is None:
            self.message.setText(_HINT if self._session.outcomes else "")
            return
        self.message.setText(progress.message)
        self._bar.setRange(0, 0 if progress.fraction is None else 100)
        self._bar.setValue(round(100 * (progress.fraction or 0)))


class ErrorBanner(QFrame):
    """Errors appear in place, above the file that is still open."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.message, dismiss = Label(tone="bad"), QPushButton("Dismiss")
        layout = QHBoxLayout(self)
        layout.addWidget(self.message, stretch=1)
        layout.addWidget(dismiss)
        dismiss.clicked.connect(self.hide)
        session.failed.connect(self._show)
        session.problem_changed.connect(self.hide)
        self.hide()

    def _show(self, message: str) -> None:
        self.message.say(message)
        self.show()
