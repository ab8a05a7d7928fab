"""A model's inputs, and the dimensions that it leaves open."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral

from tensorplan._support.errors import InputError
from tensorplan._support.units import counted, shape_text

Shapes = Mapping[str, Sequence[int]]

UNNAMED = "?"
ANY_RANK = ("...",)
_LARGEST_DIMENSION = 2**31 - 1
_MOST_LISTED = 8


@dataclass(frozen=True)
class ModelInput:
    name: str
    dimensions: tuple[int | str, ...]  # as the model declares them; an open one is its name or "?", an open rank "..."
    shape: tuple[int, ...] | None  # as it is planned; None while a dimension is unknown
    suggestion: tuple[int, ...] | None = field(default=None, compare=False)  # a shape at which the model is valid

    @property
    def open_sizes(self) -> tuple[int, ...]:
        """The axes that the model leaves open, other than a batch."""
        first = 1 if len(self.dimensions) > 1 else 0
        return tuple(axis for axis, size in enumerate(self.dimensions) if axis >= first and isinstance(size, str))

    @property
    def example(self) -> tuple[int, ...]:
        """A shape to suggest to the user. It is never planned unasked."""
        if (known := self.suggestion if self.shape is None else self.shape) is not None:
            return known
        return tuple(
            size if isinstance(size, int) else typical_size(size, axis, len(self.dimensions))
            for axis, size in enumerate(self.dimensions)
        )


class MissingShapeError(InputError):
    """The model cannot be planned until its open dimensions are given."""

    def __init__(self, message: str, inputs: Sequence[ModelInput]) -> None:
        super().__init__(message, inputs)
        self.message = message
        self.inputs = tuple(inputs)  # all of the model's

    def __str__(self) -> str:
        return self.message


class ShapeError(InputError):
    """The model is not valid at these input shapes. It may be at others."""


class UnknownShapesError(InputError):
    """The shapes could not be worked out on this machine, which says nothing about the model."""


def named_sizes(inputs: Sequence[ModelInput]) -> dict[str, int]:
    """Return the value of each named dimension, from those inputs that have a shape."""
    return {
        dimension: size
        for model_input in inputs
        for dimension, size in zip(model_input.dimensions, model_input.shape or (), strict=False)
        if isinstance(dimension, str) and terms(dimension)
    }


def with_shapes(
    inputs: Sequence[ModelInput], given: Shapes, dimensions: Mapping[str, int], *, strict: bool
) -> tuple[ModelInput, ...]:
    """Return the inputs at the given shapes. A named dimension that is given for one input holds for the others too.

    Unless `strict`, a dimension that the model fixes may be changed.
    """
    shapes = {name: _checked(find_input(inputs, name), shape, strict) for name, shape in given.items()}
    shaped = [
        replace(model_input, shape=shapes[model_input.name]) for model_input in inputs if model_input.name in shapes
    ]
    named = _with_dimensions(named_sizes(shaped), dimensions, inputs)
    for model_input in inputs:
        sizes = [size if isinstance(size, int) else size_of(size, named) for size in model_input.dimensions]
        if None not in sizes:
            shapes.setdefault(model_input.name, tuple(size or 0 for size in sizes))
    return tuple(replace(model_input, shape=shapes.get(model_input.name, model_input.shape)) for model_input in inputs)


def terms(dimension: str) -> list[str]:
    """Return the names in a dimension. Exporters write some as sums, such as "past_length + 1"."""
    parts = [part.strip() for part in dimension.split("+")]
    return [] if dimension in (UNNAMED, *ANY_RANK) else [part for part in parts if not part.isdecimal()]


def size_of(dimension: str, named: Mapping[str, int]) -> int | None:
    if dimension in named or not terms(dimension) or not named.keys() >= set(terms(dimension)):
        return named.get(dimension)
    return sum(named[part] if part in named else int(part) for part in map(str.strip, dimension.split("+")))


def dimension_names(inputs: Sequence[ModelInput]) -> list[str]:
    open_sizes = (size for model_input in inputs for size in model_input.dimensions if isinstance(size, str))
    return list(dict.fromkeys(name for size in open_sizes for name in terms(size)))


def _with_dimensions(
    named: Mapping[str, int], given: Mapping[str, int], inputs: Sequence[ModelInput]
) -> dict[str, int]:
    """Add the dimensions that are given by name. A model that names none passes them over."""
    known = dimension_names(inputs)
    for name, size in given.items() if known else ():
        if name not in known and not any(name in model_input.dimensions for model_input in inputs):
            raise InputError(f"the model has no dimension {name!r}. Choose from: {', '.join(known[:_MOST_LISTED])}.")
        if not isinstance(size, Integral) or not 0 <= size <= _LARGEST_DIMENSION:
            raise InputError(
                f"the dimension {name!r} cannot be {size!r}. Give a whole number from 0 to {_LARGEST_DIMENSION:,}."
            )
        if named.get(name, size) != size:
            raise InputError(
                f"the dimension {name!r} is given as {size:,}, but as {named[name]:,} in a shape. Give it once."
            )
    return {**named, **{name: int(size) for name, size in given.items() if known}}


def find_input(inputs: Sequence[ModelInput], name: str) -> ModelInput:
    for model_input in inputs:
        if model_input.name == name:
            return model_input
    raise InputError(f"the model has no input {name!r}. Its inputs are: {described(inputs) or 'none'}.")


def described(inputs: Sequence[ModelInput]) -> str:
    listed = ", ".join(
        f"{model_input.name!r} ({shape_text(model_input.dimensions)})" for model_input in inputs[:_MOST_LISTED]
    )
    return f"{listed} and {len(inputs) - _MOST_LISTED:,} more" if inputs[_MOST_LISTED:] else listed


def as_options(inputs: Sequence[ModelInput]) -> str:
    """Return what to type for the inputs' example shapes."""
    values = (f"{model_input.name}={shape_text(model_input.example).replace('×', 'x')}" for model_input in inputs)
    return " ".join(f"--input {shlex.quote(value)}" for value in values)


def _checked(declared: ModelInput, shape: Sequence[int], strict: bool) -> tuple[int, ...]:
    what = f"the input {described([declared])}"
    if not all(isinstance(size, Integral) and 0 <= int(size) <= _LARGEST_DIMENSION for size in shape):
        raise InputError(f"{what} cannot be {shape!r}. Give whole numbers from 0 to {_LARGEST_DIMENSION:,}.")
    advice = f"Give a shape like {as_options([declared])}."
    if declared.dimensions != ANY_RANK:
        if len(shape) != len(declared.dimensions):
            raise InputError(f"{what} has {counted(len(declared.dimensions), 'dimension')}, not {len(shape)}. {advice}")
        for axis, (fixed, size) in enumerate(zip(declared.dimensions, shape, strict=True)):
            if strict and isinstance(fixed, int) and fixed != size:
                raise InputError(f"axis {axis} of {what} is fixed at {fixed}, and cannot be {size}. {advice}")
    return tuple(map(int, shape))


def typical_size(name: str, axis: int, rank: int) -> int:
    """Guess a value for an open dimension, from its name and its place."""
    if axis == 0 or "batch" in name.lower():
        return 1
    if "channel" in name.lower() or (rank == 4 and name.lower() == "c"):
        return 3
    return 640 if rank == 4 and not any(word in name.lower() for word in ("seq", "len")) else 256
