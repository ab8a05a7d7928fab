"""What changed between two versions of a model, in words and tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import tensorplan as tp
from tensorplan_app.report import wording
from tensorplan_app.report.pool_stats import Ints, stats_by_pool
from tensorplan_app.report.tables import Column, Table, bytes_column


class Curve(NamedTuple):
    """One version's live bytes, on an axis that both versions share."""

    tasks: Ints  # at which they change
    places: Ints
    live: Ints

    def task_at(self, place: int) -> int:
        at = max(int(np.searchsorted(self.places, place, side="right")) - 1, 0)
        task = int(self.tasks[at] + place - self.places[at]) if len(self.tasks) else place
        return min([task, *(self.tasks[at + 1 : at + 2] - 1).tolist()])


def aligned(diff: tp.Diff) -> list[Curve]:
    """Put matched tasks at the same place. Between two, the version with more tasks sets the room."""
    anchors = np.array(diff.matched_tasks or [(0, 0)], np.int64)
    places = np.diff(anchors, axis=0, prepend=0).max(axis=1).cumsum()
    curves = []
    for own, version in zip(anchors.T, (diff.before, diff.after), strict=True):
        pools = stats_by_pool(version.problem).values()
        tasks = np.unique(np.concatenate([own, *(stats.tasks for stats in pools)]))
        latest = np.maximum(np.searchsorted(own, tasks, side="right") - 1, 0)
        live = sum((stats.live_at(tasks) for stats in pools), np.zeros_like(tasks))
        curves.append(Curve(tasks, places[latest] + tasks - own[latest], live))
    return curves


def headline(diff: tp.Diff) -> str:
    old, new = (
        comparison.problem.source.name if comparison.problem.source else "" for comparison in (diff.before, diff.after)
    )
    if old == new:
        old = "before"
    if diff.growth == 0:
        return f"{new} needs the same as {old}: {wording.size(diff.needed)}."
    share = f" ({abs(diff.growth) / diff.needed_before:.1%})" if diff.needed_before else ""
    change = f"{wording.exact(abs(diff.growth))}{share} {'more' if diff.growth > 0 else 'less'}"
    return f"{new} needs {change} than {old}."


def parts(diff: tp.Diff) -> Table:
    before, after = (
        {part.name: part.nbytes or 0 for part in version.parts} | {"needed": version.needed}
        for version in (diff.before, diff.after)
    )
    names = sorted(after | before, key=lambda name: name == "needed")
    sizes = _sizes([before.get(name, 0) for name in names], [after.get(name, 0) for name in names])
    return Table("Parts", [Column("Part", list(map(wording.capitalised, names))), *sizes])


def peaks(diff: tp.Diff) -> list[str]:
    return [
        f"{opening} {wording.size(version.peak.nbytes)}, at {wording.task_label(version.problem, version.peak.task)}."
        for opening, version in (("The peak was", diff.before), ("It is now", diff.after))
        if version.peak
    ]


def tensors(changes: Sequence[tp.TensorChange]) -> Table:
    shapes = [" → ".join(map(wording.shape, filter(None, (change.shape_before, change.shape)))) for change in changes]
    columns = [
        Column("Tensor", [wording.brief(change.label) for change in changes]),
        Column("Change", [change.change for change in changes]),
    ]
    columns += [Column("Shape", shapes)] * any(shapes)
    return Table(
        "Tensors",
        [*columns, *_sizes([change.nbytes_before for change in changes], [change.nbytes for change in changes])],
    )


def _sizes(before: Sequence[int], after: Sequence[int]) -> tuple[Column, ...]:
    growth = np.subtract(after, before)
    signed = Column("Growth", growth, show=lambda row: f"{growth[row]:+,}" if growth[row] else "0")
    return bytes_column("Before", before), bytes_column("After", after), signed
