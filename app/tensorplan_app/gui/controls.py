"""What if: the settings, each of which plans again at once."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QComboBox, QLabel, QLineEdit, QPushButton, QSizePolicy, QToolBar, QWidget

import tensorplan as tp
from tensorplan_app.common.settings import Settings, is_model, optional_settings, own_options, runtime_options
from tensorplan_app.gui.device_box import DeviceBox
from tensorplan_app.gui.layouts import row
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report import wording

_RUNTIME = "runtime option "  # begins the name of the control for such a key


class Controls(QToolBar):
    """The toolbar of settings. It shows only those that apply to the file and the target.

    Those that few people need are in `second_row`, which shows on request or while one of them is set.
    """

    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__("What if", movable=False)
        self._session = session
        self._places: dict[str, QAction] = {}
        self.boxes: dict[str, QComboBox] = {}
        self.switches: dict[str, QCheckBox] = {}
        self.fields: dict[str, QLineEdit] = {}
        self._rare = {"alignment", "as_is", "count_weights", "sweep"}
        self._sizes: set[str] = set()  # the fields that hold bytes
        self.second_row = QToolBar("More settings", movable=False)
        self.second_row.hide()
        for bar in (self, self.second_row):
            bar.layout().setSpacing(7)  # type: ignore[union-attr]
        self._add_box("member", "", {})
        self._add_box("target", "Target", {target.title: target.name for target in tp.TARGETS.values()})
        for option in own_options().values():
            if option.kind == "name":
                self._add_option(option.name, option)
        self.device = DeviceBox(session)
        self._add("device", "Device", self.device)
        self._add_box("precision", "", {"fp32": "fp32", "fp16": "fp16"})
        self._add_box("storage", "", {"Default storage": None} | {kind.value: kind.value for kind in tp.StorageType})
        for option in own_options().values():
            if option.kind != "name":
                self._add_option(option.name, option)
        for option in runtime_options().values():
            self._add_option(_RUNTIME + option.name, option)
        self._add_box("subgraph", "", {})
        self._add_field("alignment", "Align", "auto", 5, _parse_alignment)
        self._add_field("budget", "Budget", "none", 11, tp.parse_bytes)
        self._add_switch("as_is", "Judge the file as it is", "Judge the file unchanged, without exporting a plan")
        self._add_switch("count_weights", "Count weights", "Count the weights too, as if they were copied to RAM")
        for name, action in actions.items():
            button = QPushButton(f"{name.capitalize()}…")
            button.clicked.connect(action.trigger)
            self._add(name, "", button)
        self.more_button = QPushButton("More")
        self.more_button.setCheckable(True)
        self.more_button.toggled.connect(self.second_row.setVisible)
        self._add("more", "", self.more_button)
        for signal in (session.settings_changed, session.opened):
            signal.connect(self._show)

    def _add(self, name: str, title: str, widget: QWidget) -> None:
        widget.setAccessibleName(title or name.replace("_", " ").capitalize())
        holder = QWidget()
        holder.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        holder.setLayout(row(*([QLabel(title)] if title else []), widget))
        self._places[name] = (self.second_row if name in self._rare else self).addWidget(holder)

    def _add_option(self, name: str, option: tp.Option[Any]) -> None:
        if option.is_rare:
            self._rare.add(name)
        if option.kind == "switch":
            self._add_switch(name, option.title, option.help)
        elif option.kind == "name":
            blank = {option.blank: None} if option.blank else {}
            self._add_box(
                name,
                option.title if option.is_rare else "",
                blank | {title: value for value, title in option.choices().items()},
            )
            self.boxes[name].setToolTip(option.help)
        else:
            digits, parse = (9, tp.parse_bytes) if option.kind == "size" else (4, option.parsed)
            self._add_field(name, option.title, option.blank, digits, parse)
            self.fields[name].setToolTip(option.help)

    def _add_box(self, name: str, title: str, choices: dict[str, Any]) -> None:
        box = self.boxes[name] = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        for text, value in choices.items():
            box.addItem(text, value)
        box.activated.connect(lambda: self._choose(name))
        self._add(name, title, box)

    def _add_switch(self, name: str, title: str, hint: str) -> None:
        switch = self.switches[name] = QCheckBox(title)
        switch.setToolTip(hint)
        switch.clicked.connect(lambda: self._change(name, switch.isChecked()))
        self._add(name, "", switch)

    def _add_field(self, name: str, title: str, blank: str, digits: int, parse: Callable[[str], int]) -> None:
        field = self.fields[name] = QLineEdit(placeholderText=blank)
        field.setFixedWidth(self.fontMetrics().horizontalAdvance("8" * digits) + 12)
        if parse is tp.parse_bytes:
            self._sizes.add(name)
        field.editingFinished.connect(partial(self._read_field, name, parse))
        self._add(name, title, field)

    def _read_field(self, name: str, parse: Callable[[str], int]) -> None:
        field = self.fields[name]
        if not field.isModified():
            return
        field.setModified(False)
        try:
            self._change(name, parse(field.text()) if field.text().strip() else None)
        except tp.InputError as error:
            self._session.activities.failed.emit(error)
            self._show()

    def _choose(self, name: str) -> None:
        value = self.boxes[name].currentData()
        if name == "member":
            self._session.change(member=value, subgraph=None, inputs={}, dim={})
        elif name == "subgraph":
            self._session.change(subgraph=value, inputs={}, dim={})
        elif name == "board":  # it brings its own core and limits
            self._session.change(board=value, mcu=None, kernels=None, budget=None, flash=None)
        elif name == "mcu":  # the kernels tell "this host" from the core that a planned file names
            self._session.change(mcu=value, board=None, kernels=None if value else "reference")
        else:
            self._change(name, tp.StorageType(value) if name == "storage" and value else value)

    def _change(self, name: str, value: object) -> None:
        if not name.startswith(_RUNTIME):
            self._session.change(**{name: value})
            return
        key = name.removeprefix(_RUNTIME)
        chosen = {other: text for other, text in self._session.settings.runtime_options.items() if other != key}
        if value not in (None, runtime_options()[key].default):
            chosen[key] = str(value)
        self._session.change(runtime_options=chosen)

    def _show(self) -> None:
        current, settings = self._session.current, self._session.settings
        if current is None:
            return
        path, problem = current.document.path, current.problem
        heeded = settings.heeded(path)
        if not is_model(path) and all(pool.records.kind is tp.SizeKind.BYTES for pool in problem.pools):
            heeded -= {"precision", "storage"}  # these turn extents into bytes
        applies = {name: name in heeded for name in optional_settings()} | dict.fromkeys(
            ("shapes", "sweep"), bool(problem.inputs)
        )
        keys = {option.name for option in settings.model_target.runtime_options} if is_model(path) else ()
        applies |= {_RUNTIME + key: key in keys for key in runtime_options()}
        applies["target"] = is_model(path)
        applies["as_is"] = settings.as_is or wording.takes_our_plan(problem)
        applies["count_weights"] = settings.count_weights or any(part.weights for part in problem.beside)
        applies["kernels"] = "mcu" in problem.choices
        for name, default in (("budget", "none"), ("flash", "no limit")):
            self.fields[name].setPlaceholderText("the board's" if "board" in problem.choices else default)
        for option, names in (("member", problem.members), ("subgraph", problem.subgraphs)):
            applies[option] = len(names) > 1
            self.boxes[option].clear()
            for name in names:
                self.boxes[option].addItem(wording.short(name, 18), name)
        for name, place in self._places.items():
            place.setVisible(applies.get(name, True))
        if self._rare & {*settings.given(), *(_RUNTIME + key for key in settings.runtime_options)}:
            self.more_button.setChecked(True)
        self._show_values(settings, problem)

    def _show_values(self, settings: Settings, problem: tp.Problem) -> None:
        in_effect = {**problem.choices, "target": settings.model_target.name, "member": problem.member}
        in_effect["precision"] = settings.precision or settings.model_target.default_precision
        values = settings.values
        for key, option in runtime_options().items():
            given = settings.runtime_options.get(key)
            values[_RUNTIME + key] = problem.choices.get(key, option.default) if given is None else option.parsed(given)
        for name, box in self.boxes.items():
            value = in_effect.get(name) or values[name]
            box.setCurrentIndex(max(box.findData(value and str(value)), 0))
        for name, switch in self.switches.items():
            switch.setChecked(values[name])
        for name, field in self.fields.items():
            spell = _typed_bytes if name in self._sizes else str
            field.setText("" if values[name] is None else spell(values[name]))


def _parse_alignment(text: str) -> int:
    if not text.strip().isdecimal() or len(text) > 18 or int(text) < 1:
        raise tp.InputError(f"{text!r} is not an alignment. Write a number of bytes, such as 16.")
    return int(text)


def _typed_bytes(nbytes: int) -> str:
    """Return the short form, if that loses nothing."""
    short = tp.format_bytes(nbytes)
    return short if nbytes < 2**50 and tp.parse_bytes(short) == nbytes else str(nbytes)
