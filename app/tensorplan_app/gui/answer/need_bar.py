"""The parts of the whole need as bars against the budget. Pressing it lists the exact bytes, to copy."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QApplication, QMenu, QSizePolicy

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.pictures.need_bars import CUT_AT, colour_of, limit_words, track_of
from tensorplan_app.report.verdict_words import Bar

_LEAST_ROWS = 2  # so that the plots seldom jump
_LEFT, _RIGHT = Qt.AlignmentFlag.AlignVCenter, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight


class NeedBar(QAbstractButton):
    def __init__(self) -> None:
        super().__init__()
        self.needs: Sequence[Bar] = ()
        self.change = ""
        self.parts = QMenu(self)
        self._pitch = self.fontMetrics().height() + 3
        self.setAccessibleName("The parts of the need")
        self.setToolTip("Press for the exact bytes")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(_LEAST_ROWS * self._pitch)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(self._open)

    def show_needs(self, needs: Sequence[Bar], before: int | None) -> None:
        self.needs = needs
        now = next((need.total for need in needs if need.is_judged), None)
        self.change = "" if before in (None, now) else f"was {tp.format_bytes(before or 0)}"
        self.setAccessibleDescription("; ".join(f"{need.title}: {need.total:,} bytes" for need in needs))
        if needs:
            self.setFixedHeight(max(len(needs), _LEAST_ROWS) * self._pitch)
        self.update()

    def _remark(self, need: Bar) -> str:
        return ", ".join(filter(None, (limit_words(need), self.change if need.is_judged and not need.is_apart else "")))

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.needs:
            return
        advance, pitch = self.fontMetrics().horizontalAdvance, self._pitch
        left = max(advance(need.title) for need in self.needs) + advance(" 8,888 MiB") + 24
        right = max(advance(self._remark(need)) for need in self.needs)
        length = self.width() - left - (right + 12 if right else 2)
        with QPainter(self) as painter:
            for place, need in enumerate(self.needs):
                top = pitch * place + (self.height() - pitch * len(self.needs)) / 2
                self._words(painter, need, QRectF(0, top, left - 10, pitch))
                self._bar(painter, need, QRectF(left, top + 3, length, pitch - 5))
            if self.hasFocus():
                painter.setPen(QPen(theme.colour("accent"), 1, Qt.PenStyle.DotLine))
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))

    def _words(self, painter: QPainter, need: Bar, area: QRectF) -> None:
        painter.setFont(self.font())
        painter.setPen(theme.colour("quiet"))
        painter.drawText(QRectF(0, area.top(), self.width() - 2, area.height()), _RIGHT, self._remark(need))
        painter.setPen(theme.colour("plain" if need.is_judged else "quiet"))
        painter.drawText(area, _LEFT, need.title)
        if need.is_judged:
            painter.setFont(theme.scaled(self.font(), 1))
        if need.limit is not None and need.total > need.limit:
            painter.setPen(theme.colour("bad"))
        painter.drawText(area, _RIGHT, tp.format_bytes(need.total))

    def _bar(self, painter: QPainter, need: Bar, area: QRectF) -> None:
        track, left = track_of(need, self.needs), area.left()
        painter.fillRect(area, self.palette().mid())
        painter.setOpacity(1 if need.is_judged else 0.55)
        for name, nbytes in need.parts.items():
            width = area.width() * nbytes / track.nbytes
            painter.fillRect(QRectF(left, area.top(), width, area.height()), QColor(colour_of(name)))
            left += width
        painter.setOpacity(1)
        if track.is_cut:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            low = QPointF(area.left() + CUT_AT * area.width(), area.bottom())
            for pen, shifts in (
                (QPen(self.palette().window(), 7, c=Qt.PenCapStyle.FlatCap), [0]),
                (QPen(theme.colour("quiet"), 1.2), [-4, 4]),
            ):
                painter.setPen(pen)
                for shift in shifts:
                    painter.drawLine(low + QPointF(shift, 0), low + QPointF(shift + 6, -area.height()))
        if track.limit is not None:
            mark = QRectF(area.left() + track.limit * area.width() - 1, area.top() - 3, 2, area.height() + 5)
            painter.fillRect(mark, theme.colour("bad"))

    def _open(self) -> None:
        self.parts.clear()
        for need in self.needs:
            self.parts.addSeparator()
            for name, nbytes in {
                need.title: need.total,
                **{f"    {name}": each for name, each in need.parts.items()},
            }.items():
                self.parts.addAction(f"{name}\t{nbytes:,}").triggered.connect(partial(_copy, str(nbytes)))
        self.parts.popup(self.mapToGlobal(self.rect().bottomLeft()))


def _copy(text: str, _checked: bool = False) -> None:
    QApplication.clipboard().setText(text)
