"""Get a model onto the GPU, before anything is done about its memory."""

from dataclasses import replace

from tensorplan.fitting.folding import fold_constants
from tensorplan.fitting.trials import Trials
from tensorplan.rewrites.candidate import Candidate
from tensorplan.rewrites.composites import open_composites
from tensorplan.rewrites.mending import DelegateCosts, mended

_MOST_FOLDED = 64 << 20  # bytes. Most of a mask is dropped again, since it repeats


def onto_the_gpu(candidate: Candidate, trials: Trials) -> Candidate:
    """Return the model with whatever keeps it off the GPU mended, if that brings more of it there."""
    if not isinstance(trials.original_costs, DelegateCosts):
        return candidate
    before = trials.costs(candidate.graph) if candidate.steps else trials.original_costs
    assert isinstance(before, DelegateCosts)
    if not any(before.shortfall):
        return candidate
    opened = open_composites(candidate, before.blocking)
    changed = mended(fold_constants(opened, trials.model, trials.monitor, _MOST_FOLDED), before)
    after = trials.costs(changed.graph)
    assert isinstance(after, DelegateCosts)
    if not after.shortfall < before.shortfall:
        return candidate
    cures = (replace(step, kind="cure") for step in changed.steps[len(candidate.steps) :])
    return replace(changed, steps=(*candidate.steps, *cures))


def was_better_unmended(trials: Trials) -> bool:
    """Say whether the original may be kept where only it fits. That is so if it computes the right values."""
    costs = trials.original_costs
    return isinstance(costs, DelegateCosts) and not costs.shortfall.faulty and not trials.quantised_io
