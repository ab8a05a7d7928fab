"""One run of a planner, ours or the peer's, from records in memory to a plan."""

import multiprocessing
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection

import omnimalloc
from omnimalloc.allocators import SupermallocAllocator

import tensorplan as tp

PEER_THREADS = 8
_PEER_PATIENCE = 60  # seconds; several of its allocators do not look at the clock


@dataclass(frozen=True)
class Run:
    total: int
    peak: int
    proven: bool
    seconds: float

    @property
    def gap(self) -> float:
        return self.total / self.peak - 1


@dataclass(frozen=True)
class Row:
    """A line of the table of targets."""

    work: str
    target: str
    measured: str
    is_met: bool


def ours(records: tp.Records, strategy: str, time_limit: float | None = None) -> Run:
    """The time includes the lower bound and the checker."""
    started = time.perf_counter()
    plan = tp.plan(records, strategy, time_limit=time_limit)
    seconds = time.perf_counter() - started
    return Run(plan.total, tp.peak_breadth(records), plan.optimal, seconds)


def median_of_ours(records: tp.Records, strategy: str) -> Run:
    return sorted((ours(records, strategy) for _ in range(5)), key=lambda run: run.seconds)[2]


def supermalloc(records: tp.Records, time_limit: float) -> Run:
    omnimalloc.set_max_threads(PEER_THREADS)
    allocator, allocations = SupermallocAllocator(time_limit, num_threads=PEER_THREADS), _allocations(records)
    started = time.perf_counter()
    result = allocator.solve(allocations)
    return _checked(records, result.allocations, result.proved_optimal, time.perf_counter() - started)


def peer(records: tp.Records, allocator: str) -> Run | None:
    """With its default settings, in a process of its own so that it can be stopped. None if it had to be."""
    context = multiprocessing.get_context("spawn")
    answers, answer = context.Pipe(duplex=False)
    process = context.Process(target=_run_peer, args=(records, allocator, answer))
    process.start()
    answer.close()
    run: Run | None = answers.recv() if answers.poll(_PEER_PATIENCE) else None
    process.kill()
    process.join()
    return run


def _run_peer(records: tp.Records, allocator: str, answer: Connection) -> None:
    omnimalloc.set_max_threads(PEER_THREADS)
    allocations = _allocations(records)
    started = time.perf_counter()
    placed = omnimalloc.allocate(allocations, allocator)
    answer.send(_checked(records, placed, False, time.perf_counter() - started))


def _allocations(records: tp.Records) -> tuple[omnimalloc.Allocation, ...]:
    rows = enumerate(zip(records.nbytes.tolist(), records.first.tolist(), records.last.tolist(), strict=True))
    return tuple(
        omnimalloc.Allocation(id=row, size=size, start=first, end=last + 1) for row, (size, first, last) in rows
    )


def _checked(records: tp.Records, placed: tuple[omnimalloc.Allocation, ...], proven: bool, seconds: float) -> Run:
    offsets = {allocation.id: allocation.offset or 0 for allocation in placed}
    plan = tp.OffsetPlan(records, [offsets[index] for index in range(len(records))])
    if faults := tp.check(plan):
        raise tp.InvalidPlanError(f"The peer's plan is invalid: {faults[0].message}")
    return Run(plan.total, tp.peak_breadth(records), proven, seconds)
