"""What would lower the need. Each remedy is really planned, so its figure is the one that the user will get."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from threading import Event
from types import MappingProxyType
from typing import Any, NamedTuple

import tensorplan as tp
from tensorplan_app.common.settings import Settings
from tensorplan_app.report import wording
from tensorplan_app.report.tables import Column, Table, exact_and_rounded

_TIME_LIMIT = tp.DEFAULT_TIME_LIMIT / 3  # for each search
_LEAST_MEASURED_GAIN = 0.05
_SAME_TIME = 0.15  # the noise in timing one inference


class Remedy(NamedTuple):
    name: str
    title: str
    option: str  # what to type
    needed: int
    saving: int
    fits: bool | None
    settings: Mapping[str, Any] = MappingProxyType({})  # that apply it; none if it takes a command
    fit: tp.Fit | None = None  # the rewrite that the figure is of
    code: str = ""  # that applies it in the application
    time_ratio: float | None = None  # of an inference to what it takes now, if both were measured


class _Variant(NamedTuple):
    name: str
    title: str
    option: str
    settings: Mapping[str, Any]
    code: str = ""


_OVERLAP = _Variant("overlap", "Overlap", "--overlap", {"overlap": True})
_FP16 = _Variant("fp16", "fp16", "--precision fp16", {"precision": "fp16"})
_CORE = _Variant(
    "mcu", "A 32-bit core", "--mcu cortex-m4 --kernels reference", {"mcu": "cortex-m4", "kernels": "reference"}
)


def remedies(
    comparison: tp.Comparison,
    settings: Settings,
    cancel: Event | None = None,
    *,
    always: bool = False,
    on_failure: Callable[[str], None] = lambda _: None,
) -> list[Remedy]:
    """Return what helps, the smallest step first. Other settings take time to plan, so not always if it fits.

    One that fails is left out, and `on_failure` gets a sentence on it. The verdict must not depend on advice.
    """
    if comparison.verdict == "cannot-run":
        return []
    if not always:  # the window shows the figure on a button, which must then give just that
        settings = replace(
            settings, time_limit=min(_TIME_LIMIT, _TIME_LIMIT if settings.time_limit is None else settings.time_limit)
        )
    variants = [] if comparison.fits and not always else _variants(comparison, settings)
    attempts = {
        "Exporting the plan": partial(_exporting, comparison),
        **{variant.title: partial(_other_settings, comparison, settings, variant, cancel) for variant in variants},
        "Rewriting the model": partial(_rewriting, comparison, settings, cancel),
    }
    found: list[Remedy] = []
    for title, attempt in attempts.items():
        try:
            found += attempt()
        except tp.CancelledError:
            raise
        except Exception as error:
            cause = str(error) if isinstance(error, tp.TensorPlanError) else f"{error!r}. Please report this."
            on_failure(f"{title} could not be tried: {cause}")
    return [remedy for remedy in found if remedy.saving > 0]


def remedy_table(found: Sequence[Remedy]) -> Table:
    columns = [
        Column("Remedy", [remedy.title for remedy in found]),
        Column("How", [remedy.option for remedy in found]),
        *exact_and_rounded([remedy.needed for remedy in found]),
        Column("", [{True: "fits", False: "does not fit", None: ""}[remedy.fits] for remedy in found]),
    ]
    if any(remedy.time_ratio for remedy in found):
        columns.insert(-1, Column("Time", [time_cost(remedy) for remedy in found]))
    return Table("Remedies", columns)


def time_cost(remedy: Remedy) -> str:
    ratio = remedy.time_ratio
    return "" if ratio is None else "about the same" if abs(ratio - 1) < _SAME_TIME else f"{ratio:.1f} times"


def _exporting(comparison: tp.Comparison) -> Iterator[Remedy]:
    problem = comparison.problem
    if wording.takes_our_plan(problem) and comparison.needed_as_is is not None:
        planned = tp.judge(comparison, as_is=False)
        option, saving = (
            f"plan -o OUT{next(iter(tp.TARGETS[problem.target].exports))}",
            comparison.needed_as_is - planned.needed,
        )
        yield Remedy("export", "Exporting the plan", option, planned.needed, saving, planned.fits)


def _rewriting(comparison: tp.Comparison, settings: Settings, cancel: Event | None) -> Iterator[Remedy]:
    """Yield what `fit` reaches. That takes a while, so it is tried only for a model that does not fit."""
    problem = comparison.problem
    if problem.source is None or problem.outline is None or not problem.pools:
        return
    if comparison.verdict != "does-not-fit":
        return
    weights = sum(part.nbytes or 0 for part in comparison.parts if part.weights or part.kind == "state")
    if comparison.budget is not None and weights > comparison.budget:
        return
    trying = _for_trying(comparison, settings)
    found = trying.fit(problem.source, cancel=cancel)
    if kinds := {step.kind for step in found.steps} - {"overlap"}:
        title = "Another order of the operators" if kinds == {"order"} else "Rewriting the model"
        option, saving = f"fit -o OUT{problem.model_suffix}", comparison.needed - found.needed
        yield Remedy("fit", title, option, found.needed, saving, found.after.fits, fit=found)
    if not found.after.fits and problem.outline.converted:
        plain, found = found.needed, trying.fit(problem.source, quantised_io=True, cancel=cancel)
        if found.needed < plain:
            option, saving = f"fit --quantised-io -o OUT{problem.model_suffix}", comparison.needed - found.needed
            yield Remedy(
                "quantised-io", "Integer inputs and outputs", option, found.needed, saving, found.after.fits, fit=found
            )


def _for_trying(comparison: tp.Comparison, settings: Settings) -> Settings:
    problem = comparison.problem
    return replace(settings, target=problem.target, device=problem.device, as_is=False)


def _variants(comparison: tp.Comparison, settings: Settings) -> list[_Variant]:
    problem = comparison.problem
    if problem.outline is None or not problem.pools:
        return []
    base, variants = _for_trying(comparison, settings), [_OVERLAP, _FP16]
    # This host's structures are larger than any microcontroller's, so its "does not fit" may not be the user's.
    if comparison.verdict == "does-not-fit" and "mcu" not in problem.choices:
        variants.append(_CORE)
    if problem.delegation and problem.delegation.precision == "fp16":
        variants.remove(_FP16)
    heeded = (variant for variant in variants if base.model_target.options.issuperset(variant.settings))
    tunings = _tunings(base) if comparison.inference_seconds else ()  # an estimate could not tell what they gain
    return [variant for variant in (*heeded, *tunings) if base.changed(**variant.settings) != base]


def _tunings(settings: Settings) -> Iterator[_Variant]:
    for name, title, options, code in settings.model_target.tunings:
        flags = " ".join(f"--runtime-option {key}={value}" for key, value in options.items())
        yield _Variant(name, title, flags, {"runtime_options": {**settings.runtime_options, **options}}, code)


def _other_settings(
    comparison: tp.Comparison, settings: Settings, variant: _Variant, cancel: Event | None
) -> Iterator[Remedy]:
    problem, changed = comparison.problem, _for_trying(comparison, settings).changed(**variant.settings)
    assert problem.source is not None
    other = changed.compare(changed.load(problem.source, cancel), cancel=cancel)
    now = tp.judge(comparison, as_is=False).needed
    least_gain = _LEAST_MEASURED_GAIN * now if variant.code else 0
    if other.verdict != "cannot-run" and other.needed < now - least_gain:
        name, title, option, changes, code = variant
        before, after = comparison.inference_seconds, other.inference_seconds
        ratio, saving = after / before if before and after else None, comparison.needed - other.needed
        yield Remedy(name, title, option, other.needed, saving, other.fits, changes, code=code, time_ratio=ratio)
