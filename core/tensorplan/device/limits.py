"""The arithmetic of a budget and of a device's limits, which needs no driver."""

from collections.abc import Iterator

import numpy as np

from tensorplan._support.units import counted, exact_bytes
from tensorplan.device.allocations import allocations, layouts_of
from tensorplan.problem.deployment import Deployment
from tensorplan.problem.device import Device
from tensorplan.problem.notices import Finding
from tensorplan.problem.plans import OffsetPlan, Plan


def broken_limits(deployment: Deployment, device: Device) -> Iterator[Finding]:
    """Yield every limit of the device that the plans, or the memory held beside them, would break."""
    for pool, plan in deployment.plans.items():
        yield from _impossible_images(pool, plan, device)
    yield from lack_of_memory(deployment, device)
    for pool, plan in deployment.plans.items():
        yield from _misaligned(pool, plan, device)


def over_budget(deployment: Deployment, budget: int | None) -> Finding | None:
    if budget is None or deployment.needed <= budget:
        return None
    return Finding(f"It needs {counted(deployment.needed, 'byte')}, {deployment.needed - budget:,} over the budget.")


def over_own_limits(deployment: Deployment) -> Iterator[Finding]:
    for part in deployment.beside:
        if part.limit is not None and (excess := (part.nbytes or 0) - part.limit) > 0:
            yield Finding(
                f"The {part.name} takes {counted(part.nbytes or 0, 'byte')}, which is {excess:,} more than "
                f"the {part.limit:,} of {part.memory}."
            )


def doubt_about_estimates(deployment: Deployment, budget: int | None) -> Finding | None:
    """Return a finding if the budget lies within what the estimated parts could be off by."""
    least, most = deployment.needed_range
    if budget is None or not least <= budget < most:
        return None
    parts = " and the ".join(part.name for part in deployment.beside if part.held and any(part.error))
    return Finding(f"It needs between {least:,} and {most:,} bytes, since the {parts} could only be estimated.")


def lack_of_memory(deployment: Deployment, device: Device) -> Iterator[Finding]:
    limit = f"but the largest allocation on {device.name} is {exact_bytes(device.max_alloc_bytes)}."
    for pool, plan in deployment.plans.items():
        for record, need in _oversized(pool, plan, device.max_alloc_bytes):
            yield Finding(f"{need}, {limit}", pool, record)
    for other in deployment.beside:
        for name, nbytes in other.held:
            if nbytes > device.max_alloc_bytes:
                yield Finding(f"{name!r}, among the {other.name}, needs {exact_bytes(nbytes)}, {limit}")
    if deployment.needed > device.global_bytes:
        needed, available = exact_bytes(deployment.needed), exact_bytes(device.global_bytes)
        yield Finding(f"It needs {needed}, but {device.name} has {available} in all.")


def _oversized(pool: str, plan: Plan, limit: int) -> Iterator[tuple[int, str]]:
    """Yield each tensor that is too large alone, and each allocation that is too large without such a tensor."""
    records, (nbytes, owner, _) = plan.records, allocations(plan)
    oversized = np.flatnonzero(records.nbytes > limit)
    for record in oversized.tolist():
        yield record, f"{records.name(record)!r} needs {exact_bytes(int(records.nbytes[record]))}"
    for allocation in sorted(set(np.flatnonzero(nbytes > limit).tolist()) - set(owner[oversized].tolist())):
        members = np.flatnonzero(owner == allocation)
        record = int(members[np.argmax(records.nbytes[members])])
        what = "The block" if isinstance(plan, OffsetPlan) else f"Object {allocation}"
        need = exact_bytes(int(nbytes[allocation]))
        yield record, f"{what} of pool {pool!r}, whose largest tensor is {records.name(record)!r}, needs {need}"


def _impossible_images(pool: str, plan: Plan, device: Device) -> Iterator[Finding]:
    """Yield each image that the device cannot make. On each axis an object is as long as one of its records."""
    for record, layout in enumerate(layouts_of(plan.records)):
        for objection in device.image_objections(layout):
            yield Finding(
                f"{plan.records.name(record)!r} is a {layout}, but on {device.name} {objection}.", pool, record
            )


def _misaligned(pool: str, plan: Plan, device: Device) -> Iterator[Finding]:
    records, offsets = plan.records, allocations(plan).offset
    for record in np.flatnonzero((offsets % device.base_alignment != 0) & (records.nbytes > 0)).tolist():
        rule = f"the alignment of a sub-buffer on {device.name} is {device.base_alignment:,} bytes"
        yield Finding(f"{records.name(record)!r} is at offset {offsets[record]:,}, but {rule}.", pool, record)
