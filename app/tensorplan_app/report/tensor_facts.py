"""One tensor in words."""

from textwrap import wrap

import tensorplan as tp
from tensorplan_app.report import wording
from tensorplan_app.report.pool_stats import PoolStats

_NAME_COLUMNS, _NAME_LINES = 60, 4


def facts(stats: PoolStats, plan: tp.Plan | None, record: int) -> dict[str, str]:
    """Describe a record as labelled lines.

    A runtime's plan can keep apart tensors that the pool merges, so `record` may be past the pool's last.
    """
    records, found = plan.records if plan else stats.records, {}
    logical = int((stats.logical if record < len(stats.logical) else records.nbytes)[record])
    if record < len(stats.pool.tensors):
        info = stats.pool.tensors[record]
        found["Shape"] = f"{wording.shape(info.shape) or 'scalar'}, {info.dtype}"
        if info.id and stats.problem.outline and (scales := quantisation(stats.problem.outline, info.id)):
            found["Quantisation"] = scales
    elif records.kind is not tp.SizeKind.BYTES:
        found["Shape"] = wording.shape(records.sizes[record])
    found["Size"] = wording.size(int(records.nbytes[record]))
    if logical != records.nbytes[record]:
        found["Unpadded"] = wording.size(logical)
    if records.layouts:
        found["Storage"] = str(records.layouts[record])
    found["Alive"] = wording.task_span(stats.problem, int(records.first[record]), int(records.last[record]))
    if isinstance(plan, tp.OffsetPlan):
        found["Place"] = f"offset {plan.offsets[record]:,}" + (", pinned" if records.pinned[record] >= 0 else "")
    elif plan is not None:
        found["Place"] = f"object {plan.object_ids[record]} of {object_size(plan, int(plan.object_ids[record]))}"
    return found


def card(stats: PoolStats, plan: tp.Plan, record: int) -> str:
    """Return the lines that show while the pointer is over a tensor."""
    name = wrap(stats.label(record, plan), _NAME_COLUMNS, max_lines=_NAME_LINES, placeholder="…")
    found = facts(stats, plan, record)
    if record < len(stats.pool.tensors) and (task := stats.pool.tensors[record].producer) is not None:
        found["Written by"] = stats.task_label(task)
    return "\n".join([*name, *(f"{label}: {text}" for label, text in found.items())])


def quantisation(outline: tp.Outline, tensor: tuple[int, int]) -> str:
    if (own := outline.tensor(tensor).quantisation) is None or not len(own.scales):
        return ""
    if len(own.scales) == 1:
        return f"scale {own.scales[0]:.6g}, zero point {next(iter(own.zero_points), 0)}"
    return f"{len(own.scales):,} scales along axis {own.axis}, from {own.scales.min():.3g} to {own.scales.max():.3g}"


def object_size(plan: tp.ObjectPlan, number: int) -> str:
    """Return a texture's extent, or a buffer's bytes."""
    if plan.records.kind is tp.SizeKind.BYTES:
        return tp.format_bytes(int(plan.object_bytes[number]))
    return wording.shape(plan.object_sizes[number])
