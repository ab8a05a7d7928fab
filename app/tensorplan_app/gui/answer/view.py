"""The headline, one sentence, the bar of the need, and the remedies."""

from collections.abc import Callable

from PySide6.QtWidgets import QPushButton, QWidget

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.answer.need_bar import NeedBar
from tensorplan_app.gui.answer.offers import Offers
from tensorplan_app.gui.layouts import column, row
from tensorplan_app.gui.legend import Legend
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report import need, summary


class Answer(QWidget):
    def __init__(self, session: Session, offers: Offers, show_notes: Callable[[], None]) -> None:
        super().__init__()
        self._session, self.offers = session, offers
        self.headline, self.caveat = theme.OneLine(scale=1.35), theme.OneLine()
        self.bar, self.legend, self.notes_button = NeedBar(), Legend("The parts"), QPushButton()
        self.notes_button.clicked.connect(show_notes)
        words = column(self.headline, self.caveat)
        words.setSpacing(0)
        top, figures = row(words, self.notes_button), column(self.bar, self.legend)
        top.setStretch(0, 1)
        figures.setSpacing(0)
        whole = column(top, figures, offers)
        whole.setSpacing(3)
        self.setLayout(whole)
        session.results_changed.connect(self._show)

    def _show(self) -> None:
        session, current, answer = self._session, self._session.current, self._session.answer
        if current is None:
            return
        warnings = (answer or current).problem.notices
        self.notes_button.setText(f"{len(warnings)} Warning{'s' if len(warnings) > 1 else ''}" if warnings else "Notes")
        text, tone = summary.headline(answer) if answer else (f"Planning {current.document.path.name}…", "plain")
        self.headline.say(
            f"With {session.plan.strategy}, {text}" if session.is_selection_judged and session.plan else text, tone
        )
        if answer and answer.problems:
            self.caveat.say(summary.failure(answer), tone)
        else:
            self.caveat.say(warnings[0].message if warnings else _headroom(answer), "quiet")
        if answer:
            for figures in (self.bar, self.legend, self.offers):
                figures.setVisible(answer.verdict != "cannot-run")
        needs, limit = (need.needs(answer), need.limit(answer)) if answer else ([], None)
        self.bar.show_needs(needs, limit, session.needed_before)
        judged = next((need.parts for need in needs if need.is_judged), {})
        entries = {
            f"{name} {tp.format_bytes(judged.get(name, 0))}": colour for name, colour in self.bar.colours.items()
        }
        if needs and answer and limit is not None:
            entries[f"{'Budget' if limit == answer.budget else 'Device memory'} {tp.format_bytes(limit)}"] = (
                theme.colour("bad").name()
            )
        self.legend.show_entries(entries)


def _headroom(answer: tp.Comparison | None) -> str:
    if answer is None or answer.verdict == "cannot-run":
        return ""
    return (
        "Type a budget to get a verdict." if answer.headroom is None else f"{tp.format_bytes(answer.headroom)} is left."
    )
