"""The whole graph in a strip, which shows where the view is. A click or a drag moves the view there."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap, QTransform
from PySide6.QtWidgets import QWidget

from tensorplan_app.gui import theme
from tensorplan_app.gui.graph.view import GraphView

_WIDTH, _LEAST_PIXELS = 36, 4


class Minimap(QWidget):
    def __init__(self, view: GraphView) -> None:
        super().__init__()
        self._view = view
        self._drawn: object = None  # what the picture is of; it is kept, since the view moves far more often
        self._picture = QPixmap()
        self.setAccessibleName("Minimap")
        self.setToolTip("The whole graph. Click or drag to move the view.")
        self.setFixedWidth(_WIDTH)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        view.moved.connect(self.update)

    @property
    def frame(self) -> QRectF:
        """Where the view is, in the strip's own pixels."""
        shown = self._transform().mapRect(self._view.area).intersected(QRectF(self.rect()).adjusted(0, 0, -1, -1))
        shown.setHeight(max(shown.height(), _LEAST_PIXELS))
        return shown

    def _transform(self) -> QTransform:
        whole = self._view.scene.bounds if self._view.scene else QRectF(self.rect())
        scaled = QTransform.fromScale(self.width() / whole.width(), self.height() / whole.height())
        return scaled.translate(-whole.left(), -whole.top())

    def paintEvent(self, event: QPaintEvent) -> None:
        if (scene := self._view.scene) is None:
            return
        marks, base = self._view.marks, self.palette().base().color()
        if self._drawn != (drawn := (scene, id(marks), marks.boxes, self.size(), base)):
            self._drawn, self._picture = drawn, QPixmap(self.size() * self.devicePixelRatio())
            self._picture.setDevicePixelRatio(self.devicePixelRatio())
            self._picture.fill(base)
            with QPainter(self._picture) as painter:
                painter.setTransform(self._transform())
                scene.paint_roughly(painter, scene.bounds, marks, self.palette())
        tint = theme.colour("accent")
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setPen(tint)
            tint.setAlpha(35)
            painter.setBrush(tint)
            painter.drawRect(self.frame)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._view.move_to(self._transform().inverted()[0].map(event.position()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
