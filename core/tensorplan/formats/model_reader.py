"""Read a model once, and then give it at any input shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Self

from tensorplan._support.errors import InputError
from tensorplan._support.files import reading
from tensorplan._support.progress import Monitor
from tensorplan.formats.bundles import BUNDLE_SUFFIXES, choose, models_in
from tensorplan.formats.bundles.member import naming_member
from tensorplan.formats.missing_shapes import missing_shape_error
from tensorplan.formats.model_format import FORMATS, format_of
from tensorplan.formats.screening import MAX_MODEL_BYTES, screen_file
from tensorplan.graph.inputs import (
    ModelInput,
    ShapeError,
    Shapes,
    UnknownShapesError,
    named_sizes,
    with_shapes,
)
from tensorplan.graph.model import Content, Model, read_content

MODEL_SUFFIXES = (*FORMATS, *BUNDLE_SUFFIXES)
_NONE: Mapping[str, int] = MappingProxyType({})


class ModelReader:
    """The suffix of `path` picks the format, and errors name that path. The bytes are `content`, or else the file's.

    `member` picks a model of a bundle or a C file. A `content` is a bare model, of the format of `suffix`.
    """

    def __init__(
        self,
        path: Path,
        subgraph: str | int | None = None,
        content: Content | None = None,
        *,
        member: str | None = None,
        suffix: str | None = None,
    ) -> None:
        self.path, suffix = path, suffix or path.suffix.lower()
        with reading(path):
            self._content = _read(path, suffix) if content is None else content
            models = models_in(self._content, suffix) if suffix in BUNDLE_SUFFIXES else {}
        self._members = tuple(models)
        self._member = choose(path, self._members, member) if models else None
        with reading(path), naming_member(self._member):
            if self._member is not None:
                self._content, suffix = models[self._member].read(), models[self._member].suffix
            self._open = format_of(suffix).open(path, self._content, subgraph)
        self.inputs = self._open.inputs  # as the file declares them

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.close()

    def model_at(
        self, shapes: Shapes, monitor: Monitor, dimensions: Mapping[str, int] = _NONE, *, corrected: bool = True
    ) -> Model:
        """Return the model at these input shapes and named dimensions.

        Unless `corrected`, a model for which no shape is given keeps every shape that its file stores.
        """
        inputs = self.inputs_at(shapes, monitor, dimensions)
        try:
            graph = self._open.graph_at(inputs if corrected or shapes or inputs != self.inputs else None, monitor)
        except InputError as error:
            kind = type(error) if isinstance(error, ShapeError | UnknownShapesError) else InputError
            raise kind(f"{self.path}: {error}") from None
        graph = replace(graph, inputs=inputs, given_inputs=frozenset(shapes))
        return Model(self.path, self._content, graph, self._member, self._members)

    def inputs_at(
        self, shapes: Shapes, monitor: Monitor, dimensions: Mapping[str, int] = _NONE
    ) -> tuple[ModelInput, ...]:
        with reading(self.path):
            inputs = with_shapes(self.inputs, shapes, dimensions, strict=self._open.holds_fixed_dimensions)
        if any(model_input.shape is None for model_input in inputs):
            known = named_sizes(inputs) | dict(dimensions)
            raise missing_shape_error(self.path, inputs, known, partial(self._is_valid, monitor))
        return inputs

    def _is_valid(self, monitor: Monitor, inputs: Sequence[ModelInput]) -> bool:
        try:
            self._open.graph_at(inputs, monitor)
        except InputError:
            return False
        return True


def _read(path: Path, suffix: str) -> Content:
    screen_file(path, MAX_MODEL_BYTES, may_be_zip=suffix in BUNDLE_SUFFIXES)
    if not (content := read_content(path)):
        raise InputError("the file is empty. Export or download the model again.")
    return content
