"""A stage, and how far each of its tensors has got after each step.

The outputs grow by the same rows in every step, and every other tensor by just what its readers need. The first
steps fill the pipeline, the last ones drain it, and those between are all alike.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tensorplan.graph import Role, Subgraph
from tensorplan.graph.operators import meaning_of
from tensorplan.rewrites.layers import GatheringLayer, Layer, Span

Front = Mapping[int, int]  # for each tensor, the rows that are done

_MOST_UNLIKE_STEPS = 8


class Stage:
    """Layers along one axis. Other operators that lie between them need none of their results, and run first."""

    def __init__(self, subgraph: Subgraph, layers: Sequence[Layer], *, carries_rows: bool = True) -> None:
        self.subgraph, self.layers, self._carries_rows = subgraph, layers, carries_rows
        self.places = range(layers[0].place, layers[-1].place + 1)

    @cached_property
    def readers(self) -> Mapping[int, Sequence[Layer]]:
        readers: dict[int, list[Layer]] = {}
        for layer in self.layers:
            for source in layer.sources:
                readers.setdefault(source, []).append(layer)
        return readers

    @cached_property
    def made(self) -> Mapping[int, Layer]:
        return {layer.output: layer for layer in self.layers}

    @cached_property
    def inputs(self) -> list[int]:
        return [index for index in self.readers if index not in self.made]

    @cached_property
    def outputs(self) -> list[int]:
        return [index for index in self.made if self.is_needed_later(index) or index not in self.readers]

    @cached_property
    def read_whole(self) -> list[int]:
        operands = (index for layer in self.layers for index in layer.operator.reads if index not in layer.sources)
        return list(dict.fromkeys(operands))

    @cached_property
    def hoisted(self) -> list[int]:
        """The places of the operators that run whole, before the first step."""
        return sorted(set(self.places).difference(layer.place for layer in self.layers))

    @cached_property
    def axes(self) -> Mapping[int, int]:
        of_sources = {index: axis for layer in self.layers for index, axis in layer.sources.items()}
        return of_sources | {layer.output: layer.axis for layer in self.layers}

    @cached_property
    def heights(self) -> Mapping[int, int]:
        of_inputs = {index: self.readers[index][0].source_height for index in self.inputs}
        return of_inputs | {layer.output: layer.height for layer in self.layers}

    @cached_property
    def has_margins(self) -> bool:
        return any(layer.has_margins for layer in self.layers)

    @property
    def overlaps(self) -> bool:
        """Whether each stripe computes its own margins, and so needs nothing from another."""
        return self.has_margins and not self._carries_rows

    @cached_property
    def cuts_weights(self) -> bool:
        """Steps with weights of their own cannot be one subgraph."""
        tensors = self.subgraph.tensors
        cut = (layer for layer in self.layers if layer.cuts_weights)
        return any(tensors[layer.operator.reads[1]].role is Role.CONSTANT for layer in cut)

    @property
    def gathers(self) -> bool:
        return any(isinstance(layer, GatheringLayer) for layer in self.layers)

    @property
    def keeps_the_batch_open(self) -> bool:
        """Whether the first axis is an image's batch throughout, and no step depends on its size."""
        are_images = all(len(self.subgraph.tensors[index].shape) == 4 and axis for index, axis in self.axes.items())
        return are_images and not any(meaning_of(layer.operator).moves_axes for layer in self.layers)

    def is_needed_later(self, index: int) -> bool:
        return index in self.subgraph.output_set or any(
            place >= self.places.stop for place in self.subgraph.readers[index]
        )

    @cached_property
    def rates(self) -> dict[int, int]:
        """For each tensor, its rows for each row of the coarsest one."""
        sizes = {index: float(self.heights[index]) for index in self.inputs}
        for layer in self.layers:
            sizes[layer.output] = sizes[next(iter(layer.sources))] * layer.scale
        least = min(sizes.values())
        return {index: round(size / least) for index, size in sizes.items()}

    @cached_property
    def height(self) -> int:
        """In rows of the coarsest tensor."""
        return max(-(-self.heights[index] // self.rates[index]) for index in self.outputs)

    @property
    def is_in_step(self) -> bool:
        """Whether all tensors have the same height in those rows."""
        return all(height == self.height * self.rates[index] for index, height in self.heights.items())

    @property
    def has_steady_rates(self) -> bool:
        """Whether all tensors lose whole rows if the coarsest one loses a row."""
        rates = self.rates
        return all(
            math.isclose(rates[layer.output], rates[source] * layer.scale)
            for layer in self.layers
            for source in layer.sources
        )

    def spare_rows(self, made: Mapping[int, Span]) -> tuple[int, int]:
        """Return how many of the coarsest rows at the top and at the bottom these rows of the outputs do not need."""
        needed = dict(made)
        for layer in reversed(self.layers):
            if layer.output in needed:
                read = layer.depends_on(needed[layer.output]).within(layer.source_height)
                needed |= {source: read.covering(needed.get(source, read)) for source in layer.sources}
        top = min(span.start // self.rates[index] for index, span in needed.items())
        return top, min((self.heights[index] - span.stop) // self.rates[index] for index, span in needed.items())

    def front(self, row: int) -> Front:
        """Return how many rows of each tensor are needed for this output row. Before row 0, early layers run ahead."""
        stops = {index: row * self.rates[index] for index in self.outputs}
        for layer in () if self.overlaps else reversed(self.layers):
            stop = stops[layer.output] = layer.snapped(min(stops[layer.output], layer.height))
            needed = layer.reads(Span(stop, stop)).stop
            for source in layer.sources:
                stops[source] = max(stops.get(source, needed), needed)
        return {index: min(max(stop, 0), self.heights[index]) for index, stop in stops.items()}

    @cached_property
    def filled(self) -> int:
        """The first row from which on no layer reads above its source."""
        return bisect_left(range(self.height), True, key=lambda row: self._is_past_the_top(self.front(row)))

    @cached_property
    def draining(self) -> int:
        """The first row at which some layer reaches its bottom."""
        return bisect_left(range(self.height), True, key=lambda row: self._is_at_the_bottom(self.front(row)))

    @cached_property
    def lead(self) -> int:
        """By how many rows the first layers run ahead of the outputs."""
        return bisect_left(range(self.height), True, key=lambda rows: not any(self.front(-rows).values()))

    def _is_past_the_top(self, front: Front) -> bool:
        stops = ((layer, front[layer.output]) for layer in self.layers)
        return all(stop > 0 and layer.reads(Span(stop, stop)).start >= 0 for layer, stop in stops)

    def _is_at_the_bottom(self, front: Front) -> bool:
        stops = ((layer, front[layer.output]) for layer in self.layers)
        return any(
            stop == layer.height or layer.reads(Span(stop, stop)).stop > layer.source_height for layer, stop in stops
        )


class Pipeline(NamedTuple):
    """The steps of a stage, each by the row that it reaches."""

    stage: Stage
    filling: list[int]
    steady: range
    draining: list[int]

    @property
    def marks(self) -> list[int]:
        return [*self.filling, *self.steady, *self.draining]

    def fronts(self, marks: Sequence[int]) -> list[tuple[Front, Front]]:
        """Return for each of these steps the fronts before and after it."""
        earlier = dict(zip(self.marks[1:], self.marks, strict=False))
        empty = dict.fromkeys(self.stage.heights, 0)
        return [
            (self.stage.front(earlier[mark]) if mark in earlier else empty, self.stage.front(mark)) for mark in marks
        ]


def pipeline(stage: Stage, rows: int, ramp: int) -> Pipeline | None:
    """Return the steps that take `rows` at a time, with at most `ramp` steps each to fill and to drain.

    Few steps repeat fewer operators, but have more rows. None means that the stage does not settle into equal steps.
    """
    if stage.overlaps or (not stage.has_margins and stage.is_in_step):
        steady = range(rows, stage.height + 1, rows)
        return Pipeline(stage, [], steady, [stage.height] if stage.height % rows else []) if steady else None
    # A first step of fewer rows makes up for those that it must compute ahead.
    start = max(stage.filled, rows - stage.lead)
    steady = range(start + rows, stage.draining, rows)
    if not steady:
        marks = list(range(max(rows - stage.lead, 1), stage.height, rows))
        is_useful = ramp == 1 and 0 < len(marks) < _MOST_UNLIKE_STEPS
        return Pipeline(stage, marks, range(0), [stage.height]) if is_useful else None
    fronts = [stage.front(row) for row in (start, *steady[:2])]
    last = stage.front(steady[-1])
    growth = {index: rows * rate for index, rate in stage.rates.items()}
    if any(after[index] - before[index] != growth[index] for before, after in pairwise(fronts) for index in growth):
        return None
    if any(last[index] - fronts[0][index] != len(steady) * growth[index] for index in growth):
        return None
    filling, draining = _spread(-stage.lead, start, rows, ramp), _spread(steady[-1], stage.height, rows, ramp)
    return Pipeline(stage, filling, steady, draining)


def _spread(start: int, stop: int, rows: int, most: int) -> list[int]:
    """Return the ends of at most `most` equal steps, which are no smaller than they need to be."""
    count = min(most, -(-(stop - start) // rows))
    return [start + (stop - start) * step // count for step in range(1, count + 1)]
