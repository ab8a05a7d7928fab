"""The program with a new plan. The file is read again and audited before anyone gets it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from tensorplan._support.errors import ExportError, InputError, InvalidPlanError
from tensorplan._support.integers import round_up
from tensorplan.formats.pte.graph import TracedMethod, graph_of
from tensorplan.formats.pte.program import Method, Program
from tensorplan.formats.pte.reader import read_program
from tensorplan.formats.pte.writer import Patch, patched
from tensorplan.graph.model import as_bytes
from tensorplan.graph.operators.executorch import IN_PLACE_KERNELS
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.targets.executorch.in_place import candidates
from tensorplan.targets.executorch.lowering import lowering_of, to_problem
from tensorplan.targets.options import TargetOptions


class PlannedProgram(NamedTuple):
    content: bytes
    notices: tuple[str, ...]


def planned_program(problem: Problem, plans: Mapping[str, Plan]) -> PlannedProgram:
    lowering = lowering_of(problem)
    assert problem._model is not None
    if lowering.why_not_patchable:
        raise ExportError(f"it was not written, since {lowering.why_not_patchable}.")
    patches = _patches(problem, plans)
    methods = [_as_patched(traced, patches.get(traced.number)) for traced in lowering.program.methods]
    kernels = sorted({name for traced in methods for name in _in_place_kernels(traced)})
    note = f"Results are written in place by {', '.join(kernels)}. That holds only for {IN_PLACE_KERNELS}."
    content = patched(as_bytes(problem._model.content), lowering.program.program, patches, note if kernels else "")
    _require_as_meant(content, problem, patches, methods)
    notices = [f"{note} The file says so too."] if kernels else []
    if any(list(patch.order) != sorted(patch.order) for patch in patches.values()):
        notices.append("An ETRecord of the original names instructions by their old positions, and no longer applies.")
    if lowering.program.program.has_external_data:
        notices.append("Its weights are in a .ptd file, which it needs as before.")
    return PlannedProgram(content, tuple(notices))


def as_stored(problem: Problem, program: Program) -> Problem:
    """Return the same methods of this program, in its own order and with its own plan."""
    planned = lowering_of(problem).program.planned
    return to_problem(graph_of(program, None if planned[1:] else planned[0]), TargetOptions())


def without_sharing(problem: Problem) -> bytes:
    """Return the program in its own order, with bytes of its own for every buffer. That stands in for a faulty one."""
    assert problem._model is not None
    lowering, patches = lowering_of(problem), dict[int, Patch]()
    for number, order in lowering.orders.items():
        offsets, sizes = dict[int, int](), dict[int, int]()
        for arena in (arena for arena in lowering.arenas.values() if arena.traced.number == number and arena.buffers):
            pins = {buffer: lowering.shared.pins.get((number, buffer)) for buffer in arena.buffers}
            placed = {buffer: pin for buffer, pin in pins.items() if pin is not None}
            end = max((pin + arena.sizes[buffer] for buffer, pin in placed.items()), default=0)
            for buffer in (buffer for buffer in arena.buffers if buffer not in placed):
                placed[buffer] = round_up(end, arena.alignment)
                end = placed[buffer] + arena.sizes[buffer]
            offsets |= {value: placed.get(arena.hosts.get(value, value), 0) for value in arena.tensors}
            sizes[arena.number] = arena.size_for(end)
        patches[number] = Patch(offsets, sizes, sorted(order))
    return patched(as_bytes(problem._model.content), lowering.program.program, patches)


def _patches(problem: Problem, plans: Mapping[str, Plan]) -> dict[int, Patch]:
    lowering = lowering_of(problem)
    offsets, sizes = ({number: dict[int, int]() for number in lowering.orders} for _ in range(2))
    for pool in problem.pools:
        arena = lowering.arenas[pool.name]
        if pool.name not in plans:
            raise ExportError(f"there is no plan for the pool {pool.name!r}. Plan this program's pools.")
        if not arena.buffers:
            continue
        plan, number = plans[pool.name], arena.traced.number
        placed = zip((tensor.index for tensor in pool.to_place), pool.tensor_offsets(plan), strict=True)
        offsets[number] |= dict.fromkeys(arena.tensors, 0) | dict(placed)
        sizes[number][arena.number] = arena.size_for(plan.total)
    return {number: Patch(offsets[number], sizes[number], order) for number, order in lowering.orders.items()}


def _as_patched(traced: TracedMethod, patch: Patch | None) -> TracedMethod:
    """Return the method with the new addresses. Its instructions keep their old places."""
    if patch is None:
        return traced
    method = traced.method
    tensors = {
        value: tensor._replace(address=tensor.address._replace(offset=patch.offsets[value]))
        for value, tensor in method.tensors.items()
        if tensor.address and value in patch.offsets
    }
    arenas = tuple(patch.arenas.get(number, size) for number, size in enumerate(method.arenas))
    return replace(traced, method=replace(method, tensors={**method.tensors, **tensors}, arenas=arenas))


def _in_place_kernels(traced: TracedMethod) -> Iterator[str]:
    for place, instruction in enumerate(traced.method.instructions):
        if any(candidates(traced, place, overlap=False)):
            yield instruction.name


def _require_as_meant(
    content: bytes, problem: Problem, patches: Mapping[int, Patch], meant: list[TracedMethod]
) -> None:
    """A plan may be for other records than the program's, and a file may use one table in several places."""
    try:
        written = as_stored(problem, read_program(content))
    except InputError as error:
        raise InvalidPlanError(f"it was not written, since the patched file cannot be read: {error}") from None
    if cause := next(iter(written.faults), lowering_of(written).why_not_patchable):
        raise InvalidPlanError(f"it was not written, since the plan does not suit the program. {cause}")
    for expected, found in zip(meant, lowering_of(written).program.methods, strict=True):
        method, patch = expected.method, patches.get(expected.number)
        if patch is not None:
            method = replace(method, instructions=tuple(method.instructions[place] for place in patch.order))
        if _contents(method) != _contents(found.method) or not _have_equal_views(expected, found):
            raise InvalidPlanError(f"it was not written, since the plan would change what {method.name!r} computes.")


def _contents(method: Method) -> object:
    tensors = {value: tensor._replace(allocation=None) for value, tensor in method.tensors.items()}
    return tensors, method.lists, method.inputs, method.outputs, method.instructions, method.arenas


def _have_equal_views(one: TracedMethod, other: TracedMethod) -> bool:
    """Which of a buffer's values a view is taken to be of makes no difference."""
    owners = one.flow.owners
    return all(owners.get(other.flow.bases.get(view, -1)) == owners[view] for view in one.flow.bases)
