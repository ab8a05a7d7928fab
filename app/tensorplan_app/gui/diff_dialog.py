"""Two versions of a model side by side: their live bytes, and what grew."""

from pathlib import Path

import pyqtgraph as pg
from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.layouts import column, row
from tensorplan_app.gui.small_plots import SmallPlot
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.opened import Opened
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.table_view import TableView
from tensorplan_app.pictures.geometry import HEADROOM, Unit
from tensorplan_app.pictures.sweep_plot import CURVE_COLOURS
from tensorplan_app.report import differences, wording


class DiffDialog(QDialog):
    """The open file counts as the earlier version, until the two are swapped."""

    def __init__(self, parent: QWidget, session: Session, opened: Opened, other: Path) -> None:
        super().__init__(parent)
        self._session, self._paths = session, (opened.document.path, other)
        self._settings = opened.settings.in_effect(opened.document.path)
        self.setWindowTitle("Two versions")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.headline, self.remark = theme.Label(scale=1.3), theme.Label(tone="quiet")
        self.plot, self.parts, self.tensors = SmallPlot("Live bytes of both"), TableView("Parts"), TableView("Tensors")
        self.plot.addLegend(offset=(-10, 10), labelTextColor=theme.colour("plain"))
        self.swap_button = QPushButton("Swap", autoDefault=False)
        tables = row(self.parts, self.tensors)
        whole = column(
            row(self.headline, self.swap_button, grow=self.headline), self.remark, self.plot, tables, margin=12
        )
        for box, place, share in ((tables, 0, 2), (tables, 1, 3), (whole, 2, 1), (whole, 3, 1)):
            box.setStretch(place, share)
        self.setLayout(whole)
        self.resize(self.screen().availableSize().boundedTo(QSize(1120, 640)))
        self.swap_button.clicked.connect(self._swap)
        self.finished.connect(self._stop)
        session.activities.interrupted.connect(self._notice_stop)
        self._start()

    def _start(self) -> None:
        settings, (old, new) = self._settings, self._paths
        self.headline.say(f"Planning {old.name} and {new.name}…", "plain")
        self._session.activities.start(
            Activity.DIFFING,
            "Comparing two versions",
            lambda job: settings.diff(old, new, None, job.report, job.cancel),
            self._show,
            self._fail,
        )

    def _swap(self) -> None:
        self._paths = self._paths[::-1]
        self._start()

    def _stop(self) -> None:
        self._session.activities.stop(Activity.DIFFING)

    def _notice_stop(self, activity: Activity) -> None:
        if activity is Activity.DIFFING:
            self.headline.say("Stopped. Swap starts again.", "quiet")

    def _fail(self, error: tp.TensorPlanError) -> None:
        self.headline.say("They cannot be compared.", "bad")
        self.remark.say(str(error), "bad")

    def _show(self, diff: tp.Diff) -> None:
        self.headline.say(differences.headline(diff), "plain")
        self.remark.say(" ".join([*differences.peaks(diff), *diff.problems[:1]]), "quiet")
        self.parts.show_table(differences.parts(diff))
        self.tensors.show_table(differences.tensors(diff.tensors))
        curves = differences.aligned(diff)
        highest = max(int(curve.live.max(initial=1)) for curve in curves)
        unit, later = Unit.suiting(highest), diff.after.problem
        self.plot.clear()
        noun = wording.task_noun(later).title()
        self.plot.setLabels(
            left=f"Live ({unit.name})", bottom=f"{noun} of the later version, with the earlier one aligned"
        )
        self.plot.getAxis("bottom").count(
            lambda _: "", lambda place: wording.task_number(later, curves[1].task_at(place))
        )
        for title, curve, colour, width in zip(
            ("Before", "After"), curves, reversed(CURVE_COLOURS.values()), (4, 2), strict=True
        ):
            pen = pg.mkPen(colour, width=width)
            self.plot.plot(curve.places - 0.5, curve.live / unit.nbytes, name=title, stepMode="right", pen=pen)
        self.plot.setYRange(0, highest / unit.nbytes * HEADROOM, padding=0)
