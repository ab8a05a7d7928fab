"""The .tflite format. Its writer is imported only when it is needed, since most commands only read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tensorplan._support.errors import ExportError
from tensorplan._support.progress import Monitor
from tensorplan.formats.model_format import Format, OpenModel
from tensorplan.formats.tflite.offline_plan import ENTRY_NAME, without_plan
from tensorplan.formats.tflite.resizing import TfliteModel, with_sampled_sizes
from tensorplan.graph import Graph, Tensor
from tensorplan.graph.model import Content, Model, as_bytes
from tensorplan.runtimes.runtime import Litert


class TfliteFormat(Format):
    adds_operators = True
    runtime = Litert

    def open(self, path: Path, content: Content, subgraph: str | int | None) -> OpenModel:
        return TfliteModel(path, content, subgraph)

    def why_not_rewritable(self, model: Model) -> str | None:
        from tensorplan.formats.tflite.graph_writer import require_renumberable

        if model.graph.is_for_npu:
            return "Vela has compiled it, and has fixed its tensors"
        try:
            require_renumberable(as_bytes(model.content), model.graph)
        except ExportError as error:
            return str(error).removesuffix(".")
        return None

    def sampled(self, model: Model, monitor: Monitor) -> Graph:
        return with_sampled_sizes(model, monitor)

    def for_rewriting(self, model: Model, monitor: Monitor) -> Graph:
        return without_plan(model.graph).with_origins()

    def with_graph(self, model: Model, graph: Graph) -> bytes:
        from tensorplan.formats.tflite.graph_writer import with_graph

        return with_graph(as_bytes(model.content), graph)

    def remarks(self, original: Model, written: Model, path: Path) -> Iterator[str]:
        if original.graph.metadata_entries(ENTRY_NAME) and not written.graph.metadata_entries(ENTRY_NAME):
            yield "The model's plan for TFLite Micro no longer applies, and was left out."


def for_any_runtime(graph: Graph) -> Graph:
    """Return the graph ready to be written, without its plan and without what LiteRT refuses for no good reason."""
    subgraphs = (
        replace(subgraph, tensors=tuple(map(_with_own_axis, subgraph.tensors))) for subgraph in graph.subgraphs
    )
    return replace(without_plan(graph), subgraphs=tuple(subgraphs)).with_origins()


def _with_own_axis(tensor: Tensor) -> Tensor:
    """Old converters gave a bias the quantised axis of its weights."""
    if tensor.quantisation is None or len(tensor.shape) != 1 or not tensor.quantisation.axis:
        return tensor
    return replace(tensor, quantisation=replace(tensor.quantisation, axis=0))
