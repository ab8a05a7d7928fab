"""The account of every tensor: kept, fused away into a task, or added as scratch by an operator."""

from collections.abc import Iterator, Mapping, Sequence

from tensorplan.graph import Role, Subgraph
from tensorplan.problem.delegation import TensorFate
from tensorplan.targets.gpu.lowering import Lowering, ValueUsage
from tensorplan.targets.gpu.pools import logical_bytes
from tensorplan.targets.gpu.values import Node

_MOST_OPERATORS_NAMED = 6


def task_name(task: Node, subgraph: Subgraph) -> str:
    """Return the model's operators with their indices, such as "CONV_2D #4 + ADD #7"."""
    names = [_operator_name(place, subgraph) for place in sorted(set(task.operators))]
    if len(names) > _MOST_OPERATORS_NAMED:
        names[_MOST_OPERATORS_NAMED - 1 :] = [f"{len(names) - _MOST_OPERATORS_NAMED + 1} more"]
    return " + ".join(names) + (f", {task.step}" if task.step else "")


def _operator_name(place: int, subgraph: Subgraph) -> str:
    return f"{subgraph.operators[place].kind} #{place}"


def trace_tensors(
    subgraph: Subgraph, planned: Sequence[int], lowering: Lowering, pools: Mapping[str, Sequence[ValueUsage]]
) -> tuple[TensorFate, ...]:
    """Return what became of every tensor but the weights, in the order of the operators that write them."""
    fates = [
        *((usage.value, _allocated(usage, subgraph, pool, record)) for pool, record, usage in _records(pools)),
        *((usage.value, _variable(usage)) for usage in lowering.variables),
    ]
    writer = subgraph.writers
    placed = [(writer.get(value.source, -1) if value.source is not None else value.operator, f) for value, f in fates]
    allocated = {value.source for value, _ in fates}
    task_of = {place: number for number, task in enumerate(lowering.tasks) for place in task.operators}
    names = [task_name(task, subgraph) for task in lowering.tasks]
    on_gpu = set(planned)
    for index, tensor in enumerate(subgraph.tensors):
        place = writer.get(index, -1)
        if index in allocated or tensor.role is Role.CONSTANT or (place < 0 and not subgraph.readers[index]):
            continue
        if place in task_of and tensor.role is Role.RUNTIME:
            note = f"into task {task_of[place]} ({names[task_of[place]]})"
            placed.append((place, TensorFate(subgraph.labels[index], "fused", note, tensor.shape)))
        elif place not in on_gpu or tensor.role is Role.DYNAMIC:
            placed.append((place, TensorFate(subgraph.labels[index], "cpu", "", tensor.shape)))
    return tuple(fate for _, fate in sorted(placed, key=lambda pair: pair[0] or 0))


def _records(pools: Mapping[str, Sequence[ValueUsage]]) -> Iterator[tuple[str, int, ValueUsage]]:
    return (
        (pool, record, usage)
        for pool, usages in pools.items()
        for record, usage in enumerate(usages)
        if usage.called is None
    )


def _allocated(usage: ValueUsage, subgraph: Subgraph, pool: str, record: int) -> TensorFate:
    value = usage.value
    origin = "" if value.operator is None else f"added by {_operator_name(value.operator, subgraph)}"
    note = "; ".join(filter(None, (origin, value.fallback)))
    return TensorFate(
        usage.name, "scratch" if origin else "kept", note, value.shape, usage.layout, logical_bytes(usage), pool, record
    )


def _variable(usage: ValueUsage) -> TensorFate:
    return TensorFate(
        usage.name, "variable", usage.value.fallback, usage.value.shape, usage.layout, logical_bytes(usage)
    )
