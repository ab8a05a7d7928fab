"""Problems for the benchmarks: public files in other guises, and random ones with a known optimum."""

from itertools import product
from pathlib import Path

import numpy as np

import tensorplan as tp

SHARED = Path(__file__).parents[2] / "shared"
TFLITE_TARGETS = [name for name, target in tp.TARGETS.items() if ".tflite" in target.formats]
TILING_KINDS = ("guillotine", "pinwheel", "stacked")

_SIDE = 1024  # a tiling has this many tasks, and this many KiB
_Tile = tuple[int, int, int, int]  # first task, task after the last, bottom, top


def record_files(folder: str) -> dict[str, tp.Records]:
    paths = sorted((SHARED / "records" / folder).glob("*.csv"))
    return {path.stem.removesuffix(".1048576"): tp.load(path).pools[0].records for path in paths}


def mirrored(records: tp.Records) -> tp.Records:
    end = records.last.max()
    return tp.Records(records.sizes, end - records.last, end - records.first)


def shuffled(records: tp.Records, seed: int = 0) -> tp.Records:
    order = np.random.default_rng(seed).permutation(len(records))
    return tp.Records(records.sizes[order], records.first[order], records.last[order])


def scattered(count: int, seed: int = 0) -> tp.Records:
    """Random sizes and lifetimes, about a hundred of them alive at a time."""
    random = np.random.default_rng(seed)
    first = random.integers(0, count, count)
    return tp.Records(random.integers(1, 10**6, count), first, first + random.integers(0, 200, count))


def tilings() -> list[tp.Records]:
    recipes = product(TILING_KINDS, (90, 160, 230, 300), (0.1, 0.25))
    return [tiling(kind, count, seed, removed) for seed, (kind, count, removed) in enumerate(recipes, 1000)]


def tiling(kind: str, count: int, seed: int, removed: float = 0.1) -> tp.Records:
    """A tiled square less some tiles. One task keeps all of its own, so the optimum is the peak: 1 MiB."""
    random = np.random.default_rng(seed)
    wanted = round(count / (1 - removed))
    tiles = _stacked(wanted, random) if kind == "stacked" else _cut_up(wanted, kind == "pinwheel", random)
    first, stop, bottom, top = random.permutation(tiles).T
    full_task = random.integers(_SIDE)
    kept = np.argsort((full_task < first) | (stop <= full_task), kind="stable")[:count]
    kept = random.permutation(kept)
    return tp.Records((top - bottom)[kept] * 1024, first[kept], stop[kept] - 1)


def _cut_up(count: int, pinwheels: bool, random: np.random.Generator) -> list[_Tile]:
    """Cut a tile, a large one more likely, in two or into a pinwheel of five, until there are enough."""
    tiles = [(0, _SIDE, 0, _SIDE)]
    while len(tiles) < count:
        areas = np.array([(t1 - t0) * (y1 - y0) * (min(t1 - t0, y1 - y0) > 2) for t0, t1, y0, y1 in tiles])
        t0, t1, y0, y1 = tiles.pop(random.choice(len(tiles), p=areas / areas.sum()))
        ta, tb = sorted(random.choice(range(t0 + 1, t1), 2, replace=False).tolist())
        ya, yb = sorted(random.choice(range(y0 + 1, y1), 2, replace=False).tolist())
        if pinwheels:
            tiles += [(t0, tb, y0, ya), (tb, t1, y0, yb), (ta, t1, yb, y1), (t0, ta, ya, y1), (ta, tb, ya, yb)]
        elif random.random() < 0.5:
            cut = int(random.choice([ta, tb]))
            tiles += [(t0, cut, y0, y1), (cut, t1, y0, y1)]
        else:
            cut = int(random.choice([ya, yb]))
            tiles += [(t0, t1, y0, cut), (t0, t1, cut, y1)]
    return tiles


def _stacked(count: int, random: np.random.Generator) -> list[_Tile]:
    """Sweep through time, and now and then replace a few neighbouring tiles with others. No cut runs far."""

    def split(bottom: int, top: int, parts: int) -> list[int]:
        cuts = random.choice(range(bottom + 1, top), min(parts, top - bottom) - 1, replace=False)
        return sorted(cuts.tolist())

    depth = round(count**0.5)
    edges, born, tiles = [0, *split(0, _SIDE, depth), _SIDE], [0] * depth, []
    for task in split(0, _SIDE, (count - depth) // 2 + 2):
        low = int(random.integers(depth - 1))
        tiles += [(born[place], task, edges[place], edges[place + 1]) for place in (low, low + 1)]
        (edges[low + 1],) = split(edges[low], edges[low + 2], 2)
        born[low] = born[low + 1] = task
    return tiles + [(born[place], _SIDE, edges[place], edges[place + 1]) for place in range(depth)]
