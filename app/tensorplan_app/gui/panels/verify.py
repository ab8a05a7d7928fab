"""The Verify button, and the device's verdict. A problem selects its tensor."""

from PySide6.QtWidgets import QLabel, QProgressBar, QPushButton, QWidget

from tensorplan_app.gui.findings import findings
from tensorplan_app.gui.layouts import column, named, row
from tensorplan_app.gui.linked_text import LinkedText, Styled
from tensorplan_app.gui.run_on_box import RunOnBox
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.preferences import Preferences
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.theme import Label
from tensorplan_app.report import summary, wording

_INVITATION = (
    "Verify allocates the selected plan on an OpenCL device, writes every byte, and replays the tasks. "
    "A model is started in its own runtime instead, if that is installed."
)


class VerifyPanel(QWidget):
    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__()
        self._session = session
        self.title, self.button, self.details = Label("Not verified", scale=1.15), QPushButton(), LinkedText("Verdict")
        self.bar = named(QProgressBar(textVisible=False), "Progress of the verification")
        self.bar.setMaximumHeight(8)
        self.run_on = RunOnBox(session, preferences)
        choice = row(QLabel("Run on"), self.run_on, self.button, grow=self.run_on)
        self.setLayout(column(choice, self.title, self.bar, self.details, margin=2))
        self.setFocusProxy(self.button)
        self.button.clicked.connect(self._verify_or_cancel)
        changes = (session.results_changed, session.verdict_changed, session.activities.changed)
        for signal in (session.selection.plan_changed, *changes):
            signal.connect(self._show)
        self._show()

    def _verify_or_cancel(self) -> None:
        self._session.activities.toggle(Activity.VERIFYING, self._session.verify)

    def _show(self) -> None:
        session = self._session
        progress, verdict = session.activities.progress.get(Activity.VERIFYING), session.verdict
        self.button.setText("Cancel" if progress else "Verify")
        self.button.setEnabled(bool(session.plans))
        self.bar.setVisible(progress is not None)
        if progress:
            self.title.say("Verifying…", "plain")
            self.bar.setValue(round(100 * (progress.fraction or 0)))
            self.details.say([[progress.message]])
        elif verdict:
            self.title.say(wording.verdict_title(verdict), summary.tone_of(verdict.verdict))
            self.details.say(
                [
                    *findings(session, verdict.findings),
                    *(
                        [sentence]
                        for sentence in (wording.where_it_ran(verdict), *wording.verdict_remarks(verdict))
                        if sentence
                    ),
                ]
            )
        else:
            self.title.say("Not verified", "plain")
            self.details.say([[Styled(_INVITATION, "quiet")]])
