"""Operators that work row by row on NHWC tensors: which rows they read, and how they run on a stripe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tensorplan.graph import Operator
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.operators.windows import CHANNELS, ROWS
from tensorplan.rewrites.builder import SubgraphBuilder


class Span(NamedTuple):
    """Rows from `start` up to `stop`. They may lie outside the tensor, in its padding."""

    start: int
    stop: int

    @property
    def rows(self) -> int:
        return self.stop - self.start

    def within(self, height: int) -> "Span":
        return Span(max(self.start, 0), min(self.stop, height))


@dataclass(frozen=True, eq=False)
class Layer:
    """An operator whose every output row comes from the same row of its sources."""

    place: int
    operator: Operator
    sources: tuple[int, ...]  # the operands that are read row by row; the others are read whole
    source_height: int
    output: int
    height: int

    @property
    def scale(self) -> float:
        """The rows that it makes of each row."""
        return 1

    def snapped(self, stop: int) -> int:
        """Return the first row from `stop` on before which a stripe can end."""
        return stop

    def reads(self, made: Span) -> Span:
        return made

    def writes(self, made: Span) -> Span:
        """Return the rows that come out if `made` are asked for. Any others are wrong, and must be cut off."""
        return made

    def on_stripe(self, operator: Operator, made: Span, builder: SubgraphBuilder) -> Operator:
        """Return the operator, which has the stripe's tensors already, with the options and constants for it."""
        return operator


@dataclass(frozen=True, eq=False)
class WindowLayer(Layer):
    """A convolution or a pooling. Its padding becomes a PAD, since only the outer stripes have rows of it."""

    reach: int
    stride: int
    top: int = 0
    sides: tuple[int, int] = (0, 0)
    pads_with_lowest: bool = False

    @property
    def scale(self) -> float:
        return 1 / self.stride

    def reads(self, made: Span) -> Span:
        return Span(made.start * self.stride - self.top, (made.stop - 1) * self.stride - self.top + self.reach)

    def on_stripe(self, operator: Operator, made: Span, builder: SubgraphBuilder) -> Operator:
        is_padded = operator.options.get("padding") == "SAME"
        return replace(operator, options={**operator.options, "padding": "VALID"}) if is_padded else operator


@dataclass(frozen=True, eq=False)
class PadLayer(Layer):
    """One of the model's own pads."""

    amounts: Sequence[Sequence[int]]
    is_mirrored: bool

    def snapped(self, stop: int) -> int:
        """The outer stripes need a real row to pad, and all those that a mirror repeats."""
        top, bottom = self.amounts[ROWS]
        repeats = self.is_mirrored
        if top and stop > 0:
            stop = max(stop, top + top * repeats + 1)
        return self.height if bottom and stop >= self.height - bottom - bottom * repeats else stop

    def reads(self, made: Span) -> Span:
        return Span(made.start - self.amounts[ROWS][0], made.stop - self.amounts[ROWS][0])

    def on_stripe(self, operator: Operator, made: Span, builder: SubgraphBuilder) -> Operator:
        amounts = list(self.amounts)
        amounts[ROWS] = overhang(self.reads(made), self.source_height)
        return replace(operator, inputs=(operator.inputs[0], builder.constant(amounts), *operator.inputs[2:]))


@dataclass(frozen=True, eq=False)
class UpsamplingLayer(Layer):
    """It makes `factor` rows of each row, with the help of a few rows above and below."""

    factor: int
    above: int = 0
    below: int = 0

    @property
    def scale(self) -> float:
        return self.factor

    def snapped(self, stop: int) -> int:
        whole_rows = -(-stop // self.factor)
        return self.height if whole_rows >= self.source_height else whole_rows * self.factor

    def reads(self, made: Span) -> Span:
        return Span(made.start // self.factor - self.above, -(-made.stop // self.factor) + self.below)

    def writes(self, made: Span) -> Span:
        start, stop = self.reads(made).within(self.source_height)
        return Span(start * self.factor, self.height - (self.source_height - stop) * self.factor)

    def on_stripe(self, operator: Operator, made: Span, builder: SubgraphBuilder) -> Operator:
        shape = builder.tensors[operator.writes[0]].shape
        inputs = list(operator.inputs)
        for slot in meaning_of(operator).shaping_slots:
            states_all_axes = builder.tensors[operator.reads[slot]].elements == len(shape)
            inputs[slot] = builder.constant(shape if states_all_axes else shape[ROWS:CHANNELS])
        return replace(operator, inputs=tuple(inputs))


def overhang(span: Span, height: int) -> tuple[int, int]:
    """Return how many of the rows lie above a tensor, and how many below."""
    return max(-span.start, 0), max(span.stop - height, 0)
