"""Colours and text. All follow the system's palette, in light and in dark."""

from typing import Literal

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication, QLabel

# Okabe and Ito's colours, which stay apart for colour-blind readers. Two are lightened to carry black text.
TENSOR_COLOURS = ("#999999", "#F0E442", "#CC79A7", "#E69F00", "#009E73", "#56B4E9", "#E5772E", "#4D94D0")

Tone = Literal["plain", "quiet", "good", "caution", "bad", "accent"]

_ON_LIGHT_AND_DARK = {
    "quiet": ("#5C5C5C", "#ABABAB"),
    "good": ("#00704F", "#4CD3A5"),
    "caution": ("#8A5A00", "#F0B849"),
    "bad": ("#B3340A", "#FF8F66"),
    "accent": ("#0072B2", "#56B4E9"),
}


def colour(tone: Tone) -> QColor:
    palette = QApplication.palette()
    if tone == "plain":
        return palette.text().color()
    return QColor(_ON_LIGHT_AND_DARK[tone][palette.window().color().lightness() < 128])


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
            font = self.font()
            font.setPointSizeF(font.pointSizeF() * scale)
            font.setWeight(QFont.Weight.DemiBold)
            self.setFont(font)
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
