"""A model's operators and the tensors between them, tied to the tasks and records of the timeline."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import tensorplan as tp
from tensorplan_app.report import tensor_facts, wording
from tensorplan_app.report.pool_stats import PoolStats
from tensorplan_app.report.structure import Id, Path, Structure

_MOST_OPTION_TEXT = 60


class Node(NamedTuple):
    title: str
    operator: Id | None = None  # None for an input or an output of the model
    number: str = ""
    task: int | None = None
    on_cpu: str | None = None  # the reason
    label: str = ""
    path: Path = ()
    live: int = 0  # the most bytes that are alive while it runs


class Edge(NamedTuple):
    source: int
    target: int
    tensor: Id
    nbytes: int  # as the runtime allocates it, if it does
    shape: str


class DrawnTensor(NamedTuple):
    name: str
    facts: str
    record: tuple[str, int] | None


class ModelGraph:
    def __init__(self, problem: tp.Problem, pool_stats: Mapping[str, PoolStats]) -> None:
        assert problem.outline is not None
        self.problem, self.outline = problem, problem.outline
        shared = next((stats.structure for stats in pool_stats.values()), None)
        self.structure = shared or Structure(problem, self.outline)
        self.nodes, self.edges = list[Node](), list[Edge]()
        self._pools = {pool.name: pool for pool in problem.pools}
        tasks = np.arange(len(problem.task_names))
        self.live = sum((stats.live_at(tasks) for stats in pool_stats.values()), np.zeros_like(tasks))
        # Each planned tensor's pool and record. Of a subgraph's calls, the first counts.
        self.records: Mapping[Id, tuple[str, int]] = {
            info.id: (pool.name, record)
            for pool in problem.pools
            for record, info in reversed(list(enumerate(pool.tensors)))
            if info.id
        }
        self.makers: dict[Id, int] = {}  # each tensor's node
        self._add_nodes()
        self.node_of: Mapping[Id, int] = {node.operator: at for at, node in enumerate(self.nodes) if node.operator}

    def _add_nodes(self) -> None:
        outline, delegation = self.outline, self.problem.delegation
        on_cpu = {(outline.entry, left.index): left.reason for left in (delegation.on_cpu if delegation else ())}
        uncalled = [subgraph for subgraph, caller in self.structure.callers.items() if caller is None]
        for tensor in (tensor for subgraph in uncalled for tensor in outline.inputs(subgraph)):
            self._add(Node(outline.label(tensor.id)), (), [tensor])
        for at, path in self.structure.paths.items():
            operator, tasks = outline.operator(at), outline.tasks_of(at)
            number = wording.operator_number(outline, at).replace(",", "")
            place = outline.operator_label(at), path, max(map(self.live.item, tasks), default=0)
            node = Node(operator.kind, at, number, next(iter(tasks), None), on_cpu.get(at), *place)
            callees = (callee for callee in outline.callees_of(at) if self.structure.callers.get(callee) == at)
            handed = [tensor for callee in callees for tensor in outline.inputs(callee)]
            self._add(node, operator.inputs, [*operator.outputs, *handed])
        for tensor in (tensor for subgraph in uncalled for tensor in outline.outputs(subgraph)):
            self._add(Node(outline.label(tensor.id)), [tensor], ())

    def _add(self, node: Node, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        for tensor in {tensor.id: tensor for tensor in inputs if tensor.id in self.makers}.values():
            source, shape = self.makers[tensor.id], wording.shape(tensor.shape)
            self.edges.append(Edge(source, len(self.nodes), tensor.id, self._nbytes(tensor), shape))
        self.makers |= {tensor.id: len(self.nodes) for tensor in outputs}
        self.nodes.append(node)

    def _nbytes(self, tensor: Any) -> int:
        place = self.records.get(tensor.id)
        return int(self._pools[place[0]].records.nbytes[place[1]] if place else tensor.nbytes)

    def operator_at(self, task: int | None) -> Id | None:
        return None if task is None else next(iter(self.outline.operators_at(task)), None)

    def alive_at(self, task: int) -> set[Id]:
        return {
            tensor
            for pool in self.problem.pools
            for record in np.flatnonzero((pool.records.first <= task) & (task <= pool.records.last)).tolist()
            if pool.tensors and (tensor := pool.tensors[record].id)
        }

    def operands(self, operator_id: Id) -> Iterator[tuple[str, DrawnTensor]]:
        """Yield an operator's inputs, weights, outputs and scratch, each with its role."""
        operator = self.outline.operator(operator_id)
        for slot, tensor in enumerate((*operator.inputs, *operator.outputs)):
            role = "Output" if slot >= len(operator.inputs) else "Weights" if tensor.is_weight else "Input"
            place = self.records.get(tensor.id)
            dtype = self._pools[place[0]].tensors[place[1]].dtype if place else tensor.dtype
            facts = [wording.shape(tensor.shape) or "scalar", dtype, tp.format_bytes(self._nbytes(tensor))]
            facts += filter(None, [tensor_facts.quantisation(self.outline, tensor.id)])
            label = self.outline.label(tensor.id).removeprefix(f"{self.outline.operator_label(operator_id)} ")
            yield role, DrawnTensor(label, ", ".join(facts), place)
        for pool in self.problem.pools:
            for record, info in enumerate(pool.tensors):
                if info.id is None and operator_id in self.outline.operators_at(info.producer or 0):
                    size = tp.format_bytes(int(pool.records.nbytes[record]))
                    yield "Scratch", DrawnTensor(self.problem.labels[pool.name][record], size, (pool.name, record))

    def options(self, operator_id: Id) -> str:
        texts = {
            name: value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            for name, value in self.outline.operator(operator_id).options.items()
        }
        return ", ".join(f"{name} {text[:_MOST_OPTION_TEXT]}" for name, text in texts.items())
