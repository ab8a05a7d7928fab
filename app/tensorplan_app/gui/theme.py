"""Colours and text, in light and in dark."""

from html import escape
from typing import Literal

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent, QPalette, QPen, QResizeEvent
from PySide6.QtWidgets import QApplication, QLabel, QSizePolicy, QWidget

from tensorplan_app.pictures.colouring import MATCH_COLOUR

Tone = Literal["plain", "quiet", "good", "caution", "bad", "accent"]

_ON_LIGHT_AND_DARK = {
    "quiet": ("#5C5C5C", "#ABABAB"),
    "good": ("#00704F", "#4CD3A5"),
    "caution": ("#8A5A00", "#F0B849"),
    "bad": ("#B3340A", "#FF8F66"),
    "accent": ("#0072B2", "#56B4E9"),
}
_PALETTE = {
    QPalette.ColorRole.Window: ("#F3F4F6", "#26282B"),
    QPalette.ColorRole.Base: ("#FFFFFF", "#1B1C1E"),
    QPalette.ColorRole.AlternateBase: ("#F7F8FA", "#212326"),
    QPalette.ColorRole.Button: ("#FAFAFB", "#35383C"),
    QPalette.ColorRole.Mid: ("#D3D6DB", "#45484D"),
    QPalette.ColorRole.Highlight: ("#0B6FB0", "#2A6FB0"),
    QPalette.ColorRole.HighlightedText: ("#FFFFFF", "#FFFFFF"),
    QPalette.ColorRole.Link: _ON_LIGHT_AND_DARK["accent"],
    QPalette.ColorRole.PlaceholderText: ("#767676", "#909090"),
}
_MOST_LINES = 3
APPEARANCES = ("System", "Light", "Dark")


def apply(appearance: str) -> None:
    is_dark = appearance == "Dark"
    if appearance not in APPEARANCES[1:]:
        is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    palette = QPalette(
        *(QColor(_PALETTE[role][is_dark]) for role in (QPalette.ColorRole.Button, QPalette.ColorRole.Window))
    )
    for role, colours in _PALETTE.items():
        palette.setColor(role, QColor(colours[is_dark]))
    for role in (QPalette.ColorRole.Text, QPalette.ColorRole.WindowText, QPalette.ColorRole.ButtonText):
        palette.setColor(role, QColor("#E6E6E6" if is_dark else "#1A1A1A"))
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor("#8A8A8A"))
    QApplication.setPalette(palette)
    if is_dark:  # Fusion outlines a check box in a colour darker than the window
        palette.setColor(QPalette.ColorRole.Base, palette.mid().color().lighter(125))
    QApplication.setPalette(palette, "QCheckBox")  # type: ignore[arg-type]  # the stub asks for bytes


def scaled(font: QFont, scale: float) -> QFont:
    """Return the font at another size. Text that is not made smaller is also made bold."""
    result = QFont(font)
    result.setPointSizeF(font.pointSizeF() * scale)
    result.setWeight(QFont.Weight.DemiBold if scale >= 1 else QFont.Weight.Normal)
    return result


def colour(tone: Tone) -> QColor:
    palette = QApplication.palette()
    if tone == "plain":
        return palette.text().color()
    return QColor(_ON_LIGHT_AND_DARK[tone][palette.window().color().lightness() < 128])


def match_tint() -> QColor:
    """The background of a row that a search has found."""
    tint = QColor(MATCH_COLOUR)
    tint.setAlpha(70)
    return tint


def paint_focus(widget: QWidget, has_focus: bool) -> None:
    """Outline the pane that gets the keys."""
    if has_focus:
        with QPainter(widget) as painter:
            painter.setPen(QPen(colour("accent"), 1))
            painter.drawRect(widget.rect().adjusted(0, 0, -1, -1))


class Label(QLabel):
    """Wrapped, selectable and never markup, since it may hold a tensor's name. Hidden while empty."""

    def __init__(self, text: str = "", tone: Tone = "plain", scale: float | None = None) -> None:
        super().__init__()
        self._tone = tone
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setMinimumWidth(1)  # one long name must not widen the window
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        if scale is not None:
            self.setFont(scaled(self.font(), scale))
        self.say(text)

    def say(self, text: str, tone: Tone | None = None) -> None:
        self._tone = tone or self._tone
        self.setText(text)
        self._recolour()
        if not text or self.parent() is not None:  # showing a label without a parent would open a window
            self.setVisible(bool(text))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._recolour()
        super().changeEvent(event)

    def _recolour(self) -> None:
        if self.palette().windowText().color() != (wanted := colour(self._tone)):
            palette = QPalette()
            palette.setColor(QPalette.ColorRole.WindowText, wanted)
            self.setPalette(palette)


class OneLine(Label):
    """It keeps its one line, also while empty, so that nothing under it moves. Its tooltip has what is cut off.

    One that `wraps` takes more lines instead, since none of it may be lost.
    """

    def __init__(
        self, text: str = "", tone: Tone = "plain", scale: float | None = None, *, wraps: bool = False
    ) -> None:
        self._wraps = wraps
        super().__init__(text, tone, scale)
        self.setWordWrap(False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(self.fontMetrics().height() + 2)

    def say(self, text: str, tone: Tone | None = None) -> None:
        self._tone = tone or self._tone
        self.setText(text)
        self.setToolTip(text and f"<p>{escape(text)}</p>")
        self._recolour()
        self._suit_height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._suit_height()

    def _suit_height(self) -> None:
        if self._wraps:
            needed = self.fontMetrics().boundingRect(
                0, 0, self.width(), 0, Qt.TextFlag.TextWordWrap, self.text() or " "
            )
            self.setFixedHeight(min(needed.height(), _MOST_LINES * self.fontMetrics().lineSpacing()) + 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self._wraps:
                painter.drawText(self.rect(), Qt.TextFlag.TextWordWrap, self.text())
                return
            text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
