"""Rows that take over another's bytes, as the result of an in-place operator does.

Such a row must lie exactly where the other did, which is stricter than an overlap: that may go unused, or be used in
part. Each chain of them is therefore planned as one record, which every strategy and the checker can take as it is.
"""

import math
from dataclasses import replace

import numpy as np

from tensorplan._support.errors import InputError, RecordError
from tensorplan._support.integers import Ints, first_true
from tensorplan.problem.plans import ObjectPlan, OffsetPlan, Plan
from tensorplan.problem.records import UNPINNED, Chains, Records, SizeKind

NO_SOURCE = -1


class SplitChainError(RecordError):
    """A plan or a pin puts a row elsewhere than the one whose bytes it takes over."""


def chained(rows: Records, sources: Ints) -> Records:
    """Return a record for each chain, named after its first row. `sources` has the row that each one takes over."""
    if (sources == NO_SOURCE).all():
        return rows
    if rows.kind is not SizeKind.BYTES or len(rows.overlaps) or rows.dependents or rows.layouts:
        raise InputError("taking over another's bytes needs plain sizes in bytes. Remove takes_over.")
    heads, owners = np.unique(_heads(rows, sources), return_inverse=True)
    alignment = rows.alignment[heads]
    for row in np.flatnonzero(alignment[owners] % rows.alignment).tolist():
        alignment[owners[row]] = math.lcm(int(alignment[owners[row]]), int(rows.alignment[row]))
    pinned = _largest(rows.pinned, owners)
    if (astray := first_true((rows.pinned != UNPINNED) & (rows.pinned != pinned[owners]))) is not None:
        raise RecordError(astray, "it is pinned elsewhere than a row that shares its bytes through takes_over.")
    return Records(
        _largest(rows.sizes, owners),
        rows.first[heads],
        _largest(rows.last, owners),
        names=[rows.name(head) for head in heads.tolist()],
        alignment=alignment,
        pinned=pinned,
        precision=rows.precision,
        chains=Chains(rows, sources, owners),
    )


def chained_plan(plan: Plan, records: Records) -> Plan:
    """Turn a plan of the rows into one of the `records` that are their chains."""
    if records.chains is None:
        return replace(plan, records=records)
    rows, sources, owners = records.chains
    places = plan.offsets if isinstance(plan, OffsetPlan) else plan.object_ids
    if (row := first_true((sources != NO_SOURCE) & (places != places[sources]))) is not None:
        names, source = f"{rows.name(row)!r} takes over {rows.name(sources[row])!r}", places[sources[row]]
        raise SplitChainError(row, f"{names}, but lies at {places[row]:,} and not at {source:,}.")
    return _placed(plan, records, _largest(places, owners))


def plan_of_rows(plan: Plan) -> tuple[Plan, list[str | None]]:
    """Return the plan with a record for each row of the file, and the name of the row that each one takes over."""
    if plan.records.chains is None:
        return plan, []
    rows, sources, owners = plan.records.chains
    rows = replace(rows, alignment=plan.records.alignment[owners], pinned=plan.records.pinned[owners])
    places = plan.offsets if isinstance(plan, OffsetPlan) else plan.object_ids
    names = [None if source == NO_SOURCE else rows.name(source) for source in sources.tolist()]
    return _placed(plan, rows, places[owners]), names


def sources_by_name(rows: Records, names: list[str | None]) -> Ints:
    places: dict[str, list[int]] = {}
    for row in range(len(rows) if any(names) else 0):
        places.setdefault(rows.name(row), []).append(row)
    sources = np.full(len(rows), NO_SOURCE)
    for row, name in enumerate(names):
        if name:
            if len(found := places.get(name, [])) != 1:
                raise RecordError(
                    row, f"it takes over {name!r}, but {len(found) or 'no'} rows of its pool have that id."
                )
            sources[row] = found[0]
    return sources


def sources_in_place(rows: Records, offsets: Ints) -> Ints:
    """Return for each row the one that dies where it is born, and that a compiler has given the very same bytes."""
    order = np.lexsort((rows.last, rows.first, rows.sizes, offsets))
    earlier, later = order[:-1], order[1:]
    is_same = (offsets[earlier] == offsets[later]) & (rows.sizes[earlier] == rows.sizes[later])
    follows = is_same & (rows.last[earlier] == rows.first[later]) & (rows.sizes[later] > 0)
    sources = np.full(len(rows), NO_SOURCE)
    sources[later[follows]] = earlier[follows]
    return sources


def _heads(rows: Records, sources: Ints) -> Ints:
    """Return the first row of each row's chain."""
    takers: dict[int, int] = {}
    for row in np.flatnonzero(sources != NO_SOURCE).tolist():
        source = int(sources[row])
        if takers.setdefault(source, row) != row:
            raise RecordError(row, f"it takes over {rows.name(source)!r}, as {rows.name(takers[source])!r} does.")
        if rows.first[row] < rows.last[source]:
            tasks = f"in task {rows.first[row]}, but that is alive until task {rows.last[source]}"
            raise RecordError(row, f"it takes over {rows.name(source)!r} {tasks}.")
    heads = np.arange(len(rows))
    for head in [taker for taker in takers if sources[taker] == NO_SOURCE]:
        row = head
        while row in takers:
            row = takers.pop(row)
            heads[row] = head
    for row in takers:
        raise RecordError(row, "following takes_over leads back to it.")
    return heads


def _largest(values: Ints, owners: Ints) -> Ints:
    largest = np.full(owners.max() + 1, values.min())
    np.maximum.at(largest, owners, values)
    return largest


def _placed(plan: Plan, records: Records, places: Ints) -> Plan:
    if isinstance(plan, ObjectPlan):
        return replace(plan, records=records, object_ids=places)
    return replace(plan, records=records, offsets=places)
