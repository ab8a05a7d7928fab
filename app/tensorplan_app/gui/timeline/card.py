"""The card that names the tensor under the pointer."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QFrame, QLabel, QWidget

_POINTER_GAP = 14


class TensorCard(QLabel):
    def __init__(self, plot: QWidget) -> None:
        super().__init__(plot)
        self._plot = plot
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setFrameShape(QFrame.Shape.Box)
        self.setBackgroundRole(QPalette.ColorRole.Window)
        self.setAutoFillBackground(True)
        self.setMargin(6)
        self.hide()

    def show_near(self, pointer: QPoint, text: str) -> None:
        self.setText(text)
        self.adjustSize()
        x = min(pointer.x() + _POINTER_GAP, self._plot.width() - self.width())
        below = pointer.y() + _POINTER_GAP
        y = below if below + self.height() <= self._plot.height() else pointer.y() - _POINTER_GAP - self.height()
        self.move(max(x, 0), y)
        self.show()
