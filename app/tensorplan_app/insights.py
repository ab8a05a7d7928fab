"""Why the peak is so high, and what would lower it."""

from collections.abc import Iterator
from dataclasses import replace
from threading import Event
from typing import NamedTuple

import numpy as np

import tensorplan as tp
from tensorplan_app.settings import Settings
from tensorplan_app.study import Ints, Study

_WORTH_SAYING = 0.05  # of the peak
_LONG_LIFE = 0.25  # of all tasks
_WHAT_IF_SECONDS = 1.0


class Insight(NamedTuple):
    text: str
    record: int | None = None  # the tensor that the text starts with, and does not name


def insights(study: Study, plan: tp.Plan | None) -> list[Insight]:
    if not study.peak:
        return []
    alive = tp.task_profile(study.records, study.peak_task)
    found = (
        _waiting(study, alive),
        _padding(study, alive),
        _operands(study, alive),
        _halved(study),
        _holes(study, plan),
    )
    return [each for each in found if each]


def _share(nbytes: int, study: Study) -> str:
    return f"{tp.format_bytes(nbytes)} ({nbytes / study.peak:.0%} of the peak)"


def _is_in_use(study: Study, record: int) -> bool:
    info = study.pool.tensors[record]
    return study.peak_task in (info.producer, *info.consumers)


def _waiting(study: Study, alive: Ints) -> Insight | None:
    """The largest tensor that lives long, or that the peak's task holds without needing it."""
    records = study.records
    for record in alive[records.nbytes[alive] >= _WORTH_SAYING * study.peak / 2].tolist():
        first, last = int(records.first[record]), int(records.last[record])
        is_long = last - first >= max(_LONG_LIFE * len(study.task_range), 2)
        if is_long or (study.pool.tensors and not _is_in_use(study, record)):
            span = f"from {study.task_noun} {first:,} to {last:,}"
            return Insight(f"is held {span}, and takes {_share(int(records.nbytes[record]), study)}.", record)
    return None


def _padding(study: Study, alive: Ints) -> Insight | None:
    waste = study.records.nbytes[alive] - study.logical[alive]
    if waste.sum() < _WORTH_SAYING * study.peak:
        return None
    worst = int(waste.argmax())
    text = f"wastes {tp.format_bytes(int(waste[worst]))} on padded channels and rows."
    return Insight(f"{text} All padding takes {_share(int(waste.sum()), study)}.", int(alive[worst]))


def _operands(study: Study, alive: Ints) -> Insight | None:
    own = sum(
        int(study.records.nbytes[each]) for each in alive.tolist() if study.pool.tensors and _is_in_use(study, each)
    )
    if own < study.peak / 2:
        return None
    return Insight(f"The {study.task_noun}'s own inputs and outputs take {_share(own, study)}.")


def _halved(study: Study) -> Insight | None:
    """For the GPU this is planned for real, by `what_ifs`."""
    is_float = np.array([each.dtype == "float32" for each in study.pool.tensors], bool)
    if study.problem.delegation or not is_float.any():
        return None
    records = study.records
    peak = tp.peak_breadth(tp.Records(records.nbytes >> is_float, records.first, records.last))
    if study.peak - peak < _WORTH_SAYING * study.peak:
        return None
    return Insight(f"With fp16 tensors the peak would be {tp.format_bytes(peak)}.")


def _holes(study: Study, plan: tp.Plan | None) -> Insight | None:
    if plan is None or plan.total - study.peak < _WORTH_SAYING * study.peak:
        return None
    return Insight(f"{plan.strategy} leaves {tp.format_bytes(plan.total - study.peak)} unused even at the peak.")


def what_ifs(comparison: tp.Comparison, settings: Settings, cancel: Event | None = None) -> list[Insight]:
    """What the switches that are off would save, found by planning with them."""
    return list(_what_ifs(comparison, replace(settings, time_limit=_WHAT_IF_SECONDS, budget=None), cancel))


def _what_ifs(comparison: tp.Comparison, settings: Settings, cancel: Event | None) -> Iterator[Insight]:
    problem, variants = comparison.problem, {}
    if problem.delegation and settings.precision == "fp32":
        variants["fp16"] = replace(settings, precision="fp16", device=problem.device)
    if problem.target == "micro" and not settings.overlap:
        variants["Overlap"] = replace(settings, overlap=True, device=problem.device)
    now = sum(plan.total for plan in comparison.deployable.values())
    for name, variant in variants.items() if problem.source and problem.task_names and now else ():
        assert problem.source is not None
        other = variant.compare(variant.load(problem.source, cancel), cancel=cancel)
        if (saving := now - sum(plan.total for plan in other.deployable.values())) > 0:
            yield Insight(f"{name} would save {tp.format_bytes(saving)} ({saving / now:.0%}).")
