"""The card that names the tensor under the pointer."""

from textwrap import wrap

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QFrame, QLabel, QWidget

import tensorplan as tp
from tensorplan_app import wording

_NAME_COLUMNS, _NAME_LINES = 60, 4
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


def describe(problem: tp.Problem, pool: tp.Pool, plan: tp.Plan, index: int) -> str:
    records = plan.records
    size = wording.size(int(records.nbytes[index]))
    if pool.details:
        size = f"{pool.details[index]}, {size}"
    elif records.kind is not tp.SizeKind.BYTES:
        size = f"{'×'.join(map(str, records.sizes[index]))}, {size}"
    first, last = (
        f"{task} ({problem.task_names[task]})" if problem.task_names else f"{task:,}"
        for task in (records.first[index], records.last[index])
    )
    if isinstance(plan, tp.OffsetPlan):
        place = f"At offset {plan.offsets[index]:,}"
    else:
        object_id = plan.object_ids[index]
        place = f"In object {object_id} of {tp.format_bytes(int(plan.object_bytes[object_id]))}"
    name = wrap(records.name(index), _NAME_COLUMNS, max_lines=_NAME_LINES, placeholder="…")
    return "\n".join([*name, size, f"Alive from task {first} through {last}", place])
