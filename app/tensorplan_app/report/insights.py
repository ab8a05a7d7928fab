"""Why the peak is so high, and what would lower it."""

from typing import NamedTuple

import numpy as np

import tensorplan as tp
from tensorplan_app.report import wording
from tensorplan_app.report.pool_stats import Ints, PoolStats

_WORTH_SAYING = 0.05  # of the peak
_LONG_LIFE = 0.25  # of all tasks


class Insight(NamedTuple):
    text: str
    record: int | None = None  # the tensor that the text starts with, and does not name


def insights(stats: PoolStats, plan: tp.Plan | None) -> list[Insight]:
    if not stats.peak:
        return []
    alive = tp.task_profile(stats.records, stats.peak_task)
    found = (
        _waiting(stats, alive),
        _padding(stats, alive),
        _operands(stats, alive),
        _smaller_numbers(stats),
        _holes(stats, plan),
    )
    return [insight for insight in found if insight]


def _share(nbytes: int, stats: PoolStats) -> str:
    return f"{tp.format_bytes(nbytes)} ({nbytes / stats.peak:.0%} of the peak)"


def _is_in_use(stats: PoolStats, record: int) -> bool:
    info = stats.pool.tensors[record]
    return stats.peak_task in (info.producer, *info.consumers)


def _waiting(stats: PoolStats, alive: Ints) -> Insight | None:
    """Return the largest tensor that lives long, or that the peak's task holds without needing it."""
    records = stats.records
    for record in alive[records.nbytes[alive] >= _WORTH_SAYING * stats.peak / 2].tolist():
        first, last = int(records.first[record]), int(records.last[record])
        is_long = last - first >= max(_LONG_LIFE * len(stats.task_range), 2)
        if is_long or (stats.pool.tensors and not _is_in_use(stats, record)):
            span = wording.task_span(stats.problem, first, last)
            return Insight(f"is held {span}, and takes {_share(int(records.nbytes[record]), stats)}.", record)
    return None


def _padding(stats: PoolStats, alive: Ints) -> Insight | None:
    waste = stats.records.nbytes[alive] - stats.logical[alive]
    if waste.sum() < _WORTH_SAYING * stats.peak:
        return None
    worst = int(waste.argmax())
    cause = "padded channels and rows" if stats.problem.delegation or not stats.pool.tensors else "padding"
    text = f"wastes {tp.format_bytes(int(waste[worst]))} on {cause}."
    return Insight(f"{text} All padding takes {_share(int(waste.sum()), stats)}.", int(alive[worst]))


def _operands(stats: PoolStats, alive: Ints) -> Insight | None:
    own = sum(
        int(stats.records.nbytes[record])
        for record in alive.tolist()
        if stats.pool.tensors and _is_in_use(stats, record)
    )
    if own < stats.peak / 2:
        return None
    has_scratch = any(stats.pool.tensors[record].use == "kernel temporary" for record in alive.tolist())
    operands = "inputs, outputs and scratch" if has_scratch else "inputs and outputs"
    return Insight(f"The {stats.task_noun}'s own {operands} take {_share(own, stats)}.")


def _smaller_numbers(stats: PoolStats) -> Insight | None:
    """Say what smaller numbers would save: int8 on the runtimes for processors, which take few fp16 tensors or none.

    For a GPU, fp16 is planned for real, as a remedy.
    """
    is_float = np.array([info.dtype == "float32" for info in stats.pool.tensors], bool)
    if stats.problem.delegation or not is_float.any():
        return None
    records = stats.records
    dtype, factor = ("fp16", 2) if stats.problem.target == tp.find_target().name else ("int8", 4)
    sizes = np.where(is_float, records.nbytes // factor, records.nbytes)
    peak = tp.peak_breadth(tp.Records(sizes, records.first, records.last))
    if stats.peak - peak < _WORTH_SAYING * stats.peak:
        return None
    return Insight(f"With {dtype} tensors the peak would be {tp.format_bytes(peak)}.")


def _holes(stats: PoolStats, plan: tp.Plan | None) -> Insight | None:
    if plan is None or plan.total - stats.peak < _WORTH_SAYING * stats.peak:
        return None
    return Insight(f"{plan.strategy} leaves {tp.format_bytes(plan.total - stats.peak)} unused even at the peak.")
