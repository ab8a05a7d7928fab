"""What a rewrite gains and costs, in words and tables."""

from collections.abc import Sequence

import numpy as np

import tensorplan as tp
from tensorplan_app.report import tables, verdict_words, wording
from tensorplan_app.report.tables import Column, Table


def extra_work(rewrite: tp.Rewrite) -> str:
    share = rewrite.extra_work
    if share < 0.1:
        return "hardly more work" if share > 0 else "no more work"
    return f"about {share:.{1 if share < 10 else 0}f}% more work"


def gain(before: tp.Comparison, rewrite: tp.Rewrite) -> str:
    """Set the rewrite beside the unchanged file."""
    was = before.needed if before.needed_as_is is None else before.needed_as_is
    if rewrite.needed > was and before.verdict == "cannot-run":
        return f"It needs {wording.size(rewrite.needed)} in a form that these kernels compute rightly."
    if rewrite.needed >= was:
        return f"It needs {wording.size(rewrite.needed)}, as before."
    saving = f"{1 - rewrite.needed / was:.0%}" if rewrite.needed < 0.99 * was else wording.exact(was - rewrite.needed)
    less = f"{saving} less than {tp.format_bytes(was)}"
    return f"It needs {wording.size(rewrite.needed)}, {less}, for {extra_work(rewrite)}."


def why_unchanged(fit: tp.Fit) -> str:
    if fit.after.budget is not None and fit.after.fits:
        return "The model fits already, so its operators stay as they are."
    if not is_a_copy(fit) and fit.needed < (fit.needed_as_is or 0):
        return "The gain is the new plan's. No rewrite was found that adds to it, so the operators stay as they are."
    return "No rewrite was found that needs less, so the operators stay as they are."


def is_a_copy(fit: tp.Fit) -> bool:
    """Whether the written file has neither a rewrite nor a plan."""
    return not fit.steps and not wording.takes_our_plan(fit.after.problem)


def what_was_written(fit: tp.Fit) -> str:
    if is_a_copy(fit):
        return f"Nothing was gained. {fit.output} is only a copy of the model."
    if not fit.steps and fit.needed >= (fit.needed_as_is or 0):
        return f"Nothing was gained. {fit.output} has the same operators, and a plan that is no smaller."
    checked = f" Its values are the original's in {fit.checked}." if fit.checked else ""
    return f"Wrote {fit.output}.{checked}"


def floors(fit: tp.Fit) -> list[str]:
    """Say what holds the need where it is, unless the model fits or the verdict has said so."""
    said, blockers = " ".join(fit.after.problems), () if fit.after.fits else fit.blockers
    return [blocker.reason for blocker in blockers if blocker.reason not in said]


def measured_time(fit: tp.Fit) -> list[str]:
    if fit.measured_time is None:
        return []
    return [f"On this machine an inference takes {fit.measured_time:.2f} times as long as the original's."]


def file_growth(fit: tp.Fit) -> list[str]:
    before, after = fit.file_bytes_before, fit.file_bytes
    if is_a_copy(fit) or abs(after / before - 1) < 0.005:
        return []
    change = f"{'grew' if after > before else 'shrank'} by {abs(after / before - 1):.0%}"
    return [f"The model {change}, from {tp.format_bytes(before)} to {tp.format_bytes(after)}."]


def resolver_advice(methods: Sequence[str]) -> list[str]:
    calls = ", ".join(f"{name}()" for name in methods)
    return [f"The firmware's resolver must also call {calls}."] if methods else []


def changes(rewrite: tp.Rewrite) -> str:
    """Say in a few words what a rewrite does, its splits first: "27 + 3 stripes, overlap"."""
    words = []
    for kind, noun in (("stripes", "stripes"), ("channels", "groups")):
        counts = [str(step.parts) for step in rewrite.steps if step.kind == kind]
        words += [f"{' + '.join(counts)} {noun}"] if counts else []
    words += dict.fromkeys(step.kind for step in rewrite.steps if not step.parts)
    return ", ".join(words) or "none"


def curve(rewrites: Sequence[tp.Rewrite]) -> Table:
    work = np.array([rewrite.extra_work for rewrite in rewrites])
    columns = [
        Column("Changes", list(map(changes, rewrites))),
        Column("Extra work", work, show=lambda row: f"{work[row]:.1f}%"),
        *tables.exact_and_rounded([rewrite.needed for rewrite in rewrites]),
    ]
    if any(verdicts := [verdict_words.in_short(rewrite.comparison) for rewrite in rewrites]):
        columns.append(Column("", verdicts))
    return Table("Rewrites", columns)
