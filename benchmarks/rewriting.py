"""What `fit` reaches and how long it takes, the time of an inference before and after, and TiGrIS beside it."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import tensorplan as tp
from measure import Row
from problems import SHARED, TFLITE_TARGETS

_MOBILENET, _MOST_SECONDS = SHARED / "cases/fit/mobilenet_v2_int8.tflite", 30
_CASES: tuple[tuple[Path, dict[str, Any], int], ...] = (
    (_MOBILENET, {"mcu": "cortex-m4"}, 465_000),
    (_MOBILENET, {"target": "micro", "overlap": True}, 560_000),
    (SHARED / "cases/fit/upscaler_1080p.tflite", {"device": "adreno-650", "precision": "fp16"}, 135_000_000),
    (SHARED / "cases/fit/two_branches.tflite", {}, 4_960),
)
_TIGRIS_BUDGETS = ("32K", "64K", "96K", "128K", "192K", "256K")
_EVERY_TARGET: tuple[dict[str, Any], ...] = (*({"target": name} for name in TFLITE_TARGETS), {"mcu": "cortex-m4"})


def rewriting() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        written = Path(folder, "written.tflite")
        for model, options, goal in _CASES:
            started = time.perf_counter()
            result = tp.fit(model, written, **options)
            seconds = time.perf_counter() - started
            before, after = _inference_seconds(model), _inference_seconds(written)
            measured = (
                f"{result.needed_as_is or result.before.needed:,} to {result.needed:,} in {seconds:.0f} s; "
                f"{result.chosen.extra_work:.0f}% more work by the estimate; "
                f"in LiteRT {1000 * before:,.2f} ms to {1000 * after:,.2f} ms, {after / before:.2f} times"
            )
            work = f"`fit` {model.stem}, {options or 'arena'}"
            yield Row(
                work, f"at most {goal:,}, in under 30 s", measured, result.needed <= goal and seconds < _MOST_SECONDS
            )
            if options.get("mcu"):
                head, peer = result.after.planned_bytes, min(map(_tigris_bytes, _TIGRIS_BUDGETS))
                yield Row("Its tensors", "below TiGrIS's", f"{head:,} (TiGrIS {peer:,})", head < peer)


def rewriting_the_corpus() -> Iterator[Row]:
    shares, gaps, slowest, folder = [], [], 0.0, TemporaryDirectory()
    for model in sorted((SHARED / "corpus/tflite").glob("*.tflite")):
        for options in _EVERY_TARGET:
            started = time.perf_counter()
            result = tp.fit(model, Path(folder.name, "written.tflite"), **options)  # which checks the values
            slowest = max(slowest, time.perf_counter() - started)
            if result.verdict != "cannot-run":
                shares.append(result.needed / max(result.before.needed, 1))
                if "mcu" in options:
                    gaps.append(result.after.total / max(result.after.lower_bound, 1) - 1)
    yield Row("Their plans with overlap", "within 2% of the bound", f"at worst {max(gaps):.1%}", max(gaps) <= 0.02)
    measured = f"{sum(share < 1 for share in shares)} of {len(shares)} less, {sum(share > 1 for share in shares)} more"
    is_met = max(shares) <= 1 and slowest < _MOST_SECONDS
    yield Row(
        "`fit` on every public model and target",
        "never more than `plan`",
        f"{measured}; slowest {slowest:.0f} s",
        is_met,
    )


def _inference_seconds(model: Path) -> float:
    """Return the best time of those in two seconds, or of one, with LiteRT's default kernels."""
    runtime = Interpreter(str(model), num_threads=os.cpu_count())
    runtime.allocate_tensors()
    for port in runtime.get_input_details():
        runtime.set_tensor(port["index"], np.ones(port["shape"], port["dtype"]))
    times: list[float] = []
    while sum(times) < 2:
        started = time.perf_counter()
        runtime.invoke()
        times.append(time.perf_counter() - started)
    return min(times)


def _tigris_bytes(fast_memory: str) -> int:
    """Return its fast and its slow memory together."""
    command = [Path(sys.executable).with_name("tigris"), "analyze", _MOBILENET, "--mem", fast_memory, "--json"]
    report = json.loads(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout)
    return int(report["fast"]["scheduled_peak_bytes"] + report["slow"]["peak_bytes"])
