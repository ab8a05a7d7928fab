"""Sparse constants: where the stored values lie in the dense tensor."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.errors import InputError
from tensorplan._support.integers import Ints


@dataclass(frozen=True, eq=False)
class SparseLevel:
    """A dense level has only a size. In a sparse one, position p has `indices[segments[p] : segments[p + 1]]`."""

    size: int
    segments: NDArray[Any] | None = None
    indices: NDArray[Any] | None = None


@dataclass(frozen=True)
class Sparsity:
    """A tensor of rank n with k blocked dimensions has n + k levels, the blocks' last."""

    order: tuple[int, ...]  # the dimension of each level; n + j is block dimension j
    block_map: tuple[int, ...]  # the dimension that each block dimension subdivides
    levels: tuple[SparseLevel, ...]

    def densify(self, shape: tuple[int, ...], stored: NDArray[Any]) -> NDArray[Any]:
        dense = np.zeros(math.prod(shape), stored.dtype)
        dense[self.places(shape, len(stored))] = stored
        return dense.reshape(shape)

    def places(self, shape: tuple[int, ...], count: int) -> Ints:
        """Return the row-major place of each of the `count` stored values. Raises if they do not add up."""
        rank = len(shape)
        self._require_sound_levels(rank)
        coordinates = dict(zip(self.order, self._walk(count), strict=True))
        for dimension, level in zip(self.order[rank:], self.levels[rank:], strict=True):
            blocked = self.block_map[dimension - rank]
            coordinates[blocked] = coordinates[blocked] * level.size + coordinates[dimension]
        try:
            return np.asarray(np.ravel_multi_index([coordinates[axis] for axis in range(rank)], shape))
        except ValueError:
            raise InputError(f"its sparse indices lead outside its shape {list(shape)}.") from None

    def _require_sound_levels(self, rank: int) -> None:
        count = rank + len(self.block_map)
        is_ordered = sorted(self.order[:rank]) + sorted(self.order[rank:]) == list(range(count))
        if not is_ordered or len(self.levels) != count or not set(self.block_map) <= set(range(rank)):
            raise InputError("its sparse levels do not match its dimensions.")

    def _walk(self, count: int) -> list[Ints]:
        """Return each level's coordinate for every stored value, found one whole level at a time."""
        longest_index = max((len(level.segments) for level in self.levels if level.segments is not None), default=0)
        coordinates: list[Ints] = []
        positions = 1
        for level in self.levels:
            parents, own = _children(level, positions, most=max(count, longest_index))
            coordinates, positions = [*(coordinate[parents] for coordinate in coordinates), own], len(own)
        if positions != count:
            raise InputError(f"its sparse indices describe {positions:,} values, but it stores {count:,}.")
        return coordinates


def _children(level: SparseLevel, positions: int, most: int) -> tuple[Ints, Ints]:
    """Return the parent position and the coordinate of each position of the next level."""
    if level.segments is None or level.indices is None:
        if not 0 <= positions * level.size <= most:
            raise InputError("its sparse indices describe more values than it stores.")
        return np.divmod(np.arange(positions * level.size), max(level.size, 1))
    segments = level.segments.astype(np.int64)
    lengths = np.diff(segments)
    if len(segments) != positions + 1 or segments[0] != 0 or (lengths < 0).any() or segments[-1] > len(level.indices):
        raise InputError("its sparse segments do not match its indices.")
    return np.repeat(np.arange(positions), lengths), level.indices[: segments[-1]].astype(np.int64)
