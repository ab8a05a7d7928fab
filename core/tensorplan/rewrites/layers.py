"""An operator along one axis: which part of its sources a part of its output reads, and how it runs on that part.

Whatever the axis stands for, such as time, tokens, heads or channels, its places are called rows here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tensorplan.graph import Operator, Role, Tensor
from tensorplan.graph.operators import meaning_of, mixes_its_input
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

    def covering(self, other: "Span") -> "Span":
        return Span(min(self.start, other.start), max(self.stop, other.stop))


@dataclass(frozen=True, eq=False)
class Layer:
    """An operator whose every output row comes from the same row of its sources."""

    place: int
    operator: Operator
    sources: Mapping[int, int]  # the operands that are read row by row, each with its axis; the others are read whole
    source_height: int
    output: int
    axis: int
    height: int

    @property
    def scale(self) -> float:
        """The rows that it makes of each row."""
        return 1

    @property
    def cuts_weights(self) -> bool:
        """Whether each part has its own share of the weights, as a group of a convolution's channels does."""
        slot = meaning_of(self.operator).weights_slot
        return slot is not None and self.operator.inputs[slot] in self.sources

    @property
    def has_margins(self) -> bool:
        """Whether it reads rows that a neighbouring stripe reads too, or treats the outer stripes in another way."""
        return False

    def cuts_a_hybrid_input(self, tensors: Sequence[Tensor]) -> bool:
        """Say whether a processor would round each part in its own way."""
        is_input_cut = any(tensors[index].role is not Role.CONSTANT for index in self.sources)
        return is_input_cut and mixes_its_input(self.operator, tensors)

    def snapped(self, stop: int) -> int:
        """Return the first row from `stop` on before which a stripe can end."""
        return stop

    def reads(self, made: Span) -> Span:
        return made

    def depends_on(self, made: Span) -> Span:
        """Return the rows that must be right, if the operator runs unchanged on a stripe of any height."""
        return self.reads(made)

    def writes(self, made: Span) -> Span:
        """Return the rows that come out if `made` are asked for. Any others are wrong, and must be cut off."""
        return made

    def on_stripe(self, operator: Operator, made: Span, builder: SubgraphBuilder) -> Operator:
        """Return the operator, which has the stripe's tensors already, with the options and constants for it."""
        if (restated := meaning_of(operator).restated) is None:
            return operator
        inputs, options = list(operator.inputs), dict(operator.options)
        for slot, values in restated(operator, builder.tensors, self.axis).items():
            inputs[slot] = builder.constant(values, builder.tensors[operator.reads[slot]].dtype)
        if "new_shape" in options:
            options["new_shape"] = builder.tensors[operator.writes[0]].shape
        return replace(operator, inputs=tuple(inputs), options=options)


@dataclass(frozen=True, eq=False)
class WindowLayer(Layer):
    """A convolution or a pooling. Its padding becomes a PAD, since only the outer stripes have rows of it."""

    reach: int
    stride: int
    top: int = 0
    sides: tuple[int, int] = (0, 0)  # the padding of the image's other axis
    pads_with_lowest: bool = False

    @property
    def scale(self) -> float:
        return 1 / self.stride

    @property
    def has_margins(self) -> bool:
        return (self.reach, self.top, self.source_height) != (self.stride, 0, self.height * self.stride)

    def reads(self, made: Span) -> Span:
        return Span(made.start * self.stride - self.top, (made.stop - 1) * self.stride - self.top + self.reach)

    def on_stripe(self, operator: Operator, made: Span, builder: SubgraphBuilder) -> Operator:
        if operator.options.get("padding") == "SAME":
            return replace(operator, options={**operator.options, "padding": "VALID"})
        return super().on_stripe(operator, made, builder)


@dataclass(frozen=True, eq=False)
class PadLayer(Layer):
    """One of the model's own pads."""

    amounts: Sequence[Sequence[int]]
    is_mirrored: bool

    @property
    def has_margins(self) -> bool:
        return True

    def snapped(self, stop: int) -> int:
        """The outer stripes need a real row to pad, and all those that a mirror repeats."""
        top, bottom = (2 * amount if self.is_mirrored else amount for amount in self.amounts[self.axis])
        if top and stop > 0:
            stop = max(stop, top + 1)
        return self.height if bottom and stop >= self.height - bottom else stop

    def reads(self, made: Span) -> Span:
        return Span(made.start - self.amounts[self.axis][0], made.stop - self.amounts[self.axis][0])

    def depends_on(self, made: Span) -> Span:
        """Rows of padding need a real row beside them, and all those that a mirror repeats."""
        read, reach = self.reads(made), 1 + max(self.amounts[self.axis]) * self.is_mirrored
        return Span(min(read.start - reach, self.source_height - reach), max(read.stop + reach, reach))

    def on_stripe(self, operator: Operator, made: Span, builder: SubgraphBuilder) -> Operator:
        amounts = list(self.amounts)
        amounts[self.axis] = overhang(self.reads(made), self.source_height)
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

    @property
    def has_margins(self) -> bool:
        return (self.above, self.below, self.height) != (0, 0, self.source_height * self.factor)

    def snapped(self, stop: int) -> int:
        whole_rows = -(-stop // self.factor)
        return self.height if whole_rows >= self.source_height else whole_rows * self.factor

    def reads(self, made: Span) -> Span:
        return Span(made.start // self.factor - self.above, -(-made.stop // self.factor) + self.below)

    def writes(self, made: Span) -> Span:
        start, stop = self.reads(made).within(self.source_height)
        return Span(start * self.factor, self.height - (self.source_height - stop) * self.factor)


@dataclass(frozen=True, eq=False)
class GatheringLayer(Layer):
    """A mean or a sum over the axis. Each stripe gives its own, and those are combined in the end.

    Its `axis` and `height` are those of its source. Adding in another order changes the rounding.
    """

    kept_shape: tuple[int, ...]  # of its result, with the reduced axes kept

    def on_stripe(self, operator: Operator, made: Span, builder: SubgraphBuilder) -> Operator:
        return replace(operator, options={**operator.options, "keep_dims": True})


def overhang(span: Span, height: int) -> tuple[int, int]:
    """Return how many of the rows lie above a tensor, and how many below."""
    return max(-span.start, 0), max(span.stop - height, 0)
