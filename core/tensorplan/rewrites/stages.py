"""The ways to split each run of operators, with their estimates."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations, groupby
from typing import NamedTuple

from tensorplan._support.progress import Monitor, Progress
from tensorplan.rewrites.candidate import Candidate
from tensorplan.rewrites.channels import by_channels, chains, groups_of
from tensorplan.rewrites.footprint import Estimator, Footprint
from tensorplan.rewrites.pipeline import Pipeline, Stage, pipeline
from tensorplan.rewrites.recognition import layers_of
from tensorplan.rewrites.rows import Layer
from tensorplan.rewrites.stripes import in_stripes

_MOST_EFFORT = 40_000  # layers of the pipelines that are estimated, which takes a few seconds
_MOST_CUTS = 48
_MOST_OPERATORS = 3_000  # written for one stage
_RAMPS = (1, 2, 4)
_GROUP_COUNTS = (2, 3, 4, 6, 8)
_STRIPE_FACTOR = 1.25  # from one number of stripes to the next
_LEAST_GAIN = 0.97  # finer stripes must bring the memory down to this share


class Split(NamedTuple):
    places: range
    footprint: Footprint
    apply: Callable[[Candidate], Candidate]
    pipeline: Pipeline | None = None  # of stripes


def striped(estimator: Estimator, steps: Pipeline) -> Split:
    apply = partial(in_stripes, pipeline=steps, costs=estimator.costs)
    return Split(steps.stage.places, estimator.of_stripes(steps), apply, steps)


def finer(estimator: Estimator, split: Split, share: float) -> Split:
    """Return the split with about this share of the rows in each stripe, or else as it is."""
    if split.pipeline is None or not split.pipeline.steady:
        return split
    stage, filling, steady, _ = split.pipeline
    steps = pipeline(stage, math.ceil(steady.step * share), len(filling))
    found = steps and striped(estimator, steps)
    return found if found and found.footprint.operators <= _MOST_OPERATORS else split


def splits(estimator: Estimator, monitor: Monitor) -> list[Split]:
    layers, peaks = layers_of(estimator.costs), estimator.peaks
    in_channels = list(_in_channels(estimator))
    # No split helps below what the other operators need, or below the model's own inputs and outputs.
    splittable = {*layers, *(place for split in in_channels for place in split.places)}
    whole = (peak for place, peak in enumerate(peaks) if place not in splittable)
    floor = max(estimator.crossing[0], estimator.crossing[-1], *whole)
    ranges = sorted(_ranges(estimator, layers, floor), key=lambda places: _promise(estimator, places))
    found, effort = in_channels, 0
    for done, places in enumerate(ranges):
        if effort > _MOST_EFFORT:
            break
        monitor.raise_if_cancelled()
        monitor.report(Progress("Looking for stages to run in stripes", max(done / len(ranges), effort / _MOST_EFFORT)))
        stage = Stage(estimator.costs.subgraph, [layers[place] for place in places if place in layers])
        if stage.makes_what_it_reads_whole:
            continue
        for split in _in_stripes(estimator, stage, floor):
            effort += len(stage.layers)
            found.append(split)
    return [split for split in found if split.footprint.peak < max(peaks[place] for place in split.places)]


def _in_channels(estimator: Estimator) -> Iterator[Split]:
    costs = estimator.costs
    for places in chains(costs):
        channels = costs.subgraph.tensors[costs.subgraph.operators[places.start].writes[0]].shape[-1]
        for groups in {
            len(division): division for division in (groups_of(channels, count) for count in _GROUP_COUNTS)
        }.values():
            if len(groups) > 1:
                apply = partial(by_channels, places=places, groups=groups, costs=costs)
                yield Split(places, estimator.of_channels(places, groups), apply)


def _ranges(estimator: Estimator, layers: Mapping[int, Layer], floor: int) -> Iterator[range]:
    """Yield the stages that begin and end at a narrow place, and hold an operator above the floor."""
    everything = [place for place in range(len(estimator.peaks)) if place not in estimator.constants]
    for is_row_wise, group in groupby(everything, key=layers.__contains__):
        run = list(group)
        for start, stop in combinations(_cuts(estimator, run) if is_row_wise else (), 2):
            places = range(run[start], run[stop - 1] + 1)
            narrowest = max(estimator.crossing[places.start], estimator.crossing[places.stop], floor)
            if max(estimator.peaks[places.start : places.stop]) * _LEAST_GAIN > narrowest:
                yield places


def _cuts(estimator: Estimator, run: Sequence[int]) -> list[int]:
    """Return the run's ends, and the places in it where less is alive than on either side."""
    alive = [*(estimator.crossing[place] for place in run), estimator.crossing[run[-1] + 1]]
    narrow = [at for at in range(1, len(run)) if alive[at - 1] >= alive[at] <= alive[at + 1]]
    narrow.sort(key=lambda at: alive[at] - max(estimator.peaks[place] for place in run[max(at - 3, 0) : at + 3]))
    return sorted({0, len(run), *narrow[:_MOST_CUTS]})


def _promise(estimator: Estimator, places: range) -> float:
    """Rank stages by what they could save, and short ones before long ones. The lowest comes first."""
    ends = estimator.crossing[places.start] + estimator.crossing[places.stop]
    return (ends / 2 - max(estimator.peaks[places.start : places.stop])) / math.pow(len(places), 0.25)


def _in_stripes(estimator: Estimator, stage: Stage, floor: int) -> Iterator[Split]:
    """Yield ever finer stripes, until they stop paying."""
    least, misses = max(estimator.peaks[stage.places.start : stage.places.stop]), 0
    for rows in _row_counts(stage.height):
        totals, peaks = list[int](), list[int]()
        for ramp in _RAMPS:
            steps = pipeline(stage, rows, ramp)
            if steps is None or (ramp > 1 and max(len(steps.filling), len(steps.draining)) <= ramp // 2):
                break
            footprint = (split := striped(estimator, steps)).footprint
            if footprint.operators > _MOST_OPERATORS:
                return
            if peaks and footprint.peak > _LEAST_GAIN * peaks[-1]:
                break
            peaks.append(footprint.peak)
            totals.append(footprint.peak + footprint.fixed)
            yield split
        if totals:
            misses = misses + 1 if min(totals) > _LEAST_GAIN * least else 0
            least = min(least, *totals)
            if misses > 2 or min(peaks) <= floor:
                return


def _row_counts(height: int) -> list[int]:
    counts, stripes = dict[int, None](), 2.0
    while stripes < height * _STRIPE_FACTOR:
        counts[-(-height // round(stripes))] = None
        stripes *= _STRIPE_FACTOR
    return list(counts)
