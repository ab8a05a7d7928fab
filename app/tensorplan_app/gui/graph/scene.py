"""Paints the part of a laid-out graph that is in view, and finds what is under a point."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPalette, QPen

from tensorplan_app.gui import theme
from tensorplan_app.gui.graph.layout import NODE_HEIGHT, NODE_WIDTH, GraphLayout
from tensorplan_app.pictures.colouring import kind_of
from tensorplan_app.pictures.geometry import TENSOR_COLOURS
from tensorplan_app.report.model_graph import Id, Node

_THICKEST = 11
_READABLE = 0.5  # the least scale at which text is drawn
_REACH = 5  # of the pointer, around an edge


class Marks(NamedTuple):
    node: int | None = None
    tensor: Id | None = None
    alive: Collection[Id] = ()


class Scene:
    def __init__(self, layout: GraphLayout) -> None:
        self.layout, half = layout, np.array([NODE_WIDTH, NODE_HEIGHT]) / 2
        self._boxes = np.hstack([layout.centres - half, layout.centres + half])
        pieces = [np.hstack([route[:-1], route[1:]]) for route in layout.routes]
        self._segments = np.vstack([np.zeros((0, 4)), *pieces])
        self._owners = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
        ends = self._segments.reshape(-1, 2, 2)
        self._extents = np.hstack([ends.min(axis=1) - _THICKEST, ends.max(axis=1) + _THICKEST])
        self._lines = [QLineF(*segment) for segment in self._segments.tolist()]
        self._rectangles = [QRectF(QPointF(*box[:2]), QPointF(*box[2:])) for box in self._boxes.tolist()]
        sizes = np.array([edge.nbytes for edge in layout.edges], float)
        self.widths = np.maximum(np.rint(_THICKEST * sizes / sizes.max(initial=1)), 1)
        titles = {layout.graph.nodes[node].title for node in layout.nodes}
        self._colours = {title: QColor(TENSOR_COLOURS[kind_of(title)[1]]) for title in titles}
        self.place_of = {node: place for place, node in enumerate(layout.nodes)}

    def node_at(self, point: QPointF) -> int | None:
        return next((self.layout.nodes[place] for place in _meeting(self._boxes, QRectF(point, point))), None)

    def edge_at(self, point: QPointF) -> int | None:
        near = _meeting(self._extents, QRectF(point, point))
        starts, along = self._segments[near, :2], self._segments[near, 2:] - self._segments[near, :2]
        towards = np.array([point.x(), point.y()]) - starts
        share = ((towards * along).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1e-9)).clip(0, 1)
        distances = np.hypot(*(towards - along * share[:, None]).T) - self.widths[self._owners[near]] / 2
        return int(self._owners[near[distances.argmin()]]) if len(near) and distances.min() <= _REACH else None

    def paint(self, painter: QPainter, area: QRectF, scale: float, marks: Marks, palette: QPalette) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, scale >= _READABLE)
        self._paint_edges(painter, area, scale, marks)
        if scale >= _READABLE:
            self._paint_shapes(painter, area, palette)
        for place in _meeting(self._boxes, area).tolist():
            node = self.layout.nodes[place]
            if scale < _READABLE and node != marks.node:
                painter.fillRect(self._rectangles[place], self._fill(self.layout.graph.nodes[node], palette))
            else:
                self._paint_node(
                    painter, self._rectangles[place], self.layout.graph.nodes[node], node == marks.node, palette
                )

    def _paint_edges(self, painter: QPainter, area: QRectF, scale: float, marks: Marks) -> None:
        batches: dict[tuple[int, float], list[QLineF]] = {}
        shown, edges = _meeting(self._extents, area), self.layout.edges
        for segment, owner in zip(shown.tolist(), self._owners[shown].tolist(), strict=True):
            rank = 2 if edges[owner].tensor == marks.tensor else int(edges[owner].tensor in marks.alive)
            batches.setdefault((rank, self.widths[owner]), []).append(self._lines[segment])
        for (rank, width), lines in sorted(batches.items()):
            colour = (QColor("#8C9096"), theme.colour("accent"), theme.colour("plain"))[rank]
            width += bool(rank)
            painter.setPen(
                QPen(colour, width if width * scale > 1 else 0, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap)
            )
            painter.drawLines(lines)

    def _paint_shapes(self, painter: QPainter, area: QRectF, palette: QPalette) -> None:
        """Write each operator's first output under it."""
        edges, owners = self.layout.edges, self._owners[_meeting(self._extents, area)[::-1]]
        flags = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop
        painter.setPen(theme.colour("quiet"))
        for owner in {edges[owner].source: owner for owner in owners.tolist()}.values():
            x, y = self.layout.routes[owner][0]
            box = painter.boundingRect(QRectF(x - _THICKEST, y + 2, 0, 0), flags, edges[owner].shape)
            painter.fillRect(box, palette.base())  # or an edge would strike through it
            painter.drawText(box, flags, edges[owner].shape)

    def middle(self, area: QRectF) -> float | None:
        """Return the middle of the nodes at an area's heights, if its width holds them all."""
        boxes = self._boxes[(self._boxes[:, 1] <= area.bottom()) & (area.top() <= self._boxes[:, 3])]
        if not len(boxes) or boxes[:, 2].max() - boxes[:, 0].min() > area.width():
            return None
        return float(boxes[:, 0].min() + boxes[:, 2].max()) / 2

    def _fill(self, node: Node, palette: QPalette) -> QColor:
        return palette.mid().color() if node.operator is None or node.on_cpu else self._colours[node.title]

    def _paint_node(self, painter: QPainter, box: QRectF, node: Node, is_selected: bool, palette: QPalette) -> None:
        painter.setBrush(self._fill(node, palette))
        outline = theme.colour("plain") if is_selected else theme.colour("bad") if node.on_cpu else QColor(0, 0, 0, 110)
        pen = QPen(outline, 3 if is_selected else 2 if node.on_cpu else 1)
        pen.setCosmetic(True)
        painter.setPen(pen)
        radius = 4 if node.operator else NODE_HEIGHT / 2
        painter.drawRoundedRect(box, radius, radius)
        painter.setPen(theme.colour("plain") if node.operator is None or node.on_cpu else QColor("black"))
        text = f"{'CPU: ' if node.on_cpu else ''}{node.number} {node.title}".strip()
        text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, NODE_WIDTH - 10)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, text)


def _meeting(boxes: NDArray[Any], area: QRectF) -> NDArray[np.intp]:
    across = (boxes[:, 0] <= area.right()) & (area.left() <= boxes[:, 2])
    return np.flatnonzero(across & (boxes[:, 1] <= area.bottom()) & (area.top() <= boxes[:, 3]))
