"""The arithmetic of a convolution's or a pooling's window. Upstream: ComputePaddingHeightWidth in kernels/padding.h."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorplan.graph import Operator, Tensor

BATCH, ROWS, COLUMNS, CHANNELS = range(4)  # the axes of an NHWC tensor


class WindowAxis(NamedTuple):
    """The rows or the columns."""

    size: int  # of the input
    taps: int
    stride: int
    dilation: int
    is_padded: bool  # SAME

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def output(self) -> int:
        return -(-(self.size if self.is_padded else self.size - self.reach + 1) // self.stride)

    @property
    def padding(self) -> int:
        """Before the first element."""
        return self.total_padding // 2

    @property
    def padding_after(self) -> int:
        return self.total_padding - self.padding

    @property
    def total_padding(self) -> int:
        return max((self.output - 1) * self.stride + self.reach - self.size, 0)

    def reached_from(self, count: int) -> int:
        """Return the places that this many windows cover, in whole strides and with the padding."""
        return (count - 1) * self.stride + max(self.reach, self.stride)


def window_axes(operator: Operator, tensors: Sequence[Tensor]) -> tuple[WindowAxis, WindowAxis] | None:
    """Return the rows and the columns, or None if the operands or the options are not those of a window.

    A transposed convolution has the window of the convolution that it undoes, whose input is its output.
    """
    options, reads = operator.options, operator.reads
    if not reads or not operator.writes or options.get("padding") not in ("SAME", "VALID"):
        return None
    image = tensors[operator.writes[0] if operator.kind == "TRANSPOSE_CONV" else reads[0]].shape
    if "filter_height" in options:
        taps: tuple[int, ...] = 0, options["filter_height"], options["filter_width"], 0
    else:
        taps = tensors[reads[1]].shape if reads[1:] else ()
    if not len(image) == len(taps) == 4:
        return None
    rows, columns = (
        WindowAxis(
            image[axis],
            taps[axis],
            options.get(f"stride_{name}", 0),
            options.get(f"dilation_{name}_factor", 1),
            options["padding"] == "SAME",
        )
        for axis, name in ((ROWS, "h"), (COLUMNS, "w"))
    )
    return (rows, columns) if min(*rows[:-1], *columns[:-1]) > 0 else None
