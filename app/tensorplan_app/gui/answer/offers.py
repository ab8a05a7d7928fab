"""Under the answer: the remedies, each a button. Until a target is chosen, the question where the model will run."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtWidgets import QPushButton, QSizePolicy, QWidget

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.layouts import row
from tensorplan_app.gui.state.preferences import Preferences
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report import wording
from tensorplan_app.report.remedies import Remedy

_VERBS = {
    "export": "Export the Plan…",
    "fit": "Make It Fit…",
    "quantised-io": "Use Integer Inputs and Outputs…",
    "overlap": "Use Overlap",
    "fp16": "Use fp16",
    "mcu": "Use a 32-bit Core",
}

_Offer = tuple[str, Callable[[], object]]  # a tooltip, and what it does


class Offers(QWidget):
    """`commands` has what the remedies do that are no mere setting, by their names."""

    def __init__(
        self, session: Session, preferences: Preferences, commands: Mapping[str, Callable[[], object]]
    ) -> None:
        super().__init__()
        self._session, self._preferences, self._commands = session, preferences, commands
        self.question, self.buttons = theme.Label(tone="accent", scale=1), dict[str, QPushButton]()
        self.question.setWordWrap(False)
        self._row = row(self.question, None)
        self.setLayout(self._row)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(QPushButton("0").sizeHint().height())
        self._offers: dict[str, _Offer] = {}
        session.results_changed.connect(self._show)

    def _show(self) -> None:
        current = self._session.current
        is_model = current is not None and current.problem.outline is not None
        asks = (
            is_model
            and current is not None
            and not current.settings.target
            and current.settings.model_target is tp.find_target()
        )
        self.question.say("Where will this model run?" if asks else "")
        self.question.setMinimumWidth(self.question.sizeHint().width())
        self._offers = self._places() if asks else self._remedies(is_model)
        if list(self._offers) != list(self.buttons):
            self._rebuild()

    def _places(self) -> dict[str, _Offer]:
        targets = sorted(
            (target for target in tp.TARGETS.values() if target.place), key=lambda target: target is tp.find_target()
        )
        return {target.place: (f"Plan for: {target.title}", partial(self._choose, target.name)) for target in targets}

    def _choose(self, target: str) -> None:
        self._preferences.set(target=target)
        self._session.change(target=target)

    def _remedies(self, is_model: bool) -> dict[str, _Offer]:
        offers = {
            _text(remedy): (f"It would need {wording.size(remedy.needed)}", self._action(remedy))
            for remedy in self._session.remedies
        }
        if is_model and all(remedy.name != "fit" for remedy in self._session.remedies):
            offers[_VERBS["fit"]] = "Rewrite the model so that it needs less", self._commands["fit"]
        if self._session.is_selection_judged:
            offers = {"Back to the Best Plan": ("", partial(self._session.selection.change, strategy=None))}
        return offers

    def _action(self, remedy: Remedy) -> Callable[[], object]:
        return partial(self._session.change, **remedy.settings) if remedy.settings else self._commands[remedy.name]

    def _rebuild(self) -> None:
        for button in self.buttons.values():
            button.hide()
            button.deleteLater()
        self.buttons = {text: QPushButton(text) for text in self._offers}
        for text, button in self.buttons.items():
            button.setToolTip(self._offers[text][0])
            button.clicked.connect(partial(self._take, text))
            self._row.insertWidget(self._row.count() - 1, button)

    def _take(self, text: str, _checked: bool = False) -> None:
        self._offers[text][1]()


def _text(remedy: Remedy) -> str:
    label = f"{_VERBS.get(remedy.name, remedy.title)}  →  {tp.format_bytes(remedy.needed)}"
    return f"{label}, fits" if remedy.fits else label
