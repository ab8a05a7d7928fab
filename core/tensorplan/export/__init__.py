"""Write plans to files, whole or not at all, and never over the input."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event
from typing import TextIO

from tensorplan.check import check
from tensorplan.errors import ExportError, InvalidPlanError
from tensorplan.export.plan_csv import losses, write_csv
from tensorplan.export.plan_json import write_json
from tensorplan.files import replacing, replacing_bytes
from tensorplan.plans import Plan, Plans, by_pool
from tensorplan.problem import DEFAULT_TARGET, Problem
from tensorplan.progress import ProgressCallback, Watcher

_WRITERS: dict[str, Callable[[TextIO, Mapping[str, Plan], str], None]] = {
    ".csv": write_csv,
    ".json": write_json,
}
_FOR_MICRO = (".tflite", ".h")


def export(
    plans: Plans,
    path: str | os.PathLike[str],
    *,
    problem: Problem | None = None,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
) -> tuple[str, ...]:
    """Write a valid plan, or one for each pool, and return what the user should know about the file.

    The suffix picks the format: .csv, .json or, for a model that was loaded for the micro target, .tflite (the model
    with the plan in it) or .h. `problem` is where the plans came from. Its file is never written over.
    """
    path, plans = Path(path), by_pool(plans)
    suffix, source = path.suffix.lower(), problem.source if problem else None
    if suffix not in (*_WRITERS, *_FOR_MICRO):
        formats = f"{' or '.join(_WRITERS)}, or for the micro target {' or '.join(_FOR_MICRO)}"
        raise ExportError(f"{path}: its name does not tell the format. End it in {formats}.")
    if not plans:
        raise ExportError(f"{path}: nothing was planned, so there is no plan to write.")
    for plan in plans.values():
        if faults := check(plan):
            raise InvalidPlanError(f"{path}: the plan is invalid, and was not written. {faults[0].message}")
    if suffix in _WRITERS:
        with replacing(path, source=source) as file:
            _WRITERS[suffix](file, plans, problem.target if problem else DEFAULT_TARGET)
        return tuple(losses(plans)) if suffix == ".csv" else ()
    if problem is None or len(plans) != 1 or not any(pool.takes_any_plan for pool in problem.pools):
        raise ExportError(f"{path}: a {suffix} file is for TFLite Micro. Plan a model with --target micro.")
    with replacing_bytes(path, source=source) as binary:
        content, notices = _for_micro(next(iter(plans.values())), path, problem, Watcher(progress, cancel))
        binary.write(content)
    return notices


def _for_micro(plan: Plan, path: Path, problem: Problem, watcher: Watcher) -> tuple[bytes, tuple[str, ...]]:
    watcher.raise_if_cancelled()
    from tensorplan.export.micro_model import planned_model  # the schema and the planner are slow to import
    from tensorplan.export.plan_header import measured_header

    try:
        if path.suffix.lower() == ".tflite":
            return planned_model(plan, problem, watcher)
        return measured_header(plan, problem, path.stem, watcher)
    except (ExportError, InvalidPlanError) as error:
        raise type(error)(f"{path}: {error}") from None
