"""What one step of a stage copies and computes. Rows that the next needs too are carried along, or computed twice."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from tensorplan.rewrites.layers import Layer, Span, WindowLayer
from tensorplan.rewrites.pipeline import Front, Pipeline, Stage


@dataclass(eq=False, slots=True)
class Piece:
    """Some rows of a tensor, as a tensor of their own."""

    tensor: int
    span: Span
    padding: int = 0  # further places along an image's other axis


class Action(Enum):
    SLICE = auto()
    JOIN = auto()
    PAD = auto()
    COMPUTE = auto()


class Move(NamedTuple):
    action: Action
    inputs: tuple[Piece, ...]
    output: Piece
    layer: Layer | None = None  # that it computes, or pads for
    made: Span | None = None  # the rows of the layer's output that are asked for


class StripeStep:
    """The moves that take a stage from one front to the next.

    A step that `is_shared` becomes a subgraph. It is handed only the rows that it reads, and hands on copies.
    """

    def __init__(self, stage: Stage, before: Front, after: Front, *, is_shared: bool = False) -> None:
        self._stage, self._before, self._after, self.is_shared = stage, before, after, is_shared
        self.moves: list[Move] = []
        self.fed = {index: Piece(index, span) for index in stage.inputs if (span := self._to_feed(index)).rows > 0}
        inner = (layer.output for layer in stage.layers)
        self.carried_in = {index: Piece(index, span) for index in inner if (span := self._kept(index, before)).rows > 0}
        self.carried_out: dict[int, Piece] = {}
        self.results: dict[int, Piece] = {}  # the new rows of the stage's outputs
        self._held = {index: [piece] for index, piece in (*self.fed.items(), *self.carried_in.items())}
        for layer in stage.layers:
            self._run(layer)

    def _made(self, layer: Layer) -> Span:
        return Span(self._before[layer.output], self._after[layer.output])

    def _to_feed(self, index: int) -> Span:
        height = self._stage.heights[index]
        if not self.is_shared:
            return Span(0, height)
        spans = [layer.reads(self._made(layer)).within(height) for layer in self._stage.readers[index]]
        return Span(min(span.start for span in spans), max(span.stop for span in spans))

    def _kept(self, index: int, front: Front) -> Span:
        """Return the rows that are done at this front, and that some reader has yet to read."""
        waiting = [layer for layer in self._stage.readers.get(index, ()) if front[layer.output] < layer.height]
        starts = [layer.reads(Span(front[layer.output], layer.height)).start for layer in waiting]
        return Span(max(min(starts, default=front[index]), 0), front[index])

    def _run(self, layer: Layer) -> None:
        made = self._made(layer)
        read = layer.reads(made)
        operands = [self._rows(index, read.within(layer.source_height)) for index in layer.sources if made.rows]
        finished = [
            index for index in layer.sources if self._stage.readers[index][-1] is layer and index not in self.fed
        ]
        # Rows are set aside first, so that the layer may overwrite its input. Not so if that is the earlier carry,
        # whose place the new one takes.
        later = [source for source in finished if self.carried_in.get(source) in operands]
        self._keep(source for source in finished if source not in later)
        if made.rows:
            self._compute(layer, operands, read, made)
        self._keep(later)

    def _compute(self, layer: Layer, operands: list[Piece], read: Span, made: Span) -> None:
        if isinstance(layer, WindowLayer) and (any(layer.sides) or read != operands[0].span):
            padded = Piece(operands[0].tensor, read, sum(layer.sides))
            operands = [self._add(Move(Action.PAD, (operands[0],), padded, layer))]
        new = self._add(Move(Action.COMPUTE, tuple(operands), Piece(layer.output, layer.writes(made)), layer, made))
        new = new if new.span == made else self._slice(new, made)
        self._held.setdefault(layer.output, []).append(new)
        if layer.output in self._stage.outputs:
            self.results[layer.output] = new

    def _keep(self, indices: Iterable[int]) -> None:
        for index in indices:
            if (span := self._kept(index, self._after)).rows > 0:
                source = self._covering(index, span)
                is_free = source.span == span and not self.is_shared
                self.carried_out[index] = source if is_free else self._slice(source, span)

    def _rows(self, index: int, span: Span) -> Piece:
        source = self._covering(index, span)
        return source if source.span == span else self._slice(source, span)

    def _covering(self, index: int, span: Span) -> Piece:
        pieces = self._held[index]
        for piece in pieces:
            if piece.span.start <= span.start and span.stop <= piece.span.stop:
                return piece
        joined = Piece(index, Span(pieces[0].span.start, pieces[-1].span.stop))
        self._held[index] = [self._add(Move(Action.JOIN, tuple(pieces), joined))]
        return joined

    def _slice(self, source: Piece, span: Span) -> Piece:
        return self._add(Move(Action.SLICE, (source,), Piece(source.tensor, span)))

    def _add(self, move: Move) -> Piece:
        self.moves.append(move)
        return move.output


class OverlappingStep(StripeStep):
    """A step that runs the layers unchanged on a stripe with margins, and then cuts the wrong rows off its results.

    All of a stage's stripes lack as many rows, so that a runtime which reuses buffers by shape needs only a few.
    """

    def __init__(self, stage: Stage, before: Front, after: Front, most_spare: int) -> None:
        self.is_shared, self.moves, self.carried_in, self.carried_out = False, [], {}, {}
        self.fed = {index: Piece(index, Span(0, stage.heights[index])) for index in stage.inputs}
        made = _new_rows(stage, before, after)
        top, bottom = stage.spare_rows(made)
        top = min(top, most_spare)
        bottom = min(bottom, most_spare - top)
        spans = {index: Span(top * rate, stage.heights[index] - bottom * rate) for index, rate in stage.rates.items()}
        self._held = {index: [piece] for index, piece in self.fed.items()}
        pieces = {index: self._rows(index, spans[index]) for index in stage.inputs}
        for layer in stage.layers:
            operands, span = tuple(pieces[index] for index in layer.sources), spans[layer.output]
            pieces[layer.output] = self._add(Move(Action.COMPUTE, operands, Piece(layer.output, span), layer, span))
            self._held[layer.output] = [pieces[layer.output]]
        self.results = {index: self._rows(index, span) for index, span in made.items()}


def _new_rows(stage: Stage, before: Front, after: Front) -> dict[int, Span]:
    return {index: Span(before[index], after[index]) for index in stage.outputs if after[index] > before[index]}


def steps_at(pipeline: Pipeline, marks: Sequence[int], *, is_shared: bool) -> Iterator[tuple[Front, StripeStep]]:
    """Yield the step that reaches each mark, after the front that it starts from."""
    stage, fronts = pipeline.stage, pipeline.fronts(marks)
    if not stage.overlaps:
        for mark, (before, after) in zip(marks, fronts, strict=True):
            yield before, StripeStep(stage, before, after, is_shared=is_shared and mark in pipeline.steady)
        return
    typical = pipeline.fronts(
        [pipeline.steady[0], pipeline.steady[(len(pipeline.steady) - 1) // 2], pipeline.marks[-1]]
    )
    most_spare = min(sum(stage.spare_rows(_new_rows(stage, *ends))) for ends in typical)
    yield from ((before, OverlappingStep(stage, before, after, most_spare)) for before, after in fronts)
