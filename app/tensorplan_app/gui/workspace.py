"""The timeline, with the graph on one side and two stacks of panels on the other."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QPushButton, QSplitter, QTabWidget, QWidget

from tensorplan_app.gui.graph.pane import GraphPane
from tensorplan_app.gui.graph.view import GraphView
from tensorplan_app.gui.layouts import named
from tensorplan_app.gui.panels.details import DetailsPanel
from tensorplan_app.gui.panels.fit import FitPanel
from tensorplan_app.gui.panels.modules import ModulesPanel
from tensorplan_app.gui.panels.notes import NotesPanel
from tensorplan_app.gui.panels.peak import PeakPanel
from tensorplan_app.gui.panels.records import RecordsPanel
from tensorplan_app.gui.panels.strategies import StrategiesPanel
from tensorplan_app.gui.panels.tables import OperatorsPanel, TensorsPanel
from tensorplan_app.gui.panels.verify import VerifyPanel
from tensorplan_app.gui.state.fitting import Fitting
from tensorplan_app.gui.state.preferences import Preferences
from tensorplan_app.gui.state.record_edits import RecordEdits
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.timeline.navigation import Navigator
from tensorplan_app.gui.timeline.view import Timeline

_UPPER = ("Fit", "Peak", "Modules", "Strategies", "Tensors", "Operators", "Records")
_TOO_NARROW, _WIDE_ENOUGH_FOR_THE_GRAPH, _ROOMY = 1100, 1400, 1600
_MOST_FOR_PANELS = 0.4  # of the width
_LEAST_PANE = 120
_SHARES, _SHARES_WHILE_FITTING = [6200, 3800], [8500, 1500]


class Workspace(QSplitter):
    def __init__(
        self,
        session: Session,
        edits: RecordEdits,
        preferences: Preferences,
        fitting: Fitting,
        save_rewrite: Callable[[], None],
    ) -> None:
        super().__init__(childrenCollapsible=False)
        self._session, self._edits, self._fitting = session, edits, fitting
        self.timeline, self.graph_pane = Timeline(session), GraphPane(session)
        self.graph, self.modules = self.graph_pane.view, ModulesPanel(session)
        self.fit = FitPanel(session, fitting, save_rewrite)
        self.strategies, self.tensors = StrategiesPanel(session), TensorsPanel(session)
        self.operators, self.records, self.notes = (
            OperatorsPanel(session),
            RecordsPanel(session, edits),
            NotesPanel(session),
        )
        self.verify, self.peak, self.details = (
            VerifyPanel(session, preferences),
            PeakPanel(session),
            DetailsPanel(session),
        )
        self.panels: dict[str, QWidget] = {  # in the order of their keys
            "Strategies": self.strategies,
            "Tensors": self.tensors,
            "Operators": self.operators,
            "Records": self.records,
            "Notes": self.notes,
            "Verification": self.verify,
            "Peak": self.peak,
            "Details": self.details,
            "Modules": self.modules,
            "Fit": self.fit,
        }
        self._side = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._stacks = self._stack(_UPPER), self._stack(("Details", "Notes", "Verification"))
        self.graph_button = named(QPushButton("Graph"), "Graph", "Show the model's operators and tensors")
        self.graph_button.setCheckable(True)
        self.timeline.header.insertWidget(0, self.graph_button)
        for widget in (self.graph_pane, self.timeline, self._side):
            widget.setMinimumSize(_LEAST_PANE, _LEAST_PANE)
            self.addWidget(widget)
        self.graph_pane.hide()
        self._stacks[0].setTabVisible(_UPPER.index("Fit"), False)
        self.graph_button.toggled.connect(self.suit_problem)
        edits.started_over.connect(self.suit_problem)
        fitting.changed.connect(self._offer_fit)
        session.selection.focus_changed.connect(self._offer_details)

    @property
    def pane(self) -> GraphView | Navigator:
        """What the keys for moving about go to."""
        return self.graph if self.graph_pane.isAncestorOf(self.window().focusWidget()) else self.timeline.navigator

    def resizeEvent(self, event: QResizeEvent) -> None:
        """The panes shrink in proportion. In a narrow window the graph gives its room to the timeline."""
        super().resizeEvent(event)
        if event.size().width() < _TOO_NARROW <= event.oldSize().width():
            self.graph_button.setChecked(False)

    def _stack(self, titles: Sequence[str]) -> QTabWidget:
        stack = QTabWidget(documentMode=True)
        stack.setMinimumHeight(2 * self.fontMetrics().height())
        stack.tabBar().setAccessibleName("Panels")
        for title in titles:
            stack.addTab(self.panels[title], title)
        self._side.addWidget(stack)
        return stack

    def reset_layout(self) -> None:
        width, unit = self.window().width(), self.fontMetrics().horizontalAdvance("8")
        is_wide = width >= _WIDE_ENOUGH_FOR_THE_GRAPH
        is_roomy = width >= _ROOMY
        self.graph_button.setChecked(is_wide)
        graph, side = (
            (54 if is_roomy else 46) * unit,
            min((64 if is_roomy else 54) * unit, round(_MOST_FOR_PANELS * width)),
        )
        self.setSizes([graph, width - (graph if is_wide else 0) - side, side])
        self._side.setSizes(_SHARES)
        for title in ("Peak", "Details"):
            self._raise(title)

    def state(self) -> list[str]:
        sizes = (bytes(splitter.saveState().toBase64().data()).decode() for splitter in (self, self._side))
        return [*sizes, "graph" if self.graph_button.isChecked() else ""]

    def restore(self, state: Sequence[str]) -> None:
        self.reset_layout()
        for splitter, text in zip((self, self._side), state, strict=False):
            splitter.restoreState(QByteArray.fromBase64(text.encode()))
        if state:
            self.graph_button.setChecked(state[-1] == "graph" and self.window().width() >= _TOO_NARROW)
        self.suit_problem()

    def reveal(self, title: str) -> None:
        self._raise(title)
        self.panels[title].setFocus()

    def start_verifying(self) -> None:
        self._raise("Verification")
        self._session.verify()

    def _raise(self, title: str) -> None:
        self._stacks[title not in _UPPER].setCurrentWidget(self.panels[title])

    def _offer_details(self) -> None:
        now, focus = self._session.selection.now, self.window().focusWidget()
        if (now.tensor is not None or now.operator or now.span) and not (focus and self._stacks[1].isAncestorOf(focus)):
            self._raise("Details")

    def _offer_fit(self) -> None:
        """The panel is there while a model is being fitted, and gets most of the height."""
        is_fitting, place = self._fitting.original is not None, _UPPER.index("Fit")
        if is_fitting != self._stacks[0].isTabVisible(place):
            was_shown = self._stacks[0].currentIndex() == place
            self._stacks[0].setTabVisible(place, is_fitting)
            self._side.setSizes(_SHARES_WHILE_FITTING if is_fitting else _SHARES)
            if is_fitting or was_shown:
                self._raise("Fit" if is_fitting else "Peak")

    def suit_problem(self) -> None:
        current = self._session.current
        has_graph = current is not None and current.graph is not None
        self._stacks[0].setTabVisible(_UPPER.index("Records"), self._edits.is_editable)
        self._stacks[0].setTabVisible(_UPPER.index("Modules"), has_graph)
        self.graph_button.setVisible(has_graph)
        self.graph_pane.setVisible(has_graph and self.graph_button.isChecked())
        if current and not current.problem.pools:
            self._raise("Notes")
