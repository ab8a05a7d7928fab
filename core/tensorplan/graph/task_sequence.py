"""One sequence of tasks for a subgraph and all that it calls.

The operators of a called subgraph are tasks that follow their caller's. The branches of an IF come one after the
other, so their tensors never meet and can share memory. A loop's body is there once.
"""

from collections import Counter
from dataclasses import dataclass, field

from tensorplan.graph import Graph
from tensorplan.graph.ids import OperatorId

_LOOPS = ("WHILE", "STABLEHLO_WHILE", "Loop", "Scan")


@dataclass
class SubgraphCall:
    """One run of a subgraph. A subgraph that is called from two places has two sets of tensors."""

    subgraph: int
    prefix: str  # of the names of its tensors and tasks
    lifetimes: dict[int, tuple[int, int]] = field(default_factory=dict)  # the first and last task of each tensor
    tasks: list[int] = field(default_factory=list)  # of each operator

    def use(self, tensors: list[int] | tuple[int, ...], first: int, last: int) -> None:
        for index in tensors:
            start, end = self.lifetimes.get(index, (first, last))
            self.lifetimes[index] = min(start, first), max(end, last)


class TaskSequence:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._times_called: Counter[int] = Counter()
        self.task_names: list[str] = []
        self.task_operators: list[tuple[OperatorId, ...]] = []
        self.calls: list[SubgraphCall] = []  # the entry comes first
        self._run(SubgraphCall(graph.entry, ""))

    @property
    def _now(self) -> int:
        return max(len(self.task_names) - 1, 0)

    def _run(self, call: SubgraphCall) -> SubgraphCall:
        """Give the call's operators their tasks.

        Its inputs are alive from its first task, and its outputs through its last.
        """
        subgraph, start = self._graph.subgraphs[call.subgraph], len(self.task_names)
        self.calls.append(call)
        if call.prefix and not subgraph.operators:
            self.task_names.append(f"{call.prefix}outputs")
            self.task_operators.append(())
        for place, operator in enumerate(subgraph.operators):
            first = len(self.task_names)
            self.task_names.append(call.prefix + operator.kind)
            self.task_operators.append((OperatorId(call.subgraph, place),))
            call.tasks.append(first)
            callees = [self._run(self._new_call(called)) for called in operator.calls]
            call.use(operator.reads + operator.writes, first, self._now)
            # One round's results become the next one's inputs, which must therefore not lie under them.
            for callee in callees if operator.kind in _LOOPS else ():
                callee.use(self._graph.subgraphs[callee.subgraph].inputs, first, self._now)
        call.use(subgraph.inputs, start, start)
        call.use(subgraph.outputs, self._now, self._now)
        return call

    def _new_call(self, subgraph: int) -> SubgraphCall:
        self._times_called[subgraph] += 1
        count = self._times_called[subgraph]
        return SubgraphCall(
            subgraph, f"{self._graph.subgraph_names[subgraph]}{f' (call {count})' if count > 1 else ''}/"
        )
