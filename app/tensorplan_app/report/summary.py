"""Whether it fits, in a headline and one sentence."""

from typing import Literal

import tensorplan as tp
from tensorplan_app.report import wording

Tone = Literal["plain", "good", "caution", "bad"]


def tone_of(verdict: str | None) -> Tone:
    return "plain" if verdict is None else "good" if verdict == "fits" else "caution" if verdict == "unknown" else "bad"


def headline(comparison: tp.Comparison, exported: str | None = None) -> tuple[str, Tone]:
    """`exported` names the written file, if the sentence is about that."""
    sentence, tone = _headline(comparison, exported)
    if comparison.verdict == "cannot-run":
        return sentence, tone
    left = _left_to_the_cpu(comparison)
    return sentence + left + _scope(comparison.problem), "caution" if left and tone == "good" else tone


def _left_to_the_cpu(comparison: tp.Comparison) -> str:
    delegation = comparison.problem.delegation
    if delegation is None or not delegation.on_cpu or delegation.whole_graph:
        return ""
    left = len(delegation.on_cpu)
    return f", with {left:,} of its {left + len(delegation.operators):,} operators on the CPU"


def _scope(problem: tp.Problem) -> str:
    """With no runtime named, a model's figure is of its tensors alone. A runtime can take three times as much."""
    if wording.takes_our_plan(problem) and any(
        part.kind == "overhead" and part.nbytes is None for part in problem.beside
    ):
        return ", for its arenas alone"
    if problem.model_suffix is None or problem.target != tp.find_target().name:
        return ""
    own = next((target for target in tp.TARGETS.values() if target.formats == (problem.model_suffix,)), None)
    return ", for its tensors alone" + (f": the {own.name} target counts all that its runtime takes" if own else "")


def _headline(comparison: tp.Comparison, exported: str | None) -> tuple[str, Tone]:
    subject, verdict = exported or _subject(comparison.problem), comparison.verdict
    limits = [] if comparison.budget is None else [f"in {wording.budget(comparison.budget)}"]
    where = " ".join(limits + ([f"on {comparison.device.name}"] if comparison.device else []))
    where = f"on the {board}" if (board := _board_name(comparison)) else where or "its limits"
    if verdict == "fits" and not exported and _fits_only_exported(comparison):
        figures = f"{wording.exact(comparison.needed)}, against {comparison.needed_as_is:,} as it is"
        return f"{subject} fits {where} only with the plan exported: {figures}", "good"
    if verdict is None and exported and wording.takes_our_plan(comparison.problem):
        return f"{subject} needs {_arena_of(comparison)}{wording.size(comparison.needed)}", "plain"
    if verdict is None:
        return _need(comparison, subject), "plain"
    if verdict == "does-not-fit" and (memories := _overfull(comparison)):
        return f"{subject} does not fit in {memories}{f' on the {board}' if board else ''}", "bad"
    sentences = {
        "fits": f"{subject} fits {where}",
        "does-not-fit": f"{subject} does not fit {where}",
        "cannot-run": f"{_file_name(comparison.problem)} cannot run on {tp.TARGETS[comparison.problem.target].title}",
        "unknown": f"Could not tell whether {_file_name(comparison.problem)} fits {where}",
    }
    return sentences[verdict], tone_of(verdict)


def failure(comparison: tp.Comparison) -> str:
    """Say in short why it does not fit, or return nothing if it does."""
    headroom, limit = comparison.headroom, "budget" if comparison.budget is not None else "device's memory"
    if comparison.verdict == "does-not-fit" and headroom is not None and headroom < 0:
        return f"It needs {wording.size(comparison.needed)}, {tp.format_bytes(-headroom)} more than the {limit}."
    return next(iter(comparison.problems), "")


def _overfull(comparison: tp.Comparison) -> str:
    """Name the memories apart from the budget that are too small, if the budget itself is kept."""
    parts = comparison.problem.beside if (comparison.headroom or 0) >= 0 else ()
    return " and ".join(part.memory for part in parts if part.limit is not None and (part.nbytes or 0) > part.limit)


def _fits_only_exported(comparison: tp.Comparison) -> bool:
    if not comparison.fits or not wording.takes_our_plan(comparison.problem) or comparison.needed_as_is is None:
        return False
    return comparison.needed_as_is > comparison.needed + (comparison.headroom or 0)


def _board_name(comparison: tp.Comparison) -> str | None:
    """Return the board's name, unless the user's own budget has replaced its RAM."""
    problem = comparison.problem
    if problem.budget is None or problem.budget != comparison.budget:
        return None
    return next(board.name for board in tp.boards() if board.id == problem.choices["board"])


def _file_name(problem: tp.Problem) -> str:
    if problem.source and len(problem.members) > 1:
        return f"{problem.member} in {problem.source.name}"
    return problem.source.name if problem.source else "The plan"


def _subject(problem: tp.Problem) -> str:
    name, delegation = _file_name(problem), problem.delegation
    if delegation and delegation.on_cpu and delegation.whole_graph:
        return f"As a what-if, {name}"
    if delegation and delegation.on_cpu and problem.pools and not delegation.counts_cpu:
        return f"The delegated part of {name}"
    return f"{name}, as it is," if problem.as_is and wording.takes_our_plan(problem) else name


def _need(comparison: tp.Comparison, subject: str) -> str:
    needed, as_is = tp.format_bytes(comparison.needed), comparison.needed_as_is
    if not comparison.pools:
        return f"{subject}: nothing is allocated on the GPU"
    if wording.takes_our_plan(comparison.problem):
        if as_is is None or as_is == comparison.needed:
            return f"{subject} needs {_arena_of(comparison)}{needed}"
        return f"{subject} needs {_arena_of(comparison)}{needed} with the plan, and {tp.format_bytes(as_is)} as it is"
    if comparison.runtime_total is not None:
        return f"{subject} takes {needed} in the stock runtime"
    is_optimal = _is_optimal(comparison) and comparison.planned_bytes == comparison.total
    return f"{subject} needs {needed}{', proven optimal' if is_optimal else ''}"


def _arena_of(comparison: tp.Comparison) -> str:
    """Say that the need is one arena, unless the runtime also takes memory apart from it."""
    return "" if any(part.kind == "overhead" for part in comparison.problem.beside) else "an arena of "


def _is_optimal(comparison: tp.Comparison) -> bool:
    return comparison.total == comparison.lower_bound


def room(comparison: tp.Comparison, pool: str) -> int | None:
    """Return what the budget leaves for one pool."""
    others = sum(plan.total for name, plan in comparison.deployable.items() if name != pool)
    return None if comparison.budget is None else comparison.budget - others - comparison.problem.held_bytes
