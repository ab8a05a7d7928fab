"""One object for each kind of model file, which reads it and writes a changed one."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

from tensorplan._support.progress import Monitor
from tensorplan.graph import Graph
from tensorplan.graph.inputs import ModelInput
from tensorplan.graph.model import Content, Model
from tensorplan.runtimes.runtime import Runtime

# The classes are given by name, because each format's library is slow to import.
FORMATS = {
    ".tflite": "tensorplan.formats.tflite.format:TfliteFormat",
    ".onnx": "tensorplan.formats.onnx.format:OnnxFormat",
    ".pte": "tensorplan.formats.pte.format:PteFormat",
}


class OpenModel(Protocol):
    inputs: tuple[ModelInput, ...]
    holds_fixed_dimensions: bool  # a dimension that the model fixes cannot be changed

    def graph_at(self, inputs: Sequence[ModelInput] | None, monitor: Monitor) -> Graph:
        """Return the graph at these input shapes, or with None at the shapes in the file."""

    def close(self) -> None: ...


class Format(ABC):
    adds_operators = False  # it can write those that rewrites add, and not only another order
    needs_a_plan = False  # a changed graph is written only by the target, together with its plan
    runtime: type[Runtime] | None = None  # in which a rewritten model's values are compared with the original's

    @abstractmethod
    def open(self, path: Path, content: Content, subgraph: str | int | None) -> OpenModel: ...

    @abstractmethod
    def why_not_rewritable(self, model: Model) -> str | None:
        """Return a clause, if a changed graph could not be written without harm."""

    def sampled(self, model: Model, monitor: Monitor) -> Graph:
        """Return the graph with the sizes that its sample gives to the tensors whose size depends on data."""
        return model.graph

    def for_rewriting(self, model: Model, monitor: Monitor) -> Graph:
        """Return the graph with its origins marked, and without what holds only for its present tensors."""
        return model.graph.with_origins()

    @abstractmethod
    def with_graph(self, model: Model, graph: Graph) -> bytes:
        """Return the model's file with this graph, which was made from its own."""

    @abstractmethod
    def remarks(self, original: Model, written: Model, path: Path) -> Iterable[str]:
        """Say what the user should know about a file that is written without a plan."""


def suffix_by_mark(start: bytes) -> str | None:
    """Return the format of a model that starts with these eight bytes. ONNX has no such mark."""
    return ".tflite" if start[4:8] == b"TFL3" else ".pte" if re.match(rb"ET\d\d", start[4:8]) else None


def format_of(suffix: str) -> Format:
    found: Format = resolve_name(FORMATS[suffix])()
    return found
