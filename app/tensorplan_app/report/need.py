"""The whole need in parts, for the file as it is and with our plan."""

from typing import NamedTuple

import tensorplan as tp
from tensorplan_app.report import wording


class Need(NamedTuple):
    title: str
    parts: dict[str, int]  # bytes, by name
    is_judged: bool  # the verdict is about this one

    @property
    def total(self) -> int:
        return sum(self.parts.values())


def needs(comparison: tp.Comparison) -> list[Need]:
    problem, found = comparison.problem, []
    takes_our_plan = all(pool.takes_any_plan or pool.runtime is None for pool in problem.pools)
    if comparison.verdict == "cannot-run" or not comparison.parts:
        return []
    if comparison.plans_as_is or not takes_our_plan:
        found.append(Need("As it is", _parts(tp.judge(comparison, as_is=True)), problem.as_is or not takes_our_plan))
    ours = tp.judge(comparison, as_is=False)
    tensors = next((part for part in ours.parts if part.kind == "tensors"), None)
    if takes_our_plan:
        found.append(Need("With our plan", _parts(ours), not (problem.as_is and found)))
    elif tensors and 0 < (saving := ours.planned_bytes - ours.total) <= (tensors.nbytes or 0):
        smaller = {wording.capitalised(tensors.name): (tensors.nbytes or 0) - saving}
        found.append(Need("If it took our plan", _parts(ours) | smaller, False))
    return found


def limit(comparison: tp.Comparison) -> int | None:
    """Return the budget or the device's memory, whichever is less."""
    return None if comparison.headroom is None else comparison.needed + comparison.headroom


def _parts(comparison: tp.Comparison) -> dict[str, int]:
    return {wording.capitalised(part.name): part.nbytes or 0 for part in comparison.parts}
