"""The verdict as the window and the report show it, with what it leaves out and the memories beside the budget."""

from typing import NamedTuple

import tensorplan as tp
from tensorplan_app.report import need, summary, wording


class Bar(NamedTuple):
    title: str
    parts: dict[str, int]  # bytes, by name
    limit: int | None
    is_judged: bool  # the verdict is about this one
    is_apart: bool = False  # it is in another memory, and has its own scale

    @property
    def total(self) -> int:
        return sum(self.parts.values())


def bars(comparison: tp.Comparison) -> list[Bar]:
    """Return the needs against the budget, and then each memory that has a limit of its own."""
    limit = comparison.budget if (least := need.limit(comparison)) == comparison.budget else least  # as it was typed
    found = [Bar(own.title, own.parts, limit, own.is_judged) for own in need.needs(comparison)]
    for part in (part for part in comparison.problem.beside if part.limit is not None and found):
        title = wording.capitalised(part.memory.removeprefix("the ") or part.name)
        found.append(Bar(title, {wording.capitalised(part.name): part.nbytes or 0}, part.limit, True, is_apart=True))
    return found


def bars_of_rewrite(original: tp.Comparison | None, rewritten: tp.Comparison) -> list[Bar]:
    """Set a rewrite beside the file as it is."""
    before = [bar._replace(title="Original", is_judged=False) for bar in (bars(original)[:1] if original else ())]
    return before + [
        bar if bar.is_apart else bar._replace(title="Rewritten") for bar in bars(rewritten) if bar.is_judged
    ]


def uncounted_weights(comparison: tp.Comparison) -> int:
    """Return the weights that the verdict leaves out. Where the target has flash, they are no part of the RAM."""
    problem = comparison.problem
    if problem.target in tp.TARGETS and "flash" in tp.TARGETS[problem.target].options:
        return 0
    return sum(part.nbytes or 0 for part in problem.beside if part.weights and not part.held)


def weights_beyond_the_limit(comparison: tp.Comparison) -> int:
    """Return the weights of a model that fits only while they are not counted, and otherwise 0."""
    weights = uncounted_weights(comparison)
    return weights if comparison.fits and comparison.headroom is not None and weights > comparison.headroom else 0


def headline(comparison: tp.Comparison, subject: str | None = None) -> tuple[str, summary.Tone]:
    text, tone = summary.headline(comparison, subject)
    if weights := weights_beyond_the_limit(comparison):
        return f"{text}. With its {tp.format_bytes(weights)} of weights it would not", "caution"
    return text, tone


def in_short(comparison: tp.Comparison) -> str:
    """Return the verdict in a few words, which name the memory that is too small unless that is the budget."""
    overfull = (
        part.memory for part in comparison.problem.beside if part.limit is not None and (part.nbytes or 0) > part.limit
    )
    if comparison.verdict == "does-not-fit" and (comparison.headroom or 0) >= 0:
        return f"over {next(overfull, 'a limit').removeprefix('the ')}"
    return {"fits": "fits", "does-not-fit": "too large", "unknown": "may fit", "cannot-run": "cannot run", None: ""}[
        comparison.verdict
    ]
