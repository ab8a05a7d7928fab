"""Choose among the rewrites of a model. Estimates pick a few, and really planning those decides."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from tensorplan._support.progress import Progress
from tensorplan.fitting.delegating import onto_the_gpu, was_better_unmended
from tensorplan.fitting.folding import fold_constants
from tensorplan.fitting.trials import Rewrite, Trials
from tensorplan.problem.notices import Notice, no_effect
from tensorplan.rewrites.candidate import Candidate
from tensorplan.rewrites.composites import open_composites
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.cures import cured
from tensorplan.rewrites.interface import with_quantised_interface
from tensorplan.rewrites.layouts import cancel_layouts
from tensorplan.rewrites.order import reorder
from tensorplan.rewrites.pads import fold_pads
from tensorplan.rewrites.recomputing import recompute_for_norms
from tensorplan.rewrites.search import Combination, SplitSearch
from tensorplan.rewrites.unused import drop_unused

_Item = TypeVar("_Item")
_SMALLEST = 6  # of the combinations with the least estimated memory, since estimates are a few percent off
_ALONG_THE_CURVE = 4
_MOST_FINALS = 3
_NEAR, _TIED = 1.15, 1.05
_FACTORS = (1.01, 1.25, 1.8, 3)  # of the least estimated peak
_REFINEMENTS = (0.5, 0.25)
_MOST_OPERATORS_TO_SPLIT = 5_000


class _Variant(NamedTuple):
    """A model that is ready to be split."""

    candidate: Candidate
    costs: RewriteCosts


class Chooser:
    def __init__(self, trials: Trials, max_extra_work: float | None, on_found: Callable[["Chooser"], None]) -> None:
        self._trials, self._monitor, self._on_found = trials, trials.monitor, on_found
        self._max_extra_work = math.inf if max_extra_work is None else max_extra_work
        self._monitor.report(Progress("Planning the model as it is"))
        self.original = trials.original()
        self.notices: list[Notice] = []
        self.is_repeatable = self.original.comparison.is_repeatable
        self._baseline = self.original  # which every other choice must beat
        self._options = [self.original]
        self._tried: dict[tuple[int, float], Rewrite] = {}

    @property
    def curve(self) -> tuple[Rewrite, ...]:
        """The rewrites that were planned, without those that take more work than another and no less memory."""
        ranked = sorted(self._options, key=lambda option: (option.extra_work, len(option.steps), option.needed))
        return tuple(_improving(ranked, _distance))

    @property
    def best(self) -> Rewrite:
        return self._best(self._options)

    def search(self, *, full_curve: bool) -> None:
        trials, cannot_run = self._trials, self.original.comparison.verdict == "cannot-run"
        is_done = self._is_done(full_curve) and not trials.quantised_io
        if is_done and self.original.comparison.problem.delegation is None:  # or else it may need mending
            return
        if obstacle := self._obstacle():
            self.notices += [] if cannot_run or is_done else [Notice(f"The model was not rewritten, since {obstacle}.")]
            return
        start = self._required()
        if start.steps:
            self._start_from(trials.final(trials.quick(start)))
        elif trials.generous.unasked and not cannot_run and not self._is_done(full_curve):
            self._try(None)
        if self._is_done(full_curve) or self._baseline.comparison.verdict == "cannot-run":
            return
        tidy = self._tidied(start)
        if tidy.steps != start.steps:
            self._try(tidy)
        can_split = trials.adds_operators and len(tidy.graph.main.operators) <= _MOST_OPERATORS_TO_SPLIT
        if can_split and not self._is_done(full_curve):
            self._split_variants(self._variant(tidy), full_curve)
        if not _meets_budget(self.best) and _meets_budget(self.original) and was_better_unmended(trials):
            self.notices.append(Notice("More of the model could run on the GPU, but then it would not fit."))
            self._start_from(self.original)

    def choose(self) -> Rewrite:
        """Return the best rewrite, once its very file has been planned."""
        for _ in range(_MOST_FINALS):
            best = self.best
            if best._is_final:
                return best
            self._monitor.report(Progress("Planning the rewritten model"))
            self._options.remove(best)
            self._admit(final := self._trials.final(best))
            # Where the estimate was nearly right, the others are taken to be off by as much.
            is_near = self._trials.needs_measuring and final.needed < _NEAR * best.needed
            if is_near and final in self._options and final.comparison.fits is not False:
                break
        return self._best([rewrite for rewrite in self._options if rewrite._is_final])

    def _best(self, options: Sequence[Rewrite]) -> Rewrite:
        """Where memory grows in steps, many rewrites tie but for a few kilobytes, and the cheapest of those wins."""
        best = min(options, key=_preference)
        if _meets_budget(best) or not best.steps or not self._trials.original_costs.grows_in_steps:
            return best
        tied = (option for option in options if option.steps and option.needed <= _TIED * best.needed)
        return min(tied, key=lambda option: option.extra_work)

    def _is_done(self, full_curve: bool) -> bool:
        return not full_curve and any(map(_meets_budget, self._options))

    def _obstacle(self) -> str | None:
        trials, comparison = self._trials, self.original.comparison
        if cause := trials.format.why_not_rewritable(trials.model):
            return cause
        if trials.model.graph.unresolved:
            return "its shapes could not be worked out"
        if trials.loader.keep_offsets and comparison.problem.given:
            return "its offsets are to be kept"
        if trials.needs_measuring and not comparison.deployment.is_measured:
            return "it could not be measured here, and an estimated gain is not to be trusted"
        return None

    def _required(self) -> Candidate:
        """Return the model after the changes that are made whatever they do to its memory."""
        trials = self._trials
        candidate = trials.untouched
        if trials.quantised_io and not (candidate := with_quantised_interface(candidate)).steps:
            cause = "the model has no float input or output that is only converted"
            self.notices.append(no_effect("A quantised interface", "quantised_io", cause))
        return onto_the_gpu(cured(candidate, trials.original_costs), trials) if trials.adds_operators else candidate

    def _start_from(self, rewrite: Rewrite) -> None:
        if rewrite.comparison.verdict != "cannot-run":
            self._baseline, self._options = rewrite, [rewrite]
            self.is_repeatable &= rewrite.comparison.is_repeatable

    def _tidied(self, candidate: Candidate) -> Candidate:
        """Return the model after the passes that cost no time."""
        self._monitor.report(Progress("Looking for a better order of the operators"))
        if self._trials.model.graph.is_tflite:  # ONNX's runtimes and converters do as much themselves
            candidate = fold_constants(open_composites(drop_unused(candidate)), self._trials.model, self._monitor)
            candidate = fold_pads(cancel_layouts(candidate), self._trials.original_costs)
        costs = self._trials.costs(candidate.graph)
        return reorder(candidate, costs, self._monitor) if costs.keeps_order else candidate

    def _split_variants(self, tidy: _Variant, full_curve: bool) -> None:
        """Split the model, and then those forms of it that take more work but leave more to split."""
        search = self._split(tidy, full_curve)
        if not self._is_done(full_curve) and (outer := search.outer_splits()):
            self._split(self._variant(outer.applied(*tidy)), full_curve)
        if not self._is_done(full_curve) and (again := recompute_for_norms(*tidy)) is not tidy.candidate:
            self._split(self._variant(again), full_curve)

    def _variant(self, candidate: Candidate) -> _Variant:
        return _Variant(candidate, self._trials.costs(candidate.graph))

    def _split(self, variant: _Variant, full_curve: bool) -> SplitSearch:
        search = SplitSearch(variant.costs, self._monitor)
        share_of_work = 1 + self._trials.extra_work(variant.candidate) / 100

        def is_allowed(combination: Combination) -> bool:
            return share_of_work * (100 + combination.extra_work) - 100 <= self._max_extra_work

        allowed = list(filter(is_allowed, search.combinations))
        frontier = list(_improving(allowed, lambda option: option.change))
        if self.original.comparison.budget is not None and not self._is_done(full_curve=False):
            bisect_left(frontier, True, key=lambda option: _meets_budget(self._planned(option, variant)))
        if self._is_done(full_curve) or not allowed:
            return search
        if variant.costs.grows_in_steps:
            # Such a runtime also keeps more than is alive, so finer stripes can pay where the estimate sees no gain.
            finest, *others = _by_factors(frontier, search.peak)
            refined = (search.refined(others[0], share) for share in _REFINEMENTS)
            for combination in filter(is_allowed, (finest, *others, *refined)):
                self._planned(combination, variant)
            return search
        smallest = sorted(allowed, key=lambda option: option.change)
        without_calls = (
            [option for option in smallest if not option.has_calls] if variant.costs.sharing_choices[1:] else []
        )
        for combination in (*smallest[:_SMALLEST], *without_calls[:_SMALLEST], *_spaced(frontier, _ALONG_THE_CURVE)):
            self._planned(combination, variant)
        first = self._planned(smallest[0], variant).comparison
        without_waste = first.needed - first.deployment.planned_bytes + first.lower_bound
        finer = () if self._trials.needs_measuring else search.with_finer_stripes(smallest[0])
        for combination in filter(is_allowed, finer):
            if without_waste + combination.change - smallest[0].change < min(option.needed for option in self._options):
                self._planned(combination, variant)
        return search

    def _planned(self, combination: Combination, tidy: _Variant) -> Rewrite:
        key = combination.change, combination.extra_work
        if key not in self._tried:
            self._monitor.report(Progress(f"Planning rewrite {len(self._tried) + 1}"))
            self._tried[key] = self._try(
                cured(combination.applied(*tidy), self._trials.original_costs, is_announced=False)
            )
        return self._tried[key]

    def _try(self, candidate: Candidate | None) -> Rewrite:
        rewrite = self._trials.quick(candidate)
        if self._trials.needs_measuring and _meets_budget(rewrite):  # the search would end on an estimate
            rewrite = self._trials.final(rewrite)
        self._admit(rewrite)
        return rewrite

    def _admit(self, rewrite: Rewrite) -> None:
        """Keep a rewrite only if it gains something, and runs where the original runs."""
        before, after = self._baseline.comparison, rewrite.comparison
        self.is_repeatable &= after.is_repeatable
        is_a_gain = after.needed <= before.needed and _distance(rewrite) < _distance(self._baseline)
        is_certain = after.deployment.is_measured or not (self._trials.needs_measuring and rewrite._is_final)
        runs_alike = after.verdict != "cannot-run" and _left_to_the_cpu(rewrite) <= _left_to_the_cpu(self._baseline)
        if is_a_gain and is_certain and runs_alike and rewrite.extra_work <= self._max_extra_work:
            self._options.append(rewrite)
            self._on_found(self)


def _left_to_the_cpu(rewrite: Rewrite) -> int:
    delegation = rewrite.comparison.problem.delegation
    return len(delegation.on_cpu) if delegation else 0


def _meets_budget(rewrite: Rewrite) -> bool:
    """A rewrite cannot lift a doubt, so one is good enough that would fit but for that."""
    comparison = rewrite.comparison
    return comparison.budget is not None and rewrite.needed <= comparison.budget and comparison.fits is not False


def _distance(rewrite: Rewrite) -> tuple[bool, int]:
    """Rank by memory, but anything that keeps the limits before anything that breaks one."""
    return rewrite.comparison.fits is False, rewrite.needed


def _preference(rewrite: Rewrite) -> tuple[float, ...]:
    effort = rewrite.extra_work, len(rewrite.steps)
    if _meets_budget(rewrite):
        return 0, not rewrite.comparison.fits, *effort, rewrite.needed
    return 1, *_distance(rewrite), *effort


def _improving(items: Iterable[_Item], key: Callable[[_Item], Any]) -> Iterable[_Item]:
    """Yield each item whose key is below those of all before it."""
    lowest = None
    for item in items:
        if lowest is None or key(item) < lowest:
            lowest = key(item)
            yield item


def _by_factors(frontier: Sequence[Combination], peak: int) -> list[Combination]:
    """Return the cheapest combinations whose peaks are within ever larger multiples of the least."""
    goals = (factor * (peak + frontier[-1].change) for factor in _FACTORS)
    return [next(combination for combination in frontier if peak + combination.change <= goal) for goal in goals]


def _spaced(frontier: Sequence[Combination], count: int) -> list[Combination]:
    """Return the cheapest combinations that reach evenly spaced shares of the largest saving."""
    goals = (frontier[-1].change * step / (count + 1) for step in range(1, count + 1)) if frontier else ()
    return [next(combination for combination in frontier if combination.change <= goal) for goal in goals]
