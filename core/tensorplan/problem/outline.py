"""A model's operators and tensors, for a front end to show."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tensorplan.graph import Graph
from tensorplan.graph.ids import OperatorId, TensorId
from tensorplan.graph.operators import weight_expanders
from tensorplan.graph.operators.interface import conversions


class Operand(NamedTuple):
    id: TensorId
    name: str  # no other tensor of its subgraph has it
    shape: tuple[int, ...]
    dtype: str
    nbytes: int
    is_weight: bool  # or other data that is the same in every run


class OperatorOutline(NamedTuple):
    id: OperatorId
    kind: str
    options: Mapping[str, Any]
    task: int | None  # None if the runtime leaves it out
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]


class Outline:
    """Subgraphs go by their numbers. Operators and tensors go by that and their place, which holds for any target."""

    def __init__(self, graph: Graph, task_operators: Sequence[Sequence[OperatorId]]) -> None:
        self._graph, self._task_operators = graph, task_operators
        self._expanders: dict[int, Mapping[int, int]] = {}
        self.entry = graph.entry

    @cached_property
    def subgraphs(self) -> list[int]:
        """The entry, and the others that have tasks."""
        return sorted({self.entry, *(operator.subgraph for operator in self._tasks)})

    def operators_at(self, task: int) -> Sequence[OperatorId]:
        """Return those whose work a task does. A runtime may add tasks, merge operators, or leave them out."""
        return self._task_operators[task] if 0 <= task < len(self._task_operators) else ()

    def operators(self, subgraph: int) -> list[OperatorOutline]:
        """Return them in the file's order, without those that only expand weights."""
        places, skipped = range(len(self._graph.subgraphs[subgraph].operators)), self._expanders_of(subgraph)
        return [self.operator((subgraph, place)) for place in places if place not in skipped]

    def operator(self, operator_id: tuple[int, int]) -> OperatorOutline:
        at = OperatorId(*operator_id)
        operator = self._graph.subgraphs[at.subgraph].operators[at.place]
        inputs, outputs = (self._operands(at.subgraph, indices) for indices in (operator.reads, operator.writes))
        return OperatorOutline(at, operator.kind, operator.options, self._tasks.get(at), inputs, outputs)

    def inputs(self, subgraph: int) -> tuple[Operand, ...]:
        return self._operands(subgraph, self._graph.subgraphs[subgraph].inputs)

    def outputs(self, subgraph: int) -> tuple[Operand, ...]:
        return self._operands(subgraph, self._graph.subgraphs[subgraph].outputs)

    @cached_property
    def converted(self) -> tuple[Operand, ...]:
        """The entry's float inputs and outputs that the model only quantises, or has only dequantised."""
        return self._operands(self.entry, [conversion.outer for conversion in conversions(self._graph.main)])

    @cached_property
    def _tasks(self) -> Mapping[OperatorId, int]:
        return {operator: task for task, operators in enumerate(self._task_operators) for operator in operators}

    def _expanders_of(self, subgraph: int) -> Mapping[int, int]:
        if subgraph not in self._expanders:
            self._expanders[subgraph] = weight_expanders(self._graph.subgraphs[subgraph])
        return self._expanders[subgraph]

    def _operands(self, number: int, indices: Sequence[int]) -> tuple[Operand, ...]:
        subgraph, operands = self._graph.subgraphs[number], []
        for index in indices:
            tensor, writer = subgraph.tensors[index], subgraph.writers.get(index)
            is_weight = index not in subgraph.inputs if writer is None else writer in self._expanders_of(number)
            name = subgraph.labels[index]
            operands.append(
                Operand(TensorId(number, index), name, tensor.shape, tensor.dtype, tensor.nbytes or 0, is_weight)
            )
        return tuple(operands)
