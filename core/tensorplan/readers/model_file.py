"""A model that is read once, and then gives its Graph at any input shapes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Self

from tensorplan.errors import InputError
from tensorplan.files import reading
from tensorplan.graph import Graph
from tensorplan.inputs import MissingShapeError, ModelInput, ShapeError, Shapes, as_options, described, with_shapes
from tensorplan.progress import Watcher
from tensorplan.readers.plausible import MAX_MODEL_BYTES, require_plausible

MODEL_SUFFIXES = (".tflite", ".onnx")


class _Format(Protocol):
    inputs: tuple[ModelInput, ...]
    holds_fixed_dimensions: bool

    def graph_at(self, inputs: Sequence[ModelInput] | None, watcher: Watcher) -> Graph:
        """None stands for the shapes in the file."""

    def close(self) -> None: ...


class ModelFile:
    """Its errors name the file. It is path-like, so that it can be passed to `load`."""

    def __init__(self, path: Path, subgraph: str | int | None) -> None:
        self._path = path
        with reading(path):
            require_plausible(path, MAX_MODEL_BYTES)
            if not path.stat().st_size:
                raise InputError("the file is empty. Export or download the model again.")
            self._format = _open(path, subgraph)
        self.inputs = self._format.inputs  # as the file declares them

    def __fspath__(self) -> str:
        return str(self._path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._format.close()

    def graph_at(self, shapes: Shapes, watcher: Watcher) -> Graph:
        inputs = self.inputs_at(shapes)
        try:
            graph = self._format.graph_at(inputs if shapes else None, watcher)
        except InputError as error:
            raise (ShapeError if isinstance(error, ShapeError) else InputError)(f"{self._path}: {error}") from None
        return replace(graph, inputs=inputs, given_inputs=frozenset(shapes))

    def inputs_at(self, shapes: Shapes) -> tuple[ModelInput, ...]:
        with reading(self._path):
            inputs = with_shapes(self.inputs, shapes, strict=self._format.holds_fixed_dimensions)
        if missing := [each for each in inputs if each.shape is None]:
            cause = f"the memory depends on dimensions that the model leaves open: {described(missing)}"
            raise MissingShapeError(f"{self._path}: {cause}. Give them, for example {as_options(missing)}", inputs)
        return inputs


def _open(path: Path, subgraph: str | int | None) -> _Format:
    """Each format's library is slow to import."""
    if path.suffix.lower() == ".onnx":
        from tensorplan.readers.onnx.model import OnnxModel

        return OnnxModel(path, subgraph)
    from tensorplan.readers.tflite_model import TfliteModel

    return TfliteModel(path, subgraph)
