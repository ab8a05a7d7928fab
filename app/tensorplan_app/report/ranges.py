"""What a range of operators amounts to."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

import tensorplan as tp
from tensorplan_app.report import wording
from tensorplan_app.report.modules import all_of
from tensorplan_app.report.pool_stats import PoolStats


def peak_within(stats: PoolStats, first: int, last: int) -> int:
    """Return the task of the range at which the most is alive."""
    tasks = np.append(first, stats.tasks[(first < stats.tasks) & (stats.tasks <= last)])
    return int(tasks[stats.live_at(tasks).argmax()])


def totals(stats: PoolStats, first: int, last: int, path: tuple[str, ...] | None = None) -> Mapping[str, str]:
    """`path` names the module that the range stands for. Other modules' operators may run in between its own."""
    records, task = stats.records, peak_within(stats, first, last)
    module = next((module for module in all_of(stats.problem) if module.path == path), None)
    if module and module.tasks:
        task = module.tasks[int(stats.live_at(np.array(module.tasks)).argmax())]

    def summed(flags: NDArray[np.bool_]) -> str:
        count = int(flags.sum())
        return f"{tp.format_bytes(int(records.nbytes[flags].sum()))} in {count:,} tensor{'' if count == 1 else 's'}"

    is_older, is_kept = records.first < first, last < records.last
    found = {
        "Peak of this pool"
        if stats.problem.pools[1:]
        else "Peak": f"{wording.size(int(stats.live_at(np.array([task]))[0]))}, at {stats.task_label(task)}",
        "Made here": summed(~is_older & (records.first <= last)),
        "Alive on entry": summed(is_older & (first <= records.last)),
        "Alive on exit": summed((records.first <= last) & is_kept),
        "Held throughout": summed(is_older & is_kept),
    }
    if outline := stats.problem.outline:
        operators = {operator for task in range(first, last + 1) for operator in outline.operators_at(task)}
        count, weights = len(operators), sum(outline.weight_bytes[operator] for operator in operators)
        if module:
            count, weights = module.operators, module.weight_bytes
        return {"Operators": f"{count:,}", **found, "Weights": wording.size(weights)}
    return found
