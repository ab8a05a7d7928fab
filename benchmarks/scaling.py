"""The targets for growth: with ten times the operators, and with many pools."""

import gc
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tensorplan as tp
from graphs import GRAPHS, write_graph
from measure import Row
from problems import TFLITE_TARGETS, scattered

_VIEWS: dict[str, dict[str, Any]] = {name: {"target": name} for name in TFLITE_TARGETS}
_VIEWS["micro with overlap"] = {"target": "micro", "overlap": True}
_MOST_GROWTH = 15
_POOLS, _RECORDS_PER_POOL = 1000, 10


def _scaling(graph: str) -> Callable[[], Iterator[Row]]:
    def part() -> Iterator[Row]:
        with TemporaryDirectory() as folder:
            paths = [write_graph(graph, count, Path(folder)) for count in (1000, 10_000, 100_000)]
            for title, view in _VIEWS.items():
                _, small, medium, large = (_seconds(path, view) for path in (paths[0], *paths))
                yield Row(
                    f"1,000 to 100,000 operators, {graph}, {title}",
                    f"ten times the operators take at most {_MOST_GROWTH} times as long",
                    f"{medium / small:.1f} and {large / medium:.1f} times; {large:.1f} s",
                    max(medium / small, large / medium) <= _MOST_GROWTH,
                )

    part.__name__ = f"scaling_{graph}"
    return part


SCALING = [_scaling(graph) for graph in GRAPHS]


def _seconds(path: Path, view: dict[str, Any]) -> float:
    """Return the processor time of all that no time limit cuts short: loading, a first plan and the runtime's."""
    gc.collect()
    started = time.process_time()
    tp.compare(tp.load(path, **view), time_limit=0)
    return time.process_time() - started


def many_pools() -> Iterator[Row]:
    problem = tp.Problem(tuple(tp.Pool(f"pool {seed}", scattered(_RECORDS_PER_POOL, seed)) for seed in range(_POOLS)))
    started = time.perf_counter()
    tp.compare(problem, time_limit=1)
    seconds = time.perf_counter() - started
    work = f"{_POOLS:,} pools of {_RECORDS_PER_POOL} records, a limit of 1 s"
    yield Row(work, "the limit, and a second more at most", f"{seconds:.1f} s", seconds <= 2)
