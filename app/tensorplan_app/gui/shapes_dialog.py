"""The form that asks for a model's input shapes. An unknown dimension starts blank, never at 1."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRegularExpression, Qt, Signal
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLabel, QLineEdit, QWidget

import tensorplan as tp
from tensorplan_app.gui.layouts import column, dialog_buttons, named, row
from tensorplan_app.gui.theme import Label
from tensorplan_app.report import wording

_UNNAMED, _ANY_RANK = "?", "..."


class ShapesDialog(QDialog):
    answered = Signal(object)  # the shapes, by input

    def __init__(self, parent: QWidget, file_name: str, inputs: Sequence[tp.ModelInput], resizes_any: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle("Input shapes")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.fields: dict[str, list[QLineEdit]] = {}
        self._namesakes: dict[str, list[QLineEdit]] = {}
        self._resizes_any = resizes_any  # LiteRT does, whatever the file marks as open
        self.error = Label(tone="bad")
        self.buttons = dialog_buttons(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.sample_button = self.buttons.addButton("Use a Sample…", QDialogButtonBox.ButtonRole.ActionRole)
        self.sample_button.setAutoDefault(False)
        self.sample_button.setToolTip("Take the shapes from real inputs in an .npz file")
        form = QFormLayout()
        for open_input in (model_input for model_input in inputs if model_input.dimensions):
            self.fields[open_input.name] = [self._field(open_input, axis) for axis in range(len(open_input.dimensions))]
            title = QLabel(wording.short(open_input.name), textFormat=Qt.TextFormat.PlainText)
            form.addRow(
                title, row(*[part for field in self.fields[open_input.name] for part in (QLabel("×"), field)][1:], None)
            )
        request = Label(f"At which shapes will {file_name} run? Dimensions of one name change together.")
        self.setLayout(column(request, form, self.error, self.buttons, margin=14))
        self.buttons.accepted.connect(self._answer)
        self.buttons.rejected.connect(self.reject)
        self._check()

    def _field(self, model_input: tp.ModelInput, axis: int) -> QLineEdit:
        declared, shape = model_input.dimensions[axis], model_input.shape
        if declared == _ANY_RANK:
            return self._whole_shape(model_input)
        known = shape[axis] if shape else declared if isinstance(declared, int) else ""
        field = named(QLineEdit(str(known)), f"{model_input.name}, dimension {axis}")
        field.setValidator(QRegularExpressionValidator(QRegularExpression(r"\d{1,9}"), field))
        field.setFixedWidth(max(map(self.fontMetrics().horizontalAdvance, ("8" * 6, str(declared)[:24]))) + 20)
        field.setEnabled(isinstance(declared, str) or self._resizes_any)
        field.textChanged.connect(self._check)
        if isinstance(declared, str):
            field.setPlaceholderText(declared)
            if declared != _UNNAMED:
                self._namesakes.setdefault(declared, []).append(field)
                field.textEdited.connect(partial(self._copy, declared))
        return field

    def _whole_shape(self, model_input: tp.ModelInput) -> QLineEdit:
        field = named(QLineEdit("x".join(map(str, model_input.shape or ()))), f"{model_input.name}, shape")
        field.setValidator(QRegularExpressionValidator(QRegularExpression(r"\d{1,9}(x\d{1,9})*"), field))
        field.setPlaceholderText("such as 1x3x640x640")
        field.textChanged.connect(self._check)
        return field

    def _copy(self, dimension: str, text: str) -> None:
        for field in self._namesakes[dimension]:
            if field.text() != text:
                field.setText(text)

    def _check(self) -> None:
        is_complete = all(field.hasAcceptableInput() for fields in self.fields.values() for field in fields)
        self.buttons.button(QDialogButtonBox.StandardButton.Ok).setEnabled(is_complete)

    def _answer(self) -> None:
        self.answered.emit(
            {name: tp.parse_shape("x".join(field.text() for field in fields)) for name, fields in self.fields.items()}
        )

    def complain(self, error: tp.TensorPlanError) -> None:
        """The form stays open until the model is read, so that a wrong shape can be corrected."""
        self.error.say(str(error))
