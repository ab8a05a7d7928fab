"""Run a model and a changed one, to see that they compute the same values.

Equal values prove nothing where they are not finite, or do not follow the input. So the inputs are chosen for that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.progress import Monitor
from tensorplan.graph.sample import Sample
from tensorplan.runtimes.feeds import Feed
from tensorplan.runtimes.protocol import Cause, Failure, Outputs, Result, Run
from tensorplan.runtimes.runtime import LONG_TIMEOUT, KernelSet

_Inputs = Feed | Sample

# Both signs come first, since they show wrong padding. The others suit logarithms, steep functions and raw pixels.
_RANGES = (Feed(-1, 1), Feed(0.05, 1), Feed(-0.03, 0.03), Feed(2, 255))
_LEAST_SHARE_THAT_VARIES = 0.02
_TOLERANCE = 1e-4  # of a float's own size plus the tensor's typical one
_ROUNDING_FACTOR = 2
_MOST_ROUNDING = 0.1  # of a tensor's range, or of the number of its indices


class Pair(NamedTuple):
    """Two models whose outputs should be equal."""

    original: Run
    changed: Run
    inferences: int = 1  # for each range of inputs; with 0 they are only loaded
    reorders_sums: bool = False  # so it rounds differently on any kernels


class Agreement(NamedTuple):
    """How far two models were seen to agree. Outputs go by their places in the first pair."""

    inferences: int  # 0 if the original did not run
    finite: frozenset[int] = frozenset()
    varying: frozenset[int] = frozenset()  # and finite
    obstacles: tuple[str, ...] = ()  # why the original did not run, or this machine could not try some kernels


class DisagreementError(Exception):
    """The changed model computes other values than the original, or with a `failure` does not run."""

    def __init__(self, kernels: KernelSet, cause: str, failure: Failure | None = None) -> None:
        super().__init__(f"{kernels.title} ({cause})")
        self.cause, self.failure = cause, failure


class ValueCheck:
    """The first pair decides the inputs. The places of its outputs that must be seen to vary are `essential`.

    A `sample` is tried first. The `further` ranges of inputs are tried in any case, since they may take other branches.
    """

    def __init__(
        self,
        pairs: Sequence[Pair],
        essential: frozenset[int],
        monitor: Monitor,
        further: Sequence[Feed] = (),
        sample: Sample | None = None,
    ) -> None:
        self._pairs, self._essential, self._monitor, self._further = pairs, essential, monitor, further
        self._ranges: Sequence[_Inputs] = (sample, *_RANGES) if sample else _RANGES
        self._finite, self._varying = set[int](), set[int]()
        self._originals: dict[tuple[int, KernelSet, _Inputs], Result | Failure] = {}
        self._obstacles: list[str] = []

    def run(self, all_kernels: Sequence[KernelSet]) -> Agreement:
        """Raise DisagreementError unless the changed model loads and agrees on all kernels that the original does."""
        inferences, ranges, self._usual = 0, list[_Inputs](), all_kernels[0]
        for kernels in all_kernels:
            if kernels.is_slow and inferences:
                continue
            ranges = ranges or [*self._telling_ranges(kernels), *self._further]
            inferences = max(inferences, sum(self._compare(0, kernels, feed) for feed in ranges))
            for number, pair in enumerate(self._pairs[1:], start=1):
                if not pair.inferences:
                    self._require_loading(pair, kernels)
                for feed in ranges if pair.inferences else ():
                    self._compare(number, kernels, feed)
        obstacles = tuple(dict.fromkeys(self._obstacles if inferences else self._failures()))
        return Agreement(inferences, frozenset(self._finite), frozenset(self._varying), obstacles)

    def _failures(self) -> list[str]:
        return [result.message for result in self._originals.values() if isinstance(result, Failure)] + self._obstacles

    def _telling_ranges(self, kernels: KernelSet) -> Iterator[_Inputs]:
        """Yield each range of inputs that makes further outputs of the original finite, or makes them vary."""
        pair, is_first = self._pairs[0], True
        for feed in self._ranges:
            result = self._originals[0, kernels, feed] = self._ask(
                pair.original, kernels, feed, max(pair.inferences, 2)
            )
            if isinstance(result, Failure):
                if result.cause is Cause.FAILED:
                    continue
                return
            by_output = list(zip(*result.outputs, strict=True))
            finite = {place for place, values in enumerate(by_output) if all(map(_is_finite, values))}
            varies = _varies if isinstance(feed, Feed) else _is_uneven
            varying = {place for place in finite if varies(by_output[place])}
            if is_first or finite - self._finite or varying - self._varying:
                yield feed
            self._finite, self._varying, is_first = self._finite | finite, self._varying | varying, False
            is_enough = len(self._finite) == len(by_output) and self._varying and self._varying >= self._essential
            if is_enough and isinstance(feed, Feed):  # a sample may be too smooth to show a wrong margin
                return

    def _ask(self, run: Run, kernels: KernelSet, feed: _Inputs, inferences: int) -> Result | Failure:
        feeds = tuple(feed._replace(seed=seed) if isinstance(feed, Feed) else feed for seed in range(inferences))
        run = replace(run, feeds=feeds, options={**kernels.options, **run.options})
        return kernels.runtime.run(run, self._monitor, LONG_TIMEOUT)

    def _require_loading(self, pair: Pair, kernels: KernelSet) -> None:
        """The original is the larger, so it is loaded only to excuse a failure."""
        after = self._ask(pair.changed, kernels, _RANGES[0], 0)
        if isinstance(after, Failure) and after.cause is not Cause.NO_MEMORY:
            before = self._ask(pair.original, kernels, _RANGES[0], 0)
            if isinstance(before, Result) or (before.cause is Cause.NO_MEMORY and after.is_refusal):
                raise DisagreementError(kernels, after.message, after)

    def _original(self, number: int, kernels: KernelSet, feed: _Inputs) -> Result | Failure:
        if (number, kernels, feed) not in self._originals:
            pair = self._pairs[number]
            self._originals[number, kernels, feed] = self._ask(pair.original, kernels, feed, pair.inferences)
        return self._originals[number, kernels, feed]

    def _compare(self, number: int, kernels: KernelSet, feed: _Inputs) -> int:
        """Return on how many inferences a pair agreed. That is 0 if the original does not run on these kernels."""
        pair, before = self._pairs[number], self._original(number, kernels, feed)
        after = before if isinstance(before, Failure) else self._ask(pair.changed, kernels, feed, pair.inferences)
        if isinstance(after, Failure):
            if after.cause is Cause.NO_MEMORY:
                self._obstacles.append(f"{after.message} for {kernels.title}")
            elif after is not before:
                raise DisagreementError(kernels, after.message, after)
            return 0
        assert isinstance(before, Result)
        if differing := list(_differing(before.outputs, after.outputs, kernels.is_exact and not pair.reorders_sums)):
            spread = self._spread(number, kernels, feed)
            for inference, place in differing:
                old, new = before.outputs[inference][place], after.outputs[inference][place]
                if spread is None or not _is_rounding(old, new, spread[inference][place]):
                    name = pair.original.outputs[place].name[-80:]
                    raise DisagreementError(kernels, f"{name!r} has other values")
        return len(after.outputs)

    def _spread(self, number: int, kernels: KernelSet, feed: _Inputs) -> Sequence[Outputs] | None:
        """Return the original's outputs on the reference kernels, once the changed model is seen to agree there."""
        other = kernels.reference
        if self._pairs[number].reorders_sums:  # a long sum is as uncertain as two kinds of kernels differ by
            other = other if kernels is self._usual else self._usual
        elif other is None or not self._compare(number, other, feed):
            return None
        result = other and self._original(number, other, feed)
        return result.outputs if isinstance(result, Result) else None


def _is_finite(values: NDArray[Any]) -> bool:
    return values.dtype.kind not in "fc" or bool(np.isfinite(values).all())


def _varies(series: Sequence[NDArray[Any]]) -> bool:
    first = series[0]
    changed = (first.size if other.shape != first.shape else np.count_nonzero(other != first) for other in series[1:])
    return bool(max(changed) > _LEAST_SHARE_THAT_VARIES * first.size)


def _is_uneven(series: Sequence[NDArray[Any]]) -> bool:
    """There is only one sample, so its results can vary only from element to element."""
    return bool(np.count_nonzero(series[0] != series[0].flat[:1]) > _LEAST_SHARE_THAT_VARIES * series[0].size)


def _differing(before: Sequence[Outputs], after: Sequence[Outputs], is_exact: bool) -> Iterator[tuple[int, int]]:
    """Yield the inference and the place of each output that differs."""
    for inference, (old_outputs, new_outputs) in enumerate(zip(before, after, strict=False)):
        for place, (old, new) in enumerate(zip(old_outputs, new_outputs, strict=True)):
            if not _are_equal(old, new, is_exact):
                yield inference, place


def _are_equal(old: NDArray[Any], new: NDArray[Any], is_exact: bool) -> bool:
    if (old.shape, old.dtype) != (new.shape, new.dtype):
        return False
    if old.tobytes() == new.tobytes():
        return True
    if is_exact or old.dtype.kind != "f":
        return False
    # The median, since one huge value, such as a mask's, would excuse any error in the others.
    sizes = np.abs(old[np.isfinite(old) & (old != 0)])
    typical = float(np.median(sizes)) if sizes.size else 0
    return np.allclose(new, old, rtol=_TOLERANCE, atol=_TOLERANCE * typical, equal_nan=True)


def _is_rounding(old: NDArray[Any], new: NDArray[Any], reference: NDArray[Any]) -> bool:
    """Say whether the new values are about as near to the old ones as two kinds of kernels are to one another."""
    if not old.shape == new.shape == reference.shape or old.dtype != new.dtype:
        return False
    if _is_amount(old):
        most = float(np.ptp(old[np.isfinite(old)].astype(np.float64))) if np.isfinite(old).any() else 0
    else:
        most = old.size
    allowance = min(_ROUNDING_FACTOR * _distance(old, reference), _MOST_ROUNDING * most)
    one_step = _is_amount(old) and old.dtype.kind != "f"
    return _distance(old, new) <= max(allowance, one_step)


def _is_amount(values: NDArray[Any]) -> bool:
    """Say whether these are floats or quantised numbers, and not indices or flags."""
    return values.dtype.kind == "f" or (values.dtype.kind in "iu" and values.dtype.itemsize <= 2)


def _distance(one: NDArray[Any], other: NDArray[Any]) -> float:
    """Return the largest difference between amounts, or else how many elements differ."""
    differs = (one != other) & ((one == one) | (other == other))  # two NaNs do not
    if not _is_amount(one):
        return float(np.count_nonzero(differs))
    gaps = np.abs(one[differs].astype(np.float64) - other[differs])
    return float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0))
