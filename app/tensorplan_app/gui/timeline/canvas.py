"""The plots on one clock, and what the mouse does in them."""

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QPaintEvent, QResizeEvent

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.timeline.axes import RIGHT_MARGIN
from tensorplan_app.gui.timeline.card import TensorCard
from tensorplan_app.gui.timeline.plots import BandPlot, CurvePlot, PlanPlot
from tensorplan_app.pictures.colouring import Colouring, colouring
from tensorplan_app.pictures.geometry import HEADROOM, Unit, origin
from tensorplan_app.report import summary, tensor_facts
from tensorplan_app.report.labels import JOINT
from tensorplan_app.report.structure import Stretch

_BUDGET_REACH = 1.5  # a budget is kept in view up to this many times the plan's total
_MOST_FOR_THE_CURVE = 0.25  # of the height
_LANES_MEASURED = 500
_ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}


class Canvas(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    arrow_pressed = Signal(int, int, bool)  # right, up, and whether Shift was held

    def __init__(self, session: Session) -> None:
        self.plots: tuple[PlanPlot | BandPlot | CurvePlot, ...] = ()  # palette events come before they are made
        super().__init__()
        self._session = session
        self._room: int | None = None  # that the budget leaves
        self.colouring: Colouring | None = None
        self._coloured: object = None  # what `colouring` was made for
        self.setAccessibleName("Timeline")
        self.setFrameShape(self.Shape.StyledPanel)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAcceptDrops(False)  # or it would keep drops from the window
        self.ci.setContentsMargins(2, 10, RIGHT_MARGIN, 2)
        self.ci.setSpacing(2)
        self.main, self.rival, self.live, self.card = PlanPlot(), PlanPlot(), CurvePlot(), TensorCard(self)
        self.bands = BandPlot()
        self.plots = (self.main, self.rival, self.bands, self.live)
        for plot in self.plots:
            plot.vb.dragged.connect(self._select_span)
        for plot in self.plots[1:]:
            plot.setXLink(self.main)
        self._arrange(has_rival=False)
        self._recolour()
        self.scene().sigMouseMoved.connect(self.hover)
        self.scene().sigMouseClicked.connect(self._click)
        self.main.sigRangeChanged.connect(self._unhover)
        session.selection.pool_changed.connect(self._show_pool)
        session.selection.plan_changed.connect(self._show_plans)
        session.selection.focus_changed.connect(self._show_focus)
        session.selection.matches_changed.connect(self._light)
        session.results_changed.connect(self._show_budget)

    @property
    def start(self) -> int:
        """Return the task that is drawn at 0."""
        return origin(self._session.stats.records) if self._session.stats else 0

    def frame_all(self) -> None:
        for plot in (self.rival, self.main):
            across, up = (plot.vb.state["limits"][axis] for axis in ("xLimits", "yLimits"))
            if self._session.stats:
                plot.setRange(xRange=across, yRange=up, padding=0)

    def hover(self, position: QPointF) -> None:
        stats = self._session.stats
        for plot in (self.main, self.rival):
            if stats and plot.plan and (record := plot.record_at(position)) is not None:
                for each in (self.main, self.rival):
                    each.outline(each.hovered, record)
                self.card.show_near(self.mapFromScene(position), tensor_facts.card(stats, plot.plan, record))
                return
        self._unhover()
        if stretch := self._stretch_at(position):
            self.card.show_near(self.mapFromScene(position), JOINT.join(stretch.path))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        """In a low window the curve gives way to the plan."""
        if self.plots:
            self.live.setMaximumHeight(max(_MOST_FOR_THE_CURVE * self.height(), 4.5 * self.fontMetrics().height()))
            self.live.left.showLabel(self.height() > 22 * self.fontMetrics().height())
        super().resizeEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        theme.paint_focus(self.viewport(), self.hasFocus())

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.viewport().update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.viewport().update()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.plots:
            self._recolour()
        super().changeEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if direction := _ARROWS.get(event.key()):
            self.arrow_pressed.emit(*direction, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        else:
            event.ignore()

    def leaveEvent(self, event: QEvent) -> None:
        self._unhover()
        super().leaveEvent(event)

    def _arrange(self, has_rival: bool) -> None:
        self._has_rival = has_rival
        self.ci.clear()
        shown = [plot for plot in self.plots if has_rival or plot is not self.rival]
        for place in range(len(self.plots)):
            self.ci.layout.setRowStretchFactor(place, 0)
        for place, plot in enumerate(shown):
            self.ci.addItem(plot, row=place, col=0)
            share = 0 if plot is self.bands else 2 if plot is self.live else 3 if has_rival else 7
            self.ci.layout.setRowStretchFactor(place, share)
        self.rival.setVisible(has_rival)
        self.resizeEvent(None)  # emptying the layout shrank it

    def _recolour(self) -> None:
        self.setBackground(self.palette().base().color())
        for plot in self.plots:
            plot.recolour()

    def _show_pool(self) -> None:
        self._unhover()
        self.ci.setVisible(self._session.stats is not None)
        if stats := self._session.stats:
            self.live.show_stats(stats)
            rows = len(stats.structure.bands) if stats.structure else 0
            self.bands.setFixedHeight(rows * (self.fontMetrics().height() + 1) + 2)
            for plot in (self.main, self.rival, self.live):
                plot.shade.show_stretches(stats.structure.split_tasks if stats.structure else ())
            edges = (stats.task_range.start - self.start - 0.5, stats.task_range.stop - self.start - 0.5)
            is_other_clock = list(edges) != list(self.main.vb.state["limits"]["xLimits"])
            for plot in self.plots:
                plot.setLimits(xMin=edges[0], xMax=edges[1], minXRange=1)
            if is_other_clock:  # a zoom outlasts a reload or a change of settings
                self.frame_all()

    def _show_budget(self) -> None:
        if self._budget_room() != self._room:
            self._show_plans()

    def _budget_room(self) -> int | None:
        session = self._session
        if session.comparison and session.current and session.stats:
            return summary.room(session.comparison, session.stats.pool.name)
        return None

    def _show_plans(self) -> None:
        session, stats = self._session, self._session.stats
        rival = session.outcome_of(session.selection.now.rival)
        plans, self._room = (session.plan, rival.plan if rival else None), self._budget_room()
        if (plans[1] is not None) != self._has_rival:
            self._arrange(not self._has_rival)
        highest = max([1, *(plan.total for plan in plans if isinstance(plan, tp.OffsetPlan))])
        if self._coloured != (stats, session.selection.now.scheme):
            self._coloured = stats, session.selection.now.scheme
            self.colouring = colouring(stats, session.selection.now.scheme) if stats else None
            is_coloured = self.colouring is not None and self.colouring.is_by_module
            self.bands.modules.show_structure(stats.structure if stats else None, is_coloured=is_coloured)
        room = self._room if self._room is not None and self._room <= _BUDGET_REACH * highest else None
        highest = max(highest, room or 0)
        unit = Unit.suiting(highest)
        self.rival.setYLink(None)
        for plot, plan in zip((self.main, self.rival), plans, strict=True):
            plot.show_plan(stats, plan, unit, room, self.colouring)
            plot.limit_height(highest / unit.nbytes * HEADROOM)
        if all(isinstance(plan, tp.OffsetPlan) for plan in plans):
            self.rival.setYLink(self.main)
        self._fit_left_axes(plans)
        self._light()
        self._unhover()
        self._show_focus()

    def _fit_left_axes(self, plans: tuple[tp.Plan | None, ...]) -> None:
        """Give the left axes one width, so that the plots line up."""
        labels = [
            tensor_facts.object_size(plan, number)
            for plan in plans
            if isinstance(plan, tp.ObjectPlan)
            for number in range(min(len(plan.object_bytes), _LANES_MEASURED))
        ]
        widest = self.fontMetrics().horizontalAdvance(max(["8,888", *labels], key=len))
        for plot in self.plots:
            plot.left.setWidth(widest + self.fontMetrics().height() + 12)

    def _light(self) -> None:
        matches, stats = self._session.selection.matches, self._session.stats
        for plot in (self.main, self.rival):
            plot.tensors.light(matches.records[stats.pool.name] if matches and stats else None)

    def _select_span(self, left: float, right: float) -> None:
        self._session.select_span(round(left) + self.start, round(right) + self.start)

    def _stretch_at(self, position: QPointF) -> Stretch | None:
        point = self.bands.point_at(position)
        return None if point is None else self.bands.modules.stretch_at(point.x(), point.y())

    def _show_focus(self) -> None:
        now = self._session.selection.now
        for plot in self.plots:
            plot.show_task(None if now.task is None else now.task - self.start)
            plot.show_span(now.span and (now.span[0] - self.start, now.span[1] - self.start))
        for plot in (self.main, self.rival):
            plot.outline(plot.selected, now.tensor)

    def _unhover(self) -> None:
        for item in (self.main.hovered, self.rival.hovered, self.card):
            item.hide()

    def _click(self, click: "pg.GraphicsScene.mouseEvents.MouseClickEvent") -> None:
        """Select the tensor under the click or, if there is none, the module or the task."""
        position, stats = click.scenePos(), self._session.stats
        records = [each for plot in (self.main, self.rival) if (each := plot.record_at(position)) is not None]
        points = [point for plot in self.plots if (point := plot.point_at(position)) is not None]
        if click.double():
            self.frame_all()
        elif stretch := self._stretch_at(position):
            self._session.select_module(stretch.path, range(stretch.first, stretch.last + 1))
        elif records and stats and records[0] < len(stats.records):
            self._session.selection.change(tensor=records[0])
        elif points and stats:
            self._session.selection.change(task=round(points[0].x()) + self.start, tensor=None)
