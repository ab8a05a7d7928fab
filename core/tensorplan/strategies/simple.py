"""The delegate's strategies that need no loop of their own."""

import numpy as np

from tensorplan.plans import ObjectPlan, OffsetPlan, offsets_end_to_end
from tensorplan.records import Records
from tensorplan.strategies.effort import Effort


def naive(records: Records, effort: Effort) -> ObjectPlan:
    """Record i gets object i."""
    return ObjectPlan(records, np.arange(len(records)))


def greedy_best(records: Records, effort: Effort, by_size: ObjectPlan, by_breadth: ObjectPlan) -> ObjectPlan:
    """The delegate compares sizes before any padding, and prefers `by_size` on a tie."""
    return min(by_size, by_breadth, key=lambda plan: int(plan.object_sizes.sum()))


def end_to_end(records: Records, effort: Effort, objects: ObjectPlan) -> OffsetPlan:
    return OffsetPlan(records, offsets_end_to_end(objects))
