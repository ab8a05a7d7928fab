"""A plan written into the model, for an unmodified TFLite Micro. Where that is installed, the result is run first."""

from collections.abc import Iterator

from tensorplan.check import check
from tensorplan.errors import ExportError, InvalidPlanError
from tensorplan.files import reading
from tensorplan.plans import Plan
from tensorplan.problem import Problem
from tensorplan.progress import Progress, Watcher
from tensorplan.readers.tflite import read_tflite
from tensorplan.targets.micro import runtime
from tensorplan.targets.micro.layouts import PLAN, ROOMIER, STOCK, layouts, smallest_by_estimate
from tensorplan.targets.micro.model_file import has_outside_data, with_plan
from tensorplan.targets.micro.offline_plan import MAX_HEAD, Offsets
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import Schedule
from tensorplan.targets.micro.target import lower
from tensorplan.units import counted

_RUNS = 8
_TIMEOUT = 120.0


def planned_model(plan: Plan, problem: Problem, watcher: Watcher) -> tuple[bytes, tuple[str, ...]]:
    """The new file's content, and what the user should know about it."""
    source = problem.source
    if source is None or source.suffix.lower() != ".tflite":
        raise ExportError("a plan can be written only into a .tflite model. Convert the model, or write .h or .json.")
    with reading(source):
        original, (schedule, head, _) = source.read_bytes(), lower(read_tflite(source), overlap=False)
    if head.pool.to_place != problem.pools[0].to_place:
        raise ExportError(
            f"the plan is not for the tensors in {source.name}. TFLite Micro runs the first subgraph at the stored "
            "shapes, so load the file again without choosing others."
        )
    if plan.total > MAX_HEAD:
        raise ExportError(f"the plan needs {plan.total:,} bytes, but TFLite Micro's offsets end at 2 GiB.")
    choices = layouts(plan, schedule, head, watcher)
    for name in choices.keys() & {PLAN, ROOMIER}:
        _audit(choices[name], schedule, head)
    models = {name: with_plan(original, offsets) for name, offsets in choices.items()}
    if not runtime.is_installed():
        chosen, notices = _untried(choices, schedule, head, f"{runtime.INSTALL_ADVICE} to have it run first.")
    else:
        watcher.report(Progress("Running the model in TFLite Micro, with the plan and without"))
        # The first is the reference, so that a crash is blamed on the plan only if the model runs without it.
        is_sound = not (head.carried or problem.faults or has_outside_data(original))
        reference = original if is_sound else with_plan(original, head.stock_offsets)
        with runtime.started() as child:
            variants = [reference, *models.values()]
            first, *others = runtime.try_models(
                child, variants, schedule, runs=_RUNS, timeout=_TIMEOUT, watcher=watcher
            )
        if isinstance(first, str):
            chosen, notices = _untried(choices, schedule, head, f"The installed one cannot run the original ({first}).")
        else:
            chosen, notices = _smallest(first, dict(zip(models, others, strict=True)))
    return models[chosen], (*notices, *_cautions(schedule, chosen))


def _audit(offsets: Offsets, schedule: Schedule, head: HeadPool) -> None:
    """Check the offsets as they will be written, against the model and not against the plan's own records."""
    for usage, pin in head.pins.items():
        if offsets[usage.number] != pin:
            raise InvalidPlanError(f"the plan moves {usage.name!r}, which the model fixes at offset {pin:,}.")
    written = HeadPool(schedule, offsets, overlap=True).pool.given
    if written and (faults := check(written)):
        raise InvalidPlanError(f"the plan is invalid for this model, and was not written. {faults[0].message}")


def _smallest(reference: runtime.Trial, results: runtime.Results) -> tuple[str, list[str]]:
    ours = results[PLAN]
    if isinstance(ours, str) or not ours.agrees_with(reference):
        cause = ours if isinstance(ours, str) else "its outputs differ from the original's"
        raise InvalidPlanError(f"the plan failed in TFLite Micro ({cause}), and was not written. Try without overlap.")
    trials = {name: each for name, each in results.items() if not isinstance(each, str) and each.agrees_with(reference)}
    chosen, best = runtime.smallest(trials) or (PLAN, ours)
    inputs = counted(min(len(best.outputs), len(reference.outputs)), "random input")
    notices = [
        f"In this host's TFLite Micro the outputs are identical on {inputs}. The head is {best.head:,} bytes "
        f"(stock {reference.head:,}), and the whole arena {best.arena:,} (stock {reference.arena:,})."
    ]
    if chosen != PLAN:
        cause = f"with the plan, the real head would be {ours.head:,} bytes and not {best.head:,}"
        notices.insert(0, f"The model was written with {chosen}: {cause}.")
    return chosen, notices


def _untried(choices: dict[str, Offsets], schedule: Schedule, head: HeadPool, reason: str) -> tuple[str, list[str]]:
    chosen, nbytes = smallest_by_estimate(choices, schedule)
    notices = [f"The model was not run in TFLite Micro. {reason}"]
    if chosen != PLAN:
        cause = f"its head is estimated at {nbytes:,} bytes, and the plan's would be no smaller"
        notices.insert(0, f"The model was written with {chosen}: {cause}.")
    if chosen != STOCK and not head.pins and schedule.has_custom_operators:
        notices.append("If its custom operators ask for scratch, the real head can be larger than the stock one.")
    return chosen, notices


def _cautions(schedule: Schedule, chosen: str) -> Iterator[str]:
    if chosen != STOCK and len(schedule.graph.subgraphs) > 1:
        yield "Older releases of TFLite Micro misread a plan for several subgraphs. Compare the outputs on the device."
