"""The ONNX format. Its writer is imported only when it is needed, since most commands only read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import onnx

from tensorplan._support.progress import Monitor
from tensorplan.formats.model_format import Format, OpenModel
from tensorplan.formats.onnx.facts import TensorFacts
from tensorplan.formats.onnx.model import OnnxModel
from tensorplan.formats.samples import sample_error
from tensorplan.graph import Graph
from tensorplan.graph.model import Content, Model
from tensorplan.runtimes.protocol import Failure, Run
from tensorplan.runtimes.runtime import Onnxruntime


class OnnxFormat(Format):
    adds_operators = True
    runtime = Onnxruntime

    def open(self, path: Path, content: Content, subgraph: str | int | None) -> OpenModel:
        return OnnxModel(path, content, subgraph)

    def sampled(self, model: Model, monitor: Monitor) -> Graph:
        graph = model.graph
        run = Run.of(
            model.content,
            replace(graph, entry=0),
            feeds=(graph.sample,),
            options=dict(Onnxruntime.UNOPTIMISED),
            profiles=True,
        )
        with Onnxruntime() as runtime:
            result = runtime.run(run, monitor)
        if isinstance(result, Failure):
            raise sample_error(runtime, result)
        assert result.profile is not None
        observed = {name: TensorFacts.of_shape(*tensor) for name, tensor in result.profile.tensors.items()}
        opened = OnnxModel(model.path, model.content, graph.entry or None)
        return replace(graph, subgraphs=opened.graph_of(opened.trace(graph.inputs, monitor, observed)).subgraphs)

    def why_not_rewritable(self, model: Model) -> str | None:
        if len(model.content) > onnx.checker.MAXIMUM_PROTOBUF:
            return "it is larger than the 2 GiB that ONNX can hold. Save its weights as external data"
        return None if model.graph.entry == 0 else "only its outermost graph can be"

    def for_rewriting(self, model: Model, monitor: Monitor) -> Graph:
        from tensorplan.formats.onnx.preparation import prepared

        return prepared(model, monitor)

    def with_graph(self, model: Model, graph: Graph) -> bytes:
        from tensorplan.formats.onnx.writer import with_graph

        return with_graph(model, graph)

    def remarks(self, original: Model, written: Model, path: Path) -> Iterator[str]:
        if written is not original and len(written.graph.main.operators) == len(original.graph.main.operators):
            yield "Only the order of the nodes has changed. A runtime that sorts them itself may not keep it."
