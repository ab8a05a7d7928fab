"""A device's limits, and the arithmetic that needs no driver."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tensorplan.plans import OffsetPlan, Plan
from tensorplan.records import Ints
from tensorplan.units import exact_bytes

_MOST_OBJECTS_NAMED = 20


@dataclass(frozen=True, kw_only=True)
class Device:
    """An OpenCL device. One that is not on this machine stands for its limits alone."""

    name: str
    global_bytes: int
    max_alloc_bytes: int
    type: Literal["gpu", "accelerator", "cpu"] = "gpu"
    platform: str = ""
    driver: str = ""
    shares_host_memory: bool = False
    id: str | None = None  # "platform:device" on this machine, as `devices` numbers them


def allocations(plan: Plan) -> tuple[Ints, Ints, Ints]:
    """The plan as buffers: each buffer's bytes, and each record's buffer and offset in it."""
    zeros = np.zeros(len(plan.records), np.int64)
    if isinstance(plan, OffsetPlan):
        return np.array([plan.total]), zeros, plan.offsets
    return plan.object_bytes, plan.object_ids, zeros


def broken_limits(plans: Mapping[str, Plan], device: Device | None, budget: int | None) -> Iterator[str]:
    """A sentence for every limit that the plans break together."""
    total = sum(plan.total for plan in plans.values())
    if budget is not None and total > budget:
        over = exact_bytes(total - budget)
        yield f"The plan needs {exact_bytes(total)}, which is {over} over the budget of {exact_bytes(budget)}."
    if device is None:
        return
    if total > device.global_bytes:
        yield f"The plan needs {exact_bytes(total)}, but {device.name} has {exact_bytes(device.global_bytes)}."
    for pool, plan in plans.items():
        buffer_bytes, buffer_of, _ = allocations(plan)
        for buffer in np.flatnonzero(buffer_bytes > device.max_alloc_bytes)[:_MOST_OBJECTS_NAMED].tolist():
            largest = plan.records.name(int(np.argmax(plan.records.nbytes * (buffer_of == buffer))))
            what = "The block" if isinstance(plan, OffsetPlan) else f"Object {buffer}"
            yield (
                f"{what} of pool {pool!r}, whose largest tensor is {largest!r}, needs "
                f"{exact_bytes(int(buffer_bytes[buffer]))}, but the largest allocation on {device.name} is "
                f"{exact_bytes(device.max_alloc_bytes)}."
            )
