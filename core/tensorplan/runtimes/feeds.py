"""Made-up inputs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorplan.graph import Graph
from tensorplan.graph.sample import Sample

MULTIPLIER = 747_796_405  # of a Pattern's generator, modulo 2**32


class Port(NamedTuple):
    """An input or an output of a model."""

    tensor: int
    name: str
    shape: tuple[int, ...]
    dtype: str
    zero_point: int = 0


class Feed(NamedTuple):
    """The inputs of one inference: floats spread evenly from `low` to `high`, and the like for other types."""

    low: float
    high: float
    seed: int = 0

    def values(self, ports: Sequence[Port]) -> list[NDArray[Any]]:
        random = np.random.default_rng(self.seed)
        return [self._of_port(port, random) for port in ports]

    def _of_port(self, port: Port, random: np.random.Generator) -> NDArray[Any]:
        dtype = np.dtype(np.bytes_ if port.dtype == "string" else port.dtype)
        if self.low == self.high:
            return np.full(port.shape, self.low, dtype)
        if dtype.kind in "fc":
            return np.asarray(self.low + (self.high - self.low) * random.random(port.shape, np.float32), dtype)
        if dtype.kind in "iu" and dtype.itemsize <= 2:
            low, high = (_quantised(share, port) for share in (self.low, self.high))
        else:  # wider numbers tend to be indices and counts
            low, high = max(math.ceil(self.low), 0), math.ceil(self.high)
        return np.asarray(random.integers(low, high, port.shape, np.int32, endpoint=True), dtype)


class Pattern(NamedTuple):
    """Inputs that a few lines of C can make too: bytes from a congruential generator, each held for a run."""

    seed: int
    run: int
    is_positive: bool = False  # floats lie above 0 and up to 1, and not from -1 to 1

    def values(self, ports: Sequence[Port]) -> list[NDArray[Any]]:
        """Each input starts from the seed."""
        return [self._of_port(port).astype(port.dtype).reshape(port.shape) for port in ports]

    def _of_port(self, port: Port) -> NDArray[Any]:
        count = math.prod(port.shape)
        powers = np.cumprod(np.full(-(-count // self.run), MULTIPLIER, np.uint32), dtype=np.uint32)
        drawn = np.repeat((powers * np.uint32(self.seed) >> 24).astype(np.int32), self.run)[:count]
        shift, factor = self.scaling(port.dtype)
        return (drawn + shift) * factor

    def scaling(self, dtype: str) -> tuple[int, float]:
        """Return what is added to a byte, and what that is multiplied by. Indices get zeros and ones."""
        if dtype == "float32":
            return (1, 1 / 256) if self.is_positive else (-128, 1 / 128)
        return {"uint8": (0, 1), "int8": (-128, 1), "int16": (-128, 256)}.get(dtype, (0, 1 / 128))


def _quantised(share: float, port: Port) -> int:
    """Return the integer that lies this share of the way from the zero point to the end of the type's range."""
    limits = np.iinfo(port.dtype)
    end = limits.max if share > 0 else limits.min
    return round(port.zero_point + min(abs(share), 1) * (end - port.zero_point))


# Ones are safe as divisors, lengths and nearly all indices.
ONES = Feed(1, 1)


def usual_feed(graph: Graph) -> Feed | Sample:
    return graph.sample or ONES
