"""A pool for each arena of each method. The methods' instructions follow one another as tasks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from tensorplan._support.units import counted
from tensorplan.check import check
from tensorplan.formats.pte.graph import TracedMethod, TracedProgram, traced_of
from tensorplan.formats.pte.program import Kind
from tensorplan.formats.pte.writer import why_not_patchable
from tensorplan.graph import Graph
from tensorplan.graph.ids import OperatorId, TensorId
from tensorplan.graph.operators.executorch import IN_PLACE_KERNELS
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.problem.deployment import OtherMemory, counted_part
from tensorplan.problem.notices import Finding, NextStep, Notice, Topic
from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.pool import ModelTensor, Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import UNPINNED, Records
from tensorplan.targets import model_notices
from tensorplan.targets.executorch.arenas import Arena, Row
from tensorplan.targets.executorch.audit import Audit
from tensorplan.targets.executorch.in_place import takeovers
from tensorplan.targets.executorch.lifetimes import Lifetimes
from tensorplan.targets.executorch.shared_state import SHARED_ARENA, SharedState, shared_state
from tensorplan.targets.options import OVERHEAD, OVERLAP, TargetOptions

SPARE, DELEGATES, STRUCTURES = "spare bytes in the arenas", "delegates' memory", "runtime's structures and temporaries"
_REPAIRED, _NOT_REPAIRED = (
    "A new plan repairs this.",
    "No new plan repairs this: change the model, and export it again.",
)
_MOST_FAULTS = 20


@dataclass(frozen=True)
class ExecutorchLowering:
    program: TracedProgram
    arenas: Mapping[str, Arena]  # by pool
    orders: Mapping[int, Sequence[int]]  # by method, the file's place of each instruction
    shared: SharedState
    overlap: bool
    unmeasured: tuple[str, ...]  # the delegates, unless the user has stated what they take
    why_not_patchable: str | None


def lowering_of(problem: Problem) -> ExecutorchLowering:
    assert isinstance(problem._lowering, ExecutorchLowering)
    return problem._lowering


def to_problem(graph: Graph, options: TargetOptions) -> Problem:
    program = traced_of(graph)
    methods, shared = [program.methods[number] for number in program.planned], shared_state(program.methods)
    orders = {traced.number: _order(graph, traced.number) for traced in methods}
    *starts, tasks = accumulate((max(len(order), 1) for order in orders.values()), initial=0)
    lowered = [
        _MethodLowering(graph, Lifetimes(traced, orders[traced.number]), shared, options[OVERLAP], start, tasks)
        for traced, start in zip(methods, starts, strict=True)
    ]
    arenas = {arena.name: arena for method in lowered for arena in method.arenas}
    pools = tuple(pool for method in lowered for pool in method.pools)
    doubts = [f"in {traced.method.name!r}, {doubt[:-1]}" for traced in methods for doubt in traced.flow.doubts]
    obstacle = why_not_patchable(program.program) or next(iter(doubts), None)
    # What is not understood may explain what looks like a fault.
    lasting = [fault for method in lowered for fault in method.lasting_faults if not obstacle][:_MOST_FAULTS]
    faults = (*lasting, *[fault for method in lowered for fault in method.faults if not obstacle][:_MOST_FAULTS])
    instructions = (instruction for traced in methods for instruction in traced.method.instructions)
    delegates = tuple(dict.fromkeys(each.name for each in instructions if each.kind is Kind.DELEGATE))
    unmeasured = delegates if options[OVERHEAD] is None else ()
    unchecked = obstacle and f"The program's plan can be neither checked in full nor replaced, since {obstacle}."
    unsized = [name for traced in methods for name in _unbounded(traced)]
    return Problem(
        pools,
        task_names=tuple(name for method in lowered for name in method.task_names),
        beside=(
            *_beside(graph, list(arenas.values()), options[OVERHEAD], delegates),
            *model_notices.unknown_memory(unsized),
        ),
        warnings=(
            *(Notice(fault, topic=Topic.FAULT) for fault in faults if fault not in lasting),
            *([Notice(unchecked, topic=Topic.UNCERTAIN)] if unchecked else []),
            *model_notices.left_out(unsized),
            *_in_place(pools),
            *_about_the_methods(program, shared),
        ),
        faults=faults,
        unchecked=unchecked,
        obstacles=tuple(map(Finding, lasting)),
        _task_operators=tuple(operators for method in lowered for operators in method.task_operators),
        _lowering=ExecutorchLowering(program, arenas, orders, shared, options[OVERLAP], unmeasured, obstacle),
    )


def _order(graph: Graph, number: int) -> list[int]:
    operators = graph.subgraphs[number].operators
    return [operator.origin.place if operator.origin else place for place, operator in enumerate(operators)]


class _MethodLowering:
    def __init__(
        self, graph: Graph, lifetimes: Lifetimes, shared: SharedState, overlap: bool, start: int, tasks: int
    ) -> None:
        self._traced = traced = lifetimes.traced
        self._subgraph, self._lifetimes, self._start, self._tasks = (
            graph.subgraphs[traced.number],
            lifetimes,
            start,
            tasks,
        )
        self._title = graph.subgraph_names[traced.number]
        self._taken = takeovers(lifetimes, overlap=overlap)
        self._versions: dict[int, list[int]] = {}  # by buffer, the graph's tensors
        for index, buffer in enumerate(traced.buffers):
            self._versions.setdefault(buffer, []).append(index)
        self.task_names = [operator.kind for operator in self._subgraph.operators] or ["no instruction"]
        self.task_operators: list[tuple[OperatorId, ...]] = [
            (OperatorId(traced.number, step),) for step in range(len(lifetimes.order))
        ] or [()]
        used = {tensor.address.arena for tensor in traced.method.tensors.values() if tensor.address}
        numbers = sorted(used.union(number for number, size in enumerate(traced.method.arenas) if number and size))
        self.arenas = [Arena(traced, number, f"{self._title} arena {number}", shared) for number in numbers or [1]]
        self.faults: list[str] = []
        self.lasting_faults = [f"In {self._title!r}, {fault} {_NOT_REPAIRED}" for fault in traced.flow.faults]
        self.pools = list(map(self._pool, self.arenas))

    def _pool(self, arena: Arena) -> Pool:
        rows = [self._row(arena, buffer) for buffer in arena.buffers]
        records, given = arena.records(rows, self._taken), None
        if sorted(self._lifetimes.order) == self._lifetimes.order:
            given = (audit := Audit(arena, self._lifetimes, rows, records, self._start)).plan
            self.faults += (f"In {self._title!r}, {fault} {_REPAIRED}" for fault in audit.faults())
        records = self._with_sound_pins(records)
        names = {row.buffer: row.name for row in rows}
        hosts = {**arena.hosts, **{buffer: self._taken[buffer] for buffer in arena.buffers if buffer in self._taken}}
        to_place = tuple(
            ModelTensor(
                names.get(value, f"value {value}"),
                self._traced.number,
                value,
                tensor.nbytes,
                (names[hosts[value]], 0) if value in hosts else None,
            )
            for value, tensor in arena.tensors.items()
            if value in names or value in hosts
        )
        infos = tuple(self._info(buffer) for buffer in arena.buffers if buffer not in self._taken)
        return Pool(arena.name, records, given, tensors=infos, takes_any_plan=True, to_place=to_place)

    def _with_sound_pins(self, records: Records) -> Records:
        is_pinned = records.pinned != UNPINNED
        pins = OffsetPlan(replace(records, sizes=records.nbytes * is_pinned), records.pinned * is_pinned)
        if not is_pinned.any() or not (faults := check(pins)):
            return records
        self.faults = []
        self.lasting_faults.append(
            f"In {self._title!r}, state cannot be moved, and {faults[0].message} {_NOT_REPAIRED}"
        )
        return replace(records, pinned=np.full(len(records), UNPINNED))

    def _row(self, arena: Arena, buffer: int) -> Row:
        first, last = (self._start + step for step in self._lifetimes.spans[buffer])
        is_shared = arena.number == SHARED_ARENA and self._traced.number in arena.shared.sharers
        if buffer in self._traced.flow.state and not is_shared:  # it is also there while other methods run
            first, last = 0, self._tasks - 1
        name = self._subgraph.tensors[self._versions[buffer][0]].name
        return Row(buffer, name, arena.sizes[buffer], first, last, arena.offsets[buffer])

    def _info(self, buffer: int) -> TensorInfo:
        subgraph, tensor, versions = self._subgraph, self._traced.method.tensors[buffer], self._versions[buffer]
        writer = subgraph.writers.get(versions[0])
        readers = sorted({self._start + step for index in versions for step in subgraph.readers[index]})
        return TensorInfo(
            tensor.shape,
            tensor.dtype,
            tensor.nbytes,
            None if writer is None else self._start + writer,
            tuple(readers),
            TensorId(self._traced.number, versions[0]),
            "mutable state" if buffer in self._traced.flow.state else "tensor",
        )


def _unbounded(traced: TracedMethod) -> Iterator[str]:
    for value, tensor in traced.method.tensors.items():
        if tensor.is_unbounded and not tensor.address and traced.flow.owners.get(value) == value:
            yield f"value {value} of {traced.method.name}"


def _beside(
    graph: Graph, arenas: Sequence[Arena], overhead: int | None, delegates: Sequence[str]
) -> Iterator[OtherMemory]:
    program = traced_of(graph)
    if spare := sum(arena.spare for arena in arenas):
        yield counted_part(SPARE, spare, "exact")
    yield from _supplied([program.methods[number] for number in program.planned])
    if overhead is not None:
        yield counted_part("overhead", overhead, "as stated", kind="overhead")
    else:
        yield OtherMemory(DELEGATES if delegates else STRUCTURES, None, "unknown", kind="overhead")
    weights = sorted((storage.key, storage.nbytes) for storage in graph.storages if storage.nbytes)
    weights += [("delegates' data", program.program.delegate_bytes)] if program.program.delegate_bytes else []
    if weights:
        yield OtherMemory("weights", sum(nbytes for _, nbytes in weights), "exact", weights=tuple(weights))


def _supplied(methods: Sequence[TracedMethod]) -> Iterator[OtherMemory]:
    """Yield what the exporter was told to leave out of the arenas. Methods that name one buffer get the same."""
    ends, state = 0, dict[object, int]()
    for traced in methods:
        flow = traced.flow
        for buffer in {*flow.inputs, *flow.outputs, *flow.state} - flow.pointers:
            if (tensor := traced.method.tensors.get(buffer)) and not tensor.address and not tensor.data:
                if buffer in flow.state:
                    state[tensor.name or (traced.number, buffer)] = tensor.nbytes
                else:
                    ends += tensor.nbytes
    if ends:
        yield counted_part("inputs and outputs outside the arenas", ends, "exact")
    if state:
        yield counted_part("mutable state outside the arenas", sum(state.values()), "exact", kind="state")


def _in_place(pools: Sequence[Pool]) -> Iterator[Notice]:
    if count := sum(len(pool.records.chains.rows) - len(pool.records) for pool in pools if pool.records.chains):
        results = "1 result takes" if count == 1 else f"{count:,} results take"
        yield Notice(f"{results} the bytes of an operand. That holds only for {IN_PLACE_KERNELS}.", topic=Topic.DANGER)


def _about_the_methods(program: TracedProgram, shared: SharedState) -> Iterator[Notice]:
    working = [traced.method.name for traced in program.methods if traced.method.instructions]
    if len(program.planned) > 1:
        scope = f"The total is for {len(program.planned):,} methods that are loaded together."
        if shared.sharers:
            scope += f" Arena {SHARED_ARENA} has the state that they share, and counts once."
        yield Notice(f"{scope} For one of them, name it", NextStep("subgraph"), ".")
    elif others := [name for name in working if name != program.methods[program.planned[0]].method.name]:
        yield model_notices.incomplete(
            f"The total leaves out {counted(len(others), 'other method')}, such as {others[0]!r}."
        )


def sharing(arenas: Mapping[str, Arena], shared: SharedState) -> list[Arena]:
    """Return those that are one and the same memory."""
    return [
        arena for arena in arenas.values() if arena.number == SHARED_ARENA and arena.traced.number in shared.sharers
    ]
