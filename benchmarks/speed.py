"""The targets for time and memory."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import tensorplan as tp
from measure import Row, median_of_ours, peer
from problems import SHARED, TFLITE_TARGETS, record_files, scattered

_NAMES = ("mlperf_vww_int8", "blazeface_short_fp16", "mlperf_kws_int8", "posenet_mnv1_075_uint8")
_MODELS = [SHARED / f"corpus/tflite/{name}.tflite" for name in _NAMES]
_IMPORTS = "import numpy, typer, rich.console, ai_edge_litert.schema_py_generated"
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
    tp.plan(scattered(5000), "offsets/skyline")  # enough to load the kernels
    started = time.perf_counter()
    tp.plan(tp.load(path).pools[0].records, "offsets/skyline")  # which checks its plan
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_UNIT


def start_up() -> Iterator[Row]:
    for model, target in product(_MODELS, TFLITE_TARGETS):
        arguments = ["-m", "tensorplan_app", "compare", str(model), "--target", target]
        with TemporaryDirectory() as cache:
            first, said = _python(arguments, cache)
            pairs = [(_python(arguments, cache)[0], _python(["-c", _IMPORTS], cache)[0]) for _ in range(7)]
        later, imports = map(median, zip(*pairs, strict=True))
        is_announced = "Compiling" in said
        yield Row(
            f"`compare` on {model.stem} for `{target}`, whole process",
            "2.5 times the libraries' imports; with no kernel compiled 8 times, and no message",
            f"{later:.2f} s ({imports:.2f} s): {later / imports:.1f} times; "
            f"first run {first / imports:.1f} times, {'with' if is_announced else 'without'} a message",
            later <= 2.5 * imports and first <= 8 * imports and not is_announced,
        )


def _python(arguments: list[str], kernel_cache: str) -> tuple[float, str]:
    environment = os.environ | {"NUMBA_CACHE_DIR": kernel_cache, "PYTHONDONTWRITEBYTECODE": ""}
    started = time.perf_counter()
    finished = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    if finished.returncode > 1:  # 1 is an answer too: the model cannot run on that target
        finished.check_returncode()
    return time.perf_counter() - started, finished.stderr
