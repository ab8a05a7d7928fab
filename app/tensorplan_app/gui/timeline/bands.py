"""The band of modules under a plan, and the shade over the stages that are split."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPixmap
from PySide6.QtWidgets import QApplication

from tensorplan_app.gui import theme
from tensorplan_app.gui.timeline.items import RasterItem
from tensorplan_app.pictures.colouring import SPLIT_COLOUR, colour_of_module
from tensorplan_app.pictures.geometry import TENSOR_COLOURS, View
from tensorplan_app.report.labels import from_last_number
from tensorplan_app.report.structure import Stretch, Structure

_LEAST_PIXELS = 3


class BandItem(RasterItem):
    """Each level of modules is a row, the outermost at the top."""

    def __init__(self) -> None:
        super().__init__()
        self.show_structure(None, is_coloured=False)

    def show_structure(self, structure: Structure | None, *, is_coloured: bool) -> None:
        self.structure, self._is_coloured = structure, is_coloured
        bands = structure.bands if structure else []
        self._ends = [np.array([stretch[:2] for stretch in band]) + np.array([-0.5, 0.5]) for band in bands]
        self.refresh()

    def stretch_at(self, across: float, up: float) -> Stretch | None:
        """The rows share the heights from 1 down to 0."""
        if self.structure is None or not self._ends:
            return None
        depth = min(max(int((1 - up) * len(self._ends)), 0), len(self._ends) - 1)
        inside = np.flatnonzero((self._ends[depth][:, 0] <= across) & (across <= self._ends[depth][:, 1]))
        return self.structure.bands[depth][inside[0]] if len(inside) else None

    def _draw(self, view: View, ratio: float) -> QPixmap:
        picture = _blank(view, ratio)
        with QPainter(picture) as painter:
            painter.setFont(theme.scaled(QApplication.font(), 0.85))
            for depth, ends in enumerate(self._ends):
                pixels, height = view.x(ends).clip(0, view.width) / ratio, view.height / ratio / len(self._ends)
                for place in np.flatnonzero(pixels[:, 1] - pixels[:, 0] >= _LEAST_PIXELS).tolist():
                    left, right = pixels[place].tolist()
                    self._draw_stretch(
                        painter, QRectF(left, depth * height, right - left - 1, height - 1), depth, place
                    )
        return picture

    def _draw_stretch(self, painter: QPainter, box: QRectF, depth: int, place: int) -> None:
        assert self.structure is not None
        path, metrics = self.structure.bands[depth][place].path, painter.fontMetrics()
        own = TENSOR_COLOURS[colour_of_module(self.structure, path)] if self._is_coloured else None
        fill = SPLIT_COLOUR if path in self.structure.splits else own
        painter.fillRect(box, QColor(fill) if fill else QApplication.palette().mid().color())
        painter.setPen(QColor("black") if fill else theme.colour("plain"))
        names = (
            name for name in (path[-1], from_last_number(path[-1])) if metrics.horizontalAdvance(name) < box.width() - 1
        )
        elided = metrics.elidedText(path[-1], Qt.TextElideMode.ElideRight, int(box.width()) - 2)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, next(names, elided if len(elided) > 4 else ""))


class ShadeItem(RasterItem):
    def __init__(self) -> None:
        super().__init__()
        self.show_stretches(())

    def show_stretches(self, stretches: Sequence[Stretch]) -> None:
        self.stretches = stretches
        self.setVisible(bool(stretches))
        self.refresh()

    def _draw(self, view: View, ratio: float) -> QPixmap:
        picture, tint = _blank(view, ratio), QColor(SPLIT_COLOUR)
        tint.setAlpha(55)
        with QPainter(picture) as painter:
            for first, last, _ in self.stretches:
                left, right = (min(max(view.x(edge), 0), view.width) / ratio for edge in (first - 0.5, last + 0.5))
                painter.fillRect(QRectF(left, 0, right - left, view.height), tint)
        return picture


def _blank(view: View, ratio: float) -> QPixmap:
    picture = QPixmap(view.width, view.height)
    picture.setDevicePixelRatio(ratio)
    picture.fill(Qt.GlobalColor.transparent)
    return picture
