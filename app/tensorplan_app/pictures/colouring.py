"""What a tensor's colour means."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tensorplan_app.pictures.geometry import TENSOR_COLOURS
from tensorplan_app.report.pool_stats import Ints, PoolStats

_GREY, _YELLOW, _PINK, _ORANGE, _GREEN, _SKY, _RED, _BLUE = range(len(TENSOR_COLOURS))
_LONG_LIFE = 0.1  # of all tasks
# By words in an operator's name, in TFLite's spelling or in ONNX's. The first that matches counts.
_KINDS = (
    ("Depthwise", _GREEN, ("DEPTHWISE",)),
    ("Convolution", _SKY, ("CONV",)),
    ("Dense", _BLUE, ("FULLY", "MATMUL", "GEMM", "LSTM", "SVDF", "EINSUM", "ATTENTION")),
    ("Pool, resize", _ORANGE, ("POOL", "MEAN", "REDUCE", "RESIZE", "SUM", "SPACE")),
    ("Copy", _PINK, ("CONCAT", "SLICE", "PAD", "RESHAPE", "TRANSPOSE", "SPLIT", "GATHER", "PACK", "SQUEEZE", "TILE")),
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

    def of(self, count: int) -> Ints:
        """A runtime's plan can have more records than the pool."""
        return np.append(self.colours, np.full(max(count - len(self.colours), 0), _GREY))[:count]


def kind_of(operator: str) -> tuple[str, int]:
    """Return an operator's family, and that one's colour."""
    name = operator.rpartition("/")[2].partition(" ")[0].upper()
    return next(
        ((kind, colour) for kind, colour, words in _KINDS if any(word in name for word in words)),
        ("Elementwise, other", _YELLOW),
    )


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
    "role": _by_role,
    "padding": _by_padding,
    "tensor": _by_tensor,
}


def schemes(stats: PoolStats) -> list[str]:
    """Return those that apply, the default first. A record file has no operators."""
    return list(_SCHEMES) if stats.pool.tensors and stats.problem.task_names else ["tensor", "role", "padding"]


def colouring(stats: PoolStats, scheme: str | None = None) -> Colouring:
    return _SCHEMES[scheme if scheme and scheme in schemes(stats) else schemes(stats)[0]](stats)
