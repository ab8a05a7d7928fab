"""Prove that plans fit, on an OpenCL device or in the runtime itself."""

from dataclasses import replace
from threading import Event

from tensorplan._support.child import DEFAULT_TIMEOUT
from tensorplan._support.errors import DeviceError, InputError
from tensorplan._support.progress import Monitor, ProgressCallback
from tensorplan._support.units import given_bytes
from tensorplan.api.arguments import checked
from tensorplan.device.verification import Verdict, Verification
from tensorplan.planning.comparison import Comparison
from tensorplan.planning.verdict import doubts_about
from tensorplan.problem.deployment import Deployment
from tensorplan.problem.device import Device
from tensorplan.problem.judged import as_loaded, deployments_of
from tensorplan.problem.long_names import with_labels
from tensorplan.problem.notices import Finding
from tensorplan.problem.plans import Plans, by_pool
from tensorplan.problem.problem import Problem
from tensorplan.targets import target_of
from tensorplan.targets.base import Shipment, backend_of


@checked()
def verify(
    plans: Plans | Comparison,
    *,
    problem: Problem | None = None,
    device: Device | str | None = None,
    run_on: Device | str | None = None,
    budget: int | str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
) -> Verdict:
    """Allocate plans on an OpenCL device, and replay them whether they are valid or not.

    A model for TFLite Micro, LiteRT or XNNPACK is instead started in that runtime, with the memory that was judged.
    One for CompiledModel is replayed, and also run in the real accelerator if this machine has a Vulkan device.

    Args:
        plans: a plan, one for each pool, or a comparison, which stands for its deployable plans and its problem.
        problem: where the plans came from. Its weights are held beside them, and its device is the default.
        device: a Device, or a name for `find_device`; by default the best live one. A profile lends its limits
            to a run on a live device, which is called emulated.
        run_on: where to replay: a live device, or "ssh://[USER@]HOST[:PORT]" for another machine's best.
        budget: bytes that the plans and what is held beside them may not pass.
        timeout: seconds of silence after which the driver counts as hung.
    """
    budget = given_bytes(budget)
    if isinstance(plans, Comparison):
        problem, plans = problem or plans.problem, plans.deployable
    problem = problem or Problem(())
    coverage = problem.delegation and problem.delegation.coverage
    if problem.obstacles:
        return Verdict("cannot-run", with_labels(problem.obstacles, problem))
    if coverage and not plans:
        return Verdict("unknown", (Finding(coverage),))
    budget = problem.budget if budget is None else budget
    if isinstance(run_on, Device) and not run_on.is_live:
        raise InputError(f"{run_on.name} is a profile, and nothing can run on it. Name a live device.")
    deployment, target = Deployment.of(by_pool(plans), problem.beside), target_of(problem.target)
    verification, device = (
        Verification(deployment, budget, timeout, Monitor(progress, cancel), run_on),
        device or problem.device,
    )
    shipment = Shipment(as_loaded(problem), deployment.plans, deployments_of(problem))
    if problem._model is not None and backend_of(target).can_start(shipment):
        verdict = _started(verification, shipment, device)
    else:
        verdict = verification.run(device)
        if target.replay_caveat and verdict.stage != "limits":
            verdict = replace(verdict, notes=(target.replay_caveat, *verdict.notes))
        if problem._model is not None and backend_of(target).starts_after_replay:
            verdict = _also_started(verdict, verification, shipment, device)
    doubts = doubts_about(problem)
    is_what_if = problem.delegation is not None and problem.delegation.whole_graph
    if doubts and is_what_if:  # a what-if is about its plan, and is not a model that anyone ships
        verdict = replace(verdict, notes=(*verdict.notes, *(finding.message for finding in doubts)))
    elif doubts and verdict.verdict == "fits":
        verdict = replace(verdict, verdict="unknown", findings=doubts)
    verdict = replace(verdict, findings=with_labels(verdict.findings, problem))
    return replace(verdict, notes=(coverage, *verdict.notes)) if coverage else verdict


def find_accelerator() -> str:
    """Return the name of the Vulkan device on which `verify` and `fit` run CompiledModel's real GPU accelerator.

    Raises:
        DeviceError: there is none. The message says how to get one.
    """
    from tensorplan.runtimes.litert_gpu import NO_DEVICE, accelerator

    if (found := accelerator()) is None:
        raise DeviceError(NO_DEVICE)
    return found.device


def _also_started(
    replayed: Verdict, verification: Verification, shipment: Shipment, device: Device | str | None
) -> Verdict:
    """Add the real runtime's word to a replay that found nothing wrong. Either of them can deny that it fits."""
    if replayed.verdict not in ("fits", "unknown"):
        return replayed
    start = backend_of(target_of(shipment.problem.target)).start(shipment, verification.monitor)
    verdict = replace(replayed, notes=(*start.notes, *replayed.notes))
    if start.runtime is None:
        return verdict
    verdict = replace(verdict, ran_on=start.runtime, stage="start", emulated=False)
    if start.deployment.obstacles:
        return replace(verdict, verdict="cannot-run", findings=start.deployment.obstacles)
    if objection := replace(verification, deployment=start.deployment).objection(device):
        return replace(verdict, verdict=objection.verdict, findings=objection.findings)
    if start.problem:
        return replace(verdict, verdict="unknown", findings=(Finding(start.problem), *replayed.findings))
    return replace(replayed, notes=verdict.notes)


def _started(verification: Verification, shipment: Shipment, device: Device | str | None) -> Verdict:
    """Judge the memory that the runtime is really given or takes, and not the plans' estimate."""
    if (early := verification.objection(device)) and early.verdict == "invalid-plan":
        return early
    start = backend_of(target_of(shipment.problem.target)).start(shipment, verification.monitor)
    if start.deployment.obstacles:
        return Verdict("cannot-run", start.deployment.obstacles)
    if objection := replace(verification, deployment=start.deployment).objection(device):
        return objection
    notes = start.notes
    if verification.run_on:
        notes += ("It ran on this machine: only an OpenCL replay can run elsewhere.",)
    findings = (Finding(start.problem),) if start.problem else ()
    if start.runtime is None:
        return Verdict("unknown", findings)
    return Verdict(start.verdict, findings, "start", start.runtime, start.is_emulated, notes=notes)
