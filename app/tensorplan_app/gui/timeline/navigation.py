"""Moving about the timeline with keys."""

import numpy as np
from PySide6.QtCore import QObject, QRectF

import tensorplan as tp
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.timeline.canvas import Canvas

_ZOOM_STEP = 1.5
_PAN_STEP = 0.15  # of the view
_TASKS_FRAMED = 8  # on each side


class Navigator(QObject):
    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._session, self._canvas, self._view = session, canvas, canvas.main.vb
        session.selection.focus_changed.connect(self._bring_into_view)
        canvas.arrow_pressed.connect(self._follow_arrow)

    def zoom(self, steps: int) -> None:
        """Zoom about the selection if that is in view, and otherwise about the centre."""
        focus, shown = self._focus(), self._view.viewRect()
        centre = focus.intersected(shown).center() if focus and focus.intersects(shown) else shown.center()
        self._view.scaleBy((_ZOOM_STEP**-steps,) * 2, centre)

    def pan(self, right: int, up: int) -> None:
        shown = self._view.viewRect()
        self._view.translateBy(x=right * _PAN_STEP * shown.width(), y=up * _PAN_STEP * shown.height())

    def frame(self) -> None:
        if box := self._canvas.main.box(self._session.selection.now.tensor):
            self._view.setRange(box.adjusted(-1, 0, 1, 0), padding=0.4)
            return
        self._canvas.frame_all()
        if span := self._session.selection.now.span:
            self._view.setXRange(span[0] - self._canvas.start - 0.5, span[1] - self._canvas.start + 0.5, padding=0.05)
        elif focus := self._focus():
            self._view.setXRange(focus.left() - _TASKS_FRAMED, focus.right() + _TASKS_FRAMED, padding=0)

    def frame_all(self) -> None:
        self._canvas.frame_all()

    def step(self, direction: int) -> None:
        """Select the tensor that is created next or before. With no tensor selected, go to the neighbouring task."""
        stats, selection = self._session.stats, self._session.selection
        if stats is None:
            return
        tensor, tasks = selection.now.tensor, stats.task_range
        if tensor is not None and tensor < len(stats.records):
            place = int(np.flatnonzero(stats.by_birth == tensor)[0]) + direction
            selection.change(tensor=int(stats.by_birth[min(max(place, 0), len(stats.by_birth) - 1)]))
        else:
            task = stats.peak_task if selection.now.task is None else selection.now.task + direction
            selection.change(task=min(max(task, tasks.start), tasks.stop - 1))

    def _follow_arrow(self, right: int, up: int, pans: bool) -> None:
        if pans:
            self.pan(right, up)
        elif right:
            self.step(right)
        else:
            self._climb(up)

    def _climb(self, direction: int) -> None:
        """Select the tensor above or below, among those alive with the selected one."""
        stats, selection, shapes = self._session.stats, self._session.selection, self._canvas.main.tensors.rectangles
        if stats is None or shapes is None:
            return
        records, tensor, task = stats.records, selection.now.tensor, selection.now.task
        task = stats.peak_task if task is None else task
        if tensor is not None and tensor < len(records):
            task = min(max(task, int(records.first[tensor])), int(records.last[tensor]))
        alive = tp.task_profile(records, task)
        stack: list[int] = alive[np.argsort(shapes.bottom[alive], kind="stable")].tolist()
        if stack:
            place = stack.index(tensor) + direction if tensor in stack else 0 if direction > 0 else len(stack)
            selection.change(tensor=stack[min(max(place, 0), len(stack) - 1)])

    def _focus(self) -> QRectF | None:
        now = self._session.selection.now
        if box := self._canvas.main.box(now.tensor):
            return box
        shown = self._view.viewRect()
        return None if now.task is None else QRectF(now.task - self._canvas.start - 0.5, shown.top(), 1, shown.height())

    def _bring_into_view(self) -> None:
        focus, shown = self._focus(), self._view.viewRect()
        if focus and not focus.intersects(shown):
            self._view.translateBy(focus.center() - shown.center())
