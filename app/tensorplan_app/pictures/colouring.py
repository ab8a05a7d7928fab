"""What a tensor's colour means."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tensorplan_app.pictures.geometry import TENSOR_COLOURS
from tensorplan_app.report.pool_stats import Ints, PoolStats
from tensorplan_app.report.structure import Path, Structure

_GREY, _YELLOW, _PINK, _ORANGE, _GREEN, _SKY, _RED, _BLUE = range(len(TENSOR_COLOURS))
SPLIT_COLOUR = "#A48BE0"  # of the stages that `fit` has split
MATCH_COLOUR = "#FF9D00"  # of what a search has found
_LONG_LIFE = 0.1  # of all tasks
# By words in an operator's name, in any format's spelling. The first that matches counts.
_KINDS = (
    ("Depthwise", _GREEN, ("DEPTHWISE",)),
    ("Convolution", _SKY, ("CONV",)),
    ("Dense", _BLUE, ("FULLY", "MATMUL", "GEMM", "LSTM", "SVDF", "EINSUM", "ATTENTION", "LINEAR.", "MM.")),
    ("Pool, resize", _ORANGE, ("POOL", "MEAN", "REDUCE", "RESIZE", "SUM", "SPACE")),
    (
        "Copy",
        _PINK,
        (
            "CONCAT",
            "SLICE",
            "PAD",
            "RESHAPE",
            "TRANSPOSE",
            "SPLIT",
            "GATHER",
            "PACK",
            "SQUEEZE",
            "TILE",
            "_COPY",
            "CAT.",
            "CLONE",
            "FLATTEN",
        ),
    ),
)
_PADDING = (
    (0, "No padding", _GREY),
    (0.1, "Up to 10%", _YELLOW),
    (0.5, "Up to half", _ORANGE),
    (1, "Mostly padding", _RED),
)


class Colouring(NamedTuple):
    colours: Ints  # for each record, a place in TENSOR_COLOURS
    legend: dict[str, str]  # a colour for each meaning that occurs; empty if colours only tell tensors apart
    is_by_module: bool = False

    def of(self, count: int) -> Ints:
        """A runtime's plan can have more records than the pool."""
        return np.append(self.colours, np.full(max(count - len(self.colours), 0), _GREY))[:count]


def kind_of(operator: str) -> tuple[str, int]:
    """Return an operator's family, and that one's colour. Fused operators go by the one that does the most."""
    places = []
    for part in re.sub(r"^.*/|CONVERT", "", operator.upper()).split(" + "):
        name = part.partition(" ")[0]
        places.append(next((place for place, kind in enumerate(_KINDS) if any(word in name for word in kind[2])), None))
    computing = [place for place in places if place is not None and _KINDS[place][0] != "Copy"]
    if not computing and None in places:
        return "Elementwise, other", _YELLOW
    return _KINDS[min(computing, default=-1)][:2]


def colour_of_module(structure: Structure, path: Path) -> int:
    """The outermost modules take turns. Grey is for what lies in none."""
    return 1 + structure.ranks.get(path[0], 0) % (len(TENSOR_COLOURS) - 1) if path else _GREY


def _by_module(stats: PoolStats) -> Colouring:
    """The band of modules is its legend."""
    assert stats.structure is not None
    paths = (() if info.producer is None else stats.structure.task_paths[info.producer] for info in stats.pool.tensors)
    colours = np.array([colour_of_module(stats.structure, path) for path in paths], np.int64)
    return Colouring(colours, {"In no module": TENSOR_COLOURS[_GREY]}, is_by_module=True)


def _by_operator(stats: PoolStats) -> Colouring:
    kinds = {name: kind_of(name) for name in set(stats.problem.task_names)}
    return _with_legend(
        [
            ("Scratch", _RED)
            if info.id is None
            else ("Input", _GREY)
            if info.producer is None
            else kinds[stats.problem.task_names[info.producer]]
            for info in stats.pool.tensors
        ]
    )


def _by_role(stats: PoolStats) -> Colouring:
    records = stats.records
    is_long = records.last - records.first >= max(_LONG_LIFE * len(stats.task_range), 2)
    roles = [("Long-held", _ORANGE) if flag else ("Passing", _SKY) for flag in is_long.tolist()]
    if outline := stats.problem.outline:
        ends = {tensor.id: ("Output", _PINK) for tensor in outline.outputs(outline.entry)}
        ends |= {tensor.id: ("Input", _GREEN) for tensor in outline.inputs(outline.entry)}
        for record, info in enumerate(stats.pool.tensors):
            roles[record] = ("Scratch", _RED) if info.id is None else ends.get(info.id, roles[record])
    return _with_legend(roles)


def _by_padding(stats: PoolStats) -> Colouring:
    shares = 1 - stats.logical / np.maximum(stats.records.nbytes, 1) * (stats.records.nbytes > 0)
    levels = np.searchsorted([most for most, *_ in _PADDING], shares * (stats.records.nbytes > 0))
    colours = np.array([colour for *_, colour in _PADDING])[levels]
    return Colouring(colours, {_PADDING[level][1]: TENSOR_COLOURS[_PADDING[level][2]] for level in np.unique(levels)})


def _by_tensor(stats: PoolStats) -> Colouring:
    return Colouring(np.arange(len(stats.records)) % len(TENSOR_COLOURS), {})


def _with_legend(meanings: Sequence[tuple[str, int]]) -> Colouring:
    return Colouring(
        np.array([colour for _, colour in meanings], np.int64),
        {name: TENSOR_COLOURS[colour] for name, colour in meanings},
    )


_SCHEMES: dict[str, Callable[[PoolStats], Colouring]] = {
    "operator": _by_operator,
    "module": _by_module,
    "role": _by_role,
    "padding": _by_padding,
    "tensor": _by_tensor,
}


def schemes(stats: PoolStats) -> list[str]:
    """Return those that apply, the default first. A record file has no operators."""
    if not (stats.pool.tensors and stats.problem.task_names):
        return ["tensor", "role", "padding"]
    return [scheme for scheme in _SCHEMES if scheme != "module" or (stats.structure and stats.structure.bands)]


def colouring(stats: PoolStats, scheme: str | None = None) -> Colouring:
    return _SCHEMES[scheme if scheme and scheme in schemes(stats) else schemes(stats)[0]](stats)
