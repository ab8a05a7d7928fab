"""Find tensors and operators by name, kind, module, shape and size."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import tensorplan as tp
from tensorplan_app.report.model_graph import ModelGraph
from tensorplan_app.report.pool_stats import Ints, PoolStats
from tensorplan_app.report.structure import Id

Flags = NDArray[np.bool_]

_SIZE = re.compile(r"(>=|<=|>|<|=)\s*(\d[\d.,_]*(?:\s*(?:[kmgt]i?b?|b)\b)?)")
_SHAPE = re.compile(r"(?<!\S)\[?\d+(?:\s*[x×]\s*\d+)+\]?(?!\S)|\[\d+(?:\s*,\s*\d+)+\]")
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "=": operator.eq}


class Query(NamedTuple):
    text: str
    shapes: Sequence[str]  # each matches neighbouring dimensions anywhere in a shape
    sizes: Sequence[tuple[str, int]]  # a comparison, and bytes

    @classmethod
    def of(cls, typed: str) -> "Query":
        """Raise InputError for a size that cannot be read."""
        typed = typed.casefold()
        sizes = [(sign, tp.parse_bytes(re.sub("[,_]", "", size))) for sign, size in _SIZE.findall(typed)]
        rest = _SIZE.sub(" ", typed)
        shapes = [_spelled(re.findall(r"\d+", shape)) for shape in _SHAPE.findall(rest)]
        return cls(_plain(_SHAPE.sub(" ", rest)), shapes, sizes)


class Hit(NamedTuple):
    """A tensor or, if it has none that matches, an operator."""

    pool: str | None
    record: int | None
    task: int | None
    operator: Id | None = None


class Matches(NamedTuple):
    records: Mapping[str, Flags]  # by pool
    tasks: frozenset[int]
    nodes: frozenset[int]  # of the graph
    tensors: frozenset[Id]
    order: Ints  # of the tensors' births: rows of a pool's place and a record
    others: Sequence[Hit]

    @property
    def total(self) -> int:
        return len(self.order) + len(self.others)


class _Entries(NamedTuple):
    words: Sequence[str]  # the label, the operator's kind and the type
    names: Sequence[str]  # as the file has them
    shapes: Sequence[str]
    sizes: Ints | None  # None for operators

    def measured(self, query: Query) -> Flags:
        found = np.full(len(self.words), self.sizes is not None or not (query.sizes or query.shapes))
        for sign, nbytes in query.sizes:
            found &= self.sizes is not None and _COMPARISONS[sign](self.sizes, min(nbytes, 2**62))
        for shape in query.shapes:
            found &= _having(shape, self.shapes) if self.shapes else _having(shape.strip("x"), self.words)
        return found


class SearchIndex:
    def __init__(self, pool_stats: Mapping[str, PoolStats], graph: ModelGraph | None) -> None:
        self._pool_stats, self._graph = pool_stats, graph
        nodes = graph.nodes if graph else ()
        words = [_plain(f"{node.label}|{node.title}|{'/'.join(node.path)}") if node.operator else "" for node in nodes]
        self._entries = [*map(_entries_of, pool_stats.values()), _Entries(words, words, (), None)]

    def find(self, query: Query) -> Matches:
        """Take the text as a phrase, or else as words in any order, or else as a part of the file's own names.

        Those come last, since a converter's name for one tensor mentions many others.
        """
        text = query.text
        ways: tuple[Callable[[_Entries], Flags], ...] = (
            lambda entries: _having(text, entries.words, is_whole_number=True),
            lambda entries: np.all([_having(word, entries.words) for word in text.split() or [""]], axis=0),
            lambda entries: _having(text, entries.names),
        )
        for way in ways:
            found = [entries.measured(query) & way(entries) for entries in self._entries]
            if any(flags.any() for flags in found):
                break
        return self._matches(dict(zip(self._pool_stats, found, strict=False)), set(np.flatnonzero(found[-1]).tolist()))

    def hit(self, matches: Matches, place: int) -> Hit:
        if place >= len(matches.order):
            return matches.others[place - len(matches.order)]
        number, record = matches.order[place].tolist()
        stats = list(self._pool_stats.values())[number]
        return Hit(stats.pool.name, record, int(stats.records.first[record]))

    def _matches(self, records: Mapping[str, Flags], nodes: set[int]) -> Matches:
        graph, rows, infos = self._graph, [np.zeros((0, 3), np.int64)], list[tp.TensorInfo]()
        for number, stats in enumerate(self._pool_stats.values()):
            own = np.flatnonzero(records[stats.pool.name])
            rows.append(np.stack([stats.records.first[own], np.full(len(own), number), own], axis=1))
            infos += [stats.pool.tensors[record] for record in own.tolist()] if stats.pool.tensors else ()
        order = np.vstack(rows)
        tensors = frozenset(info.id for info in infos if info.id)
        makers = {graph.makers[tensor] for tensor in tensors if tensor in graph.makers} if graph else set()
        alone = [graph.nodes[node] for node in sorted(nodes - makers)] if graph else []
        others = [Hit(None, None, node.task, node.operator) for node in alone]
        tasks = frozenset(
            task for task in (*(info.producer for info in infos), *(hit.task for hit in others)) if task is not None
        )
        return Matches(
            records,
            tasks,
            frozenset(nodes | makers),
            tensors,
            order[np.argsort(order[:, 0], kind="stable"), 1:],
            others,
        )


def _entries_of(stats: PoolStats) -> _Entries:
    records, infos = stats.records, stats.pool.tensors
    names = [_plain(records.name(record)) for record in range(len(records))]
    if not infos:
        shapes = [] if records.kind is tp.SizeKind.BYTES else list(map(_spelled, records.sizes.tolist()))
        return _Entries(names, names, shapes, records.nbytes)
    kinds = ("" if info.producer is None else stats.task_name(info.producer) for info in infos)
    words = [
        _plain(f"{label}|{kind}|{info.dtype}") for label, kind, info in zip(stats.labels, kinds, infos, strict=True)
    ]
    return _Entries(words, names, [_spelled(info.shape) for info in infos], records.nbytes)


def _having(text: str, entries: Sequence[str], *, is_whole_number: bool = False) -> Flags:
    """With `is_whole_number`, "layer 2" is not found in "layer 21"."""
    found = np.fromiter((text in entry for entry in entries), bool, len(entries))
    if is_whole_number and text[-1:].isdigit():
        whole = re.compile(re.escape(text) + r"(?!\d)").search
        found[found] = [bool(whole(entries[place])) for place in np.flatnonzero(found).tolist()]
    return found


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).replace(" /", "/").replace("/ ", "/")


def _spelled(shape: Sequence[object]) -> str:
    return f"x{'x'.join(map(str, shape))}x"
