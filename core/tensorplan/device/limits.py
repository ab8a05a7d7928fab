"""The arithmetic of a budget and of a device's limits, which needs no driver."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tensorplan.comparison import Finding
from tensorplan.device.allocations import allocations, layouts_of
from tensorplan.plans import OffsetPlan, Plan
from tensorplan.problem import OtherMemory
from tensorplan.profile import Device
from tensorplan.units import counted, exact_bytes


def broken_limits(
    plans: Mapping[str, Plan], beside: Sequence[OtherMemory], device: Device | None, budget: int | None
) -> Iterator[Finding]:
    """Every limit that the plans break, together with the memory that is held beside them."""
    if device is not None:
        for pool, plan in plans.items():
            yield from _impossible_images(pool, plan, device)
        yield from lack_of_memory(plans, beside, device)
        for pool, plan in plans.items():
            yield from _misaligned(pool, plan, device)
    total, need = _need(plans, beside)
    if budget is not None and total > budget:
        yield Finding(f"{need}, which is {exact_bytes(total - budget)} over the budget of {exact_bytes(budget)}.")


def lack_of_memory(plans: Mapping[str, Plan], beside: Sequence[OtherMemory], device: Device) -> Iterator[Finding]:
    limit = f"but the largest allocation on {device.name} is {exact_bytes(device.max_alloc_bytes)}."
    for pool, plan in plans.items():
        for record, need in _oversized(pool, plan, device.max_alloc_bytes):
            yield Finding(f"{need}, {limit}", pool, record)
    for other in beside:
        for name, nbytes in other.held:
            if nbytes > device.max_alloc_bytes:
                yield Finding(f"{name!r}, among the {other.name}, needs {exact_bytes(nbytes)}, {limit}")
    total, need = _need(plans, beside)
    if total > device.global_bytes:
        yield Finding(f"{need}, but {device.name} has {exact_bytes(device.global_bytes)} in all.")


def _need(plans: Mapping[str, Plan], beside: Sequence[OtherMemory]) -> tuple[int, str]:
    planned = sum(plan.total for plan in plans.values())
    held = {other.name: other.nbytes or 0 for other in beside if other.held}
    total = planned + sum(held.values())
    need = f"The plan needs {exact_bytes(planned)}"
    parts = (f"{other.name} ({counted(held[other.name], 'byte')}, {other.certainty})" for other in beside if other.held)
    return total, f"{need}, and with the {' and '.join(parts)} {exact_bytes(total)}" if held else need


def _oversized(pool: str, plan: Plan, limit: int) -> Iterator[tuple[int, str]]:
    """Each tensor that is too large alone, and each allocation that is too large without such a tensor."""
    records, (nbytes, holder, _) = plan.records, allocations(plan)
    giants = np.flatnonzero(records.nbytes > limit)
    for record in giants.tolist():
        yield record, f"{records.name(record)!r} needs {exact_bytes(int(records.nbytes[record]))}"
    for allocation in np.setdiff1d(np.flatnonzero(nbytes > limit), holder[giants]).tolist():
        tenants = np.flatnonzero(holder == allocation)
        record = int(tenants[np.argmax(records.nbytes[tenants])])
        what = "The block" if isinstance(plan, OffsetPlan) else f"Object {allocation}"
        need = exact_bytes(int(nbytes[allocation]))
        yield record, f"{what} of pool {pool!r}, whose largest tensor is {records.name(record)!r}, needs {need}"


def _impossible_images(pool: str, plan: Plan, device: Device) -> Iterator[Finding]:
    """An object is as long on each axis as one of its tenants, so it is enough to look at those."""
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
