"""A plan written into the model, for an unmodified TFLite Micro. Where that is installed, the result is run first."""

from collections.abc import Iterator
from typing import NamedTuple

from tensorplan._support.errors import ExportError, InvalidPlanError
from tensorplan._support.files import reading
from tensorplan._support.progress import Monitor, Progress
from tensorplan.check import Fault, check
from tensorplan.formats.tflite.offline_plan import MAX_HEAD, Offsets, decode
from tensorplan.formats.tflite.reader import read_tflite
from tensorplan.graph.model import as_bytes
from tensorplan.problem.problem import Problem
from tensorplan.runtimes.protocol import Failure
from tensorplan.runtimes.runtime import Micro
from tensorplan.runtimes.values import DisagreementError
from tensorplan.targets.base import Shipment
from tensorplan.targets.micro.arrangements import Arrangement, LayoutChoice
from tensorplan.targets.micro.cores import find_board
from tensorplan.targets.micro.deployment import ArenaLayout, MicroDeployer, MicroDeployment
from tensorplan.targets.micro.host_runtime import compare_layouts, in_words, measured_arena
from tensorplan.targets.micro.kernels import HOST_BUILD
from tensorplan.targets.micro.lowering import MicroLowering, lower, lowering_of
from tensorplan.targets.micro.numbering import is_portable
from tensorplan.targets.micro.options import BOARD, TAIL_BUDGET
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import Schedule
from tensorplan.targets.options import OVERLAP


class PlannedModel(NamedTuple):
    content: bytes
    deployment: MicroDeployment
    notices: tuple[str, ...]  # what the user should know about it
    unplanned: bytes  # the model at the same shapes, as it was


def planned_model(shipment: Shipment, suffix: str, monitor: Monitor) -> PlannedModel:
    problem, plans, _ = shipment
    original, stored = _stored_model(problem)
    if (total := sum(plan.total for plan in plans.values())) > MAX_HEAD:
        raise ExportError(f"the plan needs {total:,} bytes, but TFLite Micro's offsets end at 2 GiB.")
    with MicroDeployer(problem, monitor) as deployer:
        deployment = deployer.for_export(shipment, suffix)
        if deployment.obstacles:
            raise ExportError(f"it was not written. {deployment.obstacles[0].message}")
        for candidate, _ in deployment.layouts:
            if candidate.plan is not None:
                _audit(candidate.offsets, stored)
        chosen = deployment.layouts[0].choice
        model = stored.model(original, chosen.offsets)
        monitor.report(Progress("Running the model in TFLite Micro, with the plan and without"))
        notices = [*_replacement(deployment), *_trial(deployer.runtime, original, model, stored, chosen, monitor)]
    return PlannedModel(model, deployment, (*notices, *_about_other_runtimes(model, stored)), original)


def _about_other_runtimes(model: bytes, stored: MicroLowering) -> Iterator[str]:
    graph, board = stored.schedule.stored, stored.options[BOARD]
    if graph.is_for_npu:
        return
    if board and (npu := find_board(board).npu):
        yield (
            f"This file is for the processor. To use the {npu}, give Vela the original. "
            "It would take this plan for its own, and the result would compute wrong values."
        )
    if len(graph.subgraphs) > 1 and not is_portable(written := read_tflite(model), decode(written) or ()):
        yield "Its tensors could not be renumbered, so the Arduino library and Edge Impulse's SDK misread its plan."


def _stored_model(problem: Problem) -> tuple[bytes, MicroLowering]:
    """Return the model's bytes at the planned shapes, and their tensors as the runtime will read them from there."""
    source, model, lowering = problem.source, problem._model, lowering_of(problem)
    own = model if model and model.path == source else None
    if source is None or (own.suffix if own else source.suffix.lower()) != ".tflite":
        raise ExportError("a plan can be written only into a .tflite model. Convert the model, or write .h or .json.")
    with reading(source):
        content = as_bytes(own.content) if own else source.read_bytes()
        original = lowering.model(content, None)
        stored = lower(read_tflite(original), lowering.options.with_values({OVERLAP: False}))
    if stored.head.pool.to_place != problem.pools[0].to_place:
        raise ExportError(
            f"the plan is not for the tensors in {source.name}. TFLite Micro runs the first subgraph, "
            "so load the file again without choosing another."
        )
    return original, stored


def _audit(offsets: Offsets, stored: MicroLowering) -> None:
    """Check the offsets as they will be written, against the model and not against the plan's own records."""
    for usage, pin in stored.head.pins.items():
        if offsets[usage.number] != pin:
            raise InvalidPlanError(f"the plan moves {usage.name!r}, which the model fixes at offset {pin:,}.")
    if faults := faults_of(offsets, stored.schedule):
        raise InvalidPlanError(f"the plan is invalid for this model, and was not written. {faults[0].message}")


def faults_of(offsets: Offsets, schedule: Schedule) -> list[Fault]:
    written = HeadPool(schedule, offsets, overlap=True).pool.given
    return check(written) if written else []


def _replacement(deployment: MicroDeployment) -> Iterator[str]:
    """Say why another layout was written in place of the plan."""
    chosen, ours = deployment.layouts[0], next(filter(_is_the_plan, deployment.layouts))
    if chosen is ours:
        return
    cause = f"with the plan, the head would be {ours.size.head:,} bytes and not {chosen.size.head:,}"
    if ours.size.head <= chosen.size.head and ours.size.total > chosen.size.total:
        cause = f"with the plan, the whole arena would be {ours.size.total:,} bytes and not {chosen.size.total:,}"
    yield f"The model was written with {chosen.choice.arrangement}: {cause}."


def _is_the_plan(layout: ArenaLayout) -> bool:
    return layout.choice.arrangement is Arrangement.PLAN


def _trial(
    runtime: Micro, original: bytes, model: bytes, stored: MicroLowering, chosen: LayoutChoice, monitor: Monitor
) -> Iterator[str]:
    """Run the new model against the original, and say how that went. Raises if their outputs differ."""
    schedule = stored.schedule
    is_for_host = schedule.build == HOST_BUILD
    if not is_for_host and faults_of(chosen.offsets, Schedule(schedule.stored, HOST_BUILD, stored.head.carried)):
        yield f"The plan was not run here, since its overlaps hold only for {schedule.build.library.title}."
        return
    obstacle = f"{Micro.INSTALL_ADVICE} to have it run first."
    if Micro.is_installed():
        stock = original if stored.is_stock else stored.model(original, stored.head.stock_offsets)
        try:
            agreement = compare_layouts(runtime, stock, model, schedule.stored, monitor)
        except DisagreementError as error:
            cause = error.cause if error.failure else "its outputs differ from the original's"
            raise InvalidPlanError(
                f"the plan failed in TFLite Micro ({cause}), and was not written. Try without overlap."
            ) from None
        if agreement.inferences:
            has_own_sizes = is_for_host and stored.options[TAIL_BUDGET] is None
            sizes = _sizes(runtime, stock, model, schedule, monitor) if has_own_sizes else ""
            yield f"In this host's TFLite Micro {in_words(agreement)}.{sizes}"
            return
        obstacle = f"The installed one cannot run the original ({agreement.obstacles[0]})."
    yield f"The model was not run in TFLite Micro. {obstacle}"
    if chosen.arrangement is not Arrangement.STOCK and not stored.head.pins and schedule.unknown_operators:
        yield "If its custom operators ask for scratch, the real head can be larger than the stock one."


def _sizes(runtime: Micro, stock: bytes, model: bytes, schedule: Schedule, monitor: Monitor) -> str:
    before, after = (measured_arena(runtime, content, schedule.stored, monitor) for content in (stock, model))
    if isinstance(before, Failure) or isinstance(after, Failure):
        return ""
    return (
        f" The head is {after.head:,} bytes (stock {before.head:,}), "
        f"and the whole arena {after.total:,} (stock {before.total:,})."
    )
