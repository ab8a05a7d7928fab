"""The Verify button and the device's verdict."""

from PySide6.QtWidgets import QFrame, QHBoxLayout, QPlainTextEdit, QPushButton, QVBoxLayout

from tensorplan_app import wording
from tensorplan_app.gui.session import Activity, Session
from tensorplan_app.gui.theme import Label, Tone

_TONES: dict[str, Tone] = {"fits": "good", "unknown": "caution"}
_INVITATION = "Verify allocates the selected plan on an OpenCL device, writes every byte, and replays the tasks."
_DETAIL_LINES = 6


class VerifyPanel(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.title, self.button = Label("Not verified", scale=1.2), QPushButton()
        self.details = QPlainTextEdit(readOnly=True)
        self.details.setAccessibleName("Verdict")
        self.details.setFrameShape(QFrame.Shape.NoFrame)
        self.details.viewport().setAutoFillBackground(False)
        self.details.document().setDocumentMargin(0)
        self.details.setFixedHeight(_DETAIL_LINES * (self.fontMetrics().lineSpacing() + 1) + 2)
        top = QHBoxLayout()
        top.addWidget(self.title, stretch=1)
        top.addWidget(self.button)
        layout = QVBoxLayout(self)
        layout.addLayout(top)
        layout.addWidget(self.details)
        self.button.clicked.connect(self._verify_or_cancel)
        for signal in (session.selection_changed, session.verdict_changed, session.activity_changed):
            signal.connect(self._show)
        self._show()

    def _verify_or_cancel(self) -> None:
        if Activity.VERIFYING in self._session.progress:
            self._session.stop(Activity.VERIFYING)
        else:
            self._session.verify()

    def _show(self) -> None:
        selected, verdict = self._session.selected, self._session.verdict
        progress = self._session.progress.get(Activity.VERIFYING)
        self.button.setText("Cancel" if progress else "&Verify")
        self.button.setEnabled(selected is not None and selected.plan is not None)
        if progress:
            self.title.say("Verifying…", "plain")
            details = progress.message
        elif verdict:
            self.title.say(wording.verdict_title(verdict), _TONES.get(verdict.verdict, "bad"))
            details = "\n".join([*verdict.problems, *wording.verdict_remarks(verdict)])
        else:
            self.title.say("Not verified", "plain")
            details = _INVITATION
        if details != self.details.toPlainText():  # setting it again would lose the reader's place
            self.details.setPlainText(details)
