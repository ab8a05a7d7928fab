"""A strip of the whole timeline, which shows where a zoomed view is. A click or a drag moves the view there."""

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from tensorplan_app.gui import theme
from tensorplan_app.gui.timeline.canvas import Canvas
from tensorplan_app.pictures.geometry import View, highest_by_column

_LEAST_PIXELS = 4


class Overview(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._curve, self._view = canvas.live.curve, canvas.main.vb
        self._bars: tuple[object, View | None, list[QLineF]] = None, None, []
        self.setAccessibleName("Overview")
        self.setToolTip("The whole timeline. Click or drag to move the view.")
        self.setFixedHeight(self.fontMetrics().height() + 4)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._view.sigRangeChanged.connect(self._follow)

    def _follow(self) -> None:
        self.update()

    @property
    def frame(self) -> QRectF:
        """Where the view is, in the strip's own pixels."""
        whole, shown = self._whole(), self._view.viewRect()
        left, top = whole.x(shown.left()), whole.y(shown.bottom())
        width, height = whole.x(shown.right()) - left, whole.y(shown.top()) - top
        return QRectF(left, top, max(width, _LEAST_PIXELS), max(height, _LEAST_PIXELS))

    def _whole(self) -> View:
        (left, right), (bottom, top) = (self._view.state["limits"][name] for name in ("xLimits", "yLimits"))
        return View(left, right, bottom, top, self.width() - 1, self.height() - 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not len(self._curve.heights):
            return
        tint = theme.colour("accent")
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            tint.setAlpha(110)
            painter.setPen(tint)
            painter.drawLines(self._columns())
            tint.setAlpha(40)
            painter.setBrush(tint)
            painter.setPen(theme.colour("quiet"))
            painter.drawRect(self.frame)

    def _columns(self) -> list[QLineF]:
        whole = self._whole()._replace(bottom=0, top=1)
        if self._bars[0] is not self._curve.heights or self._bars[1] != whole:
            heights = highest_by_column(self._curve.edges, self._curve.heights, whole)
            tops = whole.y(heights / (np.max(heights) or 1)).tolist()
            self._bars = self._curve.heights, whole, [QLineF(x, top, x, whole.height) for x, top in enumerate(tops)]
        return self._bars[2]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        whole = self._whole()
        centre = whole.left + (whole.right - whole.left) * event.position().x() / whole.width
        self._view.translateBy(x=centre - self._view.viewRect().center().x())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
