"""Made-up inputs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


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


def _quantised(share: float, port: Port) -> int:
    """Return the integer that lies this share of the way from the zero point to the end of the type's range."""
    limits = np.iinfo(port.dtype)
    end = limits.max if share > 0 else limits.min
    return round(port.zero_point + min(abs(share), 1) * (end - port.zero_point))


# Ones are safe as divisors, lengths and nearly all indices.
ONES = Feed(1, 1)
