"""Read a model once, and then give it at any input shapes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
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
from tensorplan.formats.samples import in_types_of, read_sample
from tensorplan.formats.screening import MAX_MODEL_BYTES, screen_file
from tensorplan.formats.sources import HeldFile
from tensorplan.graph.calls import reachable
from tensorplan.graph.dynamic import of_unknown_size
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
        sample: Path | None = None,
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
            self._format = format_of(suffix)
            self._open = self._format.open(path, self._content, subgraph)
        self.inputs = self._open.inputs  # as the file declares them
        self._sample = read_sample(sample, self.inputs) if sample else None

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
        with self._naming_the_file():
            graph = self._open.graph_at(inputs if corrected or shapes or inputs != self.inputs else None, monitor)
        graph = replace(graph, inputs=inputs, given_inputs=frozenset(self._sample.arrays if self._sample else shapes))
        model = Model(self.path, self._content, graph, self._member, self._members)
        if self._sample is None:
            return model
        sample = in_types_of(self._sample, graph)
        with self._naming_the_file():
            model = replace(model, graph=replace(graph, sample=sample.at(inputs)))
            is_open = corrected and any(of_unknown_size(graph.subgraphs[number]) for number in reachable(graph))
            return replace(model, graph=self._format.sampled(model, monitor)) if is_open else model

    def inputs_at(
        self, shapes: Shapes, monitor: Monitor, dimensions: Mapping[str, int] = _NONE
    ) -> tuple[ModelInput, ...]:
        strict = self._open.holds_fixed_dimensions
        with reading(self.path):
            inputs = with_shapes(self.inputs, shapes, dimensions, strict=strict)
        known = named_sizes(inputs) | dict(dimensions)
        if self._sample is not None:
            with reading(self._sample.path):
                sampled = {port.name: self._sample.shape_of(port, known) for port in self.inputs}
                inputs = with_shapes(self.inputs, {**sampled, **shapes}, dimensions, strict=strict)
        if any(model_input.shape is None for model_input in inputs):
            raise missing_shape_error(self.path, inputs, known, partial(self._is_valid, monitor))
        return inputs

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        """A sweep tells the kinds of error apart, so they are kept."""
        try:
            yield
        except InputError as error:
            kind = type(error) if isinstance(error, ShapeError | UnknownShapesError) else InputError
            raise kind(f"{self.path}: {error}") from None

    def _is_valid(self, monitor: Monitor, inputs: Sequence[ModelInput]) -> bool:
        try:
            self._open.graph_at(inputs, monitor)
        except InputError:
            return False
        return True


def _read(path: Path, suffix: str) -> Content:
    if not isinstance(path, HeldFile):
        screen_file(path, MAX_MODEL_BYTES, may_be_zip=suffix in BUNDLE_SUFFIXES)
    if not (content := path.content if isinstance(path, HeldFile) else read_content(path)):
        raise InputError("the file is empty. Export or download the model again.")
    return content
