"""The graph as a widget. It shares the selection with the timeline."""

from html import escape

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QHideEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QFrame, QToolTip

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.graph.folds import Folds
from tensorplan_app.gui.graph.scene import Marks, Scene
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report.folding import Box
from tensorplan_app.report.labels import JOINT

_LARGEST_SCALE, _LEAST_AT_FIRST = 2.5, 0.65
_ZOOM_PER_NOTCH, _NOTCH = 1.25, 120
_PAN_STEP = 0.15  # of the view
_MARGIN = 8


class GraphView(QFrame):
    moved = Signal()  # or marked anew

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.folds = session, Folds(session)
        self.marks, self.centre, self.scale = Marks(), QPointF(), 1.0
        self._is_zoomed = False  # by the user; until then the graph is as wide as the pane
        self._is_following = False  # the next layout is to bring the selection into view
        self._anchor: int | None = None  # a node that the next layout is to leave where it is
        self._pressed_at, self._dragged_to = QPointF(), QPointF()
        self.setAccessibleName("Graph")
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFont(theme.scaled(self.font(), 0.9))
        self.folds.laid_out.connect(self._take)
        self.folds.marked.connect(self._mark)
        session.activities.changed.connect(self._show_activity)

    @property
    def scene(self) -> Scene | None:
        return self.folds.scene

    @property
    def transform(self) -> QTransform:
        """From the graph's coordinates to the widget's."""
        placed = QTransform.fromTranslate(self.width() / 2, self.height() / 2).scale(self.scale, self.scale)
        return placed.translate(-self.centre.x(), -self.centre.y())

    @property
    def area(self) -> QRectF:
        """The part of the graph that is in view."""
        return self.transform.inverted()[0].mapRect(QRectF(self.rect()))

    def move_to(self, centre: QPointF) -> None:
        """Keep the graph in view. Along an axis on which all of it fits, it is centred."""
        if self.scene:
            whole, half = self.scene.bounds, (self.area.size() / 2).toTuple()
            ends = (whole.left(), whole.right()), (whole.top(), whole.bottom())
            self.centre = QPointF(
                *(
                    min(max(wanted, low + reach), high - reach) if high - low > 2 * reach else (low + high) / 2
                    for wanted, (low, high), reach in zip(centre.toTuple(), ends, half, strict=True)
                )
            )
        self.update()
        self.moved.emit()

    def zoom(self, steps: float, about: QPointF | None = None) -> None:
        about = about or QRectF(self.rect()).center()
        before, self._is_zoomed = self._in_graph(about), True
        self.scale = min(max(self.scale * _ZOOM_PER_NOTCH**steps, self._scale_of_all()), _LARGEST_SCALE)
        self.move_to(self.centre + before - self._in_graph(about))

    def pan(self, right: int, up: int) -> None:
        self.move_to(self.centre + QPointF(right * self.area.width(), -up * self.area.height()) * _PAN_STEP)

    def frame(self) -> None:
        """Go to the selection, at a scale that can be read."""
        self._is_zoomed = False
        self._suit_width()
        if (box := self._focus()) is not None and self.scene:
            self.move_to(self.scene.rectangle(box).center())

    def frame_all(self) -> None:
        self._is_zoomed, self.scale = True, self._scale_of_all()
        self.move_to(self.centre)

    def _scale_of_all(self) -> float:
        whole = self.scene.bounds if self.scene else QRectF(self.rect())
        return max(min((self.width() - _MARGIN) / whole.width(), (self.height() - _MARGIN) / whole.height(), 1), 1e-6)

    def _suit_width(self) -> None:
        if self.scene and not self._is_zoomed:
            self.scale = min(max((self.width() - _MARGIN) / self.scene.bounds.width(), _LEAST_AT_FIRST), 1)
        self.move_to(self.centre)

    def _in_graph(self, point: QPointF) -> QPointF:
        return self.transform.inverted()[0].map(point)

    def _focus(self) -> int | None:
        is_current = self.scene is not None and self.scene.folded.graph is self.folds.graph
        return (
            self.scene.folded.box_of.get(node)
            if self.scene and is_current and (node := self.folds.focus) is not None
            else None
        )

    def _mark(self, has_moved: bool) -> None:
        self.marks, self._is_following = self.folds.marks(), self._is_following or has_moved
        if self._is_following and Activity.LAYING_OUT not in self._session.activities.progress:
            self._is_following = False
            if (
                (box := self._focus()) is not None
                and self.scene
                and not self.area.contains(self.scene.rectangle(box).adjusted(0, -30, 0, 30))
            ):
                self.centre = self.scene.rectangle(box).center()
        self.move_to(self.centre)

    def _take(self, before: Scene | None) -> None:
        scene, anchor, self._anchor = self.scene, self._anchor, None
        assert scene is not None
        if before is None:
            self._is_zoomed, self.centre = False, QPointF()
        elif before.folded.graph is not scene.folded.graph:  # of the same file, with other settings or rewritten
            self._is_following &= before.bounds != scene.bounds
        elif len(before.folded.boxes):
            if anchor is None:
                anchor = before.folded.boxes[int(abs(before.layout.rectangles[:, 1] - self.centre.y()).argmin())].nodes[
                    0
                ]
            old, new = (own.rectangle(own.folded.box_of[anchor]).top() for own in (before, scene))
            self.centre += QPointF(0, new - old)
        self._suit_width()
        if before is None:
            self.frame()
        self._mark(False)

    def _show_activity(self) -> None:
        if self.scene is None:
            self.update()

    def showEvent(self, event: QShowEvent) -> None:
        self.folds.is_wanted = True
        self.folds.follow()

    def hideEvent(self, event: QHideEvent) -> None:
        self.folds.is_wanted = False

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._suit_width()

    @property
    def message(self) -> str:
        """What shows in place of the graph."""
        if self.scene:
            return ""
        is_running = Activity.LAYING_OUT in self._session.activities.progress
        return "Laying out the graph…" if is_running else "Stopped. Click to draw the graph."

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            if self.scene:
                painter.setTransform(self.transform)
                self.scene.paint(painter, self.area, self.scale, self.marks, self.palette())
                painter.resetTransform()
            painter.setPen(theme.colour("quiet"))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message)
        super().paintEvent(event)
        theme.paint_focus(self, self.hasFocus())

    def wheelEvent(self, event: QWheelEvent) -> None:
        """The wheel scrolls, as in Netron. With Ctrl it zooms at the pointer."""
        turn = QPointF(event.angleDelta())
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom(turn.y() / _NOTCH, event.position())
        else:
            self.move_to(self.centre - turn / self.scale)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = self._dragged_to = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.move_to(self.centre - (event.position() - self._dragged_to) / self.scale)
        self._dragged_to = event.position()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (event.position() - self._pressed_at).manhattanLength() > QApplication.startDragDistance():
            return
        if self.scene is None or self.scene.folded.graph is not self.folds.graph:
            self.folds.follow()
            return
        point, folded = self._in_graph(event.position()), self.scene.folded
        if (box := self.scene.box_at(point)) is not None:
            self._select(self.scene, box)
        elif (link := self.scene.link_at(point)) is not None:
            self._select_tensor(max(folded.links[link].edges, key=lambda edge: edge.nbytes).tensor)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Open a folded module, or fold the one around the pointer."""
        self._pressed_at = QPointF(-1e6, -1e6)  # its release is no click
        point = self._in_graph(event.position())
        if self.scene and (box := self.scene.box_at(point)) is not None and self.scene.folded.boxes[box].folded:
            self._open_or_fold(self.scene.folded.boxes[box], opens=True)
        elif self.scene and (frame := self.scene.frame_at(point)):
            self._anchor = next(
                box.nodes[0] for box in self.scene.folded.boxes if box.around[: len(frame.path)] == frame.path
            )
            self.folds.fold(frame.path)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, box = event.key(), self._focus()
        if key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.step(1 if key == Qt.Key.Key_Down else -1)
        elif key in (Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Return) and self.scene and box is not None:
            self._open_or_fold(self.scene.folded.boxes[box], opens=key != Qt.Key.Key_Left)
        else:
            event.ignore()

    def step(self, direction: int) -> None:
        if self.scene is None or self.scene.folded.graph is not self.folds.graph:
            return
        boxes, nodes, now = self.scene.folded.boxes, self.scene.folded.graph.nodes, self._focus()
        places = range(
            0 if now is None else now + direction,
            len(boxes) if direction > 0 or now is None else -1,
            1 if now is None else direction,
        )
        if (box := next((place for place in places if nodes[boxes[place].nodes[0]].operator), None)) is not None:
            self._select(self.scene, box)
            self._mark(True)

    def _open_or_fold(self, box: Box, *, opens: bool) -> None:
        self._anchor = box.nodes[0]
        if opens and box.folded:
            self.folds.unfold(box.folded[0])
        elif not opens and box.around:
            self.folds.fold(box.around)

    def _select(self, scene: Scene, place: int) -> None:
        graph, box = scene.folded.graph, scene.folded.boxes[place]
        node, self.folds.is_picking = graph.nodes[box.nodes[0]], True
        tasks = sorted(task for own in box.nodes if (task := graph.nodes[own].task) is not None)
        if box.folded and tasks:
            self._session.select_module(None if box.folded[1:] else box.folded[0], tasks)
        elif node.operator:
            self._session.selection.change(operator=node.operator, task=node.task, tensor=None)
        elif edge := next((edge for edge in graph.edges if box.nodes[0] in edge[:2]), None):
            self._select_tensor(edge.tensor)
        self.folds.is_picking = False

    def _select_tensor(self, tensor: tuple[int, int]) -> None:
        if self.folds.graph and tensor in self.folds.graph.records:
            self.folds.is_picking = True
            self._session.select_pool(*self.folds.graph.records[tensor])
            self.folds.is_picking = False

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            text = self.tooltip_at(QPointF(event.pos()))
            QToolTip.showText(event.globalPos(), text and f"<p>{escape(text)}</p>", self)
            return True
        return super().event(event)

    def tooltip_at(self, position: QPointF) -> str:
        if self.scene is None:
            return ""
        point, folded = self._in_graph(position), self.scene.folded
        if (place := self.scene.box_at(point)) is not None:
            box, node = folded.boxes[place], folded.graph.nodes[folded.boxes[place].nodes[0]]
            if box.folded:
                alike = f", and {len(box.folded) - 1} more with the same operators" if box.folded[1:] else ""
                return f"{JOINT.join(box.folded[0])}{alike}. Double-click to open it."
            return f"{node.title} stays on the CPU: {node.on_cpu}." if node.on_cpu else node.label or box.title
        if (place := self.scene.link_at(point)) is not None:
            link = folded.links[place]
            label = "" if link.edges[1:] else f"{folded.graph.outline.label(link.edges[0].tensor)}: "
            return f"{label}{link.shape}, {tp.format_bytes(link.nbytes)}"
        frame = self.scene.frame_at(point)
        return f"{JOINT.join(frame.path)}. Double-click to fold it." if frame else ""
