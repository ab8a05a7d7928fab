"""A program as a Graph, with a subgraph for each method and an operator for each instruction.

A view is shown as its base. Each further write to a buffer makes a new tensor, which depends on the one before.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from tensorplan.formats.pte.dataflow import Dataflow, dataflow_of, results_of
from tensorplan.formats.pte.program import Kind, Method, Program
from tensorplan.graph import Dialect, Graph, Operator, Role, Subgraph, Tensor
from tensorplan.graph.calls import find_subgraph
from tensorplan.graph.ids import OperatorId
from tensorplan.graph.operators.executorch import short_name

_USUAL_METHOD = "forward"


@dataclass(frozen=True, eq=False)
class TracedMethod:
    number: int
    method: Method
    flow: Dataflow
    buffers: tuple[int, ...]  # of each of its subgraph's tensors


@dataclass(frozen=True, eq=False)
class TracedProgram:
    """What a graph's `native` holds."""

    program: Program
    methods: tuple[TracedMethod, ...]
    planned: tuple[int, ...]  # the methods that the user asked about, the entry first


def graph_of(program: Program, choice: str | int | None) -> Graph:
    """Without a choice, every method is planned."""
    builders = [_Builder(number, method) for number, method in enumerate(program.methods)]
    methods = tuple(builder.traced for builder in builders)
    edges = (
        (OperatorId(traced.number, earlier), OperatorId(traced.number, later))
        for traced in methods
        for earlier, later in _order_to_keep(traced.flow)
    )
    subgraphs = tuple(builder.subgraph for builder in builders)
    graph = Graph(subgraphs, dialect=Dialect.EXECUTORCH, control_edges=tuple(edges))
    # Exporters add methods that only return a constant, such as the length of the cache.
    working = [number for number, method in enumerate(program.methods) if method.instructions or any(method.arenas[1:])]
    usual_first = sorted(working, key=lambda number: program.methods[number].name != _USUAL_METHOD) or [0]
    planned = tuple(usual_first) if choice is None else (find_subgraph(graph, choice),)
    return replace(graph, entry=planned[0], native=TracedProgram(program, methods, planned))


def traced_of(graph: Graph) -> TracedProgram:
    assert isinstance(graph.native, TracedProgram)
    return graph.native


class _Builder:
    def __init__(self, number: int, method: Method) -> None:
        self._method, self._flow = method, (flow := dataflow_of(method))
        self._tensors, self._buffers, self._newest = list[Tensor](), list[int](), dict[int, int]()
        inputs = tuple(self._add(buffer, buffer, f"input {place}") for place, buffer in enumerate(flow.inputs))
        for buffer in sorted(flow.state):
            self._newest_of(buffer)
        operators = tuple(self._operator(place) for place in range(len(method.instructions)))
        outputs = tuple(map(self._newest_of, flow.outputs))
        self.subgraph = Subgraph(method.name, tuple(self._tensors), operators, inputs, outputs)
        self.traced = TracedMethod(number, method, flow, tuple(self._buffers))

    def _operator(self, place: int) -> Operator:
        instruction, access = self._method.instructions[place], self._flow.accesses[place]
        updated = (buffer for buffer in access.writes if buffer in self._newest)
        inputs = tuple(map(self._newest_of, dict.fromkeys((*access.reads, *updated))))
        values = {self._flow.owners.get(value): value for value in results_of(self._method, instruction)}
        maker = "cond" if instruction.kind is Kind.MOVE else short_name(instruction.name)
        outputs = tuple(
            self._add(buffer, values.get(buffer, buffer), f"{maker} {place}" if buffer in self._newest else maker)
            for buffer in access.writes
        )
        options = {"destination": instruction.destination} if instruction.kind is Kind.JUMP else {}
        return Operator(instruction.name, inputs, outputs, options)

    def _newest_of(self, buffer: int) -> int:
        if buffer not in self._newest:
            tensor = self._method.tensors.get(buffer)
            role = "state" if buffer in self._flow.state else "constant" if tensor and tensor.data else "unwritten"
            self._add(buffer, buffer, (tensor and tensor.name) or role)
        return self._newest[buffer]

    def _add(self, buffer: int, value: int, origin: str) -> int:
        """Activations have no names in the file, so each is called by its index and by what makes it."""
        name, stored = f"value {value} ({origin})", self._method.tensors.get(value)
        if stored is None:
            tensor = Tensor(name, (), "int64", 0, Role.RUNTIME)
        else:
            role = Role.CONSTANT if stored.data else Role.DYNAMIC if stored.is_unbounded else Role.RUNTIME
            role = Role.VARIABLE if buffer in self._flow.state else role
            tensor = Tensor(name, stored.shape, stored.dtype, stored.nbytes, role, stored.data)
        self._newest[buffer] = len(self._tensors)
        self._tensors.append(tensor)
        self._buffers.append(buffer)
        return self._newest[buffer]


def _order_to_keep(flow: Dataflow) -> Iterator[tuple[int, int]]:
    """Yield pairs of instructions: the reads and writes of each buffer, and all that may have effects of its own."""
    places: Sequence[int] = range(len(flow.accesses))
    if not flow.has_jumps:  # they name instructions by their positions
        places = [place for place in places if flow.accesses[place].is_opaque]
    yield from pairwise(places)
    writer, readers = dict[int, int](), dict[int, list[int]]()
    for place, access in enumerate(flow.accesses):
        earlier = {writer[buffer] for buffer in (*access.reads, *access.writes) if buffer in writer}
        for buffer in access.reads:
            readers.setdefault(buffer, []).append(place)
        for buffer in (*access.writes, *access.may_write):
            earlier.update(readers.pop(buffer, ()))
            writer[buffer] = place
        yield from ((before, place) for before in sorted(earlier - {place}))
