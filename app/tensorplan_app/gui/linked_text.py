"""Text in which tensors and tasks are links. Every string is escaped here, so a name is never markup."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import NamedTuple

from PySide6.QtCore import QEvent, QSize, QUrl
from PySide6.QtWidgets import QTextBrowser

from tensorplan_app.gui import theme


class Link(NamedTuple):
    text: str
    follow: Callable[[], None]


class Styled(NamedTuple):
    text: str
    tone: theme.Tone = "plain"
    is_bold: bool = False


Phrase = Sequence[str | Link | Styled]


class LinkedText(QTextBrowser):
    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self.setOpenLinks(False)
        self.setFrameShape(self.Shape.NoFrame)
        self.viewport().setAutoFillBackground(False)
        self.setMinimumHeight(2 * self.fontMetrics().height())
        self.links: list[Link] = []
        self._content: tuple[Sequence[Phrase], Sequence[tuple[str, Phrase]]] = (), ()
        self._markup = ""
        self.anchorClicked.connect(self._follow)

    def sizeHint(self) -> QSize:
        return QSize(super().sizeHint().width(), 6 * self.fontMetrics().height())

    def height_of_text(self) -> int:
        return math.ceil(self.document().size().height())

    def say(self, paragraphs: Iterable[Phrase], rows: Iterable[tuple[str, Phrase]] = ()) -> None:
        """Show the paragraphs, and then a table of labelled rows."""
        self._content, self.links = (list(paragraphs), list(rows)), []
        markup = "".join(f'<p style="margin: 0 0 5px 0">{self._html(piece)}</p>' for piece in self._content[0])
        cells = (
            f'<tr><td style="padding: 1px 8px 1px 0; white-space: nowrap">{self._html([Styled(label, "quiet")])}</td>'
            f'<td style="padding: 1px 0">{self._html(phrase)}</td></tr>'
            for label, phrase in self._content[1]
        )
        markup += f"<table>{''.join(cells)}</table>"
        if markup != self._markup:  # setting it again would lose the reader's place
            self._markup = markup
            self.setHtml(markup)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.say(*self._content)
        super().changeEvent(event)

    def _html(self, phrase: Phrase) -> str:
        return "".join(map(self._span, phrase))

    def _span(self, part: str | Link | Styled) -> str:
        if isinstance(part, str):
            return _breakable(part)
        if isinstance(part, Link):
            self.links.append(part)
            style = f"color: {theme.colour('accent').name()}; text-decoration: none"
            return f'<a href="link:{len(self.links) - 1}" style="{style}">{_breakable(part.text)}</a>'
        style = f"color: {theme.colour(part.tone).name()}; font-weight: {600 if part.is_bold else 400}"
        return f'<span style="{style}">{_breakable(part.text)}</span>'

    def _follow(self, address: QUrl) -> None:
        self.links[int(address.path())].follow()


def _breakable(text: str) -> str:
    """Escape the text, and let its long words break.

    Converters join many scopes into one word that would widen a table.
    """
    words = (word if len(word) < 24 else "\N{ZERO WIDTH SPACE}".join(_pieces(word)) for word in text.split(" "))
    return escape(" ".join(words))


def _pieces(word: str) -> list[str]:
    return re.findall(r"[^_/;]{0,15}[_/;]|.{1,16}", word, re.DOTALL)
