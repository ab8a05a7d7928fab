"""When each shared object is taken, for strategies that do not visit records in order of time."""

from typing import NamedTuple

import numpy as np

from tensorplan.kernel import helper
from tensorplan.records import Ints

NO_TASK_BEFORE = -1
NO_TASK_AFTER = np.iinfo(np.int64).max


class Tenancy(NamedTuple):
    """Each object's lifetimes in order of time, in a slab of `first` and `last` that doubles when it is full."""

    slab_start: Ints
    tenant_count: Ints
    first: Ints
    last: Ints
    slabs_end: Ints  # one number: where the next slab goes

    @classmethod
    def for_records(cls, count: int) -> "Tenancy":
        # Slabs of 1, 2, 4... entries add up to less than four times the tenants.
        return cls(*(np.zeros(length, np.int64) for length in (count, count, 4 * count, 4 * count, 1)))


@helper
def vacancy(tenancy: Tenancy, object_id: int, first: int) -> tuple[int, int]:
    """The last task of the tenant born before `first`, and the first task of the next one.

    A record can move in when its lifetime lies strictly between the two.
    """
    start = tenancy.slab_start[object_id]
    stop = start + tenancy.tenant_count[object_id]
    low, high = start, stop
    while low < high:
        middle = (low + high) >> 1
        if tenancy.first[middle] < first:
            low = middle + 1
        else:
            high = middle
    before = tenancy.last[low - 1] if low > start else NO_TASK_BEFORE
    after = tenancy.first[low] if low < stop else NO_TASK_AFTER
    return before, after


@helper
def move_in(tenancy: Tenancy, object_id: int, first: int, last: int) -> None:
    count = tenancy.tenant_count[object_id]
    if count & (count - 1) == 0:
        _double_slab(tenancy, object_id)
    start = tenancy.slab_start[object_id]
    place = start + count
    while place > start and tenancy.first[place - 1] > first:
        tenancy.first[place], tenancy.last[place] = tenancy.first[place - 1], tenancy.last[place - 1]
        place -= 1
    tenancy.first[place], tenancy.last[place] = first, last
    tenancy.tenant_count[object_id] += 1


@helper
def _double_slab(tenancy: Tenancy, object_id: int) -> None:
    old, new, count = tenancy.slab_start[object_id], tenancy.slabs_end[0], tenancy.tenant_count[object_id]
    for tenant in range(count):
        tenancy.first[new + tenant] = tenancy.first[old + tenant]
        tenancy.last[new + tenant] = tenancy.last[old + tenant]
    tenancy.slab_start[object_id] = new
    tenancy.slabs_end[0] += max(1, 2 * count)
