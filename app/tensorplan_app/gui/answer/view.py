"""The headline, one sentence, the bar of the need, and the remedies."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QPushButton, QWidget

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.answer.need_bar import NeedBar
from tensorplan_app.gui.answer.offers import Offers
from tensorplan_app.gui.layouts import column, row
from tensorplan_app.gui.legend import Legend
from tensorplan_app.gui.state.session import Session
from tensorplan_app.pictures.need_bars import legend_of
from tensorplan_app.report import summary, verdict_words, wording


class Answer(QWidget):
    def __init__(self, session: Session, offers: Offers, search: QWidget, show_notes: Callable[[], None]) -> None:
        super().__init__()
        self._session, self.offers, self._search = session, offers, search
        self.headline, self.caveat = theme.OneLine(scale=1.35, wraps=True), theme.OneLine()
        self.bar, self.legend, self.notes_button = NeedBar(), Legend("The parts"), QPushButton()
        self.notes_button.clicked.connect(show_notes)
        words = column(self.headline, self.caveat)
        words.setSpacing(0)
        top, figures, last = (
            row(words, self.notes_button),
            column(self.bar, self.legend),
            row(offers, search, grow=offers),
        )
        top.setStretch(0, 1)
        figures.setSpacing(0)
        last.setAlignment(search, Qt.AlignmentFlag.AlignBottom)
        whole = column(top, figures, last)
        whole.setSpacing(3)
        self.setLayout(whole)
        session.results_changed.connect(self._show)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._search.setFixedWidth(min(self.fontMetrics().horizontalAdvance("8" * 40), self.width() // 3))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.layout():
            self._show()
        super().changeEvent(event)

    def _show(self) -> None:
        session, current, answer = self._session, self._session.current, self._session.answer
        if current is None:
            return
        warnings = (answer or current).problem.notices
        self.notes_button.setText(f"{len(warnings)} Warning{'s' if len(warnings) > 1 else ''}" if warnings else "Notes")
        name = current.document.path.name
        waiting = f"{name} was not planned." if session.is_stopped else f"Planning {name}…"
        subject = f"Preview: the rewritten {name}" if session.is_preview else None
        text, tone = verdict_words.headline(answer, subject) if answer else (waiting, "plain")
        if session.is_selection_judged and session.plan:
            text = f"With {session.plan.strategy}, {text}"
        self.headline.say(text, tone)
        if answer and answer.problems:
            self.caveat.say(summary.failure(answer), tone)
        else:
            self.caveat.say(
                " ".join(filter(None, (_headroom(answer), *(own.message for own in warnings[:1])))), "quiet"
            )
        if answer:
            for figures in (self.bar, self.legend):
                figures.setVisible(answer.verdict != "cannot-run")
        bars = verdict_words.bars(answer) if answer else []
        if answer and session.is_preview:
            bars = verdict_words.bars_of_rewrite(session.before_preview, answer)
        self.bar.show_needs(bars, session.needed_before)
        entries = legend_of(bars)
        if bars and answer and (limit := bars[0].limit) is not None:
            title = "Budget" if limit == answer.budget else "Device memory"
            entries[f"{title} {wording.budget(limit)}"] = theme.colour("bad").name()
        if bars and answer and (weights := verdict_words.uncounted_weights(answer)):
            entries[f"Not counted: weights {tp.format_bytes(weights)}"] = self.palette().mid().color().name()
        self.legend.show_entries(entries)


def _headroom(answer: tp.Comparison | None) -> str:
    if answer is None or answer.verdict == "cannot-run" or (answer.headroom is None and answer.problem.notices):
        return ""
    return (
        "Type a budget to get a verdict." if answer.headroom is None else f"{tp.format_bytes(answer.headroom)} is left."
    )
