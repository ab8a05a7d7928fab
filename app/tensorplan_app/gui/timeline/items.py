"""The two graphics items that paint a plan and the live bytes. Each fills an image with numpy, once for a view."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QImage, QPainter, QPixmap

from tensorplan_app.gui import theme
from tensorplan_app.pictures.colouring import MATCH_COLOUR, Colouring
from tensorplan_app.pictures.geometry import TENSOR_COLOURS, Floats, Rectangles, View, clear_of, highest_by_column
from tensorplan_app.report.labels import JOINT, from_last_number, shortened
from tensorplan_app.report.pool_stats import Ints

_OUTLINED_FROM = 5  # pixels each way
_LABELLED_FROM = 48  # pixels along the text
_MOST_OUTLINES, _MOST_LABELS = 1200, 120
_TEXT_MARGIN = 3
_ONE_BOX = 1 << 16
_OUTLINE, _TEXT = QColor(0, 0, 0, 110), QColor(0, 0, 0, 220)
_UNLIT = QColor(150, 154, 160, 90)
_CLEAR = QColor(0, 0, 0, 0)


class RasterItem(pg.GraphicsObject):  # type: ignore[misc]
    """The picture is kept, because hovering repaints without changing the view."""

    def __init__(self) -> None:
        super().__init__()
        self._view: View | None = None
        self._picture = QPixmap()

    def refresh(self) -> None:
        self._view = None
        self.update()

    def boundingRect(self) -> QRectF:
        return self.viewRect() or QRectF()

    def viewTransformChanged(self) -> None:
        self.prepareGeometryChange()
        super().viewTransformChanged()

    def paint(self, painter: QPainter, *_option_and_widget: object) -> None:
        shown, ratio = self.boundingRect(), self.getViewWidget().devicePixelRatio()
        screen = painter.transform().mapRect(shown).toRect()
        size = (screen.size() * ratio).toTuple()
        view = View(shown.left(), shown.right(), shown.top(), shown.bottom(), *size)
        if min(view.width, view.height) < 1:
            return
        if view != self._view:
            self._view, self._picture = view, self._draw(view, ratio)
        painter.resetTransform()
        painter.drawPixmap(screen.topLeft(), self._picture)

    def _draw(self, view: View, ratio: float) -> QPixmap:
        raise NotImplementedError


def _pixmap(indices: NDArray[Any], colours: list[QColor], ratio: float) -> QPixmap:
    height, width = indices.shape
    image = QImage(indices.data, width, height, width, QImage.Format.Format_Indexed8)
    image.setColorTable([colour.rgba() for colour in colours])
    image.setDevicePixelRatio(ratio)
    return QPixmap.fromImage(image)


class LiveItem(RasterItem):
    def __init__(self) -> None:
        super().__init__()
        self.show_curve(np.zeros(0), np.zeros(0))

    def show_curve(self, edges: Floats, heights: Floats) -> None:
        self.edges, self.heights = edges, heights
        self.refresh()

    def _draw(self, view: View, ratio: float) -> QPixmap:
        tops = view.y(highest_by_column(self.edges, self.heights, view))
        rows = np.arange(view.height)[:, np.newaxis]
        line, fill = theme.colour("accent"), theme.colour("accent")
        fill.setAlpha(80)
        under_line = np.max([tops, np.roll(tops, 1), np.roll(tops, -1)], axis=0) + ratio
        return _pixmap((rows >= tops).view(np.uint8) + (rows >= under_line), [_CLEAR, line, fill], ratio)


class TensorItem(RasterItem):
    def __init__(self) -> None:
        super().__init__()
        self.lit: NDArray[np.bool_] | None = None
        self.show_plan(None)

    def light(self, lit: NDArray[np.bool_] | None) -> None:
        """Show these records in the colour of matches, and the others faintly."""
        self.lit = lit
        self.refresh()

    def show_plan(
        self,
        rectangles: Rectangles | None,
        name: Callable[[int], str] = str,
        colouring: Colouring | None = None,
        levels: Sequence[float] = (),
    ) -> None:
        """`levels` are the heights of lines, which the labels keep clear of."""
        self.rectangles, self._name, self._levels = rectangles, name, levels
        self._colours = colouring.of(len(rectangles.left)) if colouring and rectangles else np.zeros(0, np.int64)
        self._has_meaning = bool(colouring and colouring.legend)
        self.refresh()

    def _draw(self, view: View, ratio: float) -> QPixmap:
        if self.rectangles is None:
            return QPixmap()
        records, edges = self.rectangles.in_pixels(view)
        lit = None if self.lit is None else np.append(self.lit, False)[np.minimum(records, len(self.lit))]
        if lit is None:
            fills = _fill(self._colours[records], edges, view, self._has_meaning)
            picture = _pixmap(fills, [_CLEAR, *map(QColor, TENSOR_COLOURS)], ratio)
        else:
            sums = _summed(np.where(lit, _ONE_BOX, 1), edges, view)
            picture = _pixmap(
                (sums > 0).view(np.uint8) + (sums >= _ONE_BOX), [_CLEAR, _UNLIT, QColor(MATCH_COLOUR)], ratio
            )
        sides = edges[2:] - edges[:2]
        shorter = np.minimum(*sides)
        large = _largest(shorter, _OUTLINED_FROM * ratio, _MOST_OUTLINES)
        with QPainter(picture) as painter:
            painter.setPen(_OUTLINE)
            painter.drawRects([box.adjusted(0, 0, -1, -1) for box in _boxes(edges[:, large], ratio)])
            is_long = np.maximum(*sides[:, large]) >= _LABELLED_FROM * ratio
            roomy = large[_largest(shorter[large] * is_long, painter.fontMetrics().height() * ratio, _MOST_LABELS)]
            for box, record in zip(_boxes(edges[:, roomy], ratio), records[roomy].tolist(), strict=True):
                painter.setPen(
                    _TEXT if self.lit is None or self.lit[record : record + 1].any() else theme.colour("quiet")
                )
                top, bottom = clear_of(box.top(), box.bottom() + 1, [view.y(level) / ratio for level in self._levels])
                _draw_label(
                    painter, QRect(box.left(), round(top), box.width(), round(bottom - top)), self._name(record)
                )
        return picture


def _summed(weights: Ints, edges: Ints, view: View) -> NDArray[np.int32]:
    """Return for each pixel the sum of the weights of the boxes that cover it.

    Marks at a box's four corners, summed along both axes, fill the box, at a cost that does not depend on its area.
    """
    (left, top, right, bottom), stride, small = edges, view.width + 1, weights.astype(np.int32)
    marks = np.zeros((view.height + 1) * stride, np.int32)
    for row, column, add in (
        (top, left, np.add),
        (top, right, np.subtract),
        (bottom, left, np.subtract),
        (bottom, right, np.add),
    ):
        add.at(marks, row * stride + column, small)
    return marks.reshape(-1, stride).cumsum(0, np.int32).cumsum(1, np.int32)[:-1, :-1]


def _fill(fills: Ints, edges: Ints, view: View, has_meaning: bool) -> NDArray[np.uint8]:
    """Return each pixel's colour, counted from 1, or 0 where there is no box.

    Where several boxes meet in a pixel, their colours add up to another. If colours have a meaning, they are averaged
    instead, so that boxes of one colour keep it.
    """
    colours = len(TENSOR_COLOURS)
    sums = _summed(fills + (_ONE_BOX if has_meaning else colours), edges, view)
    if has_meaning:
        boxes = sums // _ONE_BOX
        mean = (sums % _ONE_BOX).astype(np.float32) / np.maximum(boxes, 1, dtype=np.float32)
        return np.asarray((mean.astype(np.uint8) % colours + 1) * (boxes != 0), np.uint8)
    return np.asarray((sums.astype(np.uint8) % colours + 1) * (sums > 0), np.uint8)


def _largest(sizes: Ints, least: float, most: int) -> Ints:
    places = np.flatnonzero(sizes >= least)
    return places if len(places) <= most else places[np.argpartition(-sizes[places], most)[:most]]


def _boxes(edges: Ints, ratio: float) -> list[QRect]:
    left, top, right, bottom = np.rint(edges / ratio).astype(int)
    return list(map(QRect, left.tolist(), top.tolist(), (right - left).tolist(), (bottom - top).tolist()))


def _draw_label(painter: QPainter, box: QRect, name: str) -> None:
    """Draw a name in its box, turned if it fits better that way."""
    metrics = painter.fontMetrics()
    if box.height() > box.width() and metrics.horizontalAdvance(name) > box.width() - 2 * _TEXT_MARGIN:
        painter.rotate(-90)
        box = QRect(-box.y() - box.height(), box.x(), box.height(), box.width())
    text = _fitted(name, metrics, box.width() - 2 * _TEXT_MARGIN)
    if box.height() >= metrics.height():
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, text)
    painter.resetTransform()


def _fitted(name: str, metrics: QFontMetrics, room: int) -> str:
    """A long label loses its modules first. Another long name keeps its last number."""
    if text := shortened(name, lambda text: metrics.horizontalAdvance(text) <= room):
        return text
    ending = name.rpartition(JOINT)[2] if JOINT in name else from_last_number(name)
    if ending != name and metrics.horizontalAdvance(f"…{ending}") > room:
        return metrics.elidedText(ending, Qt.TextElideMode.ElideRight, room)
    return metrics.elidedText(name, Qt.TextElideMode.ElideLeft, room)
