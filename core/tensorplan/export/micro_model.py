"""A plan written into the model, for an unmodified TFLite Micro. Where that is installed, the result is run first."""

from collections.abc import Iterator

from tensorplan.check import check
from tensorplan.errors import ExportError, InvalidPlanError
from tensorplan.files import reading
from tensorplan.plans import Plan
from tensorplan.problem import Problem
from tensorplan.progress import Progress, Watcher
from tensorplan.readers.tflite import read_tflite
from tensorplan.targets.micro import estimate, runtime
from tensorplan.targets.micro.model_file import with_plan
from tensorplan.targets.micro.offline_plan import MAX_HEAD, Offsets
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import Schedule
from tensorplan.targets.micro.target import lower
from tensorplan.units import counted

_RUNS = 8
_TIMEOUT = 120.0
_PLAN, _STOCK, _EARLIER = "the plan", "the stock layout", "the model's earlier plan"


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
    layouts = {_PLAN: _audited(plan, schedule, head), _STOCK: head.stock_offsets}
    if (earlier := head.pool.given) and not check(earlier) and head.carried and not head.pins:
        layouts[_EARLIER] = head.carried
    models = {name: with_plan(original, offsets) for name, offsets in layouts.items()}
    if not runtime.is_installed():
        chosen, notices = _untried(plan, schedule, head, f"{runtime.INSTALL_ADVICE} to have it run first.")
    else:
        watcher.report(Progress("Running the model in TFLite Micro, with the plan and without"))
        # The first is the reference, so that a crash is blamed on the plan only if the model runs without it.
        reference = models[_STOCK] if earlier or problem.faults else original
        with runtime.started() as child:
            variants = [reference, *models.values()]
            first, *others = runtime.try_models(
                child, variants, schedule, runs=_RUNS, timeout=_TIMEOUT, watcher=watcher
            )
        if isinstance(first, str):
            chosen, notices = _untried(plan, schedule, head, f"The installed one cannot run the original ({first}).")
        else:
            chosen, notices = _smallest(first, dict(zip(models, others, strict=True)))
    return models[chosen], (*notices, *_cautions(schedule, chosen))


def _audited(plan: Plan, schedule: Schedule, head: HeadPool) -> Offsets:
    """The offsets as they will be written, checked against the model and not against the plan's own records."""
    offsets = head.offsets(plan)
    if plan.total > MAX_HEAD:
        raise ExportError(f"the plan needs {plan.total:,} bytes, but TFLite Micro's offsets end at 2 GiB.")
    for usage, pin in head.pins.items():
        if offsets[usage.number] != pin:
            raise InvalidPlanError(f"the plan moves {usage.name!r}, which the model fixes at offset {pin:,}.")
    written = HeadPool(schedule, offsets, overlap=True).pool.given
    if written and (faults := check(written)):
        raise InvalidPlanError(f"the plan is invalid for this model, and was not written. {faults[0].message}")
    return offsets


def _smallest(reference: runtime.Trial, results: dict[str, runtime.Trial | str]) -> tuple[str, list[str]]:
    """A plan is made without the kernels' scratch buffers, so it can leave them worse gaps than the runtime does."""
    ours = results[_PLAN]
    if isinstance(ours, str) or not ours.agrees_with(reference):
        cause = ours if isinstance(ours, str) else "its outputs differ from the original's"
        raise InvalidPlanError(f"the plan failed in TFLite Micro ({cause}), and was not written. Try without overlap.")
    trials = {name: each for name, each in results.items() if not isinstance(each, str) and each.agrees_with(reference)}
    chosen = min(trials, key=lambda name: (trials[name].head, trials[name].arena))
    best = trials[chosen]
    inputs = counted(min(len(best.outputs), len(reference.outputs)), "random input")
    notices = [
        f"In this host's TFLite Micro the outputs are identical on {inputs}. The head is {best.head:,} bytes "
        f"(stock {reference.head:,}), and the whole arena {best.arena:,} (stock {reference.arena:,})."
    ]
    if chosen != _PLAN:
        cause = f"with the plan, the real head would be {ours.head:,} bytes and not {best.head:,}"
        notices.insert(0, f"The model was written with {chosen}: {cause}.")
    return chosen, notices


def _untried(plan: Plan, schedule: Schedule, head: HeadPool, reason: str) -> tuple[str, list[str]]:
    notices = [f"The model was not run in TFLite Micro. {reason}"]
    saving = head.stock_total - plan.total
    if not head.pins and saving < estimate.scratch(schedule):
        cause = "the plan saves too little to be sure that the real head would not grow"
        return _STOCK, [f"The model was written with {_STOCK}: {cause}.", *notices]
    if not head.pins and schedule.has_custom_operators:
        notices.append("If its custom operators ask for scratch, the real head can be larger than the stock one.")
    return _PLAN, notices


def _cautions(schedule: Schedule, chosen: str) -> Iterator[str]:
    if chosen != _STOCK and len(schedule.graph.subgraphs) > 1:
        yield "Older releases of TFLite Micro misread a plan for several subgraphs. Compare the outputs on the device."
