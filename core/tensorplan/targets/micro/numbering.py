"""Number a model's tensors so that every copy of the runtime reads its plan alike.

The Arduino library and Edge Impulse's SDK look up tensor i of any subgraph at entry i of the plan, without that
subgraph's base. Constants ignore their entries. So the computed tensors of all subgraphs get different indices, and
the first subgraph has a constant, with a copy of the entry, wherever another has a computed tensor.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice

from tensorplan.formats.tflite.offline_plan import RUNTIME_DECIDES, Offsets, subgraph_bases
from tensorplan.graph import Graph, Role, Subgraph, Tensor
from tensorplan.rewrites.builder import new_storage

_FILLER = Tensor("unused", (1,), "int8", 1, Role.CONSTANT, new_storage(bytes(1)))


def is_portable(graph: Graph, offsets: Offsets) -> bool:
    """Say whether the plan means the same with and without the subgraphs' bases."""
    return all(offsets[index] == offsets[entry] for index, entry in _entries(graph))


class Numbering:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def applies_to(self, offsets: Offsets) -> bool:
        """Vela's plan is left as Vela wrote it."""
        return len(self._graph.subgraphs) > 1 and not self._graph.is_for_npu and not is_portable(self._graph, offsets)

    @property
    def fillers(self) -> int:
        """The constants that are added where a subgraph has too few. Each takes a few bytes of the tail."""
        return sum(map(len, self._orders)) - sum(len(subgraph.tensors) for subgraph in self._graph.subgraphs)

    @cached_property
    def graph(self) -> Graph:
        graph, subgraphs = self._graph.with_origins(), []
        for subgraph, order in zip(graph.subgraphs, self._orders, strict=True):
            tensors = (*subgraph.tensors, *[_FILLER] * (len(order) - len(subgraph.tensors)))
            subgraphs.append(replace(subgraph, tensors=tensors).renumbered(order))
        return replace(graph, subgraphs=tuple(subgraphs))

    def offsets(self, offsets: Offsets) -> Offsets:
        """Return the same plan for the new numbers."""
        bases = subgraph_bases(self._graph)
        moved = [
            offsets[base + index] if index < len(subgraph.tensors) else RUNTIME_DECIDES
            for subgraph, base, order in zip(self._graph.subgraphs, bases, self._orders, strict=False)
            for index in order
        ]
        for index, entry in _entries(self.graph):
            moved[index] = moved[entry]
        return moved

    @cached_property
    def _orders(self) -> list[list[int]]:
        """For each subgraph, its old indices in their new order. Those beyond its tensors are fillers.

        Small subgraphs take the low indices, and the first takes the highest. Computed tensors keep their order, by
        which the runtime breaks ties.
        """
        subgraphs = self._graph.subgraphs
        orders, taken = [list[int]() for _ in subgraphs], 0
        for number in (*sorted(range(1, len(subgraphs)), key=lambda number: len(subgraphs[number].tensors)), 0):
            computed, count = _computed(subgraphs[number]), len(subgraphs[number].tensors)
            constants = sorted(set(range(count)).difference(computed))
            before = list(islice(chain(constants, range(count, count + taken)), taken if computed or not number else 0))
            orders[number] = [*before, *computed, *constants[len(before) :]]
            taken += len(computed)
        return orders


def _computed(subgraph: Subgraph) -> list[int]:
    return [index for index, tensor in enumerate(subgraph.tensors) if not _is_stored(tensor)]


def _is_stored(tensor: Tensor) -> bool:
    return tensor.role is Role.CONSTANT and tensor.storage is not None and tensor.storage.nbytes > 0


def _entries(graph: Graph) -> Iterator[tuple[int, int]]:
    """Yield the index and the entry of each computed tensor beyond the first subgraph."""
    for subgraph, base in zip(graph.subgraphs[1:], subgraph_bases(graph)[1:], strict=False):
        yield from ((index, base + index) for index in _computed(subgraph))
