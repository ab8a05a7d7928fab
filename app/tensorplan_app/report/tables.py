"""The tables that explain a problem, the same in the terminal, the window and the report."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tensorplan as tp
from tensorplan_app.report import wording
from tensorplan_app.report.labels import JOINT
from tensorplan_app.report.pool_stats import Ints, PoolStats

BLANK = -1  # in a column of numbers

_MOST_RANGES = 8
_FATES = {"cpu": "on the CPU"}


class Column(NamedTuple):
    """A column of text or of numbers. The cells decide the sort order, and `show`, if given, how a row reads."""

    title: str
    cells: Sequence[str] | NDArray[Any]
    is_bytes: bool = False
    show: Callable[[int], str] | None = None

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.cells, np.ndarray)

    def text(self, row: int, *, exact: bool = False) -> str:
        cell = self.cells[row]
        if isinstance(cell, str) and (exact or self.show is None):
            return cell
        if self.show is not None:
            return self.show(row)
        return "" if cell == BLANK else tp.format_bytes(int(cell)) if self.is_bytes and not exact else f"{cell:,}"


class Table(NamedTuple):
    title: str
    columns: Sequence[Column]

    @property
    def length(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0


def bytes_column(title: str, cells: Sequence[int | None] | Ints) -> Column:
    numbers = cells if isinstance(cells, np.ndarray) else [BLANK if cell is None else cell for cell in cells]
    return Column(title, np.asarray(numbers, np.int64), is_bytes=True)


def parts(comparison: tp.Comparison, *, with_as_is: bool = True) -> Table:
    """Return a row for each part of the need, and then the sums."""
    rows = [(wording.capitalised(part.name), part.nbytes or 0, str(part.certainty)) for part in comparison.parts]
    as_is, headroom = comparison.needed_as_is, comparison.headroom
    rows.append(("Needed", comparison.needed, ""))
    if with_as_is and as_is not in (None, comparison.needed):
        rows.append(("Needed by the file as it is", as_is or 0, ""))
    if headroom is not None and comparison.verdict in ("fits", "does-not-fit"):
        rows.append(("Headroom" if headroom >= 0 else "Too much by", abs(headroom), ""))
    for limited in (part for part in comparison.problem.beside if part.limit is not None):
        rows.append(
            (f"Apart: {limited.name}, of {tp.format_bytes(limited.limit or 0)}", limited.nbytes or 0, limited.certainty)
        )
    names, sizes, certainties = zip(*rows, strict=True)
    return Table("Parts", [Column("Part", names), *exact_and_rounded(sizes), Column("Certainty", certainties)])


def exact_and_rounded(sizes: Sequence[int]) -> tuple[Column, Column]:
    cells = np.array(sizes, np.int64)
    return Column("Bytes", cells), Column("Size", cells, show=lambda row: tp.format_bytes(sizes[row]))


def labels_by_name(problem: tp.Problem) -> dict[str, str]:
    """Return the label of each record, and of each tensor of the model, by its full name."""
    found = {}
    if outline := problem.outline:
        operands = (operator.outputs + operator.inputs for operator in outline.operators(outline.entry))
        found = {tensor.name: outline.label(tensor.id) for tensors in operands for tensor in tensors}
        for pool in problem.pools:
            found |= zip(pool.records.names or (), problem.labels[pool.name], strict=False)
    return found


def placed(problem: tp.Problem, pool: tp.Pool, plan: tp.Plan) -> Table:
    """Return a row for each tensor of a plan, with its lifetime and its place."""
    own, labels = plan.records, labels_by_name(problem)
    columns = [Column("Tensor", [labels.get(name, name) for name in map(own.name, range(len(own)))])]
    if pool.tensors:
        shapes = [wording.shape(info.shape) for info in pool.tensors[: len(own)]]
        columns.append(Column("Shape", shapes + [""] * (len(own) - len(shapes))))
    place = Column("Offset", plan.offsets) if isinstance(plan, tp.OffsetPlan) else Column("Object", plan.object_ids)
    columns += (bytes_column("Bytes", own.nbytes), Column("First", own.first), Column("Last", own.last), place)
    return Table(f"Tensors of {pool.name!r}" if problem.pools[1:] else "Tensors", columns)


def strategies(outcomes: Sequence[tp.Outcome]) -> Table:
    cells = [wording.figures(outcome) for outcome in outcomes]
    ranks = np.argsort(sorted(range(len(outcomes)), key=lambda row: outcomes[row].sort_key))
    gaps = [outcome.plan.total / max(outcome.plan.lower_bound, 1) if outcome.plan else np.inf for outcome in outcomes]
    seconds = [outcome.seconds or 0.0 if outcome.plan else np.inf for outcome in outcomes]
    columns = [
        Column("Strategy", [outcome.strategy for outcome in outcomes]),
        Column("Total", ranks, show=lambda row: cells[row].total),
        Column("Gap", np.array(gaps), show=lambda row: cells[row].gap),
        Column("Time", np.array(seconds), show=lambda row: cells[row].time),
    ]
    return Table("Strategies", columns)


def strategies_in_full(outcomes: Sequence[tp.Outcome]) -> Table:
    columns = [
        Column("Strategy", [outcome.strategy for outcome in outcomes]),
        Column("Status", [outcome.status for outcome in outcomes]),
        bytes_column("Total", [outcome.plan.total if outcome.plan else None for outcome in outcomes]),
        bytes_column("Lower bound", [outcome.plan.lower_bound if outcome.plan else None for outcome in outcomes]),
        Column("Reason", [outcome.reason or "" for outcome in outcomes]),
    ]
    return Table("Strategies", columns)


def unallocated(problem: tp.Problem) -> list[tp.TensorFate]:
    return [tensor for tensor in (problem.delegation.tensors if problem.delegation else ()) if tensor.pool is None]


def records(stats: PoolStats) -> Table:
    """Return a row for each record, and then one for each tensor that the GPU does not allocate."""
    own, others = stats.records, unallocated(stats.problem)
    blanks = np.full(len(others), BLANK)
    labels = labels_by_name(stats.problem) if others else {}
    names = [*(stats.labels or map(str, range(len(own)))), *(labels.get(fate.name, fate.name) for fate in others)]
    columns = [Column("Tensor", names)]
    columns.append(bytes_column("Size", np.append(own.nbytes, blanks)))
    if infos := stats.pool.tensors:
        columns.append(
            Column(
                "Shape",
                [*(wording.shape(info.shape) for info in infos), *(wording.shape(fate.shape) for fate in others)],
            )
        )
        columns.append(Column("Type", [*(info.dtype for info in infos), *[""] * len(others)]))
    if (padding := own.nbytes - stats.logical).any():
        columns.append(bytes_column("Padding", np.append(padding, blanks)))
    if delegation := stats.problem.delegation:
        fates = {tensor.record: tensor.fate for tensor in delegation.tensors if tensor.pool == stats.pool.name}
        words = [*(fates.get(record, "kept") for record in range(len(own))), *(tensor.fate for tensor in others)]
        return Table("Tensors", [*columns, Column("Fate", [_FATES.get(word, word) for word in words])])
    columns += (_task_column(title, stats, tasks) for title, tasks in (("First", own.first), ("Last", own.last)))
    return Table("Tensors", columns)


def with_places(tensors: Table, plan: tp.Plan | None, count: int) -> Table:
    """Add where the plan puts each of the first `count` rows, which are the pool's records."""
    if plan is None or not tensors.columns:
        return tensors
    title, places = ("Offset", plan.offsets) if isinstance(plan, tp.OffsetPlan) else ("Object", plan.object_ids)
    cells = np.append(places[:count], np.full(tensors.length - len(places[:count]), BLANK))
    return tensors._replace(columns=[*tensors.columns[:2], Column(title, cells), *tensors.columns[2:]])


def _task_column(title: str, stats: PoolStats, tasks: Ints) -> Column:
    return Column(
        title, tasks, show=(lambda row: stats.task_number(int(tasks[row]))) if stats.problem.task_names else None
    )


def alive(stats: PoolStats, profile: Ints) -> Table:
    """Return a row for each of these records, with its size and its share or padding."""
    own = stats.records
    sizes = own.nbytes[profile]
    shares = sizes / max(sizes.sum(), 1)
    columns = [Column("Tensor", list(map(stats.label, profile.tolist()))), bytes_column("Size", sizes)]
    infos = [stats.pool.tensors[record] for record in profile.tolist()] if stats.pool.tensors else []
    if infos:
        columns.append(Column("Shape", [wording.shape(info.shape) for info in infos]))
    if (padding := sizes - stats.logical[profile]).any():
        columns.append(bytes_column("Padding", padding))
    if infos:
        makers = [info.producer for info in infos]
        texts = ["" if task is None else f"{stats.task_number(task)} {stats.task_name(task)}" for task in makers]
        return Table("Alive", [*columns, Column("Written by", texts)])
    return Table("Alive", [*columns, Column("Share", shares, show=lambda row: f"{shares[row]:.0%}")])


def listed_tasks(stats: PoolStats) -> Ints:
    """Return the tasks worth listing.

    A record file may number them sparsely, so only those at which something changes.
    """
    return np.arange(len(stats.problem.task_names)) if stats.problem.task_names else stats.tasks[:-1]


def tasks(stats: PoolStats) -> Table:
    numbers, names = listed_tasks(stats), stats.problem.task_names
    columns = [_task_column("#", stats, numbers), bytes_column("Live", stats.live_at(numbers))]
    kinds = [Column("Operator", list(map(stats.task_name, range(len(names)))))] if names else []
    if names and (outline := stats.problem.outline):
        operators = map(outline.operators_at, range(len(names)))
        columns.append(Column("Module", [JOINT.join(outline.module_of(own[0])) if own else "" for own in operators]))
    return Table("Operators", [*kinds, *columns])


def fates(problem: tp.Problem) -> Table:
    tensors, labels = problem.delegation.tensors if problem.delegation else (), labels_by_name(problem)
    storage = (f"{fate.layout.storage} {wording.shape(fate.layout.extent)}" if fate.layout else "" for fate in tensors)
    notes = ["; ".join(filter(None, (place, each.note))) for place, each in zip(storage, tensors, strict=True)]
    columns = [
        Column("Tensor", [labels.get(fate.name, fate.name) for fate in tensors]),
        Column("Fate", [_FATES.get(fate.fate, fate.fate) for fate in tensors]),
        Column("Shape", [wording.shape(fate.shape) for fate in tensors]),
        bytes_column("Logical", [fate.logical_bytes for fate in tensors]),
        bytes_column("Padded", [fate.layout.nbytes if fate.layout else None for fate in tensors]),
        Column("Storage and notes", notes),
    ]
    return Table("Tensors", columns)


def cpu_operators(problem: tp.Problem) -> Table:
    """Return the operators left on the CPU, with a row for each reason."""
    groups = defaultdict(list)
    for operator in problem.delegation.on_cpu if problem.delegation else ():
        groups[operator.reason].append(operator)
    columns = [
        Column("Kinds", [", ".join(dict.fromkeys(operator.kind for operator in group)) for group in groups.values()]),
        Column("Indices", [_ranges([operator.index for operator in group]) for group in groups.values()]),
        Column("Why", list(groups)),
    ]
    return Table("Operators on the CPU", columns)


def _ranges(indices: list[int]) -> str:
    present = set(indices)
    starts, ends = ([index for index in indices if index + step not in present] for step in (-1, 1))
    ranges = [str(start) if start == end else f"{start}–{end}" for start, end in zip(starts, ends, strict=True)]
    return ", ".join(ranges[:_MOST_RANGES]) + (f"… ({len(indices):,} in all)" if ranges[_MOST_RANGES:] else "")


def flex(problem: tp.Problem) -> Table:
    handovers, labels = problem.handovers, labels_by_name(problem) if problem.handovers else {}
    columns = [
        Column("Tensor", [labels.get(handover.name, handover.name) for handover in handovers]),
        Column("Operator", np.array([handover.operator for handover in handovers])),
        Column("Handling", ["copied" if handover.copied else "reused" for handover in handovers]),
        bytes_column("Extra", [handover.extra_bytes for handover in handovers]),
        Column(
            "Why",
            [
                handover.reason + (" (the extra bytes are a minimum)" if handover.is_minimum else "")
                for handover in handovers
            ],
        ),
    ]
    return Table("Handed to TensorFlow", columns)
