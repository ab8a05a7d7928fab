"""One plan's plot, and under it the band of modules and the plot of live bytes."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QApplication, QGraphicsRectItem

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.timeline.axes import Axis
from tensorplan_app.gui.timeline.bands import BandItem, ShadeItem
from tensorplan_app.gui.timeline.items import LiveItem, TensorItem
from tensorplan_app.pictures.colouring import Colouring
from tensorplan_app.pictures.geometry import HEADROOM, Rectangles, Unit, lanes, origin
from tensorplan_app.pictures.reference_lines import ReferenceLine, reference_lines
from tensorplan_app.report import tensor_facts
from tensorplan_app.report.pool_stats import PoolStats

_HOVER_REACH = 3  # pixels
_LANE_MARGIN = 0.01


class _Box(pg.ViewBox):  # type: ignore[misc]
    """A drag selects a range, as in Perfetto. With Shift, or with another button, it moves the view."""

    dragged = Signal(object, object)  # from where to where, across

    def mouseDragEvent(self, ev: "pg.GraphicsScene.mouseEvents.MouseDragEvent", axis: int | None = None) -> None:
        if axis is None and ev.button() == Qt.MouseButton.LeftButton and not ev.modifiers():
            ev.accept()
            self.dragged.emit(*sorted(self.mapToView(place).x() for place in (ev.buttonDownPos(), ev.pos())))
        else:
            super().mouseDragEvent(ev, axis)


class _Plot(pg.PlotItem):  # type: ignore[misc]
    """A plot with a band over the selected task, and another over the selected range."""

    def __init__(self) -> None:
        self.left, self.bottom = Axis("left"), Axis("bottom")
        axes = {"left": self.left, "bottom": self.bottom}
        super().__init__(viewBox=_Box(enableMenu=False), axisItems=axes, enableMenu=False)
        self.hideButtons()
        self.disableAutoRange()
        self.band, self.span, self.shade = (
            pg.LinearRegionItem(movable=False),
            pg.LinearRegionItem(movable=False),
            ShadeItem(),
        )
        for item, height in ((self.shade, -1), (self.span, 1), (self.band, 1)):
            item.setZValue(height)
            self.addItem(item, ignoreBounds=True)

    def recolour(self) -> None:
        for axis in (self.left, self.bottom):
            axis.setPen(theme.colour("quiet"))
            axis.setTextPen(theme.colour("quiet"))
        tint = theme.colour("plain")
        for line in self.band.lines:
            line.setPen(None)  # an edge would strike through labels
        tint.setAlpha(40)
        self.band.setBrush(tint)
        tint = theme.colour("accent")
        for line in self.span.lines:
            line.setPen(tint)
        tint.setAlpha(35)
        self.span.setBrush(tint)

    def show_span(self, ends: tuple[float, float] | None) -> None:
        self.span.setVisible(ends is not None)
        if ends is not None:
            self.span.setRegion((ends[0] - 0.5, ends[1] + 0.5))

    def show_task(self, across: float | None) -> None:
        self.band.setVisible(across is not None)
        if across is not None:
            self.band.setRegion((across - 0.5, across + 0.5))

    def point_at(self, position: QPointF) -> QPointF | None:
        return (
            self.vb.mapSceneToView(position)
            if self.isVisible() and self.vb.sceneBoundingRect().contains(position)
            else None
        )


class BandPlot(_Plot):
    def __init__(self) -> None:
        super().__init__()
        self.modules = BandItem()
        self.addItem(self.modules, ignoreBounds=True)
        self.setMouseEnabled(y=False)
        self.setYRange(0, 1, padding=0)
        self.hideAxis("bottom")
        self.left.setTicks([])

    def recolour(self) -> None:
        super().recolour()
        self.left.setPen(pg.mkPen(None))
        self.modules.refresh()


class CurvePlot(_Plot):
    def __init__(self) -> None:
        super().__init__()
        self.curve = LiveItem()
        self.addItem(self.curve, ignoreBounds=True)
        self.setMouseEnabled(y=False)

    def recolour(self) -> None:
        super().recolour()
        self.curve.refresh()

    def show_stats(self, stats: PoolStats) -> None:
        unit, start = Unit.suiting(stats.peak), origin(stats.records)
        self.curve.show_curve(stats.tasks - start - 0.5, stats.live / unit.nbytes)
        self.setYRange(0, max(stats.peak, 1) / unit.nbytes * HEADROOM, padding=0)
        self.left.setLabel(f"Live ({unit.name})")
        self.bottom.count(lambda task: stats.task_name(task + start), stats.tick)
        self.bottom.setLabel(None if stats.problem.task_names else f"Tasks after {start:,}" if start else "Task")
        self.bottom.setHeight(2 * QFontMetrics(QApplication.font()).height() + 8)


class PlanPlot(_Plot):
    def __init__(self) -> None:
        super().__init__()
        self.plan: tp.Plan | None = None
        self.tensors, self.hovered, self.selected = TensorItem(), QGraphicsRectItem(), QGraphicsRectItem()
        self.peak_line = pg.InfiniteLine(angle=0, label="", labelOpts={"position": 1})
        self.budget_line = pg.InfiniteLine(angle=0, label="", labelOpts={"position": 1})
        self._levels: list[tuple[ReferenceLine, pg.InfiniteLine]] = []
        self.vb.sigResized.connect(self._place_labels)
        self.vb.sigYRangeChanged.connect(self._place_labels)
        self.bottom.setStyle(showValues=False)
        self.bottom.count(str)
        self.addItem(self.tensors, ignoreBounds=True)
        for item in (self.peak_line, self.budget_line, self.hovered, self.selected):
            item.setZValue(2)
            self.addItem(item, ignoreBounds=True)

    def recolour(self) -> None:
        super().recolour()
        veil = QApplication.palette().base().color()
        veil.setAlpha(190)  # tensors under a label must not seem to end there
        for line, tone in ((self.peak_line, theme.colour("plain")), (self.budget_line, theme.colour("bad"))):
            line.setPen(tone, style=Qt.PenStyle.DashLine)
            line.label.setColor(tone)
            line.label.fill = pg.mkBrush(veil)
        self.hovered.setPen(pg.mkPen(theme.colour("plain"), width=1))
        self.selected.setPen(pg.mkPen(theme.colour("plain"), width=3))

    def show_plan(
        self, stats: PoolStats | None, plan: tp.Plan | None, unit: Unit, room: int | None, colours: Colouring | None
    ) -> None:
        self.plan, has_addresses = plan, isinstance(plan, tp.OffsetPlan)
        levels = reference_lines(stats.peak, plan.total, room) if stats and plan and has_addresses else []
        self._show_levels(levels, unit)
        if stats and plan:
            heights = [line.nbytes / unit.nbytes for line in levels]
            self.tensors.show_plan(Rectangles.of(plan, unit), partial(stats.label, plan=plan), colours, heights)
        else:
            self.tensors.show_plan(None)
        self.left.setLabel(f"Address ({unit.name})" if has_addresses else "Objects" if plan else None)
        self.left.count(None)
        if isinstance(plan, tp.ObjectPlan):
            self.left.name_lanes(lanes(plan), partial(tensor_facts.object_size, plan))

    def limit_height(self, top: float) -> None:
        """Limit the vertical axis to `top` for addresses, or to the last lane. A view of the whole plan stays whole."""
        was_whole = self.vb.viewRange()[1] == list(self.vb.state["limits"]["yLimits"])
        low, high = (-_LANE_MARGIN, 1 + _LANE_MARGIN) if isinstance(self.plan, tp.ObjectPlan) else (0.0, top)
        is_other_sort = low != self.vb.state["limits"]["yLimits"][0]
        self.setLimits(yMin=low, yMax=high, minYRange=high * 1e-7)
        if was_whole or is_other_sort:
            self.setYRange(low, high, padding=0)

    def box(self, record: int | None) -> QRectF | None:
        shapes = self.tensors.rectangles
        if shapes is None or record is None or record >= len(shapes.left):
            return None
        return QRectF(
            QPointF(shapes.left[record], shapes.bottom[record]), QPointF(shapes.right[record], shapes.top[record])
        )

    def outline(self, item: QGraphicsRectItem, record: int | None) -> None:
        box = self.box(record)
        item.setVisible(box is not None)
        if box is not None:
            item.setRect(box)

    def record_at(self, position: QPointF) -> int | None:
        point, shapes = self.point_at(position), self.tensors.rectangles
        if point is None or shapes is None:
            return None
        pixel_x, pixel_y = self.vb.viewPixelSize()
        return shapes.at(point.x(), point.y(), _HOVER_REACH * pixel_x, _HOVER_REACH * pixel_y)

    def _show_levels(self, shown: list[ReferenceLine], unit: Unit) -> None:
        self.peak_line.hide()
        self.budget_line.hide()
        self._levels = [(level, self.budget_line if level.is_budget else self.peak_line) for level in shown]
        for level, line in self._levels:
            line.show()
            line.setValue(level.nbytes / unit.nbytes)
            line.label.setFormat(level.label)
        self._place_labels()

    def _place_labels(self) -> None:
        """A label that has no room on its side of the line takes the other, and moves left if two would meet."""
        low, high = self.vb.viewRange()[1]
        for level, line in self._levels:
            share = (line.value() - low) / (high - low or 1)
            room = self.vb.height() * (share if level.label_below else 1 - share)
            is_turned = 0 <= share <= 1 and room < line.label.boundingRect().height()
            apart = np.ptp([other.value() for _, other in self._levels]) / (high - low or 1) * self.vb.height()
            is_left = is_turned and len(self._levels) > 1 and apart < line.label.boundingRect().height()
            line.label.anchors = [(int(not is_left), -0.05 if level.label_below != is_turned else 1.05)] * 2
            line.label.setPosition(int(not is_left))
