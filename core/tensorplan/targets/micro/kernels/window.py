"""The geometry of a convolution or a pooling, and how far its writing runs ahead of its reading."""

import math
from typing import NamedTuple

import numpy as np

from tensorplan._support.integers import Ints
from tensorplan.graph.operators.windows import WindowAxis, window_axes
from tensorplan.targets.micro.kernels.call import Call, MalformedError

_MOST_PIXELS = 1 << 24


class Geometry(NamedTuple):
    batch: int
    rows: WindowAxis
    columns: WindowAxis
    channels: int
    depth: int  # the output's channels
    is_sound: bool  # the file stores the output at the size that the window gives

    @classmethod
    def of(cls, call: Call) -> "Geometry":
        (batch, _, _, channels), (images, *outputs, depth) = call.input(0).shape, call.output.shape
        axes = window_axes(call.operator, call.tensors)
        if axes is None or batch != images:
            raise MalformedError
        return cls(batch, *axes, channels, depth, is_sound=outputs == [axis.output for axis in axes])

    @property
    def taps(self) -> int:
        return self.rows.taps * self.columns.taps

    @property
    def pixels(self) -> int:
        """Of one output image."""
        return self.rows.output * self.columns.output

    @property
    def is_strided(self) -> bool:
        return self.rows.stride > 1 or self.columns.stride > 1

    @property
    def is_dilated(self) -> bool:
        return self.rows.dilation > 1 or self.columns.dilation > 1

    def lead(self, block: int = 1, *, afresh: int | None = None, is_copied: bool = False) -> int:
        """Return the most by which the elements written run ahead of the lowest input element still to be read.

        The kernel writes `block` output pixels at a time, and starts a new block after every `afresh` pixels. If
        `is_copied`, it takes a block's input into its scratch first, and then needs only what later blocks read.
        """
        count = self.batch * self.pixels
        if count > _MOST_PIXELS or not self.is_sound:
            raise MalformedError
        images = np.arange(self.batch) * self.rows.size
        lines = np.add.outer(images, _first_taps(self.rows)) * self.columns.size
        first_reads = np.add.outer(lines, _first_taps(self.columns)).ravel() * self.channels
        still_read = np.append(np.minimum.accumulate(first_reads[::-1])[::-1], math.inf)
        starts = np.add.outer(np.arange(0, count, afresh or count), np.arange(0, afresh or count, block)).ravel()
        ends = np.append(starts[1:], count)
        return int(max((ends * self.depth - still_read[ends if is_copied else starts]).max(), 0))


def _first_taps(axis: WindowAxis) -> Ints:
    """Return for each output the first place that it reads. Taps in the padding read nothing."""
    origins = np.arange(axis.output) * axis.stride - axis.padding
    return np.where(origins < 0, origins % axis.dilation, origins)
