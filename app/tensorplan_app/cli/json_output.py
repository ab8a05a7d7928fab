"""The objects that --json prints. Sizes are bytes."""

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace

import tensorplan as tp
from tensorplan_app.report.modules import FIGURES
from tensorplan_app.report.rewrites import what_was_written

SCHEMA = 1


def emit(fields: Mapping[str, object]) -> None:
    sys.stdout.write(as_text(fields) + "\n")


def as_text(fields: Mapping[str, object]) -> str:
    return json.dumps({"schema": SCHEMA, **fields}, indent=2)


def of_answer(comparison: tp.Comparison) -> dict[str, object]:
    return {
        **comparison.problem.choices,
        "verdict": comparison.verdict,
        "basis": comparison.problem.basis,
        "needed": comparison.needed,
        "needed_as_is": comparison.needed_as_is,
        "headroom": comparison.headroom,
        "parts": _of_parts(comparison),
        "peak": _of_peak(comparison.peak),
        "modules": comparison.problem.modules and _of_module(comparison.problem.modules),
    }


def of_comparison(comparison: tp.Comparison, remedies: Iterable[tp.Remedy]) -> dict[str, object]:
    problem = comparison.problem
    return {
        "target": problem.target,
        **of_answer(comparison),
        "remedies": [
            {"name": remedy.name, "option": remedy.option, "needed": remedy.needed, "fits": remedy.fits}
            | ({"code": remedy.code, "time_ratio": remedy.time_ratio} if remedy.code else {})
            for remedy in remedies
        ],
        "is_repeatable": comparison.is_repeatable,
        "total": comparison.total,
        "runtime_total": comparison.runtime_total,
        "lower_bound": comparison.lower_bound,
        "fits": comparison.fits,
        "budget_answer": comparison.budget_answer,
        "problems": comparison.problems,
        "warnings": problem.warnings,
        "lifetimes": problem.lifetimes,
        "device": problem.device and problem.device.name,
        "beside": of_beside(problem),
        "pools": [_of_pool(pool) for pool in comparison.pools],
        "delegation": problem.delegation and _of_delegation(problem.delegation),
        "flex": [asdict(handover) for handover in problem.handovers],
    }


def of_fit(fit: tp.Fit) -> dict[str, object]:
    notes = [*fit.notices, what_was_written(fit)] if fit.output else fit.notices
    return of_comparison(fit.after, ()) | {
        "needed_as_is": fit.needed_as_is,
        "needed_before": fit.before.needed,
        "is_repeatable": fit.is_repeatable,
        **_of_rewrite(fit.chosen),
        "added_operators": fit.added_operators,
        "curve": list(map(_of_rewrite, fit.curve)),
        "blockers": [
            {"kind": kind, "reason": reason, "bytes": nbytes, "operators": operators, "tensors": tensors}
            for kind, reason, nbytes, operators, tensors in fit.blockers
        ],
        "file_bytes_before": fit.file_bytes_before,
        "file_bytes": fit.file_bytes,
        "measured_time": fit.measured_time and round(fit.measured_time, 3),
        "checked": fit.checked,
        "notes": notes,
        "output": fit.output and str(fit.output),
    }


def _of_rewrite(rewrite: tp.Rewrite) -> dict[str, object]:
    steps = list(map(asdict, rewrite.steps))
    return {"needed": rewrite.needed, "extra_work": round(rewrite.extra_work, 2), "steps": steps}


def of_beside(problem: tp.Problem) -> list[dict[str, object]]:
    return [_of_part(part) | {"counted": bool(part.held), "limit": part.limit} for part in problem.beside]


def _of_parts(comparison: tp.Comparison) -> list[dict[str, object]]:
    return list(map(_of_part, comparison.parts))


def _of_part(part: tp.OtherMemory) -> dict[str, object]:
    return {"name": part.name, "bytes": part.nbytes, "certainty": part.certainty}


def _of_peak(peak: tp.Peak | None) -> dict[str, object] | None:
    if peak is None:
        return None
    tensors = [
        {"name": tensor.name, "label": tensor.label, "shape": tensor.shape, "bytes": tensor.nbytes, "pool": tensor.pool}
        for tensor in peak.tensors
    ]
    return {"task": peak.task, "operator": peak.operator, "bytes": peak.nbytes, "tensors": tensors}


def _of_module(module: tp.Module) -> dict[str, object]:
    return {
        "name": module.name,
        "operators": module.operators,
        **{name: getattr(module, name) for _, name, _ in FIGURES},
        "children": list(map(_of_module, module.children)),
    }


def of_tensors(problem: tp.Problem) -> list[dict[str, object]]:
    return [
        {
            "name": pool.records.name(record),
            "label": label,
            "pool": pool.name,
            "bytes": nbytes,
            "first": first,
            "last": last,
        }
        for pool in problem.pools
        for record, (label, nbytes, first, last) in enumerate(
            zip(
                problem.labels[pool.name],
                pool.records.nbytes.tolist(),
                pool.records.first.tolist(),
                pool.records.last.tolist(),
                strict=True,
            )
        )
    ]


def of_sweep(sweep: tp.Sweep) -> dict[str, object]:
    beside = of_beside(sweep.problem) if sweep.problem else []
    return {"largest": sweep.largest, "points": list(map(asdict, sweep.points)), "beside": beside}


def of_diff(diff: tp.Diff) -> dict[str, object]:
    return {
        "target": diff.after.problem.target,
        "verdict": diff.verdict,
        "needed_before": diff.needed_before,
        "needed": diff.needed,
        "growth": diff.growth,
        "parts_before": _of_parts(diff.before),
        "parts": _of_parts(diff.after),
        "peak_before": _of_peak(diff.before.peak),
        "peak": _of_peak(diff.after.peak),
        "tensors": [
            {name.replace("nbytes", "bytes"): value for name, value in asdict(change).items()}
            | {"growth": change.growth}
            for change in diff.tensors
        ],
        "problems": diff.problems,
        "warnings": list(dict.fromkeys((*diff.after.problem.warnings, *diff.before.problem.warnings))),
    }


def _of_delegation(delegation: tp.Delegation) -> dict[str, object]:
    tensors = [asdict(fate) | {"padded_bytes": fate.layout and fate.layout.nbytes} for fate in delegation.tensors]
    delegated = "none" if delegation.refusal else "part" if delegation.on_cpu else "all"
    return {"delegated": delegated} | asdict(replace(delegation, tensors=())) | {"tensors": tensors}


def _of_pool(each: tp.PoolComparison) -> dict[str, object]:
    return {
        "name": each.pool.name,
        "kind": each.pool.records.kind,
        "records": len(each.pool.records),
        "naive_total": each.naive_total,
        "peak_live": each.peak_live,
        "best": each.best.strategy,
        "runtime": each.runtime and each.runtime.strategy,
        "plans": [_of_outcome(outcome) for outcome in each.outcomes],
    }


def _of_outcome(outcome: tp.Outcome) -> dict[str, object]:
    plan = outcome.plan
    return {
        "strategy": outcome.strategy,
        "status": outcome.status,
        "total": plan.total if plan else None,
        "lower_bound": plan.lower_bound if plan else None,
        "optimal": outcome.status == "ok" and plan is not None and plan.optimal,
        "seconds": round(outcome.seconds or 0.0, 6),
    } | ({} if outcome.reason is None else {"reason": outcome.reason})


def of_plans(problem: tp.Problem, plans: Mapping[str, tp.Plan]) -> dict[str, object]:
    """Return what `check` and `verify` looked at."""
    return {
        "total": sum(plan.total for plan in plans.values()),
        "strategies": {pool: plan.strategy for pool, plan in plans.items()},
        "warnings": problem.warnings,
    }


def of_verdict(verdict: tp.Verdict) -> dict[str, object]:
    return asdict(verdict) | {"problems": verdict.problems}
