"""Plots of a few points or lines, for the dialogs."""

from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.timeline.axes import Axis
from tensorplan_app.pictures.geometry import HEADROOM, Unit


class SmallPlot(pg.PlotWidget):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        axes = {side: Axis(side) for side in ("left", "bottom")}
        super().__init__(background=QApplication.palette().base().color(), axisItems=axes, enableMenu=False)
        self.setAccessibleName(name)
        self.setFrameShape(self.Shape.StyledPanel)
        for axis in axes.values():
            axis.setPen(theme.colour("quiet"))
            axis.setTextPen(theme.colour("quiet"))
        self.getPlotItem().setContentsMargins(4, 12, 24, 4)
        self.hideButtons()

    def add_line(self, place: float, angle: int, label: str, tone: theme.Tone, *, is_label_above: bool = True) -> None:
        colour = theme.colour(tone)
        options = {"color": colour, "position": 0.06 if angle else 0.02}
        line = pg.InfiniteLine(
            place, angle, pg.mkPen(colour, style=Qt.PenStyle.DashLine), label=label, labelOpts=options
        )
        line.label.anchors = line.label.anchors if angle else [(0, int(is_label_above))] * 2
        self.addItem(line, ignoreBounds=True)


class TradeOffPlot(SmallPlot):
    """Memory against extra work. A click picks the nearest point."""

    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__("Memory against extra work")
        self._points: list[tuple[float, float]] = []
        self._ring = pg.ScatterPlotItem(size=17, brush=None, pen=pg.mkPen(theme.colour("plain"), width=2))
        self.setMouseEnabled(False, False)
        self.setLabel("bottom", "Extra work (%, estimated)")
        self.scene().sigMouseClicked.connect(self._click)

    def show_points(self, points: Sequence[tuple[float, int]], budget: int | None) -> None:
        unit, colour = Unit.suiting(max(nbytes for _, nbytes in points)), theme.colour("accent")
        self._points = [(work, nbytes / unit.nbytes) for work, nbytes in points]
        across, up = zip(*self._points, strict=True)
        self.clear()
        self.setLabel("left", f"Memory ({unit.name})")
        self.plot(
            across, up, pen=pg.mkPen(colour, width=2), symbolSize=9, symbolPen=None, symbolBrush=colour, antialias=True
        )
        self.addItem(self._ring)
        if budget is not None:
            self.add_line(budget / unit.nbytes, 0, f"Budget: {tp.format_bytes(budget)}", "bad", is_label_above=False)
        widest = max(*across, 1)
        is_budget_near = budget is not None and budget / unit.nbytes < 2 * max(up)
        highest = max(*up, (budget or 0) / unit.nbytes if is_budget_near else 0)
        self.setRange(xRange=(-0.05 * widest, 1.05 * widest), yRange=(0, highest * HEADROOM or 1), padding=0)

    def mark(self, place: int) -> None:
        self._ring.setData(pos=[self._points[place]])

    def _click(self, click: "pg.GraphicsScene.mouseEvents.MouseClickEvent") -> None:
        view = self.getPlotItem().vb
        distances = [
            (view.mapViewToScene(pg.Point(point)) - click.scenePos()).manhattanLength() for point in self._points
        ]
        if distances:
            self.picked.emit(distances.index(min(distances)))
