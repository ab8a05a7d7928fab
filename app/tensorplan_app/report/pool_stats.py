"""What every view of a pool needs, worked out once and off the GUI thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

import tensorplan as tp
from tensorplan_app.report import wording
from tensorplan_app.report.labels import plain_kind
from tensorplan_app.report.structure import Structure

Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class PoolStats:
    problem: tp.Problem
    pool: tp.Pool
    tasks: Ints  # at which the live bytes change; the last is one past the end
    live: Ints  # from each of those on
    logical: Ints  # each record's bytes without padding
    by_birth: Ints
    labels: Sequence[str]  # short names; none if the records have none
    structure: Structure | None  # None for a record file

    @classmethod
    def of(cls, problem: tp.Problem, pool: tp.Pool, structure: Structure | None = None) -> "PoolStats":
        records = pool.records
        logical = np.array([info.logical_bytes for info in pool.tensors], np.int64) if pool.tensors else records.nbytes
        if records.kind is tp.SizeKind.BHWC and not records.layouts:
            channels = records.sizes[:, -1]
            logical = logical // np.maximum(channels + -channels % 4, 1) * channels
        by_birth = np.argsort(records.first, kind="stable")
        labels = problem.labels[pool.name] if problem.outline else records.names or ()
        return cls(
            problem, pool, *tp.live_bytes(records), logical, by_birth, labels, structure or Structure.of(problem)
        )

    def label(self, record: int, plan: tp.Plan | None = None) -> str:
        """A runtime's plan can have more records than the pool."""
        return self.labels[record] if record < len(self.labels) else (plan or self.pool).records.name(record)

    @property
    def records(self) -> tp.Records:
        return self.pool.records

    @cached_property
    def peak(self) -> int:
        return int(self.live.max(initial=0))

    @cached_property
    def peak_task(self) -> int:
        return int(self.tasks[self.live.argmax()]) if len(self.tasks) else 0

    @property
    def task_range(self) -> range:
        return range(self.tasks[0], self.tasks[-1]) if len(self.tasks) else range(1)

    @property
    def task_noun(self) -> str:
        return wording.task_noun(self.problem)

    def live_at(self, tasks: Ints) -> Ints:
        return np.append(0, self.live)[np.searchsorted(self.tasks, tasks, side="right")]

    def task_name(self, task: int) -> str:
        return plain_kind(wording.task_kind(self.problem, task))

    def task_number(self, task: int) -> str:
        return wording.task_number(self.problem, task)

    def tick(self, task: int) -> str:
        """Return a number for an axis. A called operator goes by its caller's, so that the numbers ascend."""
        outline = self.problem.outline
        for earlier in range(task, -1, -1) if outline and outline.operators_at(task) else ():
            if outline and any(operator.subgraph == outline.entry for operator in outline.operators_at(earlier)):
                return f"{'' if earlier == task else 'in '}{self.task_number(earlier)}"
        return self.task_number(task)

    def task_label(self, task: int) -> str:
        return wording.task_label(self.problem, task)


def stats_by_pool(problem: tp.Problem) -> dict[str, PoolStats]:
    structure = Structure.of(problem)
    return {pool.name: PoolStats.of(problem, pool, structure) for pool in problem.pools}


def sharing_memory(plan: tp.Plan, record: int) -> Ints:
    """Return the other records that use some of this one's memory, in the order of their birth."""
    records = plan.records
    if isinstance(plan, tp.ObjectPlan):
        shares = plan.object_ids == plan.object_ids[record]
    else:
        starts, ends = plan.offsets, plan.offsets + records.nbytes
        shares = np.maximum(starts, starts[record]) < np.minimum(ends, ends[record])
    shares[record] = False
    others = np.flatnonzero(shares)
    return others[np.argsort(records.first[others], kind="stable")]
