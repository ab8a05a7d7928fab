"""The verdict on a comparison's deployment: it fits, it does not, it cannot run, or that cannot be told."""

from collections.abc import Container, Iterator
from dataclasses import replace

from tensorplan._support.units import format_bytes
from tensorplan.check import check
from tensorplan.device.limits import broken_limits, doubt_about_estimates, over_budget, over_own_limits
from tensorplan.planning.blockers import interface_floors, state_floors
from tensorplan.planning.comparison import Answer, BudgetAnswer, Comparison
from tensorplan.problem.deployment import Deployment, counted_bytes
from tensorplan.problem.judged import JudgedProblem, as_loaded
from tensorplan.problem.long_names import with_labels
from tensorplan.problem.notices import Finding, Topic
from tensorplan.problem.problem import Problem


def judge(comparison: Comparison, *, as_is: bool | None = None) -> Comparison:
    """Return the comparison with the verdict for its `budget` and `device`. Nothing is planned or measured again.

    Args:
        as_is: judge the unchanged file, or with False the best plans, whichever the comparison was made for.
    """
    loaded, budget = as_loaded(comparison.problem), comparison.budget
    problem = loaded if as_is in (None, loaded.as_is) else replace(loaded, as_is=bool(as_is))
    if comparison._deployments is not None:
        problem = JudgedProblem.of(problem, comparison._deployments)
    comparison = replace(comparison, problem=problem, verdict=None, fits=None, findings=(), budget_answer=None)
    own_limits = (part.limit for part in comparison.deployment.beside)
    has_limits = any(limit is not None for limit in (budget, comparison.device, *own_limits))
    if obstacles := with_labels((*comparison.problem.obstacles, *comparison.deployment.obstacles), loaded):
        return replace(comparison, verdict="cannot-run", fits=False if has_limits else None, findings=obstacles)
    if not has_limits:
        return comparison
    answer, outlook = (None, "") if budget is None else _budget_answer(comparison, budget)
    verdict, findings = _verdict(comparison, outlook)
    findings = with_labels(findings, loaded)
    if verdict == "unknown":
        return replace(comparison, verdict=verdict, findings=findings)
    return replace(comparison, verdict=verdict, fits=verdict == "fits", findings=findings, budget_answer=answer)


def doubts_about(problem: Problem, topics: Container[Topic] = (Topic.MISSING, Topic.UNCERTAIN)) -> tuple[Finding, ...]:
    """Return the reasons why nothing can be said to fit, whatever the figures."""
    return tuple(Finding(notice.message) for notice in problem.notices if notice.topic in topics)


def _verdict(comparison: Comparison, outlook: str) -> tuple[Answer, tuple[Finding, ...]]:
    deployment, device = comparison.deployment, comparison.device
    unsafe = tuple(_unsafe(comparison))
    uncertain = doubts_about(comparison.problem, (Topic.UNCERTAIN,))
    if uncertain and not unsafe:
        return "unknown", uncertain
    broken = [*unsafe, *(broken_limits(deployment, device) if device else ())]
    doubt = doubt_about_estimates(deployment, comparison.budget)
    if doubt is None and (excess := over_budget(deployment, comparison.budget)):
        broken.append(Finding(f"{excess.message} {outlook}".strip()))
    broken += over_own_limits(deployment)
    if broken:
        return "does-not-fit", tuple(broken)
    doubts = (*doubts_about(comparison.problem), *filter(None, [doubt]))
    return "unknown" if doubts else "fits", doubts


def _budget_answer(comparison: Comparison, budget: int) -> tuple[BudgetAnswer, str]:
    """Say whether the best plans fit in the budget, or any could, and put that in a sentence."""
    problem = comparison.problem
    best = comparison._deployments.planned if problem.as_is and comparison._deployments else comparison.deployment
    if not comparison.pools:
        return "fits" if best.needed <= budget else "cannot-fit", ""
    room = budget - (best.needed - best.planned_bytes)
    if min(comparison.total, best.planned_bytes) <= room:
        is_taken = all(pool.takes_any_plan or pool.runtime is None for pool in problem.pools)
        return (
            "fits",
            "The best plan would fit." if is_taken else "The best plan would fit, in a runtime changed to take it.",
        )
    scratch = sum(part.nbytes or 0 for part in best.beside if part.is_avoidable)
    least = comparison.lower_bound - best.shared_bytes
    if room < least <= room + scratch:
        return "not-found", "No plan was found that leaves room for the kernels' scratch."
    if least > room:
        return "cannot-fit", _beyond_planning(problem, best, budget)
    searches = (outcome for pool in comparison.pools for outcome in pool.outcomes if outcome.is_search)
    if any(outcome.plan for outcome in searches):
        return "not-found", "No plan that fits was found in time, but one may exist: search longer."
    return "not-found", "A plan that fits may exist, but no search has run."


def _beyond_planning(problem: Problem, deployment: Deployment, budget: int) -> str:
    """Whether a rewrite would help is left to the remedies, which try one."""
    if (weights := counted_bytes(part for part in deployment.beside if part.weights)) > budget:
        return f"No plan can fit, since the weights alone take {format_bytes(weights)}."
    for floor in (*interface_floors(problem), *state_floors(deployment)):
        if floor.nbytes > budget:
            return floor.reason
    if problem.is_from_fit:
        return "No rewrite was found that fits."
    where = f" on {problem.basis}" if problem.basis else ""
    return f"No plan can fit these tensors in this order{where}."


def _unsafe(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding where a runtime's or a file's own plan overwrites live data, since that fits no budget."""
    names = comparison.problem.task_names
    for pool in comparison.pools:
        plan = comparison.deployable[pool.pool.name]
        owner = "runtime's" if plan is pool.runtime else "file's" if plan is pool.pool.given else None
        if owner and (faults := check(plan)):
            fault = faults[0]
            where = f" at {names[fault.task]}" if names and fault.task is not None else ""
            yield Finding(f"The {owner} own plan is unsafe{where}: {fault.message}", pool.pool.name, fault.records[0])
