"""A plan as rectangles: tasks across, and address or object up."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import tensorplan as tp

Floats = NDArray[np.floating]

_HIGHEST_PLAIN_TASK = 10**9
_LANE_FILL = 0.9
_LEAST_FILL = 0.12  # a small tensor in a large object stays visible


@dataclass(frozen=True)
class Unit:
    """Plots count in KiB or MiB, not bytes. Qt's transforms fail when one axis spans terabytes."""

    name: str
    nbytes: int

    @classmethod
    def suiting(cls, total: int) -> "Unit":
        name = tp.format_bytes(total).split()[-1]
        return cls(name, 1024 ** (max(total.bit_length() - 1, 0) // 10))


def origin(records: tp.Records) -> int:
    """The task drawn at 0. Clocks such as nanosecond timestamps start too high for floats to tell tasks apart."""
    earliest = int(records.first.min()) if len(records) else 0
    return earliest if earliest > _HIGHEST_PLAIN_TASK else 0


@dataclass(frozen=True)
class Rectangles:
    """One for each record. Task k is the column from k - 0.5 to k + 0.5."""

    left: Floats
    right: Floats
    bottom: Floats
    top: Floats

    @classmethod
    def of(cls, plan: tp.Plan) -> "Rectangles":
        """An object is a lane around its number, and a tenant fills it as far as it fills the object."""
        records = plan.records
        bottom: Floats
        height: Floats
        if isinstance(plan, tp.OffsetPlan):
            unit = Unit.suiting(plan.total).nbytes
            bottom, height = plan.offsets / unit, records.nbytes / unit
        else:
            share = records.nbytes / np.maximum(plan.object_bytes[plan.object_ids], 1)
            bottom, height = plan.object_ids - _LANE_FILL / 2, _LANE_FILL * np.maximum(share, _LEAST_FILL)
        start = origin(records)
        return cls(records.first - start - 0.5, records.last - start + 0.5, bottom, bottom + height)

    def at(self, x: float, y: float, reach_x: float, reach_y: float) -> int | None:
        """The record under a point or, since some are thinner than a pixel, the nearest within reach."""
        across = (self.left - reach_x <= x) & (x <= self.right + reach_x)
        near = np.flatnonzero(across & (self.bottom - reach_y <= y) & (y <= self.top + reach_y))
        if not len(near):
            return None
        off_x = np.maximum(self.left[near] - x, x - self.right[near]).clip(min=0) / reach_x
        off_y = np.maximum(self.bottom[near] - y, y - self.top[near]).clip(min=0) / reach_y
        return int(near[np.argmin(off_x + off_y)])
