"""One graphics item that paints every tensor of a plan."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from tensorplan_app.gui.geometry import Rectangles
from tensorplan_app.gui.theme import TENSOR_COLOURS

_OUTLINED_FROM = 5  # pixels each way
_LABELLED_FROM = 36  # pixels across
_TEXT_MARGIN = 3
_OUTLINE, _TEXT = QColor(0, 0, 0, 110), QColor(0, 0, 0, 220)


@dataclass(frozen=True)
class _Frame:
    """What one view of the plan comes to, in whole pixels."""

    view: tuple[float, ...]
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
        to_pixels = painter.transform()
        visible = to_pixels.mapRect(self.boundingRect())
        edges = visible.left(), visible.top(), visible.right(), visible.bottom()
        view = (to_pixels.m11(), to_pixels.dx(), to_pixels.m22(), to_pixels.dy(), *edges)
        if self._frame is None or self._frame.view != view:
            self._frame = self._lay_out(self.rectangles, view, painter)
        painter.setWorldMatrixEnabled(False)
        painter.setPen(Qt.PenStyle.NoPen)
        for colour, boxes in zip(TENSOR_COLOURS, self._frame.by_colour, strict=True):
            painter.setBrush(QColor(colour))
            painter.drawRects(boxes)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(_OUTLINE)
        painter.drawRects(self._frame.outlines)
        painter.setPen(_TEXT)
        for box, text in self._frame.labels:
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, text)
        painter.setWorldMatrixEnabled(True)

    def _lay_out(self, shapes: Rectangles, view: tuple[float, ...], painter: QPainter) -> _Frame:
        x_scale, x_shift, y_scale, y_shift, view_left, view_top, view_right, view_bottom = view
        left, right = shapes.left * x_scale + x_shift, shapes.right * x_scale + x_shift
        top, bottom = shapes.top * y_scale + y_shift, shapes.bottom * y_scale + y_shift
        inside = (right > view_left) & (left < view_right) & (bottom > view_top) & (top < view_bottom)
        records = np.flatnonzero(inside & (shapes.top > shapes.bottom))
        x, x_end = (edge[records].clip(view_left - 1, view_right + 1).round().astype(int) for edge in (left, right))
        y, y_end = (edge[records].clip(view_top - 1, view_bottom + 1).round().astype(int) for edge in (top, bottom))
        width, height = np.maximum(x_end - x, 1), np.maximum(y_end - y, 1)
        _, distinct = np.unique(((x * 2**15 + y) * 2**15 + width) * 2**15 + height, return_index=True)
        records, boxes = records[distinct], np.stack([x, y, width, height], axis=1)[distinct]

        def rects(chosen: np.ndarray, shrink: int = 0) -> list[QRect]:
            return [QRect(*box) for box in (boxes[chosen] - (0, 0, shrink, shrink)).tolist()]

        metrics, colours = painter.fontMetrics(), len(TENSOR_COLOURS)
        roomy = (boxes[:, 2] >= _LABELLED_FROM) & (boxes[:, 3] >= metrics.height())
        # The end of a name tells more than its start, which is the path of scopes.
        labels = [
            (box, metrics.elidedText(self._name(record), Qt.TextElideMode.ElideLeft, box.width() - 2 * _TEXT_MARGIN))
            for record, box in zip(records[roomy].tolist(), rects(roomy), strict=True)
        ]
        by_colour = [rects(records % colours == colour) for colour in range(colours)]
        return _Frame(view, by_colour, rects(boxes[:, 2:].min(axis=1) >= _OUTLINED_FROM, shrink=1), labels)
