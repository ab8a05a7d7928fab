"""What would lower the need. Each remedy is really planned, so its figure is the one that the user will get."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from threading import Event
from types import MappingProxyType
from typing import Any, NamedTuple

from tensorplan._support.errors import CancelledError, TensorPlanError
from tensorplan.api.arguments import COMPARISON, checked
from tensorplan.api.compare import compare
from tensorplan.api.fit import fit
from tensorplan.api.load import load
from tensorplan.fitting.result import Fit
from tensorplan.planning.comparison import Comparison
from tensorplan.planning.verdict import judge
from tensorplan.strategies.clock import DEFAULT_TIME_LIMIT
from tensorplan.targets import target_of

SHORT_TIME_LIMIT = DEFAULT_TIME_LIMIT / 3
_LEAST_MEASURED_GAIN = 0.05
_ANY_SIZE = 1 << 60  # as a budget, so that nothing is done for memory's sake


class Remedy(NamedTuple):
    """One way to need less."""

    name: str
    title: str
    option: str  # what to type on the command line
    needed: int
    saving: int
    fits: bool | None
    settings: Mapping[str, Any] = MappingProxyType({})  # the arguments of `load` that apply it, if any do
    fit: Fit | None = None  # the rewrite that the figure is of, ready to be written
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


@checked(comparison=COMPARISON)
def remedies(
    comparison: Comparison,
    *,
    always: bool = False,
    time_limit: float = SHORT_TIME_LIMIT,
    seed: int = 0,
    threads: int | None = None,
    on_remedy: Callable[[Remedy], None] | None = None,
    on_failure: Callable[[str], None] | None = None,
    cancel: Event | None = None,
) -> list[Remedy]:
    """Return what helps, the smallest step first. All but exporting the plan need a problem that `load` has opened.

    Args:
        always: try other settings even if the model fits. A rewrite is tried only if it does not.
        time_limit: for each search.
        on_remedy: gets each one as soon as it is found.
        on_failure: gets a sentence on each that could not be tried. Advice must not undo a verdict, so none raises.
    """
    search = {"budget": comparison.budget, "time_limit": time_limit, "seed": seed, "threads": threads, "cancel": cancel}
    found: list[Remedy] = []
    for title, attempt in _Adviser(comparison, search).attempts(always=always).items():
        try:
            for remedy in (remedy for remedy in attempt() if remedy.saving > 0 or remedy.name == "mend"):
                found.append(remedy)
                if on_remedy is not None:
                    on_remedy(remedy)
        except CancelledError:
            raise
        except Exception as error:
            cause = str(error) if isinstance(error, TensorPlanError) else f"{error!r}. Please report this."
            if on_failure is not None:
                on_failure(f"{title} could not be tried: {cause}")
    return found


class _Adviser:
    def __init__(self, comparison: Comparison, search: Mapping[str, Any]) -> None:
        self._comparison, self._problem, self._search = comparison, comparison.problem, search
        self._target, problem = target_of(self._problem.target), self._problem
        in_effect = {"target": problem.target, "device": comparison.device, "count_weights": problem.count_weights}
        self._arguments = {**(problem._arguments or {}), **in_effect, "as_is": False}

    def attempts(self, *, always: bool) -> dict[str, Callable[[], Iterator[Remedy]]]:
        attempts: dict[str, Callable[[], Iterator[Remedy]]] = {"Mending the model": self._mending}
        if self._comparison.verdict == "cannot-run":
            return attempts
        attempts["Exporting the plan"] = self._exporting
        if self._problem._arguments is None or self._problem.outline is None or not self._problem.pools:
            return attempts
        for variant in self._variants() if always or not self._comparison.fits else ():
            attempts[variant.title] = partial(self._other_settings, variant)
        return attempts | {"Rewriting the model": self._rewriting}

    def _mending(self) -> Iterator[Remedy]:
        """Yield what `fit` does about operators that a GPU cannot run. Where it does not fit, rewriting has that."""
        comparison, problem, delegation = self._comparison, self._problem, self._problem.delegation
        if problem._arguments is None or delegation is None or delegation.whole_graph:
            return
        if comparison.verdict == "does-not-fit" or not any(operator.is_blocking for operator in delegation.on_cpu):
            return
        found = self._fit(budget=comparison.budget or _ANY_SIZE)
        if any(step.kind == "cure" for step in found.steps) and (after := found.after.problem.delegation):
            title = f"All but {len(after.on_cpu):,} on the GPU" if after.on_cpu else "All of it on the GPU"
            mended = found.after if comparison.budget else judge(replace(found.after, budget=None))
            remedy = self._remedy("mend", title, f"fit -o OUT{problem.model_suffix}", mended)
            yield remedy._replace(saving=max(remedy.saving, 0), fit=found if comparison.budget else None)

    def _exporting(self) -> Iterator[Remedy]:
        if any(pool.takes_any_plan for pool in self._problem.pools) and (as_is := self._comparison.needed_as_is):
            planned, option = judge(self._comparison, as_is=False), f"plan -o OUT{next(iter(self._target.exports))}"
            yield Remedy("export", "Exporting the plan", option, planned.needed, as_is - planned.needed, planned.fits)

    def _variants(self) -> list[_Variant]:
        delegation, variants = self._problem.delegation, [_OVERLAP]
        if not delegation or delegation.precision != "fp16":
            variants.append(_FP16)
        # This host's structures are larger than any microcontroller's, so its "does not fit" may not be the user's.
        if self._comparison.verdict == "does-not-fit" and "mcu" not in self._problem.choices:
            variants.append(_CORE)
        variants = [variant for variant in variants if self._target.options.issuperset(variant.settings)]
        # An estimate could not tell what these gain.
        for name, title, options, code in self._target.tunings if self._comparison.deployment.is_measured else ():
            flags = " ".join(f"--runtime-option {key}={value}" for key, value in options.items())
            chosen = {**(self._arguments.get("runtime_options") or {}), **options}
            variants.append(_Variant(name, title, flags, {"runtime_options": chosen}, code))
        return [variant for variant in variants if self._arguments | dict(variant.settings) != self._arguments]

    def _other_settings(self, variant: _Variant) -> Iterator[Remedy]:
        assert self._problem.source is not None
        changed = load(self._problem.source, cancel=self._search["cancel"], **self._arguments | dict(variant.settings))
        other, now = compare(changed, **self._search), judge(self._comparison, as_is=False).needed
        if other.verdict != "cannot-run" and other.needed < now * (1 - _LEAST_MEASURED_GAIN * bool(variant.code)):
            before, after = self._comparison.deployment.seconds, other.deployment.seconds
            remedy = self._remedy(variant.name, variant.title, variant.option, other)
            ratio = after / before if before and after else None
            yield remedy._replace(settings=variant.settings, code=variant.code, time_ratio=ratio)

    def _rewriting(self) -> Iterator[Remedy]:
        comparison, problem = self._comparison, self._problem
        unchanging = sum(part.nbytes or 0 for part in comparison.parts if part.weights or part.kind == "state")
        if comparison.verdict != "does-not-fit" or (comparison.budget is not None and unchanging > comparison.budget):
            return
        found, output = self._fit(), f"-o OUT{problem.model_suffix}"
        if kinds := {step.kind for step in found.steps} - {"overlap"}:
            title = "Another order of the operators" if kinds == {"order"} else "Rewriting the model"
            yield self._remedy("fit", title, f"fit {output}", found.after)._replace(fit=found)
        if not found.after.fits and problem.outline and problem.outline.converted:
            plain, found = found.needed, self._fit(quantised_io=True)
            if found.needed < plain:
                remedy = self._remedy(
                    "quantised-io", "Integer inputs and outputs", f"fit --quantised-io {output}", found.after
                )
                yield remedy._replace(fit=found)

    def _fit(self, **changes: Any) -> Fit:
        assert self._problem.source is not None
        return fit(self._problem.source, **self._arguments, **{**self._search, **changes})

    def _remedy(self, name: str, title: str, option: str, after: Comparison) -> Remedy:
        return Remedy(name, title, option, after.needed, self._comparison.needed - after.needed, after.fits)
