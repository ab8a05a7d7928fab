"""Prove that plans fit: check the limits, allocate every byte on a device, and replay the tasks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from threading import Event
from typing import Literal

from tensorplan.check import MAX_FAULTS, check
from tensorplan.device.child import DEFAULT_TIMEOUT, ask_child
from tensorplan.device.discovery import choose, devices
from tensorplan.device.limits import Device, broken_limits
from tensorplan.device.messages import Replay, Replayed
from tensorplan.device.script import write_script
from tensorplan.errors import DeviceError
from tensorplan.plans import Plan, Plans, by_pool
from tensorplan.progress import Progress, ProgressCallback, Watcher
from tensorplan.records import SizeKind

_Answer = Literal["fits", "does-not-fit", "invalid-plan", "unknown"]


@dataclass(frozen=True)
class Verdict:
    """What `verify` found. "fits" means that every byte was written and read back on `ran_on`."""

    verdict: _Answer
    problems: tuple[str, ...] = ()
    stage: Literal["limits", "commit", "replay"] = "limits"  # the last one that gave a result
    ran_on: str | None = None
    emulated: bool = False  # the limits were those of another device
    bytes_written: int = 0  # by the commit and the replay together
    notes: tuple[str, ...] = ()


def verify(
    plans: Plans,
    *,
    device: Device | str | None = None,
    budget: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
) -> Verdict:
    """Allocate a plan, or one for each pool, in a child process, and replay it whether it is valid or not.

    Args:
        device: a live device, or its id or part of its name; by default the best. A Device that is not on
            this machine lends its limits to a run on the best one, which is called emulated.
        budget: bytes that the plans together may not pass.
        timeout: seconds of silence after which the driver counts as hung.
    """
    plans, watcher = by_pool(plans), Watcher(progress, cancel)
    watcher.report(Progress("Checking the plan and the limits"))
    faults = tuple(fault.message for plan in plans.values() for fault in check(plan))
    try:
        verdict = _limits_then_device(plans, device, budget, timeout, watcher)
    except DeviceError as error:
        verdict = Verdict("unknown", (str(error),))
    if faults:
        return replace(verdict, verdict="invalid-plan", problems=faults + verdict.problems)
    if verdict.verdict == "invalid-plan":
        blame = "The plan is valid, so the device or its driver is at fault."
        return replace(verdict, verdict="unknown", problems=(*verdict.problems, blame))
    return verdict


def _limits_then_device(
    plans: Mapping[str, Plan], device: Device | str | None, budget: int | None, timeout: float, watcher: Watcher
) -> Verdict:
    limits = device if isinstance(device, Device) else None
    if problems := tuple(broken_limits(plans, limits, budget)):
        return Verdict("does-not-fit", problems)
    found = devices(timeout=timeout, cancel=watcher.cancel)
    live = choose(found, device.id if isinstance(device, Device) else device)
    emulated = limits is not None and limits.id is None
    verdict = _on_device(plans, live, timeout, watcher)
    if emulated and verdict.verdict == "does-not-fit":  # the stand-in's lack of room says nothing of the device
        verdict = replace(verdict, verdict="unknown")
    return replace(verdict, emulated=emulated)


def _on_device(plans: Mapping[str, Plan], device: Device, timeout: float, watcher: Watcher) -> Verdict:
    if problems := tuple(broken_limits(plans, device, None)):
        return Verdict("does-not-fit", problems)
    script = write_script(plans)
    try:
        result: Replayed = ask_child(Replay(device, script), timeout, watcher)
    except DeviceError as error:
        return Verdict("unknown", (str(error),), ran_on=device.name)
    ran = Verdict("fits", stage="replay", ran_on=device.name, bytes_written=result.bytes_written)
    if any(plan.records.kind is not SizeKind.BYTES for plan in plans.values()):
        ran = replace(ran, notes=("Extents and shapes were allocated as buffers of their bytes, not as images.",))
    if result.out_of_memory:
        return replace(ran, verdict="does-not-fit", stage="commit", problems=(result.out_of_memory,))
    if result.damaged:
        names = (script.tensors[tensor] for tensor in result.damaged[:MAX_FAULTS])
        problems = tuple(f"On the device, {name!r} was overwritten while it was alive." for name in names)
        return replace(ran, verdict="invalid-plan", problems=problems)
    return ran
