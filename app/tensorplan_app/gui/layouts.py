"""Rows and columns of widgets."""

from collections.abc import Sequence
from typing import TypeVar

from PySide6.QtCore import QPoint, QRect, QSize
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QBoxLayout, QDialogButtonBox, QLayout, QWidget

GAP = 6

_Widget = TypeVar("_Widget", bound=QWidget)


def named(widget: _Widget, name: str, hint: str = "") -> _Widget:
    """Give a widget a name for screen readers, and a tooltip."""
    widget.setAccessibleName(name)
    widget.setToolTip(hint)
    return widget


def column(*items: QWidget | QLayout | None, grow: QWidget | None = None, margin: int = 0) -> QBoxLayout:
    """Stack the items. None stands for empty space, which stretches as the widget `grow` does."""
    return _box(QBoxLayout.Direction.TopToBottom, items, grow, margin)


def row(*items: QWidget | QLayout | None, grow: QWidget | None = None, margin: int = 0) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, items, grow, margin)


def _box(
    direction: QBoxLayout.Direction, items: tuple[QWidget | QLayout | None, ...], grow: QWidget | None, margin: int
) -> QBoxLayout:
    box = QBoxLayout(direction)
    box.setContentsMargins(margin, margin, margin, margin)
    box.setSpacing(GAP)
    for item in items:
        if item is None:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item)
        else:
            box.addWidget(item, stretch=item is grow)
    return box


def wrapped(sizes: Sequence[QSize], width: int, gap: QSize) -> list[QRect]:
    """Place things of one height from left to right, in as many lines as the width calls for."""
    places: list[QRect] = []
    for size in sizes:
        corner = places[-1].topRight() + QPoint(1 + gap.width(), 0) if places else QPoint()
        if places and corner.x() + size.width() > width:
            corner = QPoint(0, places[-1].bottom() + 1 + gap.height())
        places.append(QRect(corner, size))
    return places


def dialog_buttons(standard: QDialogButtonBox.StandardButton) -> QDialogButtonBox:
    box = QDialogButtonBox(standard)
    for button in box.buttons():
        button.setIcon(QIcon())  # the style's icons are black on any palette
    return box
