"""A comparison's problem, as users see it."""

from dataclasses import dataclass, field, fields
from typing import Any

from tensorplan.problem.deployment import Deployments
from tensorplan.problem.problem import Problem

_FROM_THE_DEPLOYMENT = ("beside", "warnings", "basis")


@dataclass(frozen=True, kw_only=True, repr=False)
class JudgedProblem(Problem):
    """It shows the memory and the warnings of the deployment that was judged, and leads `export` and `verify` to it.

    The library itself works on the problem as it was loaded.
    """

    _loaded: Problem = field(repr=False, compare=False)
    _deployments: Deployments = field(repr=False, compare=False)

    @classmethod
    def of(cls, loaded: Problem, deployments: Deployments) -> "JudgedProblem":
        judged = deployments.to_judge(loaded.as_is)
        shown = judged.beside, (*loaded.warnings, *judged.notices), judged.basis or loaded.basis
        values: dict[str, Any] = _values(loaded) | dict(zip(_FROM_THE_DEPLOYMENT, shown, strict=True))
        return cls(**values, _loaded=loaded, _deployments=deployments)


def as_loaded(problem: Problem) -> Problem:
    """Return the problem without what a comparison has worked out. The caller's other changes to it stay."""
    if not isinstance(problem, JudgedProblem):
        return problem
    return Problem(**_values(problem) | {name: getattr(problem._loaded, name) for name in _FROM_THE_DEPLOYMENT})


def deployments_of(problem: Problem) -> Deployments | None:
    return problem._deployments if isinstance(problem, JudgedProblem) else None


def _values(problem: Problem) -> dict[str, Any]:
    return {column.name: getattr(problem, column.name) for column in fields(Problem)}
