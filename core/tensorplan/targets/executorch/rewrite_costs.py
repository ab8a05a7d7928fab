"""What `fit` needs to know to find a better order of instructions."""

from collections.abc import Collection, Iterator
from functools import cached_property

from tensorplan.graph import Graph
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.targets.executorch.in_place import candidates
from tensorplan.targets.executorch.lowering import ExecutorchLowering


class ExecutorchCosts(RewriteCosts):
    has_all_edges = True

    def __init__(self, graph: Graph, number: int, lowering: ExecutorchLowering) -> None:
        super().__init__(graph.subgraphs[number])
        self._graph, self._lowering, self._traced = graph, lowering, lowering.program.methods[number]

    def other_entries(self) -> Iterator[tuple[int, RewriteCosts]]:
        for number in self._lowering.program.planned[1:]:
            yield number, ExecutorchCosts(self._graph, number, self._lowering)

    @cached_property
    def planned_bytes(self) -> list[int]:
        """State is there in any order, so it is left out."""
        arenas = (arena for arena in self._lowering.arenas.values() if arena.traced is self._traced)
        sizes = {buffer: nbytes for arena in arenas for buffer, nbytes in arena.sizes.items()}
        return [0 if buffer in self._traced.flow.state else sizes.get(buffer, 0) for buffer in self._traced.buffers]

    def in_place_operands(self, place: int) -> Collection[int]:
        operator, buffers = self.subgraph.operators[place], self._traced.buffers
        found = candidates(
            self._traced, operator.origin.place if operator.origin else place, overlap=self._lowering.overlap
        )
        reused = {operand for _, operand in found}.union(buffers[index] for index in operator.writes)
        return [index for index in operator.reads if buffers[index] in reused]
