"""When each buffer of a method is alive. A step is an instruction's place in the order that is planned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorplan.formats.pte.graph import TracedMethod
from tensorplan.graph.operators.executorch import COPY_INDEX


class Span(NamedTuple):
    first: int
    last: int

    def until(self, step: int) -> "Span":
        return Span(self.first, max(self.last, step))


class Lifetimes:
    def __init__(self, traced: TracedMethod, order: Sequence[int]) -> None:
        self.traced, self.order, self.last_step = traced, order, max(len(order) - 1, 0)
        self.own = self._through_loops(self._uses())  # by the uses that name the buffer itself
        # A move copies a pointer, so a use of a cond's result is a use of every branch's result.
        self.spans = dict(self.own)
        for _, source, target in reversed(traced.flow.moves):
            self.spans[source] = self.spans[source].until(self.spans[target].last)

    def _uses(self) -> dict[int, Span]:
        flow, instructions = self.traced.flow, self.traced.method.instructions
        # Inputs are all copied in before the start.
        first = dict.fromkeys((*flow.inputs, *flow.state), 0)
        last = dict(first)
        for step, place in enumerate(self.order):
            access = flow.accesses[place]
            for buffer in (*access.reads, *access.writes):
                first.setdefault(buffer, step)
                last[buffer] = max(last.get(buffer, 0), step)
            if instructions[place].name == COPY_INDEX:  # it keeps the pieces of the earlier rounds
                start, end = next((loop for loop in flow.loops if loop[0] <= step <= loop[1]), (step, step))
                for buffer in access.writes:
                    first[buffer], last[buffer] = min(first[buffer], start), max(last[buffer], end)
        last |= dict.fromkeys((*flow.outputs, *flow.state), self.last_step)
        return {buffer: Span(first.get(buffer, step), step) for buffer, step in last.items()}

    def _through_loops(self, spans: dict[int, Span]) -> dict[int, Span]:
        """What is there before a loop and is used in it must last until the jump back."""
        flow = self.traced.flow
        if not flow.loops or not spans:
            return spans
        first, last = np.array(list(spans.values())).T
        born = np.where(np.isin(list(spans), flow.inputs), -1, first)
        for start, end in flow.loops:
            last[(born < start) & (start <= last) & (last < end)] = end
        return dict(zip(spans, map(Span, first.tolist(), last.tolist()), strict=True))
