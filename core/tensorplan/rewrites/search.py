"""Choose which runs of operators to split.

The memory is the highest peak of any part, plus what all parts hold for good. For each limit on the peak, the
cheapest way through the operators is then a shortest path, whose edges are single operators and splits.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from tensorplan._support.progress import Monitor
from tensorplan.rewrites.candidate import Candidate, with_fixed_sizes
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.footprint import Estimator, Footprint
from tensorplan.rewrites.naming import Made, steps_of
from tensorplan.rewrites.open_sizes import with_sizes_left_open
from tensorplan.rewrites.stages import Split, finer, splits
from tensorplan.rewrites.stripes import in_stripes
from tensorplan.rewrites.unused import without_unused

_LIMIT_FACTOR = 0.985  # from one limit on the peak to the next
_FINER, _FINER_STEPS = 0.95, 15
_MOST_OUTER_STEPS, _INNER_STEPS = 32, 6
_WORTH_NESTING = 0.05  # the share of the memory that a second split must promise to save


class Combination(NamedTuple):
    """Splits that do not meet, with the estimates for the whole model."""

    change: int  # in memory
    extra_work: float  # in percent
    splits: tuple[Split, ...]

    @property
    def has_calls(self) -> bool:
        return any(split.is_shared for split in self.splits)

    def applied(self, candidate: Candidate, costs: RewriteCosts) -> Candidate:
        made = [Made(steps, split.is_shared) for split in self.splits if (steps := split.pipeline)]
        own_subgraphs, told = len(candidate.graph.subgraphs), tuple(steps_of(made, candidate.graph))
        for steps, is_shared in reversed(made):  # so that the earlier operators keep their places
            candidate = in_stripes(candidate, steps, costs, is_shared=is_shared)
        graph = candidate.graph.with_main(without_unused(candidate.graph.main))
        if graph.unchanged is not None:
            graph = graph.with_main(with_sizes_left_open(graph.main, (split.stage for split in self.splits)))
        elif not all(split.stage.cuts_weights and split.stage.keeps_the_batch_open for split in self.splits):
            keeps_batch = all(split.stage.keeps_the_batch_open for split in self.splits)
            subgraphs = (
                with_fixed_sizes(subgraph, keeps_batch=keeps_batch)
                if number == graph.entry or number >= own_subgraphs
                else subgraph
                for number, subgraph in enumerate(graph.subgraphs)
            )
            graph = replace(graph, subgraphs=tuple(subgraphs))
        stages, tensors = [split.stage for split in self.splits], costs.subgraph.tensors
        cuts_hybrids = any(layer.cuts_a_hybrid_input(tensors) for stage in stages for layer in stage.layers)
        return replace(
            candidate,
            graph=graph,
            steps=(*candidate.steps, *told),
            cut_axes=candidate.cut_axes.union(*(stage.axes.values() for stage in stages)),
            holds_only_in_floats=candidate.holds_only_in_floats or cuts_hybrids,
            reorders_sums=candidate.reorders_sums or any(stage.gathers for stage in stages),
        )


class SplitSearch:
    def __init__(self, costs: RewriteCosts, monitor: Monitor) -> None:
        self._estimator, self._monitor = Estimator(costs), monitor

    @property
    def peak(self) -> int:
        """The estimate for the model without splits, from which each combination's change counts."""
        return max(self._estimator.peaks)

    @cached_property
    def _splits(self) -> list[Split]:
        return splits(self._estimator, self._monitor)

    @cached_property
    def combinations(self) -> list[Combination]:
        """Those that are estimated to save memory, the least work first."""
        found = self._combinations_of(self._splits)
        if len(self._estimator.costs.sharing_choices) > 1:  # what a call costs there is the least certain
            written_out = self._combinations_of([split for split in self._splits if not split.is_shared])
            found = [*written_out, *(combination for combination in found if combination.has_calls)]
        return sorted(found, key=lambda combination: combination.extra_work)

    def outer_splits(self) -> Combination | None:
        """Return splits that can be no finer, if splitting their steps along another axis promises the least memory.

        An attention's heads are such: each is still large, but splitting one needs only its own keys and values.
        """
        hopes = [(_if_split_again(split), split) for split in self._splits if _can_be_outer(split)]
        hopeful = {id(hope): (hope, split) for hope, split in hopes}
        found = self._combinations_of([*self._splits, *(hope for hope, _ in hopeful.values())]) if hopeful else []
        least = min((combination.change for combination in self.combinations), default=0)
        goal = least - _WORTH_NESTING * (self.peak + least)
        best = min(found, key=lambda combination: combination.change, default=None)
        if best is None or best.change > goal:
            return None
        return self._combined(tuple(hopeful[id(split)][1] for split in best.splits if id(split) in hopeful))

    def _combinations_of(self, choices: Sequence[Split]) -> list[Combination]:
        peaks, ending = self._estimator.peaks, defaultdict[int, list[Split]](list)
        for split in choices:
            ending[split.places.stop].append(split)
        found: dict[tuple[int, ...], Combination] = {}
        limit = max(peaks, default=0)
        while ending and limit > 0:
            self._monitor.raise_if_cancelled()
            cheapest = (
                _cheapest(peaks, ending, int(limit * _LIMIT_FACTOR), cost) for cost in (_work_first, _memory_first)
            )
            paths = list(filter(None, cheapest))
            found |= {tuple(map(id, path)): self._combined(path) for path in paths}
            limit = max(map(self._peak, paths), default=0)
        return [combination for combination in found.values() if combination.change < 0]

    def with_finer_stripes(self, combination: Combination) -> Iterator[Combination]:
        """Yield it with ever finer stripes. Those leave room for a runtime's planner that wastes some."""
        earlier = combination
        for step in range(1, _FINER_STEPS):
            found = self.refined(combination, _FINER**step)
            if found[:2] != earlier[:2]:
                yield (earlier := found)

    def refined(self, combination: Combination, share: float) -> Combination:
        """Return it with about this share of the rows in each stripe."""
        return self._combined(tuple(finer(self._estimator, split, share) for split in combination.splits))

    def _combined(self, path: tuple[Split, ...]) -> Combination:
        fixed, work = sum(split.footprint.fixed for split in path), sum(split.footprint.work for split in path)
        change = self._peak(path) + fixed - self.peak
        return Combination(change, 100 * work / self._estimator.costs.total_work, path)

    def _peak(self, path: Sequence[Split]) -> int:
        inside = {place for split in path for place in split.places}
        whole = (peak for place, peak in enumerate(self._estimator.peaks) if place not in inside)
        return max([*whole, *(split.footprint.peak for split in path)])


def _can_be_outer(split: Split) -> bool:
    stage = split.stage
    is_finest = split.rows == 1 and stage.height <= _MOST_OUTER_STEPS
    return is_finest and not split.is_shared and len(stage.layers) > 1 and not stage.has_margins


def _if_split_again(split: Split) -> Split:
    footprint = split.footprint
    peak = footprint.idle + max(footprint.peak - footprint.idle, 0) // _INNER_STEPS
    return split._replace(footprint=footprint._replace(peak=peak))


def _work_first(footprint: Footprint) -> float:
    return footprint.work + footprint.fixed / 1000


def _memory_first(footprint: Footprint) -> float:
    return footprint.fixed + footprint.work / 1e9


def _cheapest(
    peaks: Sequence[int], ending: Mapping[int, Sequence[Split]], limit: int, cost: Callable[[Footprint], float]
) -> tuple[Split, ...] | None:
    """Return the cheapest splits that keep every operator within the limit, or None if there are none."""
    best: list[tuple[float, tuple[Split, ...]] | None] = [(0, ())]
    for stop, peak in enumerate(peaks, start=1):
        choice = best[-1] if peak <= limit else None
        for split in ending.get(stop, ()):
            if split.footprint.peak <= limit and (start := best[split.places.start]):
                total = start[0] + cost(split.footprint)
                if choice is None or total < choice[0]:
                    choice = total, (*start[1], split)
        best.append(choice)
    return best[-1][1] if best[-1] else None
