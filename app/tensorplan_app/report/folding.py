"""A model's graph with some of its modules folded into one box each, and equal ones in a row into one for all."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import tensorplan as tp
from tensorplan_app.report.labels import JOINT, plain_kind
from tensorplan_app.report.model_graph import Edge, ModelGraph, Node
from tensorplan_app.report.structure import Path, run_title, shared_start

_MOST_ENDS_APART = 3


class Box(NamedTuple):
    title: str
    detail: str
    nodes: tuple[int, ...]  # of the model's graph
    around: Path  # the open module that it lies in
    folded: tuple[Path, ...] = ()  # the modules that it stands for


class Link(NamedTuple):
    source: int  # a box, which comes before the target
    target: int
    edges: tuple[Edge, ...]  # one for each tensor

    @property
    def nbytes(self) -> int:
        return sum(edge.nbytes for edge in self.edges)

    @property
    def shape(self) -> str:
        return f"{len(self.edges)} tensors" if self.edges[1:] else self.edges[0].shape


class Folded:
    """Only operators that run in a row share a box, so no link leads backwards."""

    def __init__(self, graph: ModelGraph, opened: Container[Path]) -> None:
        self.graph = graph
        self.boxes = list(self._with_ends(list(self._of_operators(opened))))
        self.box_of = {node: place for place, box in enumerate(self.boxes) for node in box.nodes}
        between = defaultdict[tuple[int, int], dict[object, Edge]](dict)
        for edge in graph.edges:
            if (source := self.box_of[edge.source]) != (target := self.box_of[edge.target]):
                between[source, target].setdefault(edge.tensor, edge)
        self.links = [Link(*ends, tuple(edges.values())) for ends, edges in between.items()]

    def _of_operators(self, opened: Container[Path]) -> Iterator[Box]:
        nodes = self.graph.nodes
        closed = {path: _outermost_closed(path, opened) for path in {node.path for node in nodes}}
        pieces: list[tuple[Path, tuple[int, ...]]] = []
        for path, group in groupby(self.graph.node_of.values(), lambda node: closed[nodes[node].path]):
            members = tuple(group)
            pieces += [(path, members)] if path else [((), (node,)) for node in members]

        def likeness(piece: tuple[Path, tuple[int, ...]]) -> object:
            path, members = piece
            if not path or path in self.graph.structure.splits:
                return members
            return path[:-1], path[-1].rstrip("0123456789"), [nodes[node].title for node in members]

        for _, equal in groupby(pieces, likeness):
            paths, groups = zip(*equal, strict=True)
            members = tuple(node for group in groups for node in group)
            yield self._of_modules(paths, members) if paths[0] else _of_operator(nodes[members[0]], members[0])

    def _of_modules(self, paths: tuple[Path, ...], members: tuple[int, ...]) -> Box:
        peak, count = max(self.graph.nodes[node].live for node in members), len(members) // len(paths)
        detail = f"{count:,} op{'s' if count > 1 else ''}" + (f", peak {tp.format_bytes(peak)}" if peak else "")
        return Box(run_title([path[-1] for path in paths]), detail, members, paths[0][:-1], paths)

    def _with_ends(self, boxes: Sequence[Box]) -> Iterator[Box]:
        """Put each input before its first reader, and each output after its writer."""
        nodes, place_of = self.graph.nodes, {node: place for place, box in enumerate(boxes) for node in box.nodes}
        slots: dict[int, tuple[int, bool]] = {}  # for an end, the box and whether it comes after that
        for edge in self.graph.edges:
            if edge.source not in place_of and edge.target in place_of:
                slots.setdefault(edge.source, (place_of[edge.target], False))
            elif edge.target not in place_of:
                slots[edge.target] = place_of.get(edge.source, len(boxes)), True
        ends = defaultdict[tuple[int, bool], list[int]](list)
        for node in (node for node in range(len(nodes)) if node not in place_of):
            ends[slots.get(node, (0, False))].append(node)
        for place in range(len(boxes) + 1):
            before, own, after = (
                boxes[at].around if 0 <= at < len(boxes) else () for at in range(place - 1, place + 2)
            )
            yield from self._of_ends(ends[place, False], "inputs", shared_start(before, own))
            yield from boxes[place : place + 1]
            yield from self._of_ends(ends[place, True], "outputs", shared_start(own, after))

    def _of_ends(self, ends: Sequence[int], noun: str, around: Path) -> list[Box]:
        if len(ends) > _MOST_ENDS_APART:
            return [Box(f"{len(ends):,} {noun}", "", tuple(ends), around)]
        return [Box(self.graph.nodes[node].title, "", (node,), around) for node in ends]


def _outermost_closed(path: Path, opened: Container[Path]) -> Path:
    return next((path[:depth] for depth in range(1, len(path) + 1) if path[:depth] not in opened), ())


def _of_operator(node: Node, place: int) -> Box:
    kind = f"{'CPU: ' if node.on_cpu else ''}{node.number} {plain_kind(node.title)}"
    name = node.label.rpartition(JOINT)[2]
    says_only_the_kind = name.partition(" #")[0] in node.title.lower() and "[" not in name
    return Box(kind, "", (place,), node.path) if says_only_the_kind else Box(name, kind, (place,), node.path)


def nesting(path: Path) -> set[Path]:
    """Return the module and all that are around it."""
    return {path[:depth] for depth in range(1, len(path) + 1)}
