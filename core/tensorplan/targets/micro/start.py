"""Start a planned model in the real TFLite Micro, in just the arena that was judged, and run it."""

from tensorplan._support.progress import Monitor, Progress
from tensorplan._support.units import counted
from tensorplan.formats.tflite.offline_plan import MAX_HEAD, Offsets
from tensorplan.graph.model import as_bytes
from tensorplan.problem.deployment import Deployment
from tensorplan.problem.problem import Problem
from tensorplan.runtimes.protocol import Failure
from tensorplan.runtimes.runtime import Micro
from tensorplan.runtimes.values import DisagreementError
from tensorplan.targets.base import Shipment, Start
from tensorplan.targets.micro.arena_size import arena_size
from tensorplan.targets.micro.deployment import MicroDeployer
from tensorplan.targets.micro.host_runtime import compare_layouts, in_words, measured_arena
from tensorplan.targets.micro.kernels import HOST_BUILD
from tensorplan.targets.micro.lowering import MicroLowering, lowering_of
from tensorplan.targets.micro.model_export import faults_of
from tensorplan.targets.micro.options import TAIL_BUDGET
from tensorplan.targets.micro.schedule import Schedule

_RUNTIME = "TFLite Micro on this machine"
_WORKED_OUT = "The plan is valid and its arena was worked out, but it could not be started"


def start(shipment: Shipment, monitor: Monitor) -> Start:
    problem, plans, deployments = shipment
    lowering, as_is = lowering_of(problem), deployments and deployments.as_is
    with MicroDeployer(problem, monitor) as deployer:
        if problem.as_is and as_is and as_is.is_of(plans):
            deployment, offsets = deployer.deploy_as_is(plans), lowering.head.carried or lowering.head.stock_offsets
        else:
            deployment = planned = deployer.for_export(shipment, "")
            offsets = planned.layouts[0].choice.offsets
        judged = deployment.with_weights_counted() if problem.count_weights else deployment
        if obstacle := _obstacle(lowering, deployment, offsets):
            return Start(judged, None, problem=f"{_WORKED_OUT}: {obstacle}")
        monitor.report(Progress("Starting the model in TFLite Micro"))
        return _run(deployer.runtime, problem, lowering, deployment, offsets, monitor)._replace(deployment=judged)


def _obstacle(lowering: MicroLowering, deployment: Deployment, offsets: Offsets) -> str | None:
    schedule = lowering.schedule
    if not schedule.is_deployable:
        return "TFLite Micro runs only the first subgraph of a .tflite model. Convert the model."
    if deployment.planned_bytes > MAX_HEAD:
        return "TFLite Micro counts in 32 bits."
    if not Micro.is_installed():
        return f"TFLite Micro is not here. {Micro.INSTALL_ADVICE}, or start it on your board."
    if schedule.build != HOST_BUILD and faults_of(offsets, _on_host(lowering)):
        return f"its overlaps hold only for {schedule.build.library.title}. Start it on your board."
    return None


def _on_host(lowering: MicroLowering) -> Schedule:
    return Schedule(lowering.schedule.stored, HOST_BUILD, lowering.head.carried)


def _run(
    runtime: Micro,
    problem: Problem,
    lowering: MicroLowering,
    deployment: Deployment,
    offsets: Offsets,
    monitor: Monitor,
) -> Start:
    assert problem._model is not None
    original, graph = as_bytes(problem._model.content), lowering.schedule.stored
    is_emulated = lowering.schedule.build != HOST_BUILD or lowering.options[TAIL_BUDGET] is not None
    in_arena = sum(part.nbytes or 0 for part in deployment.beside if part.held and not part.weights)
    arena = arena_size(_on_host(lowering), offsets).total if is_emulated else deployment.planned_bytes + in_arena
    stock = lowering.model(original, lowering.head.stock_offsets)
    model, tried = lowering.model(original, offsets), Start(deployment, _RUNTIME, is_emulated=is_emulated)
    try:
        agreement = compare_layouts(runtime, stock, model, graph, monitor, arena)
    except DisagreementError as error:
        if error.failure is None:
            problem_text = "With the plan, its outputs differ from the stock layout's."
            return tried._replace(verdict="invalid-plan", problem=problem_text)
        roomy = measured_arena(runtime, model, graph, monitor)
        if isinstance(roomy, Failure) or is_emulated:
            return tried._replace(problem=f"It failed with the plan ({error.cause}). Start it on your board.")
        shortage = f"It does not start in {arena:,} bytes, and needs {roomy.total:,}."
        return tried._replace(verdict="does-not-fit", problem=shortage)
    if not agreement.inferences:
        return Start(deployment, None, problem=f"{_WORKED_OUT} ({agreement.obstacles[0]}). Start it on your board.")
    notes = [f"It started in an arena of {counted(arena, 'byte')}. Against the stock layout, {in_words(agreement)}."]
    if is_emulated:
        notes.append(
            f"That is this host's arena for the same plan. The {deployment.needed:,} bytes for "
            f"{lowering.schedule.build.title} were worked out, so start it on your board too."
        )
    return tried._replace(verdict="fits", notes=tuple(notes))
