"""One graphics item that paints every tensor of a plan."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QTransform

from tensorplan_app.gui.geometry import Rectangles
from tensorplan_app.gui.theme import TENSOR_COLOURS

_OUTLINED_FROM = 5  # pixels each way
_LABELLED_FROM = 48  # pixels along the text
_TEXT_MARGIN = 3
_OUTLINE, _TEXT = QColor(0, 0, 0, 110), QColor(0, 0, 0, 220)

_Boxes = NDArray[np.int64]  # rows of x, y, width and height, in pixels


class _Frame(NamedTuple):
    """What one view of the plan comes to. It is kept, because hovering repaints without changing the view."""

    view: tuple[QTransform, QRectF]
    by_colour: list[list[QRect]]
    outlines: list[QRect]
    labels: list[tuple[QRect, str]]


class TensorItem(pg.GraphicsObject):  # type: ignore[misc]
    """Culls to the view and paints each patch of pixels once, so cost follows what can be seen."""

    def __init__(self) -> None:
        super().__init__()
        self.rectangles: Rectangles | None = None
        self._name: Callable[[int], str] = str
        self._frame: _Frame | None = None

    def show_plan(self, rectangles: Rectangles | None, name: Callable[[int], str] = str) -> None:
        self.rectangles, self._name, self._frame = rectangles, name, None
        self.update()

    def boundingRect(self) -> QRectF:
        return self.viewRect() or QRectF()

    def viewTransformChanged(self) -> None:
        self.prepareGeometryChange()
        super().viewTransformChanged()

    def paint(self, painter: QPainter, *_option_and_widget: object) -> None:
        if self.rectangles is None:
            return
        view = painter.transform(), self.boundingRect()
        if self._frame is None or self._frame.view != view:
            self._frame = self._lay_out(self.rectangles, view, painter.fontMetrics().height())
        painter.resetTransform()
        painter.setPen(Qt.PenStyle.NoPen)
        for colour, boxes in zip(TENSOR_COLOURS, self._frame.by_colour, strict=True):
            painter.setBrush(QColor(colour))
            painter.drawRects(boxes)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(_OUTLINE)
        painter.drawRects(self._frame.outlines)
        painter.setPen(_TEXT)
        for box, name in self._frame.labels:
            _draw_label(painter, box, name)

    def _lay_out(self, shapes: Rectangles, view: tuple[QTransform, QRectF], text_height: int) -> _Frame:
        records, boxes = _visible_boxes(shapes, *view)
        shorter, longer = boxes[:, 2:].min(axis=1), boxes[:, 2:].max(axis=1)
        roomy = (shorter >= text_height) & (longer >= _LABELLED_FROM)
        colours = len(TENSOR_COLOURS)
        return _Frame(
            view,
            by_colour=[_rects(boxes[records % colours == colour]) for colour in range(colours)],
            outlines=_rects(boxes[shorter >= _OUTLINED_FROM] - (0, 0, 1, 1)),
            labels=list(zip(_rects(boxes[roomy]), map(self._name, records[roomy].tolist()), strict=True)),
        )


def _visible_boxes(shapes: Rectangles, to_pixels: QTransform, shown: QRectF) -> tuple[_Boxes, _Boxes]:
    """The records in view and their boxes, at least a pixel each way, with no box twice."""
    screen = to_pixels.mapRect(shown)
    left, right = (edge * to_pixels.m11() + to_pixels.dx() for edge in (shapes.left, shapes.right))
    top, bottom = (edge * to_pixels.m22() + to_pixels.dy() for edge in (shapes.top, shapes.bottom))
    inside = (right > screen.left()) & (left < screen.right()) & (bottom > screen.top()) & (top < screen.bottom())
    records = np.flatnonzero(inside & (shapes.top > shapes.bottom))
    x, x_end = np.rint(np.clip([left[records], right[records]], screen.left() - 1, screen.right() + 1)).astype(int)
    y, y_end = np.rint(np.clip([top[records], bottom[records]], screen.top() - 1, screen.bottom() + 1)).astype(int)
    boxes = np.stack([x, y, np.maximum(x_end - x, 1), np.maximum(y_end - y, 1)], axis=1)
    _, distinct = np.unique(boxes.astype(np.int16).view(np.int64), return_index=True)  # a box as one number
    return records[distinct], boxes[distinct]


def _rects(boxes: _Boxes) -> list[QRect]:
    return list(map(QRect, *boxes.T.tolist()))


def _draw_label(painter: QPainter, box: QRect, name: str) -> None:
    """Upright if it fits, or else along the longer side. The end of a name tells more than its scopes."""
    metrics = painter.fontMetrics()
    if box.height() > box.width() and metrics.horizontalAdvance(name) > box.width() - 2 * _TEXT_MARGIN:
        painter.rotate(-90)
        box = QRect(-box.y() - box.height(), box.x(), box.height(), box.width())
    text = metrics.elidedText(name, Qt.TextElideMode.ElideLeft, box.width() - 2 * _TEXT_MARGIN)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, text)
    painter.resetTransform()
