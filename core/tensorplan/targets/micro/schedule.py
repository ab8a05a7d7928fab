"""TFLite Micro's lifetimes. One sequence of tasks runs through the main subgraph and all that it calls."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from tensorplan._support.integers import round_up
from tensorplan.formats.tflite.offline_plan import RUNTIME_DECIDES, Offsets, subgraph_bases, variable_lookups
from tensorplan.graph import Graph, Operator, Role, Tensor
from tensorplan.graph.calls import reachable
from tensorplan.graph.ids import OperatorId, TensorId
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.targets.micro.kernels import Build
from tensorplan.targets.micro.kernels.call import ALIGNMENT, MALFORMED, Call
from tensorplan.targets.micro.kernels.library import KernelMemory
from tensorplan.targets.micro.shapes import with_kernels_shapes

_HANDLE_BYTES = 4


@dataclass(frozen=True, eq=False)
class HeadTensor:
    """A tensor in the head, or a kernel's scratch buffer."""

    number: int  # among the tensors of all subgraphs, as an offline plan counts them
    subgraph: int
    index: int  # for scratch, its operator's place
    name: str  # unique in the model
    tensor: Tensor
    nbytes: int  # rounded up to the alignment
    first: int
    last: int
    outlives_its_readers: bool  # a subgraph's output, or a variable
    is_scratch: bool = False


class ScheduledOperator(NamedTuple):
    task: int
    subgraph: int
    place: int  # among the subgraph's operators
    operator: Operator


class Schedule:
    """The tasks and the head's tensors.

    `carried` is the file's offline plan, which can move variables into the head.
    """

    def __init__(self, stored: Graph, build: Build, carried: Offsets | None = None) -> None:
        self.stored, self.build = stored, build
        self.graph = graph = with_kernels_shapes(stored)
        self.task_names: list[str] = []
        self.steps: list[ScheduledOperator] = []
        self._bases = subgraph_bases(graph)
        self._first: dict[int, int] = {}
        self._last: dict[int, int] = {}
        # The runtime always starts from subgraph 0, and makes room for the tensors of the others too.
        self.is_deployable = graph.entry == 0 and graph.is_tflite
        self.subgraphs = list(range(len(graph.subgraphs))) if self.is_deployable else sorted(reachable(graph))
        self._repeated_places = _repeated_calls(graph) if self.is_deployable else {}
        self._run(graph.entry, "inputs")
        self.calls = dict(self._calls())  # in the order in which the runtime prepares them
        is_known = graph.is_tflite
        self.memory = {
            at: build.library.memory(call) if is_known else _typical(call) for at, call in self.calls.items()
        }
        usages = [usage for number in self.subgraphs for usage in self._usages(number, carried)]
        everything = self._from_zero(_named_apart([*usages, *self._scratch()]))
        self.usages, self.scratch = everything[: len(usages)], everything[len(usages) :]
        self._by_number = {usage.number: usage for usage in self.usages}
        # No offline plan can place these, so the runtime does.
        misread = variable_lookups(graph) if self.is_deployable else {}
        self.floating = {*self.scratch, *(usage for usage in self.usages if usage.number in misread)}
        self._distances: dict[tuple[int, int, int], int | None] = {}

    @property
    def repeated(self) -> dict[int, list[ScheduledOperator]]:
        """For each subgraph that the main one calls several times in a row, those calls."""
        in_main = [step for step in self.steps if step.subgraph == self.graph.entry]
        return {number: [in_main[place] for place in places] for number, places in self._repeated_places.items()}

    @property
    def unknown_operators(self) -> list[str]:
        """The custom operators that do not come with TFLite Micro, so that their kernels' memory is unknown."""
        operators = (call.operator for call in self.calls.values() if call.operator.is_custom)
        return list(
            dict.fromkeys(operator.kind for operator in operators if self.build.library.kernel(operator) is None)
        )

    def distance(self, step: ScheduledOperator, slot: int) -> int | None:
        """Return how far below the input in `slot` the step's output must start, or None if they must stay apart."""
        key = step.subgraph, step.place, slot
        if key not in self._distances:
            self._distances[key] = None
            with suppress(*MALFORMED):
                self._distances[key] = self.build.library.distance(self.calls[OperatorId(*key[:2])], slot)
        return self._distances[key]

    @property
    def task_operators(self) -> tuple[tuple[OperatorId, ...], ...]:
        operators = {step.task: (OperatorId(step.subgraph, step.place),) for step in self.steps}
        return tuple(operators.get(task, ()) for task in range(len(self.task_names)))

    def usage(self, step: ScheduledOperator, index: int | None) -> HeadTensor | None:
        """Return an operand of the step, if it lies in the head."""
        return None if index is None else self._by_number.get(self._bases[step.subgraph] + index)

    def last_use(self, usage: HeadTensor) -> int:
        own = (step for step in self.steps if step.subgraph == usage.subgraph)
        uses = (step.task for step in own if usage.index in step.operator.reads + step.operator.writes)
        return max(uses, default=usage.first)

    def infos(self, usages: Iterable[HeadTensor]) -> tuple[TensorInfo, ...]:
        """Describe the tensors, by their subgraph's first call or, if it is repeated, by the last."""
        tasks: dict[int, list[int]] = defaultdict(list)
        for step in self.steps:
            tasks[step.subgraph].append(step.task)
        for number in self._repeated_places:
            del tasks[number][: -len(self.graph.subgraphs[number].operators)]
        return tuple(
            TensorInfo.of_temporary(usage.nbytes, usage.first)
            if usage.is_scratch
            else self.graph.info(TensorId(usage.subgraph, usage.index), tasks[usage.subgraph])
            for usage in usages
        )

    def _calls(self) -> Iterator[tuple[OperatorId, Call]]:
        for number in self.subgraphs:
            subgraph, stored = self.graph.subgraphs[number], self.stored.subgraphs[number].tensors
            for place, operator in enumerate(subgraph.operators):
                rank = len(stored[operator.writes[0]].shape) if operator.writes else 0
                yield OperatorId(number, place), Call(operator, subgraph.tensors, self.build.abi, rank)

    def _scratch(self) -> Iterator[HeadTensor]:
        """Yield the scratch buffers in the order of their requests. In a shared subgraph they span all its calls."""
        tasks: dict[OperatorId, list[int]] = defaultdict(list)
        for step in self.steps:
            tasks[OperatorId(step.subgraph, step.place)].append(step.task)
        requests = ((at, request) for at, memory in self.memory.items() for request in memory.scratch if at in tasks)
        for number, (at, request) in enumerate(requests, start=self._bases[-1]):
            if nbytes := round_up(request.nbytes, ALIGNMENT):
                name = (
                    f"{self._prefix(at.subgraph)}{self.calls[at].operator.kind} #{at.place} scratch ({request.purpose})"
                )
                tensor = Tensor(name, (nbytes,), "uint8", nbytes, Role.RUNTIME)
                yield HeadTensor(number, *at, name, tensor, nbytes, tasks[at][0], tasks[at][-1], False, is_scratch=True)

    def _prefix(self, number: int) -> str:
        return "" if number == self.graph.entry else f"{self.graph.subgraphs[number].name}#{number}/"

    def _run(self, number: int, opening: str) -> None:
        subgraph, base = self.graph.subgraphs[number], self._bases[number]
        self._tick(opening)
        self._touch(base, subgraph.inputs, creates=True)
        for place, operator in enumerate(subgraph.operators):
            self.steps.append(ScheduledOperator(self._tick(operator.kind), number, place, operator))
            self._touch(base, operator.writes, creates=True)
            for called in self._callees(operator, place):
                self._run(called, f"inputs of {self.graph.subgraphs[called].name}")
            self._touch(base, operator.reads + operator.writes, creates=False)
        self._touch(base, subgraph.outputs, creates=True)

    def _callees(self, operator: Operator, place: int) -> tuple[int, ...]:
        """Of a repeated subgraph's calls, only the first and the last have tasks. The others add to no lifetime."""
        if not operator.calls or (places := self._repeated_places.get(operator.calls[0])) is None:
            return operator.calls
        return operator.calls[:1] if place in (places[0], places[-1]) else ()

    def _tick(self, name: str) -> int:
        self.task_names.append(name)
        return len(self.task_names) - 1

    def _touch(self, base: int, indices: Iterable[int], creates: bool) -> None:
        now = len(self.task_names) - 1
        for index in indices:
            self._last[base + index] = now
            if creates:
                self._first.setdefault(base + index, now)

    def _usages(self, number: int, carried: Offsets | None) -> Iterator[HeadTensor]:
        """Yield a subgraph's tensors in the head.

        One that nothing creates starts at task -1, and ends there if it is unused.
        """
        subgraph = self.graph.subgraphs[number]
        prefix = self._prefix(number)
        # A variable's handle points into its kernel's own data.
        handles = {
            index for operator in subgraph.operators if operator.kind == "VAR_HANDLE" for index in operator.writes
        }
        for index, tensor in enumerate(subgraph.tensors):
            flat = self._bases[number] + index
            first, last = self._first.get(flat, -1), self._last.get(flat, -1)
            if tensor.role is Role.VARIABLE and carried and carried[flat] != RUNTIME_DECIDES:
                first, last = -1, len(self.task_names) - 1
            elif tensor.role not in (Role.RUNTIME, Role.DYNAMIC) or (last < 0 and not self.is_deployable):
                continue
            if index not in handles and (nbytes := round_up(arena_bytes(tensor), ALIGNMENT)):
                name, is_kept = (
                    prefix + subgraph.labels[index],
                    index in subgraph.output_set or tensor.role is Role.VARIABLE,
                )
                yield HeadTensor(flat, number, index, name, tensor, nbytes, first, last, is_kept)

    def _from_zero(self, usages: list[HeadTensor]) -> list[HeadTensor]:
        """Remove task -1. It becomes a task of its own only if some tensor is alive in no other."""
        if all(usage.last >= 0 for usage in usages):
            return [replace(usage, first=0) if usage.first < 0 else usage for usage in usages]
        self.task_names.insert(0, "unused tensors")
        self.steps = [step._replace(task=step.task + 1) for step in self.steps]
        return [replace(usage, first=usage.first + 1, last=usage.last + 1) for usage in usages]


def _repeated_calls(graph: Graph) -> dict[int, list[int]]:
    """Return the subgraphs that are both branches of several IFs with no other call between, and those IFs' places."""
    calls = [(place, each) for place, each in enumerate(graph.main.operators) if each.calls]
    times = Counter(
        called for subgraph in graph.subgraphs for operator in subgraph.operators for called in operator.calls
    )
    repeated = {}
    for (kind, callees), group in groupby(calls, key=lambda call: (call[1].kind, call[1].calls)):
        run, body = list(group), graph.subgraphs[callees[0]]
        is_plain = bool(body.operators) and not any(operator.calls for operator in body.operators)
        is_plain &= all(tensor.role in (Role.RUNTIME, Role.CONSTANT) for tensor in body.tensors)
        is_plain &= all(
            (len(body.inputs) + 1, len(body.outputs)) == (len(each.inputs), len(each.outputs)) for _, each in run
        )
        if kind == "IF" and is_plain and len(set(callees)) == 1 and times[callees[0]] == 2 * len(run) > 2:
            repeated[callees[0]] = [place for place, _ in run]
    return repeated


def arena_bytes(tensor: Tensor) -> int:
    if tensor.dtype == "resource":
        return _HANDLE_BYTES * tensor.elements
    # Elements of less than a byte are not packed in the arena.
    return max(tensor.nbytes, tensor.elements) if tensor.nbytes and tensor.role is not Role.DYNAMIC else 0


def _named_apart(usages: list[HeadTensor]) -> list[HeadTensor]:
    """Make the names unique, since plans are matched with tensors by name."""
    if max(Counter(usage.name for usage in usages).values(), default=1) == 1:
        return usages
    return [replace(usage, name=f"{usage.name}#{usage.number}") for usage in usages]


def _typical(call: Call) -> KernelMemory:
    """Estimate an operator that has yet to be converted. A convolution has 8 bytes for each channel."""
    operator = call.operator
    is_convolution = operator.kind.endswith("Conv") and operator.writes
    channels = call.tensors[operator.writes[0]].shape[1:2] if is_convolution else ()
    return KernelMemory(state=(100, *(8 * count for count in channels)))
