"""The targets for the size of plans, and for proofs."""

import json
from collections.abc import Iterator
from itertools import product
from statistics import mean
from typing import Any

import tensorplan as tp
from measure import Row, Run, median_of_ours, ours, peer, supermalloc
from problems import SHARED, TILING_KINDS, mirrored, record_files, shuffled, tiling, tilings

_VIEWS: list[dict[str, Any]] = [{}, {"device": "adreno-650", "whole_graph": True}]
_CAPACITY = 1_048_576
_OPEN_PROBLEMS = ("D", "J")  # MiniMalloc's files whose optimum the peers do not find
# Beside `omni`. greedy_by_all covers the other greedy ones; minimalloc and genetic need packages of their own.
_OTHER_ALLOCATORS = (
    "greedy_by_all",
    "best_fit",
    "supermalloc",
    "telamalloc",
    "tabu_search",
    "simulated_annealing",
    "hill_climb",
)


def corpus() -> Iterator[Row]:
    models = json.loads((SHARED / "corpus/truth.json").read_text(encoding="utf-8"))["models"]
    shapes = {
        SHARED / "corpus" / name: facts.get("onnxruntime", {}).get("input_shapes") for name, facts in models.items()
    }
    problems = [tp.load(path, inputs=inputs, **view) for path, inputs in shapes.items() for view in _VIEWS]
    pools = [pool.records for problem in problems for pool in problem.pools]
    work = [(records, "objects/search") for records in pools]
    work += [(records, "offsets/search") for records in pools if records.kind == "bytes"]
    for _ in range(2):  # the first round may compile kernels
        runs = [ours(*each) for each in work]
    proven, slowest = sum(run.proven for run in runs), max(run.seconds for run in runs)
    yield Row(
        f"{len(models)} public models, as an arena and on a GPU, offsets and objects",
        "proven optimal, each in under 0.5 s",
        f"{proven} of {len(runs)} proven; slowest {slowest:.2f} s",
        proven == len(runs) and slowest < 0.5,
    )


def minimalloc() -> Iterator[Row]:
    for guise, change in (("as published", lambda records: records), ("mirrored", mirrored), ("shuffled", shuffled)):
        files = {name: change(records) for name, records in record_files("minimalloc").items()}
        pairs = {name: (ours(each, "offsets/search", 2), supermalloc(each, 2)) for name, each in files.items()}
        within = sum(our.total <= _CAPACITY for our, _ in pairs.values())
        above = sum(our.total > their.total for our, their in pairs.values())
        known = [pair for name, pair in pairs.items() if name not in _OPEN_PROBLEMS]
        our_seconds, their_seconds = (sum(run.seconds for run in side) for side in zip(*known, strict=True))
        proven, they_proved = (sum(run.proven for run in side) for side in zip(*known, strict=True))
        still_open = ", ".join(f"{name} {_gaps(*pairs[name])}" for name in _OPEN_PROBLEMS)
        yield Row(
            f"MiniMalloc A to K, {guise}, 2 s each",
            "all within 1,048,576; none above `supermalloc`; nine proven in under half its time",
            f"{within} within, {above} above; {proven} proven in {our_seconds:.2f} s "
            f"({they_proved} in {their_seconds:.2f} s); {still_open}",
            within == len(pairs) and not above and proven == len(known) and our_seconds < their_seconds / 2,
        )


def random_tilings() -> Iterator[Row]:
    pairs = [(ours(records, "offsets/search", 2), supermalloc(records, 2)) for records in tilings()]
    our_gap, their_gap = (mean(run.gap for run in side) for side in zip(*pairs, strict=True))
    proven, they_proved = (sum(run.proven for run in side) for side in zip(*pairs, strict=True))
    yield Row(
        f"{len(pairs)} random tilings, 90 to 300 records, 2 s each",
        "mean gap at most half of `supermalloc`'s",
        f"{our_gap:.2%} ({their_gap:.2%}); {proven} optimal ({they_proved})",
        our_gap <= their_gap / 2,
    )


def large_tilings() -> Iterator[Row]:
    recipes = enumerate(product(TILING_KINDS, (600, 1000, 1400)), 2000)
    problems = [tiling(kind, count, seed) for seed, (kind, count) in recipes]
    pairs = [(ours(records, "offsets/search", 5), supermalloc(records, 5)) for records in problems]
    our_gap, their_gap = (mean(run.gap for run in side) for side in zip(*pairs, strict=True))
    yield Row(
        f"{len(pairs)} tight tilings, 600 to 1,400 records, 5 s each",
        "mean gap at most a fifth of `supermalloc`'s",
        f"{our_gap:.1%} ({their_gap:.1%})",
        our_gap <= their_gap / 5,
    )


def open_problems() -> Iterator[Row]:
    for name, most_gap in zip(_OPEN_PROBLEMS, (0, 0.01), strict=True):
        records = record_files("minimalloc")[name]
        orders = [shuffled(each, seed) for each in (records, mirrored(records)) for seed in range(4)]
        runs = [ours(records, "offsets/search", 5) for records in orders]
        worst = max(runs, key=lambda run: run.gap)
        yield Row(
            f"MiniMalloc {name} in {len(orders)} orders, 5 s each",
            f"within {most_gap:.0%} of the peak in each" if most_gap else "proven optimal in each",
            f"{sum(run.proven for run in runs)} proven; at worst {_gaps(worst, supermalloc(records, 5))}",
            worst.gap <= most_gap,
        )


def idealloc() -> Iterator[Row]:
    for name, records in record_files("idealloc").items():
        search, omni = ours(records, "offsets/search", 3), peer(records, "omni")
        assert omni is not None
        # Nothing goes below the peak, so the slow allocators run only where they could win.
        others = {each: peer(records, each) for each in (_OTHER_ALLOCATORS if search.gap else ())}
        finished = {"omni": omni} | {each: run for each, run in others.items() if run is not None}
        winner = min(finished, key=lambda name: finished[name].total)
        yield Row(
            f"{name}, {len(records):,} records, 3 s",
            "not above omnimalloc's best; gap at most 0.3%",
            f"{search.gap:.3%} in {search.seconds:.2f} s (`{winner}` {finished[winner].gap:.3%})",
            search.total <= finished[winner].total and search.gap <= 0.003,
        )
        if len(records) >= 10_000:
            skyline = median_of_ours(records, "offsets/skyline")
            yield Row(
                f"`offsets/skyline` on {name}",
                "not above `omni`, at 20 times its speed",
                f"{skyline.gap:.3%} in {skyline.seconds:.3f} s ({omni.seconds:.1f} s): "
                f"{omni.seconds / skyline.seconds:.0f} times",
                skyline.total <= omni.total and omni.seconds >= 20 * skyline.seconds,
            )


def _gaps(our: Run, their: Run) -> str:
    return f"{our.gap:.1%} ({their.gap:.1%})"
