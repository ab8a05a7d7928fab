"""Random records, and slow but obvious answers to test the fast ones against."""

from itertools import combinations

import numpy as np
from hypothesis import strategies as st

import tensorplan as tp

SIZES = st.one_of(st.integers(0, 12), st.sampled_from([16, 64, 1000, 2**31 - 1, 2**31, 5 * 2**30 + 1]))
ALIGNMENTS = st.sampled_from([1, 1, 2, 3, 16, 48, 64])


def from_rows(rows, **constraints):
    """Records from (size, first, last) rows."""
    return tp.Records(*([row[column] for row in rows] for column in range(3)), **constraints)


@st.composite
def records(draw, sizes=SIZES, max_count=14, aligned=False):
    """Unsorted, sometimes empty, and sometimes on a clock with huge task numbers."""
    stretch = draw(st.sampled_from([1, 1, 1, 10**16]))
    drawn = draw(st.lists(st.tuples(sizes, st.integers(0, 12), st.integers(0, 5)), max_size=max_count))
    rows = [(size, first * stretch, (first + length) * stretch) for size, first, length in drawn]
    each = st.lists(ALIGNMENTS, min_size=len(rows), max_size=len(rows))
    return from_rows(rows, alignment=draw(ALIGNMENTS | each) if aligned else 1)


def many_records(count, seed=0, longest=200):
    random = np.random.default_rng(seed)
    first = random.integers(0, count, count)
    return tp.Records(random.integers(1, 10**6, count), first, first + random.integers(0, longest, count))


def pairs_alive_together(records):
    return [
        (one, other)
        for one, other in combinations(range(len(records)), 2)
        if records.first[one] <= records.last[other] and records.first[other] <= records.last[one]
    ]


def colliding_pairs(plan):
    pairs = pairs_alive_together(plan.records)
    if isinstance(plan, tp.ObjectPlan):
        return {(one, other) for one, other in pairs if plan.object_ids[one] == plan.object_ids[other]}
    starts, ends = plan.offsets, plan.offsets + plan.records.nbytes
    return {(one, other) for one, other in pairs if max(starts[[one, other]]) < min(ends[[one, other]])}


def flow_cost(plan):
    """The bytes started or grown along each object's chain of tenants."""
    cost, latest_size = 0, {}
    for record in np.argsort(plan.records.first, kind="stable"):
        size, object_id = int(plan.records.sizes[record]), int(plan.object_ids[record])
        cost += max(0, size - latest_size.get(object_id, 0))
        latest_size[object_id] = size
    return cost
