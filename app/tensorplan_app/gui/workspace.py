"""The timeline, with the graph on one side and two stacks of panels on the other."""

from collections.abc import Sequence

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QPushButton, QSplitter, QTabWidget, QWidget

from tensorplan_app.gui.graph.view import GraphView
from tensorplan_app.gui.layouts import named
from tensorplan_app.gui.panels.details import DetailsPanel
from tensorplan_app.gui.panels.notes import NotesPanel
from tensorplan_app.gui.panels.peak import PeakPanel
from tensorplan_app.gui.panels.records import RecordsPanel
from tensorplan_app.gui.panels.strategies import StrategiesPanel
from tensorplan_app.gui.panels.tables import OperatorsPanel, TensorsPanel
from tensorplan_app.gui.panels.verify import VerifyPanel
from tensorplan_app.gui.state.preferences import Preferences
from tensorplan_app.gui.state.record_edits import RecordEdits
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.timeline.view import Timeline

_UPPER = ("Peak", "Strategies", "Tensors", "Operators", "Records")
_WIDE_ENOUGH_FOR_THE_GRAPH = 1600


class Workspace(QSplitter):
    def __init__(self, session: Session, edits: RecordEdits, preferences: Preferences) -> None:
        super().__init__(childrenCollapsible=False)
        self._session, self._edits = session, edits
        self.timeline, self.graph = Timeline(session), GraphView(session)
        self.strategies, self.tensors = StrategiesPanel(session), TensorsPanel(session)
        self.operators, self.records, self.notes = OperatorsPanel(session), RecordsPanel(edits), NotesPanel(session)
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
        }
        self._side = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._stacks = self._stack(_UPPER), self._stack(("Details", "Notes", "Verification"))
        self.graph_button = named(QPushButton("Graph"), "Graph", "Show the model's operators and tensors")
        self.graph_button.setCheckable(True)
        self.timeline.header.insertWidget(0, self.graph_button)
        for widget in (self.graph, self.timeline, self._side):
            self.addWidget(widget)
            self.setStretchFactor(self.count() - 1, widget is self.timeline)
        self.graph.hide()
        self.graph_button.toggled.connect(self.suit_problem)
        edits.started_over.connect(self.suit_problem)
        session.selection.focus_changed.connect(self._offer_details)

    def _stack(self, titles: Sequence[str]) -> QTabWidget:
        stack = QTabWidget(documentMode=True)
        stack.tabBar().setAccessibleName("Panels")
        for title in titles:
            stack.addTab(self.panels[title], title)
        self._side.addWidget(stack)
        return stack

    def reset_layout(self) -> None:
        width, unit = self.window().width(), self.fontMetrics().horizontalAdvance("8")
        is_wide = width >= _WIDE_ENOUGH_FOR_THE_GRAPH
        self.graph_button.setChecked(is_wide)
        graph, side = 53 * unit, (58 if is_wide else 48) * unit
        self.setSizes([graph, width - (graph if is_wide else 0) - side, side])
        self._side.setSizes([6200, 3800])
        for stack in self._stacks:
            stack.setCurrentIndex(0)

    def state(self) -> list[str]:
        sizes = (bytes(splitter.saveState().toBase64().data()).decode() for splitter in (self, self._side))
        return [*sizes, "graph" if self.graph_button.isChecked() else ""]

    def restore(self, state: Sequence[str]) -> None:
        self.reset_layout()
        for splitter, text in zip((self, self._side), state, strict=False):
            splitter.restoreState(QByteArray.fromBase64(text.encode()))
        if state:
            self.graph_button.setChecked(state[-1] == "graph")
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
        if (now.tensor is not None or now.operator) and not (focus and self._stacks[1].isAncestorOf(focus)):
            self._raise("Details")

    def suit_problem(self) -> None:
        current = self._session.current
        has_graph = current is not None and current.graph is not None
        self._stacks[0].setTabVisible(_UPPER.index("Records"), self._edits.is_editable)
        self.graph_button.setVisible(has_graph)
        self.graph.setVisible(has_graph and self.graph_button.isChecked())
        if current and not current.problem.pools:
            self._raise("Notes")
