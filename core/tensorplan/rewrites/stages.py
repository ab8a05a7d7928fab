"""The stages that are worth splitting, and the ways to split each, with their estimates."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tensorplan._support.integers import round_up
from tensorplan._support.progress import Monitor, Progress
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.footprint import Estimator, Footprint
from tensorplan.rewrites.layers import Layer
from tensorplan.rewrites.pipeline import Pipeline, Stage, pipeline
from tensorplan.rewrites.recognition import Recogniser

_MOST_EFFORT = 40_000  # layers of the pipelines that are estimated, which takes a few seconds
_LONGEST_STAGE = 80  # in operators
_MOST_OPERATORS = 3_000  # written for one stage
_RAMPS = (1, 2, 4)
_CHANNELS_AT_ONCE = 4  # what vector kernels and a GPU's pixels take
_STRIPE_FACTOR = 1.25  # from one number of stripes to the next
_LEAST_GAIN = 0.97  # finer stripes must bring the memory down to this share


class Split(NamedTuple):
    stage: Stage
    rows: int
    ramp: int
    is_shared: bool  # its equal steps are one subgraph
    footprint: Footprint

    @property
    def places(self) -> range:
        return self.stage.places

    @property
    def pipeline(self) -> Pipeline | None:
        return pipeline(self.stage, self.rows, self.ramp)


def striped(estimator: Estimator, stage: Stage, rows: int, ramp: int, *, may_share: bool) -> Split | None:
    steps = pipeline(stage, rows, ramp)
    return None if steps is None else _estimated(estimator, steps, rows, ramp, may_share)


def _estimated(estimator: Estimator, steps: Pipeline, rows: int, ramp: int, may_share: bool) -> Split:
    is_shared = may_share and len(steps.steady) > 1 and not steps.stage.cuts_weights
    return Split(steps.stage, rows, ramp, is_shared, estimator.of_stripes(steps, is_shared=is_shared))


def finer(estimator: Estimator, split: Split, share: float) -> Split:
    """Return the split with about this share of the rows in each stripe, or else as it is."""
    if not (steps := split.pipeline) or not steps.steady or split.stage.cuts_weights:
        return split
    rows = math.ceil(split.rows * share)
    found = striped(estimator, split.stage, rows, split.ramp, may_share=estimator.costs.shares_steps)
    return found if found and found.footprint.operators <= _MOST_OPERATORS else split


class _Prospect(NamedTuple):
    """Stages that are alike, as the layers of a transformer are. One estimate serves them all."""

    stages: list[Stage]
    peak: int  # as they are
    floor: int  # that no stripes go below


def splits(estimator: Estimator, monitor: Monitor) -> list[Split]:
    prospects = _prospects(estimator, monitor)
    # No split helps below what the other operators need at best, or below the model's own inputs and outputs.
    lowest = list(estimator.peaks)
    for stages, _, own_floor in prospects:
        for place in (place for stage in stages for place in stage.places):
            lowest[place] = min(lowest[place], own_floor)
    floor = max(estimator.crossing[0], estimator.crossing[-1], *lowest)
    useful = [prospect for prospect in prospects if prospect.peak * _LEAST_GAIN > floor]
    found, effort = list[Split](), 0
    for done, (stages, peak, _) in enumerate(_by_promise(estimator, useful, floor)):
        if effort > _MOST_EFFORT:
            break
        monitor.raise_if_cancelled()
        monitor.report(Progress("Looking for stages to split", max(done / len(useful), effort / _MOST_EFFORT)))
        for may_share in estimator.costs.sharing_choices:
            for split in _in_stripes(estimator, stages[0], peak, floor, may_share):
                effort += len(split.stage.layers)
                found += (split._replace(stage=stage) for stage in stages if split.footprint.peak < peak)
    return found


def _prospects(estimator: Estimator, monitor: Monitor) -> list[_Prospect]:
    subgraph, recogniser = estimator.costs.subgraph, Recogniser(estimator.costs)
    kinds: dict[object, int] = {}
    looks = [
        kinds.setdefault(
            (operator.kind, peak, *(subgraph.tensors[index].shape for index in operator.reads)), len(kinds)
        )
        for operator, peak in zip(subgraph.operators, estimator.peaks, strict=True)
    ]
    found: dict[object, _Prospect | None] = {}
    for layers in _stages(estimator, recogniser, monitor):
        start, stop = layers[0].place, layers[-1].place + 1
        key = tuple(looks[start:stop]), tuple((layer.place - start, layer.axis, type(layer)) for layer in layers)
        stage = Stage(subgraph, layers, carries_rows=estimator.costs.carries_rows)
        if key not in found:
            peak, floor = max(estimator.peaks[start:stop]), estimator.floor_of(stage)
            found[key] = _Prospect([], peak, floor) if floor < peak * _LEAST_GAIN else None
        if (prospect := found[key]) and _suits(stage, estimator.costs):
            prospect.stages.append(stage)
    return [prospect for prospect in found.values() if prospect and prospect.stages]


def _suits(stage: Stage, costs: RewriteCosts) -> bool:
    are_ends_free = len(stage.outputs) <= costs.most_stage_outputs and all(
        map(costs.may_cut, (*stage.inputs, *stage.outputs))
    )
    return are_ends_free and (not stage.overlaps or stage.has_steady_rates)


def _stages(estimator: Estimator, recogniser: Recogniser, monitor: Monitor) -> Iterator[Sequence[Layer]]:
    """Yield the layers of each stage that begins and ends at a narrow place, or where its axis does."""
    narrow = _narrow_places(estimator)
    least_peak = max(estimator.crossing[0], estimator.crossing[-1]) / _LEAST_GAIN
    for place, choices in enumerate(recogniser.layers):
        monitor.raise_if_cancelled()
        for last in choices:
            if place + 1 not in narrow and not last.cuts_weights and _goes_on(recogniser, last):
                continue
            followed = islice(recogniser.followed_from(last), _LONGEST_STAGE)
            layers: list[Layer] = []
            peak = 0
            for layer in filter(None, followed):
                layers.append(layer)
                peak = max(peak, estimator.peaks[layer.place])
                is_start = layer.place in narrow or not _comes_from_a_layer(estimator, recogniser, layer)
                if is_start and peak > least_peak:
                    yield layers[::-1]


def _goes_on(recogniser: Recogniser, layer: Layer) -> bool:
    """Say whether the next operator could read this one's output along the same axis."""
    following = recogniser.layers[layer.place + 1 : layer.place + 2]
    return any(later.sources.get(layer.output, layer.axis) == layer.axis for own in following for later in own)


def _comes_from_a_layer(estimator: Estimator, recogniser: Recogniser, layer: Layer) -> bool:
    writers = estimator.costs.subgraph.writers
    return any(
        earlier.axis == axis
        for index, axis in layer.sources.items()
        if index in writers
        for earlier in recogniser.layers[writers[index]]
    )


def _narrow_places(estimator: Estimator) -> set[int]:
    """Return the graph's ends, and the places where less is alive than on either side. A level stretch has its ends."""
    places = [place for place in range(len(estimator.peaks)) if place not in estimator.constants]
    alive = [math.inf, *(estimator.crossing[place] for place in places), estimator.crossing[-1], math.inf]
    narrow = {0, len(estimator.peaks)}
    for at, (before, own, after) in enumerate(zip(alive, alive[1:], alive[2:], strict=False)):
        if before >= own <= after and not before == own == after:
            narrow.update(places[at : at + 1], [places[at - 1] + 1] if at else [])
    return narrow


def _by_promise(estimator: Estimator, prospects: Sequence[_Prospect], floor: int) -> list[_Prospect]:
    """Rank stages by what they could save, and short ones before long ones.

    First come those that no shorter stage beats at some operator, so that every peak has its turn.
    """
    unbeaten, floors = set[int](), defaultdict[int, float](lambda: math.inf)
    for number, prospect in sorted(
        enumerate(prospects), key=lambda pair: (len(pair[1].stages[0].layers), pair[1].floor)
    ):
        reached = max(prospect.floor, floor)
        for place in (layer.place for stage in prospect.stages for layer in stage.layers):
            if reached < _LEAST_GAIN * min(floors[place], estimator.peaks[place]):
                floors[place] = reached
                unbeaten.add(number)

    def rank(number: int) -> tuple[bool, float]:
        stages, peak, own_floor = prospects[number]
        return number not in unbeaten, (own_floor - peak) / math.pow(len(stages[0].layers), 0.25)

    return [prospects[number] for number in sorted(range(len(prospects)), key=rank)]


def _in_stripes(estimator: Estimator, stage: Stage, least: int, floor: int, may_share: bool) -> Iterator[Split]:
    """Yield ever finer stripes, until they stop paying."""
    misses = 0
    for rows in _row_counts(stage):
        totals, peaks = list[int](), list[int]()
        for ramp in _RAMPS if stage.has_margins and not stage.overlaps else _RAMPS[:1]:
            steps = pipeline(stage, rows, ramp)
            if steps is None or (ramp > 1 and max(len(steps.filling), len(steps.draining)) <= ramp // 2):
                break
            split = _estimated(estimator, steps, rows, ramp, may_share)
            if split.footprint.operators > _MOST_OPERATORS:
                return
            if peaks and split.footprint.peak > _LEAST_GAIN * peaks[-1]:
                break
            peaks.append(split.footprint.peak)
            totals.append(split.footprint.peak + split.footprint.fixed)
            yield split
        if totals:
            misses = misses + 1 if min(totals) > _LEAST_GAIN * least else 0
            least = min(least, *totals)
            if misses > 2 or min(peaks) <= floor:
                return


def _row_counts(stage: Stage) -> list[int]:
    """Without margins, a count that divides the height makes all steps alike, so one that is near is taken."""
    height, counts, stripes = stage.height, dict[int, None](), 2.0
    divisors = (
        []
        if stage.has_margins and not stage.overlaps
        else [rows for rows in range(1, height // 2 + 1) if height % rows == 0]
    )
    while stripes < height * _STRIPE_FACTOR:
        rows = -(-height // round(stripes))
        if stage.cuts_weights and set(stage.rates.values()) == {1}:
            rows = round_up(rows, _CHANNELS_AT_ONCE)
        else:
            near = divisors[bisect_left(divisors, rows / _STRIPE_FACTOR) : bisect_left(divisors, rows * _STRIPE_FACTOR)]
            rows = min(near, key=lambda divisor: abs(divisor - rows), default=rows)
        counts[rows] = None
        stripes *= _STRIPE_FACTOR
    return [rows for rows in counts if rows < height]
