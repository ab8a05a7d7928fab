"""Prove that plans fit: check the limits, allocate every byte on a device, and replay the tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Literal

from tensorplan.check import MAX_FAULTS, check
from tensorplan.child import DEFAULT_TIMEOUT
from tensorplan.comparison import Comparison, Finding
from tensorplan.device.discovery import find_device
from tensorplan.device.driver import ask_driver
from tensorplan.device.limits import broken_limits, lack_of_memory
from tensorplan.device.messages import Replay, Replayed
from tensorplan.errors import DeviceError
from tensorplan.plans import Plan, Plans, by_pool
from tensorplan.problem import OtherMemory, Problem
from tensorplan.profile import Device
from tensorplan.progress import Progress, ProgressCallback, Watcher
from tensorplan.units import format_bytes

_Answer = Literal["fits", "does-not-fit", "invalid-plan", "unknown"]


@dataclass(frozen=True)
class Verdict:
    """What `verify` found. "fits" means that every byte was written and read back on `ran_on`."""

    verdict: _Answer
    findings: tuple[Finding, ...] = ()
    stage: Literal["limits", "commit", "replay"] = "limits"  # the last one that gave a result
    ran_on: str | None = None
    emulated: bool = False  # the limits were those of another device
    bytes_written: int = 0  # by the commit and the replay together
    notes: tuple[str, ...] = ()

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(finding.message for finding in self.findings)


def verify(
    plans: Plans | Comparison,
    *,
    problem: Problem | None = None,
    device: Device | str | None = None,
    budget: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
) -> Verdict:
    """Allocate plans in a child process, and replay them whether they are valid or not.

    Args:
        plans: a plan, one for each pool, or a comparison, which stands for its deployable plans and its problem.
        problem: where the plans came from. Its weights are held beside them, and its device is the default.
        device: a Device, or a name for `find_device`; by default the best live one. A profile lends its limits
            to a run on the best live device, which is called emulated.
        budget: bytes that the plans and what is held beside them may not pass.
        timeout: seconds of silence after which the driver counts as hung.
    """
    if isinstance(plans, Comparison):
        problem, plans = problem or plans.problem, plans.deployable
    problem = problem or Problem(())
    coverage = problem.delegation and problem.delegation.coverage
    if coverage and not plans:
        return Verdict("unknown", (Finding(coverage),))
    trial = _Trial(by_pool(plans), problem.beside, budget, timeout, Watcher(progress, cancel))
    verdict = trial.run(device or problem.device)
    return replace(verdict, notes=(coverage, *verdict.notes)) if coverage else verdict


@dataclass(frozen=True)
class _Trial:
    plans: Mapping[str, Plan]
    beside: Sequence[OtherMemory]
    budget: int | None
    timeout: float
    watcher: Watcher

    def run(self, device: Device | str | None) -> Verdict:
        self.watcher.report(Progress("Checking the plan and the limits"))
        faults = tuple(
            Finding(fault.message, pool, fault.records[0]) for pool, plan in self.plans.items() for fault in check(plan)
        )
        try:
            verdict = self._limits_then_device(self._find(device) if isinstance(device, str) else device)
        except DeviceError as error:
            verdict = Verdict("unknown", (Finding(str(error)),))
        if faults:
            return replace(verdict, verdict="invalid-plan", findings=faults + verdict.findings)
        if verdict.verdict == "invalid-plan":
            blame = Finding("The plan is valid, so the device or its driver is at fault.")
            return replace(verdict, verdict="unknown", findings=(*verdict.findings, blame))
        return verdict

    def _find(self, name: str | None) -> Device:
        return find_device(name, timeout=self.timeout, cancel=self.watcher.cancel)

    def _limits_then_device(self, named: Device | None) -> Verdict:
        if findings := tuple(broken_limits(self.plans, self.beside, named, self.budget)):
            return Verdict("does-not-fit", findings)
        if named is not None:
            return self._replay(named) if named.is_live else self._emulate()
        # The plan was not made for this device, so its alignment and its choice of pixels are not held against it.
        live = self._find(None)
        lenient = replace(live, base_alignment=1, image_channels=(1, 2, 3, 4))
        findings = tuple(broken_limits(self.plans, self.beside, lenient, None))
        return Verdict("does-not-fit", findings) if findings else self._replay(live)

    def _emulate(self) -> Verdict:
        stand_in = self._find(None)
        findings = tuple(lack_of_memory(self.plans, self.beside, stand_in))
        verdict = Verdict("does-not-fit", findings) if findings else self._replay(stand_in)
        if verdict.verdict == "does-not-fit":
            excuse = f"The plan is within the profile's limits, but {stand_in.name} has no room to emulate it."
            verdict = replace(verdict, verdict="unknown", findings=(Finding(excuse), *verdict.findings))
        return replace(verdict, emulated=True)

    def _replay(self, device: Device) -> Verdict:
        try:
            result: Replayed = ask_driver(Replay(device, dict(self.plans), self.beside), self.timeout, self.watcher)
        except DeviceError as error:
            return Verdict("unknown", (Finding(str(error)),), ran_on=device.name)
        ran = Verdict("fits", stage="replay", ran_on=device.name, bytes_written=result.bytes_written)
        if result.out_of_memory:
            return replace(ran, verdict="does-not-fit", stage="commit", findings=(Finding(result.out_of_memory),))
        held = [f"{format_bytes(each.nbytes or 0)} of {each.name}" for each in self.beside if each.held]
        ran = replace(ran, notes=(*result.notes, *(f"Held beside the plan: {each}." for each in held)))
        findings = tuple(
            Finding(f"On the device, {victim.name!r} was overwritten while it was alive.", victim.pool, victim.record)
            for victim in result.damaged[:MAX_FAULTS]
        )
        return replace(ran, verdict="invalid-plan", findings=findings) if findings else ran
