"""Results in words and figures, the same in the terminal and the window."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import tensorplan as tp


class Figures(NamedTuple):
    """One plan's cells in the comparison table."""

    total: str
    saving: str
    gap: str
    time: str


COLUMNS = ("Strategy", "Total", "Saving", "Gap", "Time")
COLUMN_HELP = (
    "Saving is against no sharing. Gap is to the lower bound, which is higher for shared objects than for offsets."
)

VERDICTS = {
    "fits": "Fits",
    "does-not-fit": "Does not fit",
    "cannot-run": "Cannot run",
    "invalid-plan": "Invalid plan",
    "unknown": "Could not tell",
}


def figures(outcome: tp.Outcome) -> Figures:
    plan = outcome.plan
    if plan is None:
        return Figures("skipped", "", "", "")
    if outcome.status == "unsafe":
        return Figures(tp.format_bytes(plan.total), "", "unsafe", "")
    naive_total = plan.records.naive_total
    saving = f"{1 - plan.total / naive_total:.1%}" if naive_total else ""
    return Figures(tp.format_bytes(plan.total), saving, _gap(plan), _duration(outcome.seconds))


def _gap(plan: tp.Plan) -> str:
    if plan.optimal:
        return "optimal"
    if plan.lower_bound == 0:
        return ""
    excess = plan.total / plan.lower_bound - 1
    return "<0.01%" if excess < 0.0001 else f"{excess:.2%}" if excess < 0.1 else f"{excess:,.0%}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms" if seconds >= 1e-4 else "<0.1 ms"


def size(nbytes: int) -> str:
    return tp.format_bytes(nbytes) + (f" ({nbytes:,} bytes)" if nbytes >= 1024 else "")


def budget(nbytes: int) -> str:
    """Echo a budget in the units that were typed."""
    return getattr(nbytes, "text", None) or tp.format_bytes(nbytes)


def exact(nbytes: int) -> str:
    return f"{nbytes:,} byte{'' if nbytes == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def shape(sizes: Iterable[int]) -> str:
    return "×".join(map(str, sizes))


def short(name: str, most: int = 36) -> str:
    """Shorten a name from the front, since its end tells more than its scopes."""
    return name if len(name) <= most else "…" + name[1 - most :]


def brief(name: str, most: int = 70) -> str:
    """Shorten a name that a converter has joined from those of the fused operators. The first is the tensor's own."""
    own, joint, _ = name.partition(";")
    return short(f"{own};…" if joint else own, most) if len(name) > most else name


def quality(plan: tp.Plan) -> str:
    placement = "shared objects" if isinstance(plan, tp.ObjectPlan) else "offsets"
    if plan.optimal:
        return f"proven optimal for {placement}"
    return f"{tp.format_bytes(plan.total - plan.lower_bound)} above the lower bound for {placement}"


def best_so_far(comparison: tp.Comparison) -> str:
    total, bound = comparison.total, comparison.lower_bound
    if total == bound:
        return f"{tp.format_bytes(total)}, proven optimal"
    return f"{tp.format_bytes(total)}, {tp.format_bytes(total - bound)} above the lower bound"


def pool_facts(records: tp.Records, peak_live: int) -> str:
    naive_total, peak = tp.format_bytes(records.naive_total), tp.format_bytes(peak_live)
    count = f"{len(records):,} tensor{'' if len(records) == 1 else 's'}"
    kind = "" if records.kind is tp.SizeKind.BYTES else f" of {records.kind} sizes in {records.precision}"
    return f"{count}{kind}, {naive_total} with no sharing, {peak} alive at the peak"


def remarks(problem: tp.Problem) -> list[str]:
    """Return what a reader of the total should also know."""
    lines = [f"The figures are for {problem.basis}."] if problem.basis else []
    if left_out := [other_memory(part) for part in problem.beside if not part.held and part.limit is None]:
        lines.append(f"Not counted: {'; '.join(left_out)}.")
    return lines + ([f"Lifetimes were read as {problem.lifetimes}."] if problem.lifetimes else [])


def other_memory(other: tp.OtherMemory) -> str:
    if other.nbytes is None:
        return f"{other.name} unknown"
    return f"{other.name} {tp.format_bytes(other.nbytes)} ({other.certainty})"


def lowering_facts(delegation: tp.Delegation) -> str:
    counts = Counter(tensor.fate for tensor in delegation.tensors)
    allocated = [tensor for tensor in delegation.tensors if tensor.pool is not None]
    logical = sum(tensor.logical_bytes or 0 for tensor in allocated)
    padded = sum(tensor.layout.nbytes for tensor in allocated if tensor.layout)
    return (
        f"Tensors in {delegation.precision}, as {delegation.storage} by default: {counts['kept']:,} kept, "
        f"{counts['fused']:,} fused away, {counts['scratch']:,} added as scratch. "
        f"Padding makes their {tp.format_bytes(logical)} into {tp.format_bytes(padded)}."
    )


def task_number(problem: tp.Problem, task: int) -> str:
    """Return the model's own number for a task's operator, after its subgraph's if that is called.

    A runtime may add tasks, merge them or leave them out, so its own count would give an operator a second number.
    """
    if problem.outline is None or not 0 <= task < len(problem.task_names):
        return f"{task:,}"
    return next((operator_number(problem.outline, operator) for operator in problem.outline.operators_at(task)), "")


def operator_number(outline: tp.Outline, operator: tuple[int, int]) -> str:
    subgraph, place = operator
    return f"{place:,}" if subgraph == outline.entry else f"{subgraph}.{place}"


def task_kind(problem: tp.Problem, task: int) -> str:
    name = problem.task_names[task] if 0 <= task < len(problem.task_names) else ""
    return name.replace(f" #{task_number(problem, task).replace(',', '')}", "", 1) if "#" in name else name


def task_label(problem: tp.Problem, task: int) -> str:
    number, kind = task_number(problem, task), task_kind(problem, task)
    if not number:
        return f"the {kind}"
    return f"{task_noun(problem)} {number}" + (f" ({kind})" if kind else "")


def task_span(problem: tp.Problem, first: int, last: int) -> str:
    start, end = (task_number(problem, task) for task in (first, last))
    start = f"{task_noun(problem)} {start}" if start else task_label(problem, first)
    return f"from {start} through {end or task_label(problem, last)}"


def fault(problem: tp.Problem, found: tp.Fault) -> str:
    if found.task is None or not problem.task_names:
        return found.message
    return f"{found.message} That is {task_label(problem, found.task)}."


def task_noun(problem: tp.Problem) -> str:
    return "operator" if problem.task_names else "task"


def takes_our_plan(problem: tp.Problem) -> bool:
    """Whether the runtime reads a plan from the model, so that the best one can ship."""
    return any(pool.takes_any_plan for pool in problem.pools)


def only_its_own_plan(problem: tp.Problem, own: tp.Plan) -> str:
    runtime = tp.TARGETS[problem.target].runtime
    return f"{runtime} takes no plan but its own, {own.strategy}. The other rows are only for comparison."


def runtime_answer(comparison: tp.Comparison) -> Iterator[str]:
    """Yield sentences that set the stock runtime beside the best plan."""
    problem, total, best = comparison.problem, comparison.runtime_total or 0, comparison.total
    target = tp.TARGETS[problem.target]
    modes = [target.stock_modes.get(pool.runtime.strategy) for pool in comparison.pools if pool.runtime]
    how = " and ".join(dict.fromkeys(filter(None, modes)))
    answer = f"{target.runtime} allocates {size(total)}{f', as {how}' if how else ''}."
    saving = f"{tp.format_bytes(total - best)} ({1 - best / total:.1%})" if best < total else ""
    if takes_our_plan(problem):
        yield f"{answer} The plan saves {saving}." if saving else answer
    elif saving:
        yield f"{answer} A runtime changed to take the best plan would save {saving}."
    else:
        yield f"{answer} No plan found is smaller." if best == total else answer


def verdict_title(verdict: tp.Verdict) -> str:
    how = "" if verdict.stage == "limits" else ", in an emulation" if verdict.emulated else ", in a real run"
    return VERDICTS[verdict.verdict] + how


def where_it_ran(verdict: tp.Verdict) -> str:
    if verdict.stage == "limits":
        return ""
    how = "emulated" if verdict.emulated else "a real run"
    return f"This was {how} {'in' if verdict.stage == 'start' else 'on'} {verdict.ran_on}."


def verdict_remarks(verdict: tp.Verdict) -> list[str]:
    """Return sentences on how the verdict was reached."""
    written = tp.format_bytes(verdict.bytes_written)
    if verdict.verdict == "fits" and verdict.stage == "replay":
        how = [f"Every byte was written and read back, and every task replayed: {written} in all."]
    elif verdict.verdict == "does-not-fit" and verdict.stage == "limits":
        how = ["This is a limits check: nothing was allocated."]
    else:
        how = []
    return [*how, *verdict.notes]
