"""Plots of a few points or lines, for the dialogs."""

from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtWidgets import QApplication

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.timeline.axes import Axis
from tensorplan_app.pictures.geometry import HEADROOM, Unit
from tensorplan_app.report import summary, wording


class SmallPlot(pg.PlotWidget):  # type: ignore[misc]
    _axes: tuple[Axis, ...] = ()  # palette events come before they are made

    def __init__(self, name: str) -> None:
        axes = {side: Axis(side) for side in ("left", "bottom")}
        super().__init__(background=QApplication.palette().base().color(), axisItems=axes, enableMenu=False)
        self.setAccessibleName(name)
        self.setFrameShape(self.Shape.StyledPanel)
        self.getPlotItem().setContentsMargins(4, 12, 24, 4)
        self.hideButtons()
        self._axes = tuple(axes.values())
        self._recolour()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self._axes:
            self._recolour()
        super().changeEvent(event)

    def _recolour(self) -> None:
        self.setBackground(QApplication.palette().base().color())
        for axis in self._axes:
            axis.setPen(theme.colour("quiet"))
            axis.setTextPen(theme.colour("quiet"))

    def add_line(
        self, place: float, angle: int, label: str, tone: theme.Tone, *, is_at_the_right: bool = False
    ) -> None:
        colour = theme.colour(tone)
        options = {"color": colour, "position": 0.06 if angle else 0.98 if is_at_the_right else 0.02}
        line = pg.InfiniteLine(
            place, angle, pg.mkPen(colour, style=Qt.PenStyle.DashLine), label=label, labelOpts=options
        )
        line.label.anchors = line.label.anchors if angle else [(int(is_at_the_right), 1)] * 2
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
        self.setMinimumHeight(5 * self.fontMetrics().height())
        self.scene().sigMouseClicked.connect(self._click)

    def sizeHint(self) -> QSize:
        return QSize(self.minimumSize())

    def show_rewrites(self, rewrites: Sequence[tp.Rewrite]) -> None:
        """A point is a cross if it does not fit, which may be for another memory than the one that is drawn."""
        self.clear()
        unit = Unit.suiting(max((rewrite.needed for rewrite in rewrites), default=0))
        self._points = [(rewrite.extra_work, rewrite.needed / unit.nbytes) for rewrite in rewrites]
        if not rewrites:
            return
        across, up = zip(*self._points, strict=True)
        self.setLabel("left", f"Need ({unit.name})")
        tones = [summary.tone_of(rewrite.comparison.verdict) for rewrite in rewrites]
        self.plot(
            across,
            up,
            pen=pg.mkPen(theme.colour("quiet"), width=1.5),
            symbol=["x" if tone == "bad" else "o" for tone in tones],
            symbolSize=10,
            symbolPen=None,
            symbolBrush=[pg.mkBrush(theme.colour("accent" if tone == "plain" else tone)) for tone in tones],
            antialias=True,
        )
        self.addItem(self._ring)
        budget = rewrites[0].comparison.budget
        if budget is not None:
            self.add_line(budget / unit.nbytes, 0, f"Budget: {wording.budget(budget)}", "bad", is_at_the_right=True)
        widest = max(*across, 0.1)
        is_budget_near = budget is not None and budget / unit.nbytes < 2 * max(up)
        highest = max(*up, (budget or 0) / unit.nbytes if is_budget_near else 0)
        self.setRange(xRange=(-0.05 * widest, 1.05 * widest), yRange=(0, highest * HEADROOM**2 or 1), padding=0)

    def mark(self, place: int | None) -> None:
        self._ring.setPen(pg.mkPen(theme.colour("plain"), width=2))
        self._ring.setData(*zip(*([] if place is None else [self._points[place]]), strict=True))

    def _click(self, click: "pg.GraphicsScene.mouseEvents.MouseClickEvent") -> None:
        view = self.getPlotItem().vb
        distances = [
            (view.mapViewToScene(pg.Point(point)) - click.scenePos()).manhattanLength() for point in self._points
        ]
        if distances:
            self.picked.emit(distances.index(min(distances)))
