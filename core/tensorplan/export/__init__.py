"""Write plans to files, whole or not at all, and never over the input."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TextIO

from tensorplan.check import check
from tensorplan.errors import ExportError, InvalidPlanError
from tensorplan.export.plan_csv import write_csv
from tensorplan.export.plan_json import write_json
from tensorplan.files import replacing
from tensorplan.plans import Plan, Plans, by_pool
from tensorplan.problem import DEFAULT_TARGET, Problem

_WRITERS: dict[str, Callable[[TextIO, Mapping[str, Plan], str], None]] = {
    ".csv": write_csv,
    ".json": write_json,
}


def export(plans: Plans, path: str | os.PathLike[str], *, problem: Problem | None = None) -> None:
    """Write a valid plan, or one for each pool, as .csv or .json.

    `problem` is where the plans came from. Its target is recorded, and its file is never written over.
    """
    path, plans = Path(path), by_pool(plans)
    write = _WRITERS.get(path.suffix.lower())
    if write is None:
        raise ExportError(f"{path}: its name does not tell the format. End it in {' or '.join(_WRITERS)}.")
    if not plans:
        raise ExportError(f"{path}: nothing was planned, so there is no plan to write.")
    for plan in plans.values():
        if faults := check(plan):
            raise InvalidPlanError(f"{path}: the plan is invalid, and was not written. {faults[0].message}")
    with replacing(path, source=problem.source if problem else None) as file:
        write(file, plans, problem.target if problem else DEFAULT_TARGET)
