"""The .pte format. Its views are known only by their addresses, so another order is written together with its plan."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tensorplan._support.errors import ExportError
from tensorplan._support.progress import Monitor
from tensorplan.formats.model_format import Format, OpenModel
from tensorplan.formats.pte.graph import graph_of, traced_of
from tensorplan.formats.pte.reader import read_program
from tensorplan.formats.pte.writer import why_not_patchable
from tensorplan.graph import Graph
from tensorplan.graph.inputs import ModelInput
from tensorplan.graph.model import Content, Model


class PteModel:
    holds_fixed_dimensions = True  # a dynamic tensor is planned at its largest, which the exporter has fixed

    def __init__(self, content: Content, subgraph: str | int | None) -> None:
        self._graph = graph_of(read_program(content), subgraph)
        shapes = (self._graph.main.tensors[index].shape for index in self._graph.main.inputs)
        self.inputs = tuple(ModelInput(f"input{place}", shape, shape) for place, shape in enumerate(shapes))

    def graph_at(self, inputs: Sequence[ModelInput] | None, monitor: Monitor) -> Graph:
        return self._graph

    def close(self) -> None:
        pass


class PteFormat(Format):
    needs_a_plan = True

    def open(self, path: Path, content: Content, subgraph: str | int | None) -> OpenModel:
        return PteModel(content, subgraph)

    def why_not_rewritable(self, model: Model) -> str | None:
        return why_not_patchable(traced_of(model.graph).program)

    def with_graph(self, model: Model, graph: Graph) -> bytes:
        raise ExportError("an ExecuTorch program can be written only with its plan.")

    def remarks(self, original: Model, written: Model, path: Path) -> Iterable[str]:
        return ()
