"""The metadata entry that says which operators must run before which, though no tensor joins them.

LiteRT obeys it, in place of its own rule for side effects, when a delegate cuts the graph. It is a list of varints:
a version, then for each subgraph its pairs of operators. Upstream: converter/experimental/remat/metadata_util.cc.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tensorplan.graph import Graph, Subgraph
from tensorplan.graph.ids import OperatorId
from tensorplan.graph.operators import has_side_effects

ENTRY_NAME = "model_control_dependencies"

Edges = tuple[tuple[OperatorId, OperatorId], ...]

_VERSION = 1
_MORE = 0x80
_LONGEST_VARINT = 5


def decode(data: bytes, subgraphs: Sequence[Subgraph]) -> Edges | None:
    """Return None if the entry is of another version, or does not match these subgraphs."""
    numbers, edges = _numbers(data), []
    try:
        if (next(numbers), next(numbers)) != (_VERSION, len(subgraphs)):
            return None
        for number, subgraph in enumerate(subgraphs):
            for _ in range(next(numbers)):
                ends = next(numbers), next(numbers)  # twice the place, since the lowest bit is the sign
                if any(end % 2 or end // 2 >= len(subgraph.operators) for end in ends):
                    return None
                edges.append((OperatorId(number, ends[0] // 2), OperatorId(number, ends[1] // 2)))
    except StopIteration:
        return None
    return tuple(edges) if next(numbers, None) is None else None


def encode(graph: Graph) -> bytes:
    """Return the entry for a rewritten graph."""
    numbers = [_VERSION, len(graph.subgraphs)]
    for subgraph in graph.subgraphs:
        edges = sorted(set(_renumbered(graph.control_edges or (), subgraph)))
        numbers += (len(edges), *(2 * place for edge in edges for place in edge))
    return b"".join(map(_varint, numbers))


def _renumbered(edges: Edges, subgraph: Subgraph) -> Iterator[tuple[int, int]]:
    """Yield the edges among the operators' copies. Each copy follows the latest copy before it of its predecessor."""
    copies = defaultdict[OperatorId | None, list[int]](list)
    for place, operator in enumerate(subgraph.operators):
        copies[operator.origin].append(place)
    for earlier, later in edges:
        for place in copies[later]:
            if count := bisect_left(copies[earlier], place):
                yield copies[earlier][count - 1], place
    # A chain of edges breaks where one of its operators is gone. Only side effects depend on it, so they are joined.
    yield from pairwise(place for place, each in enumerate(subgraph.operators) if has_side_effects(subgraph, each))


def _numbers(data: bytes) -> Iterator[int]:
    number = length = 0
    for byte in data:
        number, length = number | (byte & ~_MORE) << 7 * length, length + 1
        if byte < _MORE or length == _LONGEST_VARINT:
            yield number
            number = length = 0


def _varint(number: int) -> bytes:
    return bytes([number]) if number < _MORE else bytes([number % _MORE | _MORE]) + _varint(number // _MORE)
