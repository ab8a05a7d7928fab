"""Where the memory goes: the parts of the whole need, and the tensors at the peak."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tensorplan._support.integers import Ints
from tensorplan.problem.bounds import task_profile
from tensorplan.problem.deployment import Deployment, OtherMemory, counted_part
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.spans import Spans

_MOST_TENSORS = 10


class PeakTensor(NamedTuple):
    name: str
    nbytes: int
    pool: str
    record: int
    label: str = ""  # a short name that no other tensor has
    shape: tuple[int, ...] | None = None  # None in a record file
    producer: int | None = None  # the task that writes it


@dataclass(frozen=True)
class Peak:
    task: int
    operator: str | None  # None for a record file
    nbytes: int  # of all that is alive there
    tensors: tuple[PeakTensor, ...]  # the ten largest
    shared: int = field(default=0, kw_only=True)  # of `nbytes`, those in which an output may overlap an input


def peak_of(problem: Problem) -> Peak | None:
    pools = [pool for pool in problem.pools if len(pool.records)]
    if not pools:
        return None
    tasks, alive = _live_bytes(pools, [pool.records.nbytes for pool in pools])
    task = int(tasks[alive.argmax()])
    tensors = (
        _peak_tensor(problem, pool, record)
        for pool in pools
        for record in task_profile(pool.records, task)[:_MOST_TENSORS].tolist()
    )
    largest = sorted(tensors, key=lambda tensor: -tensor.nbytes)[:_MOST_TENSORS]
    operator = problem.task_names[task] if task < len(problem.task_names) else None
    return Peak(task, operator, int(alive.max()), tuple(largest), shared=_shared_bytes(pools)[task])


def _peak_tensor(problem: Problem, pool: Pool, record: int) -> PeakTensor:
    name, nbytes = pool.records.name(record), int(pool.records.nbytes[record])
    if not pool.tensors:
        return PeakTensor(name, nbytes, pool.name, record, name)
    info = pool.tensors[record]
    return PeakTensor(name, nbytes, pool.name, record, problem.labels[pool.name][record], info.shape, info.producer)


def tightest(problem: Problem) -> tuple[int, int] | None:
    """Return the task that needs the most once outputs overlap their inputs, and those bytes."""
    if not (pools := [pool for pool in problem.pools if len(pool.records)]):
        return None
    tasks, alive = _live_bytes(pools, [pool.records.nbytes for pool in pools])
    shared = _shared_bytes(pools)
    needs = alive - [shared[task] for task in tasks.tolist()]
    return int(tasks[needs.argmax()]), int(needs.max())


def _shared_bytes(pools: Sequence[Pool]) -> Counter[int]:
    """Return by task the most that its output can share with its inputs."""
    shared = Counter[int]()
    for records in (pool.records for pool in pools):
        for output, source, distance in records.overlaps.tolist():
            task, size = int(records.first[output]), int(records.nbytes[output])
            shared[task] = min(shared[task] + max(min(int(records.nbytes[source]), size - distance), 0), size)
    return shared


def parts_of(problem: Problem, deployment: Deployment) -> tuple[OtherMemory, ...]:
    """Return parts that add up to the deployment's need. The plan's bytes are split by what its tensors are for."""
    left, parts = deployment.planned_bytes, []
    for name, nbytes in _special_uses(problem):
        parts.append(counted_part(name, min(nbytes, left), problem.certainty))
        left -= min(nbytes, left)
    counted = (part for part in (*parts, *deployment.beside) if part.held)
    return (
        (counted_part("tensors", left, problem.certainty, kind="tensors"), *counted)
        if problem.pools
        else tuple(counted)
    )


def _special_uses(problem: Problem) -> Iterator[tuple[str, int]]:
    """Yield the most that the KV cache and the state hold at once, and the kernels' temporaries at the peak."""
    pools = [pool for pool in problem.pools if pool.tensors and len(pool.tensors) == len(pool.records)]
    if not any(info.use != "tensor" for pool in pools for info in pool.tensors):
        return

    def alive(use: str) -> Ints:
        sizes = [pool.records.nbytes * [info.use == use for info in pool.tensors] for pool in pools]
        return _live_bytes(pools, sizes)[1]

    peak = _live_bytes(pools, [pool.records.nbytes for pool in pools])[1].argmax()
    yield "KV cache", int(alive("KV cache").max())
    yield "mutable state", int(alive("mutable state").max())
    yield "kernel temporaries", int(alive("kernel temporary")[peak])


def _live_bytes(pools: Sequence[Pool], sizes: Sequence[Ints]) -> tuple[Ints, Ints]:
    first, last = (np.concatenate([getattr(pool.records, end) for pool in pools]) for end in ("first", "last"))
    spans = Spans.at_every_change(first, last)
    return spans.tasks, spans.sum_by_slot(np.concatenate(sizes))
