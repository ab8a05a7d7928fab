"""A model's operators and the tensors between them, tied to the tasks and records of the timeline."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import tensorplan as tp
from tensorplan_app.report import wording
from tensorplan_app.report.labels import distinctive

Id = tuple[int, int]  # a subgraph, and an operator's or a tensor's place in it

_MOST_OPTION_TEXT = 60


class Node(NamedTuple):
    title: str
    operator: Id | None = None  # None for an input or an output of the model
    number: str = ""
    task: int | None = None
    on_cpu: str | None = None  # the reason


class Edge(NamedTuple):
    source: int
    target: int
    tensor: Id
    nbytes: int
    shape: str


class DrawnTensor(NamedTuple):
    name: str
    facts: str
    record: tuple[str, int] | None


class ModelGraph:
    def __init__(self, problem: tp.Problem, outline: tp.Outline) -> None:
        self.problem, self._outline = problem, outline
        self.nodes, self.edges = list[Node](), list[Edge]()
        # Each planned tensor's pool and record.
        self.records: Mapping[Id, tuple[str, int]] = {
            info.id: (pool.name, record)
            for pool in problem.pools
            for record, info in enumerate(pool.tensors)
            if info.id
        }
        self._makers: dict[Id, int] = {}
        for subgraph in outline.subgraphs:
            self._add_subgraph(subgraph)
        self.node_of: Mapping[Id, int] = {node.operator: at for at, node in enumerate(self.nodes) if node.operator}

    @classmethod
    def of(cls, problem: tp.Problem) -> "ModelGraph | None":
        return cls(problem, problem.outline) if problem.outline else None

    def _add_subgraph(self, subgraph: int) -> None:
        outline, delegation = self._outline, self.problem.delegation
        on_cpu = {(outline.entry, left.index): left.reason for left in (delegation.on_cpu if delegation else ())}
        for tensor in outline.inputs(subgraph):
            self._add(Node(wording.short(tensor.name, 24)), (), [tensor])
        for operator in outline.operators(subgraph):
            number = wording.operator_number(outline, operator.id).replace(",", "")
            node = Node(operator.kind, operator.id, number, operator.task, on_cpu.get(operator.id))
            self._add(node, operator.inputs, operator.outputs)
        for tensor in outline.outputs(subgraph):
            self._add(Node(wording.short(tensor.name, 24)), [tensor], ())

    def _add(self, node: Node, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        for tensor in (tensor for tensor in dict.fromkeys(inputs) if tensor.id in self._makers):
            source, shape = self._makers[tensor.id], wording.shape(tensor.shape)
            self.edges.append(Edge(source, len(self.nodes), tensor.id, tensor.nbytes, shape))
        self._makers |= {tensor.id: len(self.nodes) for tensor in outputs}
        self.nodes.append(node)

    def operator_at(self, task: int | None) -> Id | None:
        return None if task is None else next(iter(self._outline.operators_at(task)), None)

    def alive_at(self, task: int) -> set[Id]:
        pools = {pool.name: pool.records for pool in self.problem.pools}
        return {
            tensor
            for tensor, (pool, at) in self.records.items()
            if pools[pool].first[at] <= task <= pools[pool].last[at]
        }

    def operands(self, operator_id: Id) -> Iterator[tuple[str, DrawnTensor]]:
        """Yield an operator's inputs, weights, outputs and scratch, each with its role."""
        operator = self._outline.operator(operator_id)
        tensors = *operator.inputs, *operator.outputs
        names = distinctive([tensor.name for tensor in tensors])
        for slot, (tensor, name) in enumerate(zip(tensors, names, strict=True)):
            role = "Output" if slot >= len(operator.inputs) else "Weights" if tensor.is_weight else "Input"
            facts = f"{wording.shape(tensor.shape) or 'scalar'}, {tensor.dtype}, {tp.format_bytes(tensor.nbytes)}"
            yield role, DrawnTensor(wording.short(name), facts, self.records.get(tensor.id))
        for pool in self.problem.pools:
            for record, info in enumerate(pool.tensors):
                if info.id is None and operator_id in self._outline.operators_at(info.producer or 0):
                    size = tp.format_bytes(int(pool.records.nbytes[record]))
                    yield "Scratch", DrawnTensor(wording.short(pool.records.name(record)), size, (pool.name, record))

    def options(self, operator_id: Id) -> str:
        texts = {
            name: value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            for name, value in self._outline.operator(operator_id).options.items()
        }
        return ", ".join(f"{name} {text[:_MOST_OPTION_TEXT]}" for name, text in texts.items())
