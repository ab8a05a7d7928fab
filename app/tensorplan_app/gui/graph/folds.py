"""Which modules of the graph are open, and the scene that shows them. It follows the selection."""

from PySide6.QtCore import QObject, Signal

from tensorplan_app.gui.graph.scene import Marks, Scene
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.session import Session
from tensorplan_app.pictures.graph_layout import GraphLayout
from tensorplan_app.report.folding import Folded, nesting
from tensorplan_app.report.model_graph import ModelGraph
from tensorplan_app.report.structure import Path

_MOST_NODES_OPEN = 40  # a model of this size starts unfolded


class Folds(QObject):
    laid_out = Signal(object)  # the scene before, or None if that was of another file
    marked = Signal(bool)  # whether the selection has moved

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.scene: Scene | None = None
        self.is_wanted = False  # nothing is laid out while the graph is hidden
        self.is_picking = False  # what the user selects in the graph itself opens nothing
        self._opened: set[Path] | None = None  # by the user; None until the first layout
        self._revealed: set[Path] = set()  # for the sake of the selection
        self._asked: tuple[ModelGraph, frozenset[Path]] | None = None
        self._file: object = None
        session.selection.focus_changed.connect(self.follow)
        session.selection.matches_changed.connect(self._light)

    @property
    def graph(self) -> ModelGraph | None:
        return self._session.current.graph if self._session.current else None

    @property
    def focus(self) -> int | None:
        """The node of the selected tensor's writer, or else of the selected operator."""
        graph, now, stats = self.graph, self._session.selection.now, self._session.stats
        if graph is None:
            return None
        if stats and now.tensor is not None and now.tensor < len(stats.pool.tensors):
            info = stats.pool.tensors[now.tensor]
            return (
                graph.makers.get(info.id)
                if info.id
                else graph.node_of.get(graph.operator_at(info.producer) or (-1, -1))
            )
        return graph.node_of.get(now.operator or graph.operator_at(now.task) or (-1, -1))

    def marks(self) -> Marks:
        graph, selection, stats = self.graph, self._session.selection, self._session.stats
        if graph is None or self.scene is None or self.scene.folded.graph is not graph:
            return Marks()
        now, box_of, matches = selection.now, self.scene.folded.box_of, selection.matches
        has_tensor = stats is not None and now.tensor is not None and now.tensor < len(stats.pool.tensors)
        tensor = stats.pool.tensors[now.tensor].id if stats and now.tensor is not None and has_tensor else None
        nodes = [] if has_tensor else [self.focus]
        if now.span and not has_tensor:
            tasks = range(now.span[0], now.span[1] + 1)
            nodes = [graph.node_of.get(operator) for task in tasks for operator in graph.outline.operators_at(task)]
        return Marks(
            {box_of[node] for node in nodes if node is not None},
            tensor,
            () if now.task is None else graph.alive_at(now.task),
            {box_of[node] for node in matches.nodes} if matches else None,
            matches.tensors if matches else (),
        )

    def follow(self) -> None:
        current, graph, now = self._session.current, self.graph, self._session.selection.now
        if current and (file := (current.document.path, current.problem.member)) != self._file:
            self._file, self._opened, self._revealed, self.scene = file, None, set(), None
        if graph is None or not self.is_wanted:
            return
        if self._opened is None:
            self._opened = self._every_module(graph) if len(graph.nodes) <= _MOST_NODES_OPEN else set()
        if not self.is_picking and (node := self.focus) is not None:
            self._revealed = nesting(graph.nodes[node].path if now.module is None else now.module[:-1])
            if now.tensor is None and now.operator is None:  # stripes are many and alike, and hide the rest
                self._revealed -= graph.structure.splits
        self._lay_out()
        self.marked.emit(not self.is_picking)

    def unfold(self, path: Path) -> None:
        self._change((self._opened or set()) | self._revealed | nesting(path))

    def fold(self, path: Path) -> None:
        self._change({other for other in (self._opened or set()) | self._revealed if other[: len(path)] != path})

    def unfold_all(self) -> None:
        self._change(self._every_module(self.graph) if self.graph else set())

    def fold_all(self) -> None:
        self._change(set())

    def _change(self, opened: set[Path]) -> None:
        self._opened, self._revealed = opened, set()
        self._lay_out()

    def _every_module(self, graph: ModelGraph) -> set[Path]:
        return set[Path]().union(*map(nesting, {node.path for node in graph.nodes}))

    def _light(self) -> None:
        self.marked.emit(False)

    def _lay_out(self) -> None:
        graph, opened = self.graph, frozenset((self._opened or set()) | self._revealed)
        activities, asked = self._session.activities, self._asked
        if graph is None or (asked == (graph, opened) and self.scene):
            return
        self._asked = None

        def take(scene: Scene) -> None:
            before, self.scene, self._asked = self.scene, scene, (graph, opened)
            self.laid_out.emit(before)

        activities.start(
            Activity.LAYING_OUT, "Laying out the graph", lambda _job: Scene(GraphLayout(Folded(graph, opened))), take
        )
