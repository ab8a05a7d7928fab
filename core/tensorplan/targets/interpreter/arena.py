"""The arena of one subgraph. Upstream: ArenaPlanner in arena_planner.cc."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from tensorplan._support.errors import naming_tensors
from tensorplan._support.integers import round_up
from tensorplan.graph import Graph, Operator, Role, Subgraph, Tensor
from tensorplan.graph.ids import TensorId
from tensorplan.graph.operators import weight_expanders
from tensorplan.graph.partitions import execution_plan, inputs_of, outputs_of
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.problem.aliases import Inside, outermost
from tensorplan.problem.plans import OffsetPlan, Plan
from tensorplan.problem.pool import Pool
from tensorplan.problem.records import Records, block_alignment
from tensorplan.strategies import runtimes
from tensorplan.targets.interpreter.sharing import overwritten, shared_inputs
from tensorplan.targets.interpreter.target import Setup
from tensorplan.targets.interpreter.temporaries import Place, Temporary, temporaries

ALIGNMENT = 64


class Arena:
    """The tensors of one subgraph that the interpreter holds, where a delegate has taken the operators `delegated`.

    The interpreter sees a group of delegated operators as one node. Its planner counts in nodes, and the timeline in
    operators: task k is the operator at place k of `order`, and one more task holds the outputs.
    """

    def __init__(self, graph: Graph, number: int, setup: Setup, delegated: Collection[int] = ()) -> None:
        self._graph, self.number, self.setup = graph, number, setup
        self._stored = stored = graph.subgraphs[number]
        groups = execution_plan(stored, delegated) if delegated else [list(range(len(stored.operators)))]
        self.order = [place for group in groups for place in group]
        self.groups = [group for group in groups if group and group[0] in delegated]
        self._nodes = [
            node
            for group in groups
            for node in ([group] if group and group[0] in delegated else [[place] for place in group])
        ]
        self.unplanned: list[tuple[int, Temporary]] = []  # the temporaries outside this arena, with their operators
        self.subgraph = self._as_nodes(delegated)
        self._never = len(self._nodes)
        self._persistent = _persistent(self.subgraph)
        self._births = dict.fromkeys(_own_inputs(graph, number), 0)
        for node, operator in enumerate(self.subgraph.operators):
            for index in (*operator.writes, *operator.intermediates):
                self._births.setdefault(index, node)
        self.sizes = {
            index: self.subgraph.tensors[index].nbytes or 0
            for index in sorted(self._births.keys() - set(self._persistent))
            if self.subgraph.tensors[index].role is Role.RUNTIME
        }
        self._taken = shared_inputs(self.subgraph, self.sizes)
        self.victims = overwritten(self.subgraph, self._taken)

    @property
    def persistent_bytes(self) -> int:
        """The size of the second arena, which holds what outlives a run."""
        own = (self.subgraph.tensors[index].nbytes or 0 for index in self._persistent)
        end = 0
        for size in filter(None, (*own, *self.bytes_in(Place.PERSISTENT))):
            end = round_up(end, ALIGNMENT) + size
        return end

    def bytes_in(self, place: Place) -> list[int]:
        return [temporary.nbytes for _, temporary in self.unplanned if temporary.place is place]

    @cached_property
    def stock_bytes(self) -> int:
        offsets = self._stock_offsets(ALIGNMENT)
        return max((offset + self.sizes[index] for index, offset in offsets.items()), default=0)

    def tasks(self, first_task: int) -> list[int]:
        """Return each operator's task, by the operator's place in the subgraph."""
        return [first_task + position for position in sorted(range(len(self.order)), key=self.order.__getitem__)]

    def pool(self, name: str, first_task: int) -> Pool:
        """Return the pool.

        Its records share memory only where that is safe, so the checker can show where LiteRT's plan is not.
        """
        owners, records = self._records({out: source for out, source in self._taken.items() if out not in self.victims})
        tasks, end = self.tasks(first_task), first_task + len(self.order)
        starts, stops = ([*(tasks[node[side]] for node in self._nodes), end] for side in (0, -1))
        first, last = [starts[node] for node in records.first], [stops[node] for node in records.last]
        infos = tuple(self._info(index, tasks, task) for index, task in zip(owners, first, strict=True))
        on_timeline = replace(records, first=np.array(first, np.int64), last=np.array(last, np.int64))
        return Pool(name, on_timeline, tensors=infos, runtime=partial(self._stock_plan, owners))

    def _as_nodes(self, delegated: Collection[int]) -> Subgraph:
        """Return the subgraph with an operator for each node, and a tensor for each temporary in the arena."""
        stored = self._stored
        tensors = [replace(each, name=label) for each, label in zip(stored.tensors, stored.labels, strict=True)]
        operators = []
        for node in self._nodes:
            if node[0] in delegated:
                operators.append(Operator("DELEGATE", tuple(inputs_of(stored, node)), tuple(outputs_of(stored, node))))
                continue
            operator, count = stored.operators[node[0]], len(tensors)
            for temporary in temporaries(operator, stored.tensors, self.setup):
                if temporary.place is Place.ARENA:
                    name = f"{stored.labels[operator.writes[0]]} ({temporary.purpose})"
                    tensors.append(Tensor(name, (temporary.nbytes,), "uint8", temporary.nbytes, Role.RUNTIME))
                else:
                    self.unplanned.append((node[0], temporary))
            operators.append(replace(operator, intermediates=(*operator.intermediates, *range(count, len(tensors)))))
        return replace(stored, tensors=tuple(tensors), operators=tuple(operators))

    def _info(self, index: int, tasks: Sequence[int], first: int) -> TensorInfo:
        if index < len(self._stored.tensors):
            return self._graph.info(TensorId(self.number, index), tasks)
        return TensorInfo((self.sizes[index],), "uint8", self.sizes[index], first, (first,), use="kernel temporary")

    def _stock_plan(self, owners: list[int], records: Records, _run: Callable[[str], Plan]) -> Plan:
        offsets = self._stock_offsets(block_alignment(records))
        return OffsetPlan(records, [offsets[index] for index in owners], strategy="offsets/litert")

    def _stock_offsets(self, alignment: int) -> dict[int, int]:
        owners, records = self._records(self._taken)
        # An empty record that spans all tasks tells the planner where it starts and ends.
        spanned = Records([*records.sizes, 0], [*records.first, 0], [*records.last, self._never], alignment=alignment)
        offsets = dict(zip(owners, runtimes.litert(spanned).offsets[:-1].tolist(), strict=True))
        return {index: offsets[root] for index, root in _roots(self._taken).items() if root in offsets} | offsets

    def _records(self, taken: Mapping[int, int]) -> tuple[list[int], Records]:
        """Return the tensors that own memory, and their records."""
        subgraph, root = self.subgraph, _roots(taken)
        deaths: dict[int, int] = {}
        for node, operator in enumerate(subgraph.operators):
            deaths |= {root.get(index, index): node for index in (*operator.reads, *operator.intermediates)}
        deaths |= dict.fromkeys((*subgraph.inputs, *subgraph.outputs), self._never)
        # A view of another size than its root is placed by itself, and never ends.
        owners = [
            index
            for index, size in self.sizes.items()
            if size and (index not in root or size != self.sizes[root[index]])
        ]
        names = [subgraph.labels[index] for index in owners]
        with naming_tensors(names):
            return owners, Records(
                [self.sizes[index] for index in owners],
                [self._births[index] for index in owners],
                [deaths.get(index, self._never) for index in owners],
                names=names,
                alignment=ALIGNMENT,
            )


def _roots(taken: Mapping[int, int]) -> dict[int, int]:
    """Return for each tensor that shares memory the one that owns it."""
    places = outermost({output: Inside(source) for output, source in taken.items()})
    return {output: place.host for output, place in places.items()}


def _persistent(subgraph: Subgraph) -> list[int]:
    """Return variables, and weights that are expanded once, in the order in which they lie in a second arena."""
    tensors = subgraph.tensors
    once = (
        index
        for place, index in weight_expanders(subgraph).items()
        if all(tensors[source].role is Role.CONSTANT for source in subgraph.operators[place].reads)
    )
    expanded = sorted(once, key=lambda index: -(tensors[index].nbytes or 0))
    return [*(index for index, tensor in enumerate(tensors) if tensor.role is Role.VARIABLE), *expanded]


def _own_inputs(graph: Graph, number: int) -> Sequence[int]:
    """Return the inputs that take memory in this subgraph's arena.

    Branches and loop bodies read their caller's tensors where they lie. A loop's condition copies what it reads.
    """
    subgraph = graph.subgraphs[number]
    if number == graph.entry:
        return subgraph.inputs
    loops = (operator for caller in graph.subgraphs for operator in caller.operators if operator.kind == "WHILE")
    is_condition = any(loop.calls[:1] == (number,) for loop in loops)
    return [index for index in subgraph.inputs if is_condition and subgraph.readers[index]]
