"""What the real accelerator says of a model: what it takes, in how much memory, and whether its values are right."""

from dataclasses import replace

from tensorplan._support.progress import Monitor, Progress
from tensorplan._support.units import counted
from tensorplan.graph.model import Model
from tensorplan.problem.delegation import Delegation
from tensorplan.problem.deployment import Deployment
from tensorplan.problem.layout import StorageType
from tensorplan.problem.notices import Finding
from tensorplan.runtimes.litert_gpu import NO_DEVICE, Trial, accelerator, tried
from tensorplan.runtimes.protocol import Cause, Failure
from tensorplan.targets.base import Shipment, Start
from tensorplan.targets.gpu.proof import is_too_slow, run_of, tolerance


def start(shipment: Shipment, monitor: Monitor) -> Start:
    problem, plans, deployments = shipment
    model, delegation, deployment = problem._model, problem.delegation, Deployment.of(plans, problem.beside)
    assert model is not None
    assert delegation is not None
    if delegation.whole_graph:
        return Start(deployment, None)
    if (device := accelerator()) is None:
        return Start(deployment, None, notes=(NO_DEVICE,))
    runtime, runs = f"CompiledModel on {device.device}", not is_too_slow(model, device)
    monitor.report(Progress(f"Running the model in {runtime}"))
    in_buffers = delegation.storage is StorageType.BUFFER
    trial = tried(run_of(model, monitor), delegation.precision, monitor, in_buffers=in_buffers, runs=runs)
    if isinstance(trial, Failure):
        return _failed(trial, deployment, runtime)
    notes = [_account(trial, model, runtime, is_for_a_phone=problem.device is not None)]
    # The file's own plan is the only one that the accelerator takes, and the figures are for its back end.
    if problem.device is None and deployments and deployments.as_is and deployments.as_is.is_of(plans):
        if trial.use.nbytes != deployment.planned_bytes:
            notes.append(f"The plan here has {deployment.planned_bytes:,} bytes. The real figure is the one judged.")
        deployment = replace(deployment, planned_bytes=trial.use.nbytes)
    if trial.use.on_cpu != len(delegation.on_cpu) and len(model.graph.subgraphs) == 1:
        doubt = f"The plan is for other operators than it took: it has {len(delegation.on_cpu):,} on the CPU."
        return Start(deployment, runtime, "unknown", doubt, notes=tuple(notes))
    if trial.error is None:
        notes.append(f"Its values were not compared, since {trial.output or 'this device would take too long'}.")
    elif trial.error <= (most := tolerance(model, delegation.precision)):
        notes.append(
            f"Its outputs match the CPU's in {delegation.precision}: {trial.error:.2%} off, of {most:.1%} allowed."
        )
    else:
        return _with_other_values(Start(deployment, runtime, notes=tuple(notes)), trial, model, delegation, monitor)
    return Start(deployment, runtime, "fits", notes=tuple(notes))


def _failed(failure: Failure, deployment: Deployment, runtime: str) -> Start:
    if failure.is_refusal:
        return Start(replace(deployment, obstacles=(Finding(f"{runtime} refuses it: {failure.message}."),)), runtime)
    if failure.cause in (Cause.NO_KERNEL, Cause.NO_MEMORY):  # an application, or another device, could run it
        return Start(deployment, None, notes=(f"It could not be tried in {runtime}: {failure.message}.",))
    return Start(deployment, runtime, "unknown", f"It failed in {runtime}: {failure.message}.")


def _account(trial: Trial, model: Model, runtime: str, *, is_for_a_phone: bool) -> str:
    use, count = trial.use, len(model.graph.main.operators)
    taken = f"{count - use.on_cpu:,} of {counted(count, 'operator')}" if use.on_cpu else "every operator"
    left = f" It left {use.on_cpu:,} to the CPU, because of {', '.join(use.refused)}." if use.on_cpu else ""
    caveat = " That was its WebGPU back end, and the plan is for the OpenCL one." if is_for_a_phone else ""
    memory = f"{use.nbytes:,} bytes of intermediate tensors"
    return f"In {trial.release}, {runtime} took {taken}, with {memory}.{left}{caveat}"


def _with_other_values(start: Start, trial: Trial, model: Model, delegation: Delegation, monitor: Monitor) -> Start:
    """Tell too little precision from a fault."""
    exact = trial if delegation.precision == "fp32" else tried(run_of(model, monitor), "fp32", monitor)
    if isinstance(exact, Trial) and exact.error is not None and exact.error > tolerance(model, "fp32"):
        finding = Finding(f"{start.runtime} computes other values than the CPU, even in fp32: {_how_far(exact)}.")
        return start._replace(deployment=replace(start.deployment, obstacles=(finding,)))
    advice = "In fp32 they match, so use that or try real inputs" if isinstance(exact, Trial) else "Try fp32"
    return start._replace(problem=f"In fp16 its outputs do not match the CPU's: {_how_far(trial)}. {advice}.")


def _how_far(trial: Trial) -> str:
    assert trial.error is not None
    return f"{trial.output!r} is {'not finite' if trial.error == float('inf') else f'{trial.error:.1%} off'}"
