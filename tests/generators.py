"""Random records, and slow but obvious answers to test the fast ones against."""

import math
from dataclasses import replace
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


def small_offsets_problem(seed, most=7):
    """Crowded, with twins and zero sizes, and more often than not with alignment or pins."""
    random = np.random.default_rng(seed)
    count = random.integers(3, most + 1)
    first = random.integers(0, count, count)
    last = first + random.integers(0, random.integers(2, 6), count)
    sizes = random.integers(0, random.choice([4, 9, 30]), count) * random.choice([1, 1, 2, 4])
    original = np.where(random.random(count) < 0.15, 0, np.arange(count))
    alignment = random.choice([[1, 1], [4, 4], [3, 3], [8, 8], [1, 4], [2, 3], [4, 8], [4, 6]])
    free = tp.Records(sizes[original], first[original], last[original], alignment=random.choice(alignment, count))
    offsets = {}
    for record in random.permutation(count):
        offsets[record] = _lowest_above(free, record, offsets, random.integers(0, 10))
    is_pinned = random.random(count) < random.choice([0, 0, 0.15, 0.4])
    return replace(free, pinned=np.where(is_pinned, [offsets[record] for record in range(count)], -1))


def small_objects_problem(seed, most=8):
    """Bytes, 2D or 3D, with zero sizes, and at times with alignment."""
    random = np.random.default_rng(seed)
    count = random.integers(3, most + 1)
    first = random.integers(0, count, count)
    shape = (count, *[(), (), (2,), (3,)][seed % 4])
    sizes = random.integers(random.integers(2), random.choice([4, 8, 40]), shape)
    return tp.Records(sizes, first, first + random.integers(0, 3, count), alignment=random.choice([1, 1, 3, 64]))


def tiled(seed, tasks=16, height=24, lingering=0.85):
    """A rectangle tiled from the bottom, less some tiles, with alignment and pins that its own offsets satisfy."""
    random = np.random.default_rng(seed)
    floor, rows = np.zeros(tasks, int), []
    while (offset := floor.min()) < height:
        first = last = floor.argmin()
        while last + 1 < tasks and floor[last + 1] == offset and random.random() < lingering:
            last += 1
        size = min(random.integers(1, height // 3), height - offset)
        floor[first : last + 1] += size
        rows.append((size, first, last, offset))
    sizes, first, last, offsets = random.permutation(rows)[: round(len(rows) * random.uniform(0.8, 1))].T
    unit = random.choice([1, 8])
    alignment = unit * np.gcd(offsets, random.choice([1, 1, 6]))
    pinned = np.where(random.random(len(sizes)) < random.choice([0, 0, 0.1]), offsets * unit, -1)
    sizes = sizes * unit - random.integers(0, unit, len(sizes))
    return tp.OffsetPlan(tp.Records(sizes, first, last, alignment=alignment, pinned=pinned), offsets * unit)


def _lowest_above(records, record, offsets, at_least=0):
    first, last = records.first, records.last
    beneath = [other for other in offsets if first[other] <= last[record] and first[record] <= last[other]]
    height = max([at_least, *(offsets[other] + records.sizes[other] for other in beneath if records.sizes[other])])
    return int(height + -height % records.alignment[record])


def least_block(records):
    """Try every order from the bottom up. Some order gives an optimal plan, with each record as low as it can go."""
    sizes, pinned, alignment = records.sizes.tolist(), records.pinned.tolist(), records.alignment.tolist()
    together = {pair for one, other in pairs_alive_together(records) for pair in ((one, other), (other, one))}

    def least(floors, previous, total, best):
        for record, floor in floors.items():
            offset = floor + -floor % alignment[record] if pinned[record] < 0 else pinned[record]
            top = offset + sizes[record]
            if offset < floor or max(total, top) >= best:
                break
            if (offset, record) > previous:
                rest = {each: max(low, top * ((record, each) in together)) for each, low in floors.items()}
                del rest[record]
                best = least(rest, (offset, record), max(total, top), best)
        return best if floors else min(total, best)

    return least({record: 0 for record, size in enumerate(sizes) if size}, (-1, -1), max(0, *pinned), math.inf)


def least_objects(records, largest_allocation=math.inf):
    """Try every way to share objects."""
    sides, clashes = records.sizes.reshape(len(records), -1).tolist(), set(pairs_alive_together(records))
    cell, alignment = 1 if records.sizes.ndim == 1 else 16, math.lcm(*records.alignment.tolist())

    def nbytes(tenants):
        exact = cell * math.prod(map(max, zip(*(sides[each] for each in tenants), strict=True)))
        return exact + -exact % alignment

    def least(record, objects, best):
        sizes = list(map(nbytes, objects))
        if sum(sizes) >= best or max(sizes, default=0) > largest_allocation:
            return best
        if record == len(records):
            return sum(sizes)
        for place, tenants in enumerate([*objects, ()]):
            if not any((other, record) in clashes for other in tenants):
                best = least(record + 1, [*objects[:place], (*tenants, record), *objects[place + 1 :]], best)
        return best

    return least(0, [], math.inf)
