"""A phone's GPU has two runtimes. Someone who names only the device is told of both."""

from dataclasses import replace

import tensorplan as tp
from tensorplan_app.common.settings import Settings

_UNPLANNED = "is the other way to the GPU."


def other_runtime(comparison: tp.Comparison, settings: Settings) -> str | None:
    """Return a sentence on each other target that plans for this GPU, if the target was left to be guessed."""
    problem = comparison.problem
    if settings.target or not problem.device or not problem.delegation or problem.delegation.whole_graph:
        return None
    others = (
        target for target in tp.TARGETS.values() if "precision" in target.options and target.name != problem.target
    )
    sentences = [_sentence(problem, replace(settings, target=target.name)) for target in others]
    return " ".join([f"That is for the {tp.TARGETS[problem.target].title}, --target {problem.target}.", *sentences])


def _sentence(problem: tp.Problem, settings: Settings) -> str:
    assert problem.source is not None
    settings = replace(settings, device=problem.device)
    subject = f"{settings.model_target.runtime}, --target {settings.target},"
    if problem.is_from_fit:  # the figure would be the original's, beside that of a rewrite
        return f"{subject} {_UNPLANNED}"
    try:
        other = settings.load(problem.source)
    except tp.InputError:  # it does not take one of the other settings
        return f"{subject} {_UNPLANNED}"
    delegation = other.delegation
    if delegation is None or other.obstacles:
        return f"{subject} cannot run it."
    planned = tp.compare(other, strategies=["runtime"])
    total = len(delegation.operators) + len(delegation.on_cpu)
    taken = f"{len(delegation.operators):,} of the {total:,} operators" if delegation.on_cpu else "every operator"
    return f"{subject} takes {taken}, and needs {tp.format_bytes(planned.needed)} in {delegation.precision}."
