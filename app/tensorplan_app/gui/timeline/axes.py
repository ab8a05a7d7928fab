"""Axes that count in whole tasks or objects, and can name them."""

from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QApplication

from tensorplan_app.gui import theme
from tensorplan_app.pictures.geometry import Floats, round_step

RIGHT_MARGIN = 22  # of the plots, in pixels; the last label reaches into it

_LEAST_PITCH = {"left": 34, "bottom": 84}  # pixels between ticks
_LANE_PITCH = 14


class Axis(pg.AxisItem):  # type: ignore[misc]
    def __init__(self, side: str) -> None:
        super().__init__(side, maxTickLength=4)
        self._name: Callable[[int], str] | None = None
        self._pitch = 0.0
        self._number: Callable[[int], str] | None = None
        self._lanes: tuple[Floats, Callable[[int], str]] | None = None
        self.enableAutoSIPrefix(False)
        self.setStyle(
            tickFont=theme.scaled(QApplication.font(), 0.9), textFillLimits=[(0, 1)], hideOverlappingLabels=40
        )

    def count(self, name: Callable[[int], str] | None, number: Callable[[int], str] | None = None) -> None:
        """Put the ticks on whole numbers and label them with `name`. With None, they go on any round amount."""
        self._name, self._number, self._lanes, self.picture = name, number, None, None
        self.update()

    def name_lanes(self, edges: Floats, name: Callable[[int], str]) -> None:
        """Put a tick in the middle of each lane that is tall enough for its name."""
        self.count(None)
        self._lanes = edges, name

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        if self._lanes is None or high <= low:
            return list(super().tickValues(low, high, size))
        edges = self._lanes[0].clip(low, high)
        is_tall = np.diff(edges) * size / (high - low) >= _LANE_PITCH
        return [(1.0, ((edges[:-1] + edges[1:]) / 2)[is_tall].tolist())]

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        if high <= low or size <= 0:
            return []
        pitch = _LEAST_PITCH[self.orientation]
        spacing = round_step(max((high - low) * pitch / size, 1 if self._name else 0))
        self._pitch = spacing * size / (high - low)
        return [(float(spacing), 0)]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if self._lanes is not None:
            edges, name = self._lanes
            return [name(lane) for lane in (np.searchsorted(edges, values, side="right") - 1).tolist()]
        decimals = 0 if spacing >= 1 else int(np.ceil(-np.log10(spacing)))
        numbers = [self._number(round(value)) if self._number else f"{value + 0.0:,.{decimals}f}" for value in values]
        names = [self._name(round(value)) if self._name else "" for value in values]
        if self.orientation == "left":
            return numbers
        metrics, right = QFontMetrics(self.style["tickFont"]), Qt.TextElideMode.ElideRight
        to_edge = ((self.range[1] - value) * self._pitch / spacing + RIGHT_MARGIN for value in values)
        rooms = (int(min(self._pitch - 8, 2 * distance)) for distance in to_edge)
        names = [metrics.elidedText(name, right, room) for name, room in zip(names, rooms, strict=True)]
        return [f"{number or ' '}\n{name}".rstrip() for name, number in zip(names, numbers, strict=True)]
