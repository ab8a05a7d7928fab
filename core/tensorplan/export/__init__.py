"""Write plans to files, whole or not at all, and never over the input."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tensorplan.check import check
from tensorplan.errors import ExportError, InvalidPlanError
from tensorplan.export.plan_csv import write_csv
from tensorplan.export.plan_json import write_json
from tensorplan.plans import Plan, Plans, by_pool
from tensorplan.problem import DEFAULT_TARGET, Problem

_WRITERS: dict[str, Callable[[TextIO, Mapping[str, Plan], str], None]] = {
    ".csv": lambda file, plans, _target: write_csv(file, plans),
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
    for plan in plans.values():
        if faults := check(plan):
            raise InvalidPlanError(f"{path}: the plan is invalid, and was not written. {faults[0].message}")
    source = problem.source if problem else None
    try:
        if source and source.exists() and path.exists() and path.samefile(source):
            raise ExportError(f"{path}: this is the input file. Choose another name for the plan.")
        with _replacing(path) as file:
            write(file, plans, problem.target if problem else DEFAULT_TARGET)
    except OSError as error:
        raise ExportError(f"{path}: it cannot be written: {error.strerror}. Choose another place.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    path = Path(os.path.realpath(path))  # a link stays a link; `resolve` raises RuntimeError on a loop
    draft = path.with_name(f".tensorplan-{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("x", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
