"""`offsets/skyline` beside omnimalloc's `omni` on record files, in one run.

Usage: python benchmarks/skyline.py [FILE.csv ...]      (by default, ../shared/records/idealloc/*.csv)

Each side is timed on its public call, from records in memory to offsets. Ours includes the lower bound and the
checker; the peer's plan is checked off the clock. Exits 1 if a target is missed.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import TypeVar

import omnimalloc

import tensorplan as tp

IDEALLOC = Path(__file__).parents[2] / "shared" / "records" / "idealloc"
PEER_THREADS = 8
LARGE_FROM, SPEED_TARGET = 10_000, 20  # from this many records, be this many times faster
MOST_RUNS, SECONDS_OF_RUNS = 9, 6.0

_Result = TypeVar("_Result")


def timed(call: Callable[[], _Result]) -> tuple[_Result, float]:
    """The result, and the median seconds of as many runs as fit."""
    seconds: list[float] = []
    while not seconds or (len(seconds) < MOST_RUNS and sum(seconds) < SECONDS_OF_RUNS):
        started = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - started)
    return result, median(seconds)


def run_peer(records: tp.Records) -> tuple[tp.Plan, float]:
    rows = zip(records.nbytes.tolist(), records.first.tolist(), records.last.tolist(), strict=True)
    allocations = [
        omnimalloc.Allocation(id=index, size=size, start=first, end=last + 1)
        for index, (size, first, last) in enumerate(rows)
    ]
    placed, seconds = timed(lambda: omnimalloc.allocate(allocations, "omni"))
    offsets = {each.id: each.offset or 0 for each in placed}
    plan = tp.OffsetPlan(records, [offsets[index] for index in range(len(records))])
    if faults := tp.check(plan):
        sys.exit(f"The peer's plan is invalid: {faults[0].message}")
    return plan, seconds


def main() -> None:
    paths = [Path(argument) for argument in sys.argv[1:]] or sorted(IDEALLOC.glob("*.csv"))
    if not paths:
        sys.exit(f"Name some record files, or put idealloc's in {IDEALLOC}.")
    omnimalloc.set_max_threads(PEER_THREADS)
    tp.plan(tp.Records([1], [0], [0]), "offsets/skyline")  # compiling is not what is measured
    print(f"omnimalloc {omnimalloc.__version__} with {PEER_THREADS} threads; {os.cpu_count()} cores\n")
    print("| File | Records | skyline bytes | Gap | Time | `omni` bytes | Gap | Time | Speed-up |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    missed = []
    for path in paths:
        records = tp.load(path).pools[0].records
        ours, our_seconds = timed(partial(tp.plan, records, "offsets/skyline"))
        theirs, their_seconds = run_peer(records)
        sides = (
            f"{plan.total:,} | {plan.total / tp.peak_breadth(records) - 1:.3%} | {seconds * 1000:,.0f} ms"
            for plan, seconds in ((ours, our_seconds), (theirs, their_seconds))
        )
        speed_up = their_seconds / our_seconds
        print(f"| {path.stem} | {len(records):,} | {' | '.join(sides)} | {speed_up:.1f}× |", flush=True)
        if ours.total > theirs.total or (len(records) >= LARGE_FROM and speed_up < SPEED_TARGET):
            missed.append(path.stem)
    target = f"never larger, and {SPEED_TARGET} times faster from {LARGE_FROM:,} records"
    print(f"\nTarget ({target}): {'missed on ' + ', '.join(missed) if missed else 'met'}.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
