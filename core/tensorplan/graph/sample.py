"""Real inputs of a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.errors import InputError
from tensorplan.graph.inputs import ModelInput, size_of


class _Named(Protocol):
    @property
    def name(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Sample:
    path: Path
    arrays: Mapping[str, NDArray[Any]] = field(repr=False)  # by the names of the model's inputs
    is_resized: bool = False
    lengths: tuple[str, ...] = ()  # the inputs that were taken for a length, and changed with it

    def values(self, ports: Iterable[_Named]) -> list[NDArray[Any]]:
        return [self.arrays[port.name] for port in ports]

    def shape_of(self, port: ModelInput, named: Mapping[str, int]) -> tuple[int, ...]:
        """Return its array's shape, but with the named dimensions that the user has given."""
        shape = self.arrays[port.name].shape
        if len(shape) != len(port.dimensions):
            return shape
        given = (size_of(declared, named) if isinstance(declared, str) else None for declared in port.dimensions)
        return tuple(own if size is None else size for own, size in zip(shape, given, strict=True))

    def at(self, inputs: Sequence[ModelInput]) -> "Sample":
        """Return it at these shapes, cut short or repeated. An input that only states a changed length follows it."""
        changes = {
            old: new
            for port in inputs
            for old, new in zip(self.arrays[port.name].shape, port.example, strict=False)
            if old != new
        }
        if not changes:
            return self
        arrays, lengths = {}, []
        for port in inputs:
            array = _resized(port.name, self.arrays[port.name], port.example)
            if (length := _stated_length(self.arrays[port.name])) in changes:
                array = np.full_like(array, changes[length])
                lengths.append(port.name)
            arrays[port.name] = array
        return replace(self, arrays=arrays, is_resized=True, lengths=tuple(lengths))


def _resized(name: str, array: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    if array.ndim != len(shape):
        raise InputError(f"the sample of {name!r} has {array.ndim} dimensions, not {len(shape)}. Give a shape like it.")
    for axis, size in enumerate(shape):
        if size and not array.shape[axis]:
            raise InputError(f"the sample of {name!r} is empty, so it cannot be repeated. Save a longer one.")
        array = array.take(np.arange(size), axis, mode="wrap")
    return array


def _stated_length(array: NDArray[Any]) -> int:
    """Return the one number above 1 that a list of integers holds, or else -1."""
    values = np.unique(array).tolist() if array.ndim <= 1 and array.dtype.kind in "iu" else []
    return int(values[0]) if len(values) == 1 and values[0] > 1 else -1
