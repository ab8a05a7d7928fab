"""What holds a model's need where it is."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from tensorplan._support.units import format_bytes
from tensorplan.planning.account import tightest
from tensorplan.problem.deployment import Deployment
from tensorplan.problem.problem import Problem

_MOST_OF_THE_PLAN, _MOST_OF_THE_NEED = 0.75, 0.4


class Blocker(NamedTuple):
    kind: Literal["interface", "state", "operator"]
    reason: str  # a sentence or two
    nbytes: int
    operators: tuple[int, ...] = ()  # by their places in the model's first subgraph
    tensors: tuple[str, ...] = ()


def blockers_of(problem: Problem, deployment: Deployment) -> tuple[Blocker, ...]:
    """Return the largest first."""
    ends = [end for end in interface_floors(problem) if end.nbytes >= _MOST_OF_THE_PLAN * deployment.planned_bytes]
    state = (floor for floor in state_floors(deployment) if floor.nbytes >= _MOST_OF_THE_NEED * deployment.needed)
    return tuple(sorted((*(ends or _tightest_operator(problem)), *state), key=lambda blocker: -blocker.nbytes))


def interface_floors(problem: Problem) -> Iterator[Blocker]:
    """Yield the inputs, and the outputs. Each are whole at one time, however the model is rewritten."""
    if (outline := problem.outline) is None:
        return
    planned = {
        info.id: nbytes
        for pool in problem.pools
        for info, nbytes in zip(pool.tensors, pool.records.nbytes.tolist(), strict=False)
    }
    for noun, ends in (("input", outline.inputs(outline.entry)), ("output", outline.outputs(outline.entry))):
        if held := {end.id: end for end in ends if end.id in planned}:
            nbytes, names = sum(planned[tensor] for tensor in held), tuple(end.name for end in held.values())
            subject = f"The {noun}s take" if names[1:] else f"The {noun} takes"
            reason = f"{subject} {format_bytes(nbytes)}, and no plan or rewrite goes below that."
            if any(end.id in held for end in outline.converted):
                reason += f" The model computes in integers, so a quantised {noun} would take less."
            yield Blocker("interface", reason, nbytes, tensors=names)


def state_floors(deployment: Deployment) -> Iterator[Blocker]:
    for part in deployment.beside:
        if part.kind == "state" and part.held and part.nbytes:
            size = f"{format_bytes(part.nbytes)}, {part.nbytes / deployment.needed:.0%} of the need"
            reason = f"No plan shrinks the {part.name}: {size}. {part.advice}".strip()
            yield Blocker("state", reason, part.nbytes)


def _tightest_operator(problem: Problem) -> Iterator[Blocker]:
    if (outline := problem.outline) is None or (found := tightest(problem)) is None:
        return
    task, nbytes = found
    operators = tuple(operator.place for operator in outline.operators_at(task) if operator.subgraph == outline.entry)
    alive = [
        (-int(pool.records.nbytes[record]), pool.records.name(record))
        for pool in problem.pools
        for record in np.flatnonzero((pool.records.first <= task) & (task <= pool.records.last)).tolist()
    ]
    name = problem.task_names[task]
    place = f"Operator {operators[0]} ({name})" if operators else f"An operator ({name})"
    reason = f"{place} needs {format_bytes(nbytes)} for what is alive there."
    yield Blocker("operator", reason, nbytes, operators, tuple(name for _, name in sorted(alive)[:3]))
