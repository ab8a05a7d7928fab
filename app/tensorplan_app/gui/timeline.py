"""The selected plan, over the curve of live bytes."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtWidgets import QGraphicsRectItem, QVBoxLayout, QWidget

import tensorplan as tp
from tensorplan_app import wording
from tensorplan_app.gui import theme
from tensorplan_app.gui.geometry import Rectangles, Unit, origin
from tensorplan_app.gui.session import Session
from tensorplan_app.gui.tensor_card import TensorCard, describe
from tensorplan_app.gui.tensor_item import TensorItem

_AXIS_WIDTH = 64
_HEADROOM = 1.08
_HOVER_REACH = 3  # pixels


class _CountingAxis(pg.AxisItem):  # type: ignore[misc]
    """Tasks and objects are whole numbers; sizes are not."""

    def __init__(self, side: str, *, whole: bool) -> None:
        super().__init__(side, maxTickLength=4)
        self.whole = whole
        self.enableAutoSIPrefix(False)
        self.setTickDensity(1.6)

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        levels: list[tuple[float, float]] = super().tickSpacing(low, high, size)[:1]
        return [(max(1, round(spacing)), 0) for spacing, _ in levels] if self.whole else levels

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        decimals = 0 if spacing >= 1 else int(np.ceil(-np.log10(spacing)))
        return [f"{value + 0.0:,.{decimals}f}" for value in values]


class Timeline(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._pool: tp.Pool | None = None
        self._peak = 0
        self.caption = theme.Label()
        self.canvas = pg.GraphicsLayoutWidget()
        self.canvas.setAccessibleName("Timeline")
        self.canvas.setFrameShape(self.canvas.Shape.StyledPanel)
        self.canvas.ci.setContentsMargins(4, 10, 16, 4)
        self.plan_plot, self.curve_plot = self._add_plot(row=0, stretch=3), self._add_plot(row=1, stretch=1)
        self.plan_plot.getAxis("bottom").setStyle(showValues=False)
        self.curve_plot.setXLink(self.plan_plot)
        self.curve_plot.setMouseEnabled(y=False)
        self.tensors, self._highlight, self.card = TensorItem(), QGraphicsRectItem(), TensorCard(self.canvas)
        self.curve = pg.PlotCurveItem(fillLevel=0)
        label_above_right_end = {"position": 1, "anchors": [(1, 1.05)] * 2}
        self._peak_line = pg.InfiniteLine(angle=0, label="", labelOpts=label_above_right_end)
        for item in (self.tensors, self._peak_line, self._highlight):
            self.plan_plot.addItem(item, ignoreBounds=True)
        self.curve_plot.addItem(self.curve)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.caption)
        layout.addWidget(self.canvas, stretch=1)
        self.canvas.scene().sigMouseMoved.connect(self._hover)
        self.canvas.scene().sigMouseClicked.connect(self._frame_on_double_click)
        self.plan_plot.sigRangeChanged.connect(self._unhover)
        session.selection_changed.connect(self._show_selection)
        self._recolour()

    def frame_all(self) -> None:
        """Undo any zoom."""
        across, up = (self.plan_plot.vb.state["limits"][axis] for axis in ("xLimits", "yLimits"))
        if self._pool is not None:
            self.plan_plot.setRange(xRange=across, yRange=up, padding=0)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._recolour()
        super().changeEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._unhover()
        super().leaveEvent(event)

    def _add_plot(self, row: int, stretch: int) -> pg.PlotItem:
        axes = {"left": _CountingAxis("left", whole=False), "bottom": _CountingAxis("bottom", whole=True)}
        axes["left"].setWidth(_AXIS_WIDTH)
        plot = self.canvas.addPlot(row=row, col=0, axisItems=axes, enableMenu=False)
        plot.hideButtons()
        plot.disableAutoRange()
        self.canvas.ci.layout.setRowStretchFactor(row, stretch)
        return plot

    def _recolour(self) -> None:
        plain, quiet, accent = theme.colour("plain"), theme.colour("quiet"), theme.colour("accent")
        self.canvas.setBackground(self.palette().base().color())
        self._peak_line.label.fill = self.palette().base()  # it may lie over tensors
        for plot in (self.plan_plot, self.curve_plot):
            for side in ("left", "bottom"):
                plot.getAxis(side).setPen(quiet)
                plot.getAxis(side).setTextPen(quiet)
        self._highlight.setPen(pg.mkPen(plain, width=2))
        self._peak_line.setPen(plain, style=Qt.PenStyle.DashLine)
        self._peak_line.label.setColor(plain)
        self.curve.setPen(accent)
        accent.setAlpha(70)
        self.curve.setBrush(accent)

    def _show_selection(self) -> None:
        outcome, problem = self._session.selected, self._session.problem
        self._unhover()
        self.tensors.show_plan(None)
        self._peak_line.hide()
        if problem is None:
            return
        pool = next(pool for pool in problem.pools if outcome is None or pool.name == outcome.pool)
        if pool is not self._pool:
            self._show_pool(pool, "Operator" if problem.task_names else "Task")
        if outcome is None:
            self.caption.say("No plan to show.", "quiet")
        elif outcome.plan is None:
            self.caption.say(f"{outcome.strategy} was skipped: {outcome.reason}.", "caution")
        else:
            self._show_plan(outcome.plan)
            if outcome.status == "unsafe":
                self.caption.say(f"{outcome.strategy} is unsafe: {outcome.reason}", "bad")

    def _show_pool(self, pool: tp.Pool, task_noun: str) -> None:
        tasks, live = tp.live_bytes(pool.records)
        self._pool, self._peak = pool, int(live.max(initial=0))
        unit, start = Unit.suiting(self._peak), origin(pool.records)
        edges = tasks - start - 0.5 if len(tasks) else np.array([-0.5, 0.5])
        self.curve.setData(edges, live[:-1] / unit.nbytes if len(tasks) else np.zeros(1), stepMode="center")
        self.curve_plot.setLabels(
            left=f"Live ({unit.name})", bottom=f"{task_noun}s after {start:,}" if start else task_noun
        )
        self.curve_plot.setYRange(0, max(self._peak, 1) / unit.nbytes * _HEADROOM, padding=0)
        for plot in (self.plan_plot, self.curve_plot):
            plot.setLimits(xMin=edges[0], xMax=edges[-1], minXRange=1)
        self.plan_plot.setXRange(edges[0], edges[-1], padding=0)

    def _show_plan(self, plan: tp.Plan) -> None:
        self.caption.say(f"{plan.strategy}: {wording.size(plan.total)}, {wording.quality(plan)}.", "plain")
        self.tensors.show_plan(Rectangles.of(plan), plan.records.name)
        axis = self.plan_plot.getAxis("left")
        axis.whole = isinstance(plan, tp.ObjectPlan)
        if isinstance(plan, tp.ObjectPlan):
            title, low, high, least = "Object", -0.5, max(len(plan.object_bytes), 1) - 0.5, 1.0
        else:
            unit = Unit.suiting(plan.total)
            title, low, high = f"Address ({unit.name})", 0, max(plan.total, 1) / unit.nbytes * _HEADROOM
            least = max(1 / unit.nbytes, high * 1e-7)
            self._peak_line.setValue(self._peak / unit.nbytes)
            self._peak_line.show()
            self._peak_line.label.setFormat(f"Peak of live bytes: {tp.format_bytes(self._peak)}")
        axis.setLabel(title)
        self.plan_plot.setLimits(yMin=low, yMax=high, minYRange=least)
        self.plan_plot.setYRange(low, high, padding=0)

    def _hover(self, position: QPointF) -> None:
        view, shapes = self.plan_plot.vb, self.tensors.rectangles
        problem, outcome = self._session.problem, self._session.selected
        index = None
        if shapes is not None and view.sceneBoundingRect().contains(position):
            point, (pixel_x, pixel_y) = view.mapSceneToView(position), view.viewPixelSize()
            index = shapes.at(point.x(), point.y(), _HOVER_REACH * pixel_x, _HOVER_REACH * pixel_y)
        if index is None or not (shapes and problem and self._pool and outcome and outcome.plan):
            self._unhover()
            return
        corners = (QPointF(shapes.left[index], shapes.bottom[index]), QPointF(shapes.right[index], shapes.top[index]))
        self._highlight.setRect(QRectF(*corners))
        self._highlight.show()
        self.card.show_near(self.canvas.mapFromScene(position), describe(problem, self._pool, outcome.plan, index))

    def _unhover(self) -> None:
        self._highlight.hide()
        self.card.hide()

    def _frame_on_double_click(self, click: "pg.GraphicsScene.mouseEvents.MouseClickEvent") -> None:
        if click.double():
            self.frame_all()
