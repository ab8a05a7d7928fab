"""What if: the settings, each of which plans again at once."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QLabel,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QToolBar,
    QToolButton,
    QWidget,
)

import tensorplan as tp
from tensorplan_app.common.settings import Settings, is_model, optional_settings, own_options, targets_for
from tensorplan_app.gui import theme
from tensorplan_app.gui.device_box import DeviceBox
from tensorplan_app.gui.layouts import row
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report import wording


def _runtime_options() -> dict[str, tuple[tp.Target, tp.Option[Any]]]:
    """By the name of its control. Two targets may have keys of one name that take different values."""
    return {
        f"{target.name} {option.name}": (target, option)
        for target in tp.TARGETS.values()
        for option in target.runtime_options
    }


class Controls(QToolBar):
    """The toolbar of settings. It shows only those that apply to the file and the target.

    Those that few people need are in `second_row`, which shows on request or while one of them is set.
    """

    _bars: tuple[QToolBar, ...] = ()  # palette events come before they are made

    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__("What if", movable=False)
        self._session = session
        self._places: dict[str, QAction] = {}
        self.boxes: dict[str, QComboBox] = {}
        self.switches: dict[str, QCheckBox] = {}
        self.fields: dict[str, QLineEdit] = {}
        self._rare = {"alignment", "as_is", "count_weights", "sweep", "sample"}
        self._runtime_options = _runtime_options()
        self.buttons: dict[str, QPushButton] = {}
        self._sizes: set[str] = set()  # the fields that hold bytes
        self.second_row = QToolBar("More settings", movable=False)
        self.second_row.hide()
        self._bars = self, self.second_row
        for bar in self._bars:
            bar.layout().setSpacing(7)  # type: ignore[union-attr]
        self._add_box("member", "", {})
        self._add_box("target", "Target", {})
        self._add_button("board", actions["board"])
        for option in own_options().values():
            if option.kind == "name" and option.name != "board":
                self._add_option(option.name, option)
        self.device = DeviceBox(session)
        self._add("device", "Device", self.device)
        self._add_box("precision", "", {"fp32": "fp32", "fp16": "fp16"})
        self._add_box("storage", "", {})
        for option in own_options().values():
            if option.kind != "name":
                self._add_option(option.name, option)
        for name, (_, option) in self._runtime_options.items():
            self._rare.add(name)
            self._add_option(name, option)
        self._add_box("subgraph", "", {})
        self._add_field("alignment", "Align", "auto", 5, _parse_alignment)
        self._add_field("budget", "Budget", "none", 11, tp.parse_bytes)
        self._add_switch("as_is", "Judge the file as it is", "Judge the file unchanged, without exporting a plan")
        self._add_switch("count_weights", "Count weights", "Count the weights too, as if they were copied to RAM")
        for name in ("shapes", "sample", "sweep"):
            self._add_button(name, actions[name])
        self.more_button = QPushButton("More")
        self.more_button.setCheckable(True)
        self.more_button.toggled.connect(self.second_row.setVisible)
        self._add("more", "", self.more_button)
        for signal in (session.settings_changed, session.selection.pool_changed):
            signal.connect(self._show)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            for button in (
                button for bar in self._bars for button in bar.findChildren(QToolButton, "qt_toolbar_ext_button")
            ):
                button.setIcon(_overflow_icon(self))
        super().changeEvent(event)

    def _add_button(self, name: str, action: QAction) -> None:
        button = self.buttons[name] = QPushButton(f"{name.capitalize()}…")
        button.clicked.connect(action.trigger)
        self._add(name, "", button)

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
                option.title if name in self._rare else "",
                blank | {title: value for value, title in option.choices().items()},
            )
            self.boxes[name].setToolTip(option.help)
        else:
            digits, parse = (9, tp.parse_bytes) if option.kind == "size" else (4, option.parsed)
            self._add_field(name, option.title, option.blank, digits, parse)
            self.fields[name].setToolTip(option.help)

    def _add_box(self, name: str, title: str, choices: dict[str, Any]) -> None:
        box = self.boxes[name] = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._list(name, choices)
        box.activated.connect(lambda: self._choose(name))
        self._add(name, title, box)

    def _list(self, name: str, choices: Mapping[str, Any]) -> None:
        self.boxes[name].clear()
        for text, value in choices.items():
            self.boxes[name].addItem(text, value)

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
        elif name == "target":  # a key of one name may mean something else there
            self._session.change(target=value, runtime_options={}, storage=None)
        elif name == "mcu":  # the kernels tell "this host" from the core that a planned file names
            self._session.change(mcu=value, board=None, kernels=None if value else "reference")
        else:
            self._change(name, tp.StorageType(value) if name == "storage" and value else value)

    def _change(self, name: str, value: object) -> None:
        if name not in self._runtime_options:
            self._session.change(**{name: value})
            return
        _, option = self._runtime_options[name]
        chosen = {key: text for key, text in self._session.settings.runtime_options.items() if key != option.name}
        if value not in (None, option.default):
            chosen[option.name] = str(value)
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
        target, takers = settings.target_for(path), targets_for(problem.model_suffix) if is_model(path) else []
        applies |= {name: owner is target and is_model(path) for name, (owner, _) in self._runtime_options.items()}
        applies["target"], applies["sample"] = is_model(path), is_model(path)
        applies["board"] = any("board" in taker.options for taker in takers)
        self._list("target", {taker.title: taker.name for taker in takers})
        kinds = target.storage_types if is_model(path) else tp.StorageType
        self._list("storage", {"Default storage": None} | {kind.value: kind.value for kind in kinds})
        applies["as_is"] = settings.as_is or wording.takes_our_plan(problem)
        applies["count_weights"] = settings.count_weights or any(part.weights for part in problem.beside)
        applies["kernels"] = "mcu" in problem.choices
        for name, default in (("budget", "none"), ("flash", "no limit")):
            self.fields[name].setPlaceholderText("the board's" if "board" in problem.choices else default)
        for option, names in (("member", problem.members), ("subgraph", problem.subgraphs)):
            applies[option] = len(names) > 1 and not self._session.is_preview
            self.boxes[option].clear()
            for name in names:
                self.boxes[option].addItem(wording.short(name, 18), name)
        for name, place in self._places.items():
            place.setVisible(applies.get(name, True))
        if settings.runtime_options or self._rare & settings.given().keys():
            self.more_button.setChecked(True)
        self._show_values(settings, problem, target)

    def _show_values(self, settings: Settings, problem: tp.Problem, target: tp.Target) -> None:
        in_effect = {**problem.choices, "target": target.name, "member": problem.member}
        in_effect["precision"] = settings.precision or target.default_precision
        values = settings.values
        for name, (owner, option) in self._runtime_options.items():
            given = settings.runtime_options.get(option.name) if owner is target else None
            values[name] = problem.choices.get(option.name, option.default) if given is None else option.parsed(given)
        board = next((board for board in tp.boards() if board.id == problem.choices.get("board")), None)
        self.buttons["board"].setText(board.name if board else "Board…")
        self.buttons["sample"].setText(
            f"Sample: {wording.short(settings.sample.name, 20)}".replace("&", "&&") if settings.sample else "Sample…"
        )
        is_imposed = (
            not values["overlap"]
            and "overlap" in target.options
            and any(len(pool.records.overlaps) for pool in problem.pools)
        )
        values["overlap"] |= is_imposed  # by the file's own plan, or by the rewrite that is previewed
        self.switches["overlap"].setEnabled(not is_imposed)
        for name, box in self.boxes.items():
            value = in_effect.get(name) or values[name]
            box.setCurrentIndex(max(box.findData(value and str(value)), 0))
        for name, switch in self.switches.items():
            switch.setChecked(values[name])
        for name, field in self.fields.items():
            spell = _typed_bytes if name in self._sizes else str
            field.setText("" if values[name] is None else spell(values[name]))


def _overflow_icon(bar: QToolBar) -> QIcon:
    """The style's own arrow is black on any palette."""
    picture = QPixmap(QSize(12, 16) * bar.devicePixelRatio())
    picture.setDevicePixelRatio(bar.devicePixelRatio())
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setFont(theme.scaled(bar.font(), 1.2))
        painter.setPen(theme.colour("plain"))
        painter.drawText(0, 0, 12, 14, Qt.AlignmentFlag.AlignCenter, "»")
    return QIcon(picture)


def _parse_alignment(text: str) -> int:
    if not text.strip().isdecimal() or len(text) > 18 or int(text) < 1:
        raise tp.InputError(f"{text!r} is not an alignment. Write a number of bytes, such as 16.")
    return int(text)


def _typed_bytes(nbytes: int) -> str:
    """Return the short form, if that loses nothing."""
    short = tp.format_bytes(nbytes) if (typed := wording.budget(nbytes)).endswith(("byte", "bytes")) else typed
    return short if nbytes < 2**50 and tp.parse_bytes(short) == nbytes else str(nbytes)
