"""A model's memory by its own modules, and the labels of the records that a runtime allocates."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tensorplan._support.integers import Ints
from tensorplan.graph.ids import OperatorId
from tensorplan.graph.labels import Unique
from tensorplan.graph.scopes import Scope
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.problem.outline import Outline
from tensorplan.problem.pool import Pool


@dataclass(frozen=True, eq=False)
class Module:
    """A part of a model, with all that lies inside it. The model itself is the module with an empty path."""

    path: tuple[str, ...]
    operators: int
    peak_bytes: int  # the most that is alive, in the whole model, while one of its operators runs
    bytes_at_peak: int  # of the tensors that it makes, those that are alive at the model's peak
    weight_bytes: int  # weights that several modules read count for the first
    tasks: tuple[int, ...] = field(repr=False)  # at which its operators run, in order
    children: tuple["Module", ...] = field(repr=False)  # in the order in which they start

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else ""

    def walk(self) -> Iterator["Module"]:
        """Yield it and every module inside it, each before its children."""
        yield self
        for child in self.children:
            yield from child.walk()


def record_labels(pools: Sequence[Pool], outline: Outline | None) -> Mapping[str, Sequence[str]]:
    """Return by pool a label for each record. Those of a record file are its own names."""
    if outline is None:
        return {pool.name: pool.records.names or tuple(map(str, range(len(pool.records)))) for pool in pools}
    unique, calls = Unique(), Counter[object]()

    def label(name: str, info: TensorInfo | None) -> str:
        if info and info.id:
            calls[info.id] += 1  # a subgraph that is called twice has two records for each tensor
            return outline.label(info.id) + (f" (call {calls[info.id]})" if calls[info.id] > 1 else "")
        if info is None or info.producer is None or not (makers := outline.operators_at(info.producer)):
            return name
        purpose = re.search(r" \([^()]*\)$", name)
        return f"{outline.operator_label(makers[0])} scratch{purpose[0] if purpose else ''}"

    return {
        pool.name: tuple(
            unique(label(pool.records.name(record), pool.tensors[record] if pool.tensors else None))
            for record in range(len(pool.records))
        )
        for pool in pools
    }


def module_tree(pools: Sequence[Pool], outline: Outline) -> Module:
    tasks, counts, weights = defaultdict[Scope, set[int]](set), Counter[Scope](), Counter[Scope]()
    children = defaultdict[Scope, dict[Scope, None]](dict)
    for operator, nbytes in outline.weight_bytes.items():
        for path in _nesting(outline.layer_of(operator)):
            counts[path] += 1
            weights[path] += nbytes
            tasks[path].update(outline.tasks_of(operator))
            if path:
                children[path[:-1]][path] = None
    live = _live_bytes(pools, max(tasks[()], default=0) + 1)
    at_peak, peak = Counter[Scope](), int(live.argmax())
    for pool in pools:
        records = pool.records
        for record in np.flatnonzero((records.first <= peak) & (peak <= records.last)).tolist():
            maker = _maker(outline, pool.tensors[record]) if pool.tensors else None
            at_peak.update(
                dict.fromkeys(_nesting(outline.layer_of(maker) if maker else ()), int(records.nbytes[record]))
            )

    def built(path: Scope) -> Module:
        own = sorted(tasks[path])
        inner = sorted(map(built, children[path]), key=lambda module: module.tasks[:1] or (len(live),))
        highest = int((live[own] if path else live).max(initial=0))
        return Module(path, counts[path], highest, at_peak[path], weights[path], tuple(own), tuple(inner))

    return built(())


def _nesting(path: Scope) -> Iterator[Scope]:
    return (path[:depth] for depth in range(len(path) + 1))


def _maker(outline: Outline, info: TensorInfo) -> OperatorId | None:
    if info.id:
        return outline.writer_of(info.id)
    return None if info.producer is None else next(iter(outline.operators_at(info.producer)), None)


def _live_bytes(pools: Sequence[Pool], least_tasks: int) -> Ints:
    """Return the bytes alive at every task."""
    count = max([least_tasks, *(int(pool.records.last.max(initial=0)) + 1 for pool in pools)])
    changes = np.zeros(count + 1, np.int64)
    for records in (pool.records for pool in pools):
        np.add.at(changes, records.first, records.nbytes)
        np.subtract.at(changes, records.last + 1, records.nbytes)
    return changes.cumsum()[:-1]
