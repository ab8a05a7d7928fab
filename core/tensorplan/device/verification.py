"""Prove that plans fit: check the limits, allocate every byte on a device, and replay the tasks."""

from dataclasses import dataclass, replace
from typing import Literal

from tensorplan._support.errors import DeviceError
from tensorplan._support.presentable import Presentable
from tensorplan._support.progress import Monitor, Progress
from tensorplan._support.units import format_bytes
from tensorplan.check import MAX_FAULTS, check
from tensorplan.device.discovery import find_device
from tensorplan.device.limits import broken_limits, lack_of_memory, over_budget, over_own_limits
from tensorplan.device.ssh import split_address
from tensorplan.problem.deployment import Deployment
from tensorplan.problem.device import Device
from tensorplan.problem.notices import Finding

_Answer = Literal["fits", "does-not-fit", "invalid-plan", "cannot-run", "unknown"]
_PAGING = "A GPU's driver may page memory out, so this does not prove that all of it was resident at once."


@dataclass(frozen=True, repr=False)
class Verdict(Presentable):
    """What `verify` found.

    "fits" means that every byte was written and read back on `ran_on` or, at the stage "start", that this runtime
    started and ran the model in the memory that was judged.
    """

    verdict: _Answer
    findings: tuple[Finding, ...] = ()
    stage: Literal["limits", "commit", "replay", "start"] = "limits"  # the last one that gave a result
    ran_on: str | None = None
    emulated: bool = False  # the limits were those of another device or core
    bytes_written: int = 0  # by the commit and the replay together
    notes: tuple[str, ...] = ()

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(finding.message for finding in self.findings)


@dataclass(frozen=True)
class Verification:
    """One run of `verify`."""

    deployment: Deployment
    budget: int | None
    timeout: float
    monitor: Monitor
    run_on: Device | str | None = None

    def run(self, device: Device | str | None) -> Verdict:
        self.monitor.report(Progress("Checking the plan and the limits"))
        faults = self._faults()
        try:
            verdict = self._limits_then_device(self._find(device))
        except DeviceError as error:
            verdict = Verdict("unknown", (Finding(str(error)),))
        if faults:
            return replace(verdict, verdict="invalid-plan", findings=faults + verdict.findings)
        if verdict.verdict == "invalid-plan":
            blame = Finding("The plan is valid, so the device or its driver is at fault.")
            return replace(verdict, verdict="unknown", findings=(*verdict.findings, blame))
        return verdict

    def objection(self, device: Device | str | None) -> Verdict | None:
        """Return the verdict, if the checker and arithmetic alone can give it."""
        faults, broken = self._faults(), self._broken(self._find(device))
        return Verdict("invalid-plan" if faults else "does-not-fit", faults + broken) if faults or broken else None

    def _faults(self) -> tuple[Finding, ...]:
        plans = self.deployment.plans.items()
        return tuple(Finding(fault.message, pool, fault.records[0]) for pool, plan in plans for fault in check(plan))

    def _broken(self, named: Device | None) -> tuple[Finding, ...]:
        limits = broken_limits(self.deployment, named) if named else ()
        return tuple(
            filter(None, (*limits, over_budget(self.deployment, self.budget), *over_own_limits(self.deployment)))
        )

    def _find(self, device: Device | str | None) -> Device | None:
        if not isinstance(device, str):
            return device
        host = split_address(self.run_on)[0] if isinstance(self.run_on, str) else None
        return find_device(device, run_on=host and str(host), timeout=self.timeout, cancel=self.monitor.cancel)

    def _runner(self) -> Device:
        if isinstance(self.run_on, Device):
            return self.run_on
        return find_device(run_on=self.run_on, timeout=self.timeout, cancel=self.monitor.cancel)

    def _limits_then_device(self, named: Device | None) -> Verdict:
        if findings := self._broken(named):
            return Verdict("does-not-fit", findings)
        runner = named if named and named.is_live and self.run_on is None else self._runner()
        if named is not None:
            return self._replay(runner) if _is_same(named, runner) else self._emulate(runner)
        # The plan was not made for this device, so its alignment and its choice of pixels are not held against it.
        lenient = replace(runner, base_alignment=1, image_channels=(1, 2, 3, 4))
        findings = tuple(broken_limits(self.deployment, lenient))
        return Verdict("does-not-fit", findings) if findings else self._replay(runner)

    def _emulate(self, emulator: Device) -> Verdict:
        findings = tuple(lack_of_memory(self.deployment, emulator))
        verdict = Verdict("does-not-fit", findings) if findings else self._replay(emulator)
        if verdict.verdict == "does-not-fit":
            excuse = f"The plan is within the profile's limits, but {emulator.name} has no room to emulate it."
            verdict = replace(verdict, verdict="unknown", findings=(Finding(excuse), *verdict.findings))
        return replace(verdict, emulated=True)

    def _replay(self, device: Device) -> Verdict:
        from tensorplan.device.replay import replay  # only `verify` needs it

        beside, host = self.deployment.beside, split_address(device.id)[0]
        name = f"{device.name} at {host}" if host else device.name
        try:
            result = replay(device, self.deployment.plans, beside, self.timeout, self.monitor)
        except DeviceError as error:
            return Verdict("unknown", (Finding(str(error)),), ran_on=name)
        ran = Verdict("fits", stage="replay", ran_on=name, bytes_written=result.bytes_written)
        if result.out_of_memory:
            return replace(ran, verdict="does-not-fit", stage="commit", findings=(Finding(result.out_of_memory),))
        held = [f"{format_bytes(part.nbytes or 0)} of {part.name}" for part in beside if part.held]
        ran = replace(
            ran,
            notes=(
                *result.notes,
                *(f"Held beside the plan: {part}." for part in held),
                *([_PAGING] if device.type == "gpu" else []),
            ),
        )
        findings = tuple(
            Finding(f"On the device, {victim.name!r} was overwritten while it was alive.", victim.pool, victim.record)
            for victim in result.damaged[:MAX_FAULTS]
        )
        return replace(ran, verdict="invalid-plan", findings=findings) if findings else ran


def _is_same(named: Device, live: Device) -> bool:
    """Say whether the limits are the live device's own, as those of a profile that was saved from it are."""
    if named.is_live:
        return named.id == live.id
    return replace(named, id=live.id, is_live=True, source=live.source) == live
