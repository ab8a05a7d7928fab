"""What changed between two versions of a model, in words and tables."""

from collections.abc import Sequence

import numpy as np

import tensorplan as tp
from tensorplan_app.report import wording
from tensorplan_app.report.tables import Column, Table, bytes_column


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
        Column("Tensor", [wording.brief(change.name) for change in changes]),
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
