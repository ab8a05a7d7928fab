"""The list of keys, made from the commands."""

from collections.abc import Sequence

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QWidget

from tensorplan_app.gui.layouts import column, dialog_buttons, row
from tensorplan_app.gui.menus import Command
from tensorplan_app.gui.theme import Label


class KeysDialog(QDialog):
    def __init__(self, parent: QWidget, commands: Sequence[Command]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        keyed, forms = [command for command in commands if command.keys], [QFormLayout(), QFormLayout()]
        for place, command in enumerate(keyed):
            keys = (
                sequence.toString(QKeySequence.SequenceFormat.NativeText)
                for sequence in QKeySequence.listFromString(command.keys)
            )
            labels = Label(" or ".join(keys), "accent"), Label(command.name)
            for label in labels:
                label.setWordWrap(False)
                label.setMinimumWidth(label.sizeHint().width() + 16)
            forms[2 * place >= len(keyed)].addRow(*labels)
        buttons = dialog_buttons(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        self.setLayout(column(row(*forms), buttons, margin=14))
