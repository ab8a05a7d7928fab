"""Plans as JSON, with every constraint, so that the file reopens as the same plan."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import TextIO

from tensorplan.formats.records.plan_json_reader import JSON_FORMAT, JSON_SCHEMA
from tensorplan.problem.plans import OffsetPlan, Plan
from tensorplan.problem.records import UNPINNED
from tensorplan.problem.takeovers import plan_of_rows


def write_json(file: TextIO, plans: Mapping[str, Plan], target: str) -> None:
    document = {
        "format": JSON_FORMAT,
        # A plan that needs nothing of the newer version stays open to older releases.
        "schema": JSON_SCHEMA if any(plan.records.chains for plan in plans.values()) else 1,
        "target": target,
        "total": sum(plan.total for plan in plans.values()),
        "pools": [_pool(name, plan) for name, plan in plans.items()],
    }
    json.dump(document, file, indent=1, ensure_ascii=False)
    file.write("\n")


def _pool(name: str, plan: Plan) -> dict[str, object]:
    plan, taken = plan_of_rows(plan)
    records = plan.records
    entry: dict[str, object] = {
        "name": name,
        "strategy": plan.strategy,
        "total": plan.total,
        "lower_bound": plan.lower_bound,
        "optimal": plan.optimal,
        "precision": records.precision,
    }
    if isinstance(plan, OffsetPlan) and plan.granule != 1:
        entry["granule"] = plan.granule
    if len(records.overlaps):
        entry["overlaps"] = records.overlaps.tolist()
    if records.dependents is not None:
        entry["dependents"] = [list(map(int, dependent)) for dependent in records.dependents]
    placement, places = ("offset", plan.offsets) if isinstance(plan, OffsetPlan) else ("object", plan.object_ids)
    rows = list(_rows(plan, placement, places.tolist()))
    for row, source in zip(rows, taken, strict=False):
        if source is not None:
            row["takes_over"] = source
    return entry | {"placement": placement, "records": rows}


def _rows(plan: Plan, placement: str, places: list[int]) -> Iterator[dict[str, object]]:
    records = plan.records
    columns = (records.first, records.last, records.sizes, records.alignment, records.pinned)
    for index, (first, last, size, alignment, pinned) in enumerate(
        zip(*(column.tolist() for column in columns), strict=True)
    ):
        row = {"id": records.name(index), "first": first, "last": last, "size": size, placement: places[index]}
        if alignment != 1:
            row["alignment"] = alignment
        if pinned != UNPINNED:
            row["pinned"] = pinned
        if records.layouts:
            row["layout"] = asdict(records.layouts[index])
        yield row
