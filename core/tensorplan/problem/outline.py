"""A model's operators and tensors, for a front end to show."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tensorplan.graph import Graph, Quantisation, Role
from tensorplan.graph.ids import OperatorId, TensorId
from tensorplan.graph.labels import Labels, is_stripe
from tensorplan.graph.operators import weight_expanders
from tensorplan.graph.operators.interface import conversions


class Operand(NamedTuple):
    id: TensorId
    name: str  # no other tensor of its subgraph has it
    shape: tuple[int, ...]
    dtype: str
    nbytes: int
    is_weight: bool  # or other data that is the same in every run
    quantisation: Quantisation | None = None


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
        task = max(self.tasks_of(at), default=None)
        return OperatorOutline(at, operator.kind, operator.options, task, inputs, outputs)

    def inputs(self, subgraph: int) -> tuple[Operand, ...]:
        return self._operands(subgraph, self._graph.subgraphs[subgraph].inputs)

    def outputs(self, subgraph: int) -> tuple[Operand, ...]:
        return self._operands(subgraph, self._graph.subgraphs[subgraph].outputs)

    def tensor(self, tensor_id: tuple[int, int]) -> Operand:
        return self._operands(tensor_id[0], tensor_id[1:])[0]

    def label(self, tensor_id: tuple[int, int]) -> str:
        """Return a short name that no other tensor of the model has. A rewrite keeps it."""
        return self._labels.tensors[TensorId(*tensor_id)]

    def operator_label(self, operator_id: tuple[int, int]) -> str:
        return self._labels.operators[OperatorId(*operator_id)]

    def module_of(self, operator_id: tuple[int, int]) -> tuple[str, ...]:
        """Return the path of the innermost module that has the operator."""
        return self._labels.modules[OperatorId(*operator_id)]

    def layer_of(self, operator_id: tuple[int, int]) -> tuple[str, ...]:
        """Return the same, but an operator with weights and a name of its own is a module by itself."""
        name = self._labels.layers.get(OperatorId(*operator_id))
        return (*self.module_of(operator_id), name) if name else self.module_of(operator_id)

    def writer_of(self, tensor_id: tuple[int, int]) -> OperatorId | None:
        place = self._graph.subgraphs[tensor_id[0]].writers.get(tensor_id[1])
        return None if place is None else OperatorId(tensor_id[0], place)

    def callees_of(self, operator_id: tuple[int, int]) -> Sequence[int]:
        """Return the subgraphs that the operator calls."""
        return self._graph.subgraphs[operator_id[0]].operators[operator_id[1]].calls

    def tasks_of(self, operator_id: tuple[int, int]) -> Sequence[int]:
        """An operator has a task for each call of its subgraph."""
        return self._tasks.get(OperatorId(*operator_id), ())

    def is_in_stripes(self, operator_id: tuple[int, int]) -> bool:
        """Say whether `fit` has made the operator work on parts of tensors."""
        subgraph = self._graph.subgraphs[operator_id[0]]
        operator = subgraph.operators[operator_id[1]]
        return any(is_stripe(subgraph.tensors[index].name) for index in (*operator.writes, *operator.reads))

    @cached_property
    def weight_bytes(self) -> Mapping[OperatorId, int]:
        """For every operator, the bytes of the weights that no earlier one reads."""
        found, seen = dict[OperatorId, int](), set[object]()
        for number in self.subgraphs:
            subgraph = self._graph.subgraphs[number]
            for place, operator in enumerate(subgraph.operators):
                operands = ((index, subgraph.tensors[index]) for index in operator.reads)
                sizes = {
                    tensor.storage or (number, index): (tensor.storage or tensor).nbytes or 0
                    for index, tensor in operands
                    if tensor.role is Role.CONSTANT and index not in subgraph.writers
                }
                found[OperatorId(number, place)] = sum(size for key, size in sizes.items() if key not in seen)
                seen.update(sizes)
        return found

    @cached_property
    def converted(self) -> tuple[Operand, ...]:
        """The entry's float inputs and outputs that the model only quantises, or has only dequantised."""
        return self._operands(self.entry, [conversion.outer for conversion in conversions(self._graph.main)])

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self._graph)

    @cached_property
    def _labels_by_name(self) -> Mapping[str, str]:
        subgraphs = self._graph.subgraphs
        return {subgraphs[number].labels[index]: label for (number, index), label in self._labels.tensors.items()}

    @cached_property
    def _tasks(self) -> Mapping[OperatorId, Sequence[int]]:
        tasks: dict[OperatorId, list[int]] = {}
        for task, operators in enumerate(self._task_operators):
            for operator in operators:
                tasks.setdefault(operator, []).append(task)
        return tasks

    def _expanders_of(self, subgraph: int) -> Mapping[int, int]:
        if subgraph not in self._expanders:
            self._expanders[subgraph] = weight_expanders(self._graph.subgraphs[subgraph])
        return self._expanders[subgraph]

    def _operands(self, number: int, indices: Sequence[int]) -> tuple[Operand, ...]:
        subgraph, operands = self._graph.subgraphs[number], []
        for index in indices:
            tensor, writer = subgraph.tensors[index], subgraph.writers.get(index)
            is_weight = index not in subgraph.inputs if writer is None else writer in self._expanders_of(number)
            facts = tensor.shape, tensor.dtype, tensor.nbytes or 0, is_weight, tensor.quantisation
            operands.append(Operand(TensorId(number, index), subgraph.labels[index], *facts))
        return tuple(operands)
