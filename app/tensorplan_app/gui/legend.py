"""Colours with their meanings, in as many lines as they need."""

from collections.abc import Mapping

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from tensorplan_app.gui import theme
from tensorplan_app.gui.layouts import wrapped

_SWATCH, _GAP = 9, 12


class Legend(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.entries: Mapping[str, str] = {}
        self.places: list[QRect] = []  # of the entries
        self.setAccessibleName(name)
        self.setFont(theme.scaled(self.font(), 0.9))
        self._wrap()

    def show_entries(self, entries: Mapping[str, str]) -> None:
        self.entries = entries
        self.setAccessibleDescription(", ".join(entries))
        self._wrap()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(200, self.height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._wrap()

    def _wrap(self) -> None:
        metrics, height = self.fontMetrics(), self.fontMetrics().height() + 2
        sizes = [QSize(_SWATCH + 5 + metrics.horizontalAdvance(meaning), height) for meaning in self.entries]
        self.places = wrapped(sizes, self.width(), QSize(_GAP, 0))
        self.setFixedHeight(max([height, *(place.bottom() + 1 for place in self.places)]))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(theme.colour("quiet"))
            for (meaning, colour), place in zip(self.entries.items(), self.places, strict=True):
                painter.fillRect(place.left(), place.center().y() - _SWATCH // 2 + 1, _SWATCH, _SWATCH, QColor(colour))
                painter.drawText(place.adjusted(_SWATCH + 4, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, meaning)
