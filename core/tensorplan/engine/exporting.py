"""Write plans to files, whole or not at all, and never over the input."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from tensorplan._support.errors import ExportError, InvalidPlanError
from tensorplan._support.files import replacing, replacing_bytes
from tensorplan._support.progress import Monitor
from tensorplan.check import check
from tensorplan.problem.judged import as_loaded, deployments_of
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import DEFAULT_TARGET, Problem
from tensorplan.problem.records import SizeKind
from tensorplan.runtimes.protocol import Checked
from tensorplan.targets import TARGETS, find_target, target_of
from tensorplan.targets.base import Shipment, backend_of

_PLAN_SUFFIXES = (".csv", ".json", ".h")


def write_plans(plans: Mapping[str, Plan], path: Path, problem: Problem | None, monitor: Monitor) -> Checked:
    """Return what the user should know about the file, and where its values were compared, if they were."""
    from tensorplan.formats.records.plan_csv_writer import losses, write_csv
    from tensorplan.formats.records.plan_header_writer import write_header
    from tensorplan.formats.records.plan_json_writer import write_json

    target = target_of(problem.target) if problem else find_target()
    suffix, inputs = path.suffix.lower(), problem.input_files if problem else ()
    _require_writable(plans, path)
    if suffix == ".json":
        with replacing(path, inputs=inputs) as file:
            write_json(file, plans, problem.target if problem else target.name)
        return Checked(None, ())
    if suffix == ".csv":
        with replacing(path, inputs=inputs) as file:
            write_csv(file, {pool: backend_of(target).for_table(plan) for pool, plan in plans.items()})
        return Checked(None, tuple(losses(plans)))
    if suffix == ".h" and not _has_runtime(problem):
        if any(plan.records.kind is not SizeKind.BYTES for plan in plans.values()):
            raise ExportError(f"{path}: a header of offsets needs sizes in bytes. Write .csv or .json.")
        with replacing(path, inputs=inputs) as file:
            write_header(file, plans, path.stem)
        return Checked(None, ())
    if problem is None or problem._model is None or suffix not in target.exports or len(plans) != len(problem.pools):
        owner = next(target for target in TARGETS.values() if suffix in target.exports)
        model = "a model" if len(owner.formats) > 1 else f"a {owner.formats[0]} file"
        raise ExportError(f"{path}: a {suffix} file is for {owner.title}. Plan {model} with --target {owner.name}.")
    if problem.obstacles:
        cause = f"{target.title} cannot run the model. {problem.obstacles[0].message}"
        raise ExportError(f"{path}: it was not written, since {cause}")
    shipment = Shipment(as_loaded(problem), plans, deployments_of(problem))
    monitor.raise_if_cancelled()
    with ExitStack() as drafts:  # several files replace their old ones only once all are written
        binary = drafts.enter_context(replacing_bytes(path, inputs=inputs))
        try:
            files, notices = backend_of(target).export(shipment, path, monitor)
            runtimes, remarks = backend_of(target).compare_values(shipment.problem, files[path], monitor)
        except (ExportError, InvalidPlanError) as error:
            raise type(error)(f"{path}: {error}") from None
        for name, content in files.items():
            (binary if name == path else drafts.enter_context(replacing_bytes(name, inputs=inputs))).write(content)
    return Checked(runtimes, (*notices, *remarks))


def _has_runtime(problem: Problem | None) -> bool:
    """Say whether the plans are for a stock runtime, which cannot take a bare table of offsets."""
    return problem is not None and problem._model is not None and problem.target != DEFAULT_TARGET


def _require_writable(plans: Mapping[str, Plan], path: Path) -> None:
    if path.suffix.lower() not in (
        *_PLAN_SUFFIXES,
        *(suffix for target in TARGETS.values() for suffix in target.exports),
    ):
        own = (
            f"for the {target.name} target {' or '.join(target.exports)}"
            for target in TARGETS.values()
            if target.exports
        )
        formats = ", or ".join([" or ".join(_PLAN_SUFFIXES), *own])
        raise ExportError(f"{path}: its name does not tell the format. End it in {formats}.")
    if not plans:
        raise ExportError(f"{path}: nothing was planned, so there is no plan to write.")
    for plan in plans.values():
        if faults := check(plan):
            raise InvalidPlanError(f"{path}: the plan is invalid, and was not written. {faults[0].message}")
