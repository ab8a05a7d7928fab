"""Remedies, in words."""

from collections.abc import Callable, Sequence
from threading import Event

import tensorplan as tp
from tensorplan_app.common.settings import Settings
from tensorplan_app.report import wording
from tensorplan_app.report.tables import Column, Table, exact_and_rounded

Remedy = tp.Remedy

_SHORT_TIME_LIMIT = tp.DEFAULT_TIME_LIMIT / 3  # for each search
_SAME_TIME = 0.15  # the noise in timing one inference
_FITS = {True: "fits", False: "does not fit", None: ""}


def remedies(
    comparison: tp.Comparison,
    settings: Settings,
    cancel: Event | None = None,
    *,
    always: bool = False,
    on_remedy: Callable[[Remedy], None] | None = None,
    on_failure: Callable[[str], None] | None = None,
) -> list[Remedy]:
    """`always` is for the window, which shows each figure on a button that must then give just that."""
    seconds = tp.DEFAULT_TIME_LIMIT if settings.time_limit is None else settings.time_limit
    return tp.remedies(
        comparison,
        always=always,
        time_limit=seconds if always else min(seconds, _SHORT_TIME_LIMIT),
        seed=settings.seed,
        threads=settings.threads,
        on_remedy=on_remedy,
        on_failure=on_failure,
        cancel=cancel,
    )


def outcome(remedy: Remedy) -> str:
    facts = [wording.size(remedy.needed)]
    if remedy.fits is not None:
        facts.append(f"which {_FITS[remedy.fits]}")
    if cost := time_cost(remedy):
        facts.append(f"in {cost} the time" if cost.endswith("times") else f"in {cost} time")
    return f"{remedy.title}: {', '.join(facts)}."


def remedy_table(found: Sequence[Remedy]) -> Table:
    columns = [
        Column("Remedy", [remedy.title for remedy in found]),
        Column("How", [remedy.option for remedy in found]),
        *exact_and_rounded([remedy.needed for remedy in found]),
        Column("", [_FITS[remedy.fits] for remedy in found]),
    ]
    if any(remedy.time_ratio for remedy in found):
        columns.insert(-1, Column("Time", [time_cost(remedy) for remedy in found]))
    return Table("Remedies", columns)


def time_cost(remedy: Remedy) -> str:
    ratio = remedy.time_ratio
    return "" if ratio is None else "about the same" if abs(ratio - 1) < _SAME_TIME else f"{ratio:.1f} times"
