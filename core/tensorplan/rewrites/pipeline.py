"""A stage, and how far each of its tensors has got after each step.

The outputs grow by the same rows in every step, and every other tensor by just what its readers need. The first
steps fill the pipeline, the last ones drain it, and those between are all alike.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tensorplan.graph import Subgraph
from tensorplan.graph.operators.windows import ROWS
from tensorplan.rewrites.rows import Layer, Span

Front = Mapping[int, int]  # for each tensor, the rows that are done

_MOST_UNLIKE_STEPS = 8


class Stage:
    """Operators in a row, all of which work row by row."""

    def __init__(self, subgraph: Subgraph, layers: Sequence[Layer]) -> None:
        self.subgraph, self.layers = subgraph, layers
        self.places = range(layers[0].place, layers[-1].place + 1)
        self.readers: dict[int, list[Layer]] = {}
        for layer in layers:
            for source in layer.sources:
                self.readers.setdefault(source, []).append(layer)
        made = [layer.output for layer in layers]
        self.inputs = [index for index in self.readers if index not in made]
        self.outputs = [index for index in made if self.is_needed_later(index)]
        self.heights = {index: subgraph.tensors[index].shape[ROWS] for index in (*self.inputs, *made)}

    def is_needed_later(self, index: int) -> bool:
        return index in self.subgraph.output_set or any(
            place >= self.places.stop for place in self.subgraph.readers[index]
        )

    @property
    def makes_what_it_reads_whole(self) -> bool:
        """Whether a layer needs all of another's output at once, as a convolution does a computed filter."""
        whole = {index for layer in self.layers for index in layer.operator.reads if index not in layer.sources}
        return any(layer.output in whole for layer in self.layers)

    @cached_property
    def rates(self) -> dict[int, int]:
        """For each tensor, its rows for each row of the coarsest one."""
        sizes = {index: float(self.heights[index]) for index in self.inputs}
        for layer in self.layers:
            sizes[layer.output] = sizes[layer.sources[0]] * layer.scale
        return {index: round(size / min(sizes.values())) for index, size in sizes.items()}

    @property
    def height(self) -> int:
        """In rows of the coarsest tensor."""
        return max(-(-self.heights[index] // self.rates[index]) for index in self.outputs)

    def front(self, row: int) -> Front:
        """Return how many rows of each tensor are needed for this output row. Before row 0, early layers run ahead."""
        stops = {index: row * self.rates[index] for index in self.outputs}
        for layer in reversed(self.layers):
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
