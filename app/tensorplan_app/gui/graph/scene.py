"""Paints the part of a laid-out graph that is in view, and finds what is under a point."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPalette, QPen

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.pictures.colouring import MATCH_COLOUR, SPLIT_COLOUR
from tensorplan_app.pictures.graph_drawing import LINK_COLOUR, fill_of, title_of
from tensorplan_app.pictures.graph_layout import HEADER, THICKEST, Frame, GraphLayout, curves
from tensorplan_app.report.structure import Id

_READABLE = 0.45  # the least scale at which text is drawn
_REACH = 5  # of the pointer, around a link
_MOST_DRAWN = 1500  # of boxes or lines; more than that lie within one pixel of each other
_CAPTION_ROOM = 110
_CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine


class Marks(NamedTuple):
    boxes: Collection[int] = ()  # that are selected
    tensor: Id | None = None
    alive: Collection[Id] = ()
    lit: Collection[int] | None = None  # the boxes that a search has found
    lit_tensors: Collection[Id] = ()


class Scene:
    def __init__(self, layout: GraphLayout) -> None:
        self.layout, self.folded = layout, layout.folded
        self.bounds = _rectangle(layout.bounds)
        self._segments = np.array([(*start, *end) for route in layout.routes for start, end in pairwise(route)])
        self._segments = self._segments.reshape(-1, 4)
        self._owners = np.repeat(np.arange(len(layout.routes)), [len(route) - 1 for route in layout.routes])
        ends = self._segments.reshape(-1, 2, 2)
        self._extents = np.hstack([ends.min(axis=1) - THICKEST, ends.max(axis=1) + THICKEST])
        self._frames = np.array([frame.edges for frame in layout.frames]).reshape(-1, 4)
        self._captions = layout.captions()
        self._fills: dict[int, QColor | None] = {}

    def rectangle(self, box: int) -> QRectF:
        return _rectangle(self.layout.rectangles[box].tolist())

    def box_at(self, point: QPointF) -> int | None:
        return next(iter(_meeting(self.layout.rectangles, QRectF(point, point)).tolist()), None)

    def frame_at(self, point: QPointF) -> Frame | None:
        """Return the innermost open module."""
        return next((self.layout.frames[place] for place in _meeting(self._frames, QRectF(point, point))[::-1]), None)

    def link_at(self, point: QPointF) -> int | None:
        near = _meeting(self._extents, QRectF(point, point))
        starts, along = self._segments[near, :2], self._segments[near, 2:] - self._segments[near, :2]
        towards = np.array([point.x(), point.y()]) - starts
        share = ((towards * along).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1e-9)).clip(0, 1)
        distances = np.hypot(*(towards - along * share[:, None]).T) - self.layout.widths[self._owners[near]] / 2
        return int(self._owners[near[distances.argmin()]]) if len(near) and distances.min() <= _REACH else None

    def paint(self, painter: QPainter, area: QRectF, scale: float, marks: Marks, palette: QPalette) -> None:
        if scale < _READABLE:
            self.paint_roughly(painter, area, marks, palette)
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        frames = [self.layout.frames[place] for place in _meeting(self._frames, area)]
        for frame in frames:
            painter.setPen(QPen(palette.mid().color(), 1))
            painter.setBrush(self._tint(frame))
            painter.drawRoundedRect(_rectangle(frame.edges), 6, 6)
        self._paint_links(painter, area, marks)
        for frame in frames:
            self._paint_header(painter, frame, palette)
        boxes = _meeting(self.layout.rectangles, area.adjusted(0, -HEADER, 0, 0)).tolist()
        for box in boxes:
            painter.setOpacity(0.45 if marks.lit is not None and box not in marks.lit and box not in marks.boxes else 1)
            self._paint_box(painter, box, marks, palette)
        painter.setOpacity(1)
        painter.setFont(theme.scaled(painter.font(), 0.9))
        for place in (self._captions[box] for box in boxes if box in self._captions):
            self._paint_caption(painter, place)

    def paint_roughly(self, painter: QPainter, area: QRectF, marks: Marks, palette: QPalette) -> None:
        """Paint without words or curves. Every box is at least a pixel tall."""
        for place in _thinned(_meeting(self._frames, area)).tolist():
            painter.fillRect(_rectangle(self.layout.frames[place].edges), self._tint(self.layout.frames[place]))
        painter.setPen(QPen(QColor(LINK_COLOUR), 0))
        painter.drawLines([QLineF(*line) for line in self._segments[_thinned(_meeting(self._extents, area))].tolist()])
        pixel, plain = 1 / painter.transform().m22(), QColor(LINK_COLOUR)
        groups = (
            (_meeting(self.layout.rectangles, area), plain if marks.lit is not None else None, pixel),
            (np.fromiter(marks.lit or (), int), QColor(MATCH_COLOUR), 2 * pixel),
            (np.fromiter(marks.boxes, int), palette.text().color(), 2 * pixel),
        )
        for boxes, colour, least in groups:
            shown = _thinned(boxes)
            for box, (left, top, right, bottom) in zip(
                shown.tolist(), self.layout.rectangles[shown].tolist(), strict=True
            ):
                painter.fillRect(
                    QRectF(left, top, right - left, max(bottom - top, least)), colour or self._fill(box) or plain
                )

    def _fill(self, box: int) -> QColor | None:
        if box not in self._fills:
            name = fill_of(self.folded, self.folded.boxes[box])
            self._fills[box] = QColor(name) if name else None
        return self._fills[box]

    def _tint(self, frame: Frame) -> QColor:
        is_split = frame.path in self.folded.graph.structure.splits
        tint = QColor(SPLIT_COLOUR) if is_split else theme.colour("accent")
        tint.setAlpha(50 if is_split else 13)
        return tint

    def _paint_header(self, painter: QPainter, frame: Frame, palette: QPalette) -> None:
        left, top, right, _ = frame.edges
        text = painter.fontMetrics().elidedText(
            f"▾ {frame.path[-1]}", Qt.TextElideMode.ElideRight, int(right - left - 14)
        )
        tab = QRectF(left + 3, top + 2, painter.fontMetrics().horizontalAdvance(text) + 8, HEADER - 5)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(palette.window())
        painter.drawRoundedRect(tab, 3, 3)
        painter.setPen(theme.colour("plain"))
        painter.drawText(tab, _CENTRED, text)

    def _paint_links(self, painter: QPainter, area: QRectF, marks: Marks) -> None:
        colours = QColor(LINK_COLOUR), theme.colour("accent"), QColor(MATCH_COLOUR), theme.colour("plain")
        batches: dict[tuple[int, float], QPainterPath] = {}
        shown = _meeting(self._extents, area)
        for (x, y, *end), owner in zip(self._segments[shown].tolist(), self._owners[shown].tolist(), strict=True):
            tensors = [edge.tensor for edge in self.folded.links[owner].edges]
            marked = marks.alive, marks.lit_tensors, (marks.tensor,)
            rank = max((at + 1 for at, own in enumerate(marked) if any(each in own for each in tensors)), default=0)
            path = batches.setdefault((rank, self.layout.widths[owner]), QPainterPath())
            if x == end[0]:  # a lane can be far longer than the view, and stroking all of it is slow
                y, end[1] = max(y, area.top()), min(end[1], area.bottom())
            path.moveTo(x, y)
            for curve in curves([(x, y), (end[0], end[1])]):
                path.cubicTo(*(QPointF(*point) for point in curve))
        for (rank, width), path in sorted(batches.items(), key=lambda batch: batch[0]):
            painter.strokePath(path, QPen(colours[rank], width + bool(rank), c=Qt.PenCapStyle.FlatCap))

    def _paint_caption(self, painter: QPainter, place: int) -> None:
        (x, y), link = self.layout.routes[place][0], self.folded.links[place]
        height, aside = painter.fontMetrics().height(), self.layout.widths[place] / 2 + 4
        shape = painter.fontMetrics().elidedText(link.shape, Qt.TextElideMode.ElideLeft, _CAPTION_ROOM)
        painter.setPen(theme.colour("quiet"))
        painter.drawText(
            QRectF(x - aside - _CAPTION_ROOM, y + 3, _CAPTION_ROOM, height), Qt.AlignmentFlag.AlignRight, shape
        )
        painter.drawText(QRectF(x + aside, y + 3, _CAPTION_ROOM, height), tp.format_bytes(link.nbytes))

    def _paint_box(self, painter: QPainter, place: int, marks: Marks, palette: QPalette) -> None:
        box, area, fill = self.folded.boxes[place], self.rectangle(place), self._fill(place)
        node = self.folded.graph.nodes[box.nodes[0]]
        radius, is_on_cpu = (
            4 if node.operator else area.height() / 2,
            any(self.folded.graph.nodes[own].on_cpu for own in box.nodes[:500]),
        )
        painter.setBrush(fill or (palette.button() if box.folded else palette.mid()))
        painter.setPen(
            QPen(theme.colour("bad"), 2)
            if is_on_cpu
            else QPen(QColor(0, 0, 0, 110) if fill else QColor(LINK_COLOUR), 1)
        )
        for shift in (4, 2, 0) if box.folded[1:] else (0,):  # equal modules lie in a pile
            painter.drawRoundedRect(area.translated(shift, -shift), radius, radius)
        painter.setPen(QColor("black") if fill else theme.colour("plain"))
        lines = [f"▸ {title_of(box)}" if box.folded else box.title, *filter(None, [box.detail])]
        for line, text in enumerate(lines):
            text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(area.width()) - 8)
            height = (area.height() - 4) / len(lines)
            painter.drawText(QRectF(area.left(), area.top() + 2 + line * height, area.width(), height), _CENTRED, text)
        is_lit = marks.lit is not None and place in marks.lit
        if place in marks.boxes or is_lit:  # a ring that stands apart shows around any fill
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.setPen(QPen(theme.colour("plain") if place in marks.boxes else QColor(MATCH_COLOUR), 2))
            painter.drawRoundedRect(area.adjusted(-3, -3, 3, 3), radius + 2, radius + 2)


def _rectangle(edges: Collection[float]) -> QRectF:
    left, top, right, bottom = edges
    return QRectF(left, top, right - left, bottom - top)


def _thinned(places: NDArray[np.intp]) -> NDArray[np.intp]:
    return places[:: len(places) // _MOST_DRAWN + 1]


def _meeting(boxes: NDArray[Any], area: QRectF) -> NDArray[np.intp]:
    across = (boxes[:, 0] <= area.right()) & (area.left() <= boxes[:, 2])
    return np.flatnonzero(across & (boxes[:, 1] <= area.bottom()) & (area.top() <= boxes[:, 3]))
