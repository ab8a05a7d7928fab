"""The targets for time and memory."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import tensorplan as tp
from measure import Row, median_of_ours, peer
from problems import SHARED, record_files, scattered

_MODEL = SHARED / "corpus/tflite/mlperf_vww_int8.tflite"  # small, but its objects need the search
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


def stock_strategies() -> Iterator[Row]:
    records = record_files("idealloc")["iopddl_S_1"]
    our, their = median_of_ours(records, "offsets/greedy-by-size"), peer(records, "greedy_by_size")
    assert their is not None
    yield Row(
        "`offsets/greedy-by-size` on iopddl_S_1",
        "twice the speed of omnimalloc's",
        f"{our.seconds:.2f} s ({their.seconds:.2f} s): {their.seconds / our.seconds:.1f} times",
        their.seconds >= 2 * our.seconds,
    )
    flow = median_of_ours(scattered(1000), "objects/min-cost-flow")
    yield Row("`objects/min-cost-flow`, 1,000 records", "at most 1 s", f"{flow.seconds:.3f} s", flow.seconds <= 1)


def million() -> Iterator[Row]:
    (tenth, _), (seconds, peak_bytes) = map(_in_fresh_processes, (100_000, 1_000_000))
    yield Row(
        "A million records: read, skyline, check",
        "under 15 s and 1 GiB; at most 15 times the time of 100,000",
        f"{seconds:.1f} s, {peak_bytes / 2**20:.0f} MiB; {seconds / tenth:.1f} times",
        seconds < 15 and peak_bytes < 2**30 and seconds <= 15 * tenth,
    )


def _in_fresh_processes(count: int) -> tuple[float, int]:
    """The median seconds of three runs, and the most memory."""
    records = scattered(count)
    with TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        path = Path(folder, "records.csv")
        rows = np.stack([np.arange(count), records.first, records.last + 1, records.sizes], axis=1)
        np.savetxt(path, rows, "%d", ",", header="id,lower,upper,size", comments="")
        seconds, peak_bytes = zip(*pool.map(_read_plan_check, [path] * 3, chunksize=1), strict=True)
    return median(seconds), max(peak_bytes)


def _read_plan_check(path: Path) -> tuple[float, int]:
    tp.plan(scattered(2), "offsets/skyline")
    started = time.perf_counter()
    tp.plan(tp.load(path).pools[0].records, "offsets/skyline")  # which checks its plan
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_UNIT


def start_up() -> Iterator[Row]:
    with TemporaryDirectory() as cache:
        first, said = _compare(cache)
        later = median(_compare(cache)[0] for _ in range(5))
    is_announced = "Compiling" in said
    yield Row(
        f"`compare` on {_MODEL.stem}, whole process",
        "under 2 s; the first run under 30 s, with a message",
        f"{later:.2f} s; first run {first:.1f} s, {'with' if is_announced else 'without'} a message",
        later < 2 and first < 30 and is_announced,
    )


def _compare(kernel_cache: str) -> tuple[float, str]:
    environment = os.environ | {"NUMBA_CACHE_DIR": kernel_cache, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-m", "tensorplan_app", "compare", str(_MODEL)]
    started = time.perf_counter()
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - started, finished.stderr
