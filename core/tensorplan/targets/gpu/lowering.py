"""From a model's operators to the delegate's tasks, and the lifetimes of the values between them."""

from dataclasses import dataclass
from typing import NamedTuple

from tensorplan.graph import Subgraph
from tensorplan.problem.layout import Layout
from tensorplan.targets.gpu.expand import expand
from tensorplan.targets.gpu.fusions import fuse_patterns
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.rewrites import rewrite
from tensorplan.targets.gpu.rules import Rules
from tensorplan.targets.gpu.values import Node, Value, ValueGraph, ValueKind


class ValueUsage(NamedTuple):
    value: Value
    name: str
    layout: Layout
    first: int
    last: int
    readers: tuple[int, ...]
    called: int | None = None  # its subgraph, unless that is the entry

    def in_called(self, subgraph: int, name: str, first_task: int) -> "ValueUsage":
        """Return it as a value of a called subgraph, whose tasks follow the entry's."""
        first, last, *readers = (task + first_task for task in (self.first, self.last, *self.readers))
        return ValueUsage(self.value, f"{name}/{self.name}", self.layout, first, last, tuple(readers), subgraph)


@dataclass(frozen=True)
class Lowering:
    tasks: list[Node]
    usages: list[ValueUsage]  # by value id
    variables: list[ValueUsage]
    uncertain: list[int]  # the operators whose scratch is a lower bound


def lower(graph: ValueGraph, subgraph: Subgraph, gpu: GpuInfo, rules: Rules) -> Lowering:
    """Upstream: RunGraphTransformsForGpuModel and GraphToGpuModel in common/gpu_model.cc."""
    rewrite(graph, rules.rewrites)
    first_scratch_id = max((value.id + 1 for value in graph.values), default=0)
    fuse_patterns(graph, gpu, rules.fusions)
    uncertain = expand(graph, gpu, first_scratch_id, rules.expansions)
    rules.link(graph)
    tasks = list(graph)
    usages = _usages(tasks, subgraph, [value for value in graph.values if not value.is_constant])
    variables: dict[int | None, ValueUsage] = {}
    for usage in usages:
        if usage.value.kind is ValueKind.VARIABLE:
            variables.setdefault(usage.value.source, usage)  # its updates share its memory
    intermediates = [usage for usage in usages if usage.value.kind is ValueKind.INTERMEDIATE]
    return Lowering(tasks, intermediates, list(variables.values()), uncertain)


def _usages(tasks: list[Node], subgraph: Subgraph, values: list[Value]) -> list[ValueUsage]:
    """Return each value's lifetime. Inputs are there from the first task, and outputs stay until one past the last.

    Upstream: GetUsages in cl/inference_context.cc.
    """
    places = {task: place for place, task in enumerate(tasks)}
    usages: dict[str, ValueUsage] = {}
    for value in values:
        assert value.layout is not None
        first = places[value.producer] if value.producer else 0
        readers = tuple(sorted({places[task] for task in value.readers}))
        last = len(tasks) if value.is_output else readers[-1]
        name = _name(value, subgraph)
        if name in usages:
            name += " (rounded)" if value.is_quantised and f"{name} (rounded)" not in usages else f" #{value.id}"
        usages[name] = ValueUsage(value, name, value.layout, first, last, readers)
    return list(usages.values())


def _name(value: Value, subgraph: Subgraph) -> str:
    if value.source is not None:
        return subgraph.labels[value.source]
    assert value.operator is not None
    return f"{subgraph.labels[subgraph.operators[value.operator].writes[0]]} ({value.purpose})"
