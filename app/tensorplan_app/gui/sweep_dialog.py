"""Memory against one dimension, with the largest value that fits."""

from functools import partial

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QLabel, QLineEdit, QPushButton, QWidget

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.files import Files
from tensorplan_app.gui.layouts import column, named, row
from tensorplan_app.gui.small_plots import SmallPlot
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.job import Job
from tensorplan_app.gui.state.opened import Opened
from tensorplan_app.gui.state.session import Session
from tensorplan_app.pictures.geometry import Unit
from tensorplan_app.pictures.sweep_plot import CURVE_COLOURS, sweep_plot
from tensorplan_app.report import sweeps, wording


class SweepDialog(QDialog):
    """It sweeps the document with the settings that it had when this opened, and closes when those change."""

    def __init__(self, parent: QWidget, session: Session, files: Files, opened: Opened) -> None:
        super().__init__(parent)
        self._session, self._files, self._opened = session, files, opened
        self._choices = sweeps.choices(opened.problem, opened.problem.model_suffix == ".onnx")
        self._points: list[tp.SweepPoint] = []
        self.sweep: tp.Sweep | None = None
        self.setWindowTitle("Sweep a dimension")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.dimension = named(QComboBox(), "Dimension")
        self.dimension.addItems([wording.short(name, 44) for name in self._choices])
        self.values = named(QLineEdit(), "Values", "FIRST:LAST, FIRST:LAST:STEP, or a list with commas")
        self.run_button, self.export_button = QPushButton("Sweep"), QPushButton("Export the Plot…", autoDefault=False)
        self.use_button = QPushButton("Use This Value", autoDefault=False)
        self._swept = ""  # the dimension's name, which the user may have changed since
        self.message, self.plot = theme.Label(), SmallPlot("Sweep")
        self.plot.getAxis("bottom").count(lambda _: "")
        self.plot.addLegend(labelTextColor=theme.colour("plain"))
        choice = row(self.dimension, QLabel("over"), self.values, self.run_button, grow=self.values)
        ending = row(self.message, self.use_button, self.export_button, grow=self.message)
        self.setLayout(column(choice, self.plot, ending, grow=self.plot, margin=12))
        self.resize(760, 480)
        self.dimension.currentIndexChanged.connect(self._suggest_values)
        self.run_button.clicked.connect(self._run_or_stop)
        self.export_button.clicked.connect(self._export)
        self.use_button.clicked.connect(self._use)
        self.finished.connect(self._stop)
        session.activities.changed.connect(self._show_activity)
        session.activities.interrupted.connect(self._notice_stop)
        session.opened.connect(self.reject)
        self._suggest_values()
        self._show_activity()

    def _suggest_values(self) -> None:
        if not self._choices:
            self.message.say("The model fixes every dimension. Export it with an open one to sweep that.", "caution")
            return
        now = max(list(self._choices.values())[self.dimension.currentIndex()][1], 1)
        step = 32 if now >= 64 and now % 32 == 0 else 1
        self.values.setText(f"{step}:{max(4 * now, 32)}:{step}")
        self.message.say("Both ends are included. The window's budget and device apply.", "quiet")

    def _run_or_stop(self) -> None:
        self._session.activities.toggle(Activity.SWEEPING, self._run)

    def _run(self) -> None:
        along, text = list(self._choices.values())[self.dimension.currentIndex()][0], self.values.text()
        settings, path, add = self._opened.settings, self._opened.document.path, self._add

        def work(job: Job) -> tp.Sweep:
            values = sweeps.parse_values(text)
            return settings.sweep(path, along, values, on_point=job.relay(add), progress=job.report, cancel=job.cancel)

        self._points, self.sweep, self._swept = [], None, self.dimension.currentText()
        self._session.activities.start(Activity.SWEEPING, "Sweeping", work, self._finish, self._fail)

    def _stop(self) -> None:
        self._session.activities.stop(Activity.SWEEPING)

    def _notice_stop(self, activity: Activity) -> None:
        if activity is Activity.SWEEPING:
            self.message.say("Stopped.", "quiet")

    def _show_activity(self) -> None:
        progress = self._session.activities.progress.get(Activity.SWEEPING)
        self.run_button.setText("Stop" if progress else "Sweep")
        self.run_button.setEnabled(bool(self._choices))
        self.export_button.setEnabled(self.sweep is not None)
        largest = self.sweep.largest if self.sweep else None
        self.use_button.setText("Use This Value" if largest is None else f"Use {largest:,}")
        self.use_button.setEnabled(largest is not None)
        if progress:
            self.message.say(f"{progress.message}…", "quiet")

    def _add(self, point: tp.SweepPoint) -> None:
        self._points.append(point)
        self._draw()

    def _finish(self, result: tp.Sweep) -> None:
        self.sweep, self._points = result, list(result.points)
        self.message.say(
            sweeps.conclusion(result) + sweeps.weights_remark(result), "plain" if result.problem else "bad"
        )
        self._draw()
        self._show_activity()

    def _fail(self, error: tp.TensorPlanError) -> None:
        self.message.say(str(error), "bad")

    def _draw(self) -> None:
        curves, budget = sweeps.series(self._points), self._opened.settings.budget
        unit = Unit.suiting(max((size for curve in curves.values() for _, size in curve), default=0))
        self.plot.clear()
        self.plot.setLabel("left", f"Memory ({unit.name})")
        for name, curve in curves.items():
            values, sizes, colour = (
                [value for value, _ in curve],
                [size / unit.nbytes for _, size in curve],
                CURVE_COLOURS[name],
            )
            self.plot.plot(
                values,
                sizes,
                name=name,
                pen=pg.mkPen(colour, width=2),
                symbolSize=6,
                symbolPen=None,
                symbolBrush=colour,
                antialias=True,
            )
        if budget is not None:
            room = budget - (self._session.problem or self._opened.problem).held_bytes
            self.plot.add_line(room / unit.nbytes, 0, f"The budget leaves {tp.format_bytes(max(room, 0))}", "bad")
        if self.sweep and self.sweep.largest is not None:
            self.plot.add_line(self.sweep.largest, 90, f"{self.sweep.largest:,} fits", "good")

    def _use(self) -> None:
        if self.sweep and self.sweep.problem:
            self._session.change(
                inputs={model_input.name: model_input.shape for model_input in self.sweep.problem.inputs}, dim={}
            )

    def _export(self) -> None:
        if self.sweep:
            title, budget = self._opened.document.path.name, self._opened.settings.budget
            self._files.export_drawing("sweep", partial(sweep_plot, title, self._swept, self.sweep, budget))
