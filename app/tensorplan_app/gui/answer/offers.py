"""Under the answer: what to do next, each a button. At first, that is to say where the model will run."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import NamedTuple

from PySide6.QtCore import QSize
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QPushButton, QSizePolicy, QWidget

import tensorplan as tp
from tensorplan_app.common.settings import targets_for
from tensorplan_app.gui import theme
from tensorplan_app.gui.layouts import GAP, wrapped
from tensorplan_app.gui.state.fitting import Fitting
from tensorplan_app.gui.state.preferences import Preferences
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report import verdict_words, wording
from tensorplan_app.report.remedies import Remedy, time_cost

_VERBS = {
    "export": "Export the Plan…",
    "fit": "Make It Fit",
    "quantised-io": "Use Integer Inputs and Outputs",
    "overlap": "Use Overlap",
    "fp16": "Use fp16",
    "mcu": "Use a 32-bit Core",
}

_Offer = tuple[str, Callable[[], object]]  # a tooltip, and what it does


class Dialogs(NamedTuple):
    """What the offers need that asks the user more."""

    export_model: Callable[[], None]
    save_rewrite: Callable[[], None]
    choose_board: Callable[[], None]


class Offers(QWidget):
    def __init__(self, session: Session, fitting: Fitting, preferences: Preferences, dialogs: Dialogs) -> None:
        super().__init__()
        self._session, self._fitting, self._preferences, self._dialogs = session, fitting, preferences, dialogs
        self.question, self.buttons = theme.Label(tone="accent", scale=1), dict[str, QPushButton]()
        self.question.setWordWrap(False)
        self.question.setParent(self)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._line = QPushButton("0").sizeHint().height()
        self._offers: dict[str, _Offer] = {}
        for signal in (session.results_changed, fitting.changed):
            signal.connect(self._show)
        self._wrap()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._wrap()

    def _show(self) -> None:
        question, self._offers = self._next_steps()
        self.question.say(question)
        if list(self._offers) != list(self.buttons):
            self._rebuild()
        self._wrap()

    def _next_steps(self) -> tuple[str, dict[str, _Offer]]:
        session, current, picked = self._session, self._session.current, self._fitting.picked
        if current is None:
            return "", {}
        if picked and picked.steps:
            other = "Show the Original" if session.is_preview else "Show the Rewrite"
            return "", {
                "Save the Model…": ("Check the rewrite's values, write it and open it", self._dialogs.save_rewrite),
                other: ("Or press O", self._fitting.switch),
                "Discard the Rewrite": ("", self._fitting.close),
            }
        if session.is_stopped:
            return "", {"Plan Again": ("", session.plan_again)}
        if session.is_selection_judged:
            return "", {"Back to the Best Plan": ("", partial(session.selection.change, strategy=None))}
        if current.graph and not current.settings.target and current.problem.target == tp.find_target().name:
            return "Where will this model run?", self._places(current.problem)
        return "", {} if session.answer and session.answer.verdict == "cannot-run" else self._remedies(current.problem)

    def _places(self, problem: tp.Problem) -> dict[str, _Offer]:
        offers: dict[str, _Offer] = {}
        suffix = problem.model_suffix
        for target in sorted(targets_for(suffix), key=lambda own: (own is tp.find_target(), suffix in own.converts)):
            if "board" in target.options:
                offers["A board…"] = "Choose from a list", self._dialogs.choose_board
            offers[target.place or target.title] = f"Plan for: {target.title}", partial(self._choose, target.name)
        return offers

    def _choose(self, target: str) -> None:
        self._preferences.set(target=target, board="")
        self._session.change(target=target)

    def _remedies(self, problem: tp.Problem) -> dict[str, _Offer]:
        session = self._session
        found = sorted(session.remedies, key=lambda remedy: not remedy.fits)
        offers = {_text(own): (_hint(own), self._action(own)) for own in found}
        if problem.outline and all(remedy.name != "fit" for remedy in found):
            verb = "Make It Smaller" if session.answer and session.answer.fits else _VERBS["fit"]
            offers[verb] = "Rewrite the model so that it needs less", self._fitting.start
        if session.answer and verdict_words.weights_beyond_the_limit(session.answer):
            offers["Count the Weights"] = "As if they were copied to RAM", partial(session.change, count_weights=True)
        return offers

    def _action(self, remedy: Remedy) -> Callable[[], object]:
        if remedy.fit:
            return partial(self._fitting.start, quantised_io=remedy.name == "quantised-io", promised=remedy.fit)
        if remedy.settings:  # its figure is for our plan
            return partial(self._session.change, **remedy.settings, as_is=False)
        return self._dialogs.export_model

    def _rebuild(self) -> None:
        for button in self.buttons.values():
            if button.hasFocus():
                self.setFocus()  # or a text field would get it, and the next key with it
            button.hide()
            button.deleteLater()
        self.buttons = {text: QPushButton(text, self) for text in self._offers}
        for text, button in self.buttons.items():
            button.setToolTip(self._offers[text][0])
            button.clicked.connect(partial(self._take, text))
            button.show()

    def _wrap(self) -> None:
        widgets = [*([self.question] if self.question.text() else []), *self.buttons.values()]
        places = wrapped([QSize(own.sizeHint().width(), self._line) for own in widgets], self.width(), QSize(GAP, 3))
        for widget, place in zip(widgets, places, strict=True):
            widget.setGeometry(place)
        self.setFixedHeight(max([self._line, *(place.bottom() + 1 for place in places)]))

    def _take(self, text: str, _checked: bool = False) -> None:
        self._offers[text][1]()


def _hint(remedy: Remedy) -> str:
    lines = [
        f"It would need {wording.size(remedy.needed)}.",
        *([f"In your code: {remedy.code}"] if remedy.code else []),
    ]
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def _text(remedy: Remedy) -> str:
    label = f"{_VERBS.get(remedy.name, remedy.title)}  →  {tp.format_bytes(remedy.needed)}"
    time = f"{time_cost(remedy).replace('times', 'times the')} time" if remedy.time_ratio else ""
    return ", ".join(filter(None, (label, "fits" if remedy.fits else "", time)))
