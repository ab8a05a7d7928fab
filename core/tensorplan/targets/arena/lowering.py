"""A record for every runtime tensor at its exact size. A called subgraph's tasks follow its caller's."""

from collections.abc import Iterator

from tensorplan._support.errors import naming_tensors
from tensorplan._support.units import format_bytes
from tensorplan.graph import Dialect, Graph, Role, Subgraph
from tensorplan.graph.calls import reachable
from tensorplan.graph.dynamic import of_unknown_size
from tensorplan.graph.ids import TensorId
from tensorplan.graph.operators import hidden_bytes, weight_expanders
from tensorplan.graph.task_sequence import TaskSequence
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.graph.variables import resource_bytes
from tensorplan.problem.deployment import OtherMemory, counted_part
from tensorplan.problem.notices import Notice
from tensorplan.problem.plans import DEFAULT_POOL
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import Records
from tensorplan.rewrites.costs import OnnxCosts, RewriteCosts
from tensorplan.targets import flex, model_notices
from tensorplan.targets.arena.npu import Usage, with_npu_block
from tensorplan.targets.base import Backend
from tensorplan.targets.options import TargetOptions


class ArenaBackend(Backend):
    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        return _to_problem(graph)

    def rewrite_costs(self, problem: Problem, graph: Graph) -> RewriteCosts:
        return (OnnxCosts if graph.dialect is Dialect.ONNX else RewriteCosts)(graph.main)


def _to_problem(graph: Graph) -> Problem:
    sequence = TaskSequence(graph)
    running = {index: graph.subgraphs[index] for index in reachable(graph)}
    expanded = {index: _expanded_weights(subgraph) for index, subgraph in running.items()}
    unsized = {index: set(of_unknown_size(subgraph)) for index, subgraph in running.items()}
    planned, unknown = list[Usage](), []
    for call in sequence.calls:
        subgraph = running[call.subgraph]
        for index, (first, last) in sorted(call.lifetimes.items()):
            name, tensor = call.prefix + subgraph.labels[index], subgraph.tensors[index]
            if index in unsized[call.subgraph]:
                unknown.append(name)
            elif tensor.role is Role.RUNTIME and tensor.nbytes and index not in expanded[call.subgraph]:
                info = graph.info(TensorId(call.subgraph, index), call.tasks)
                planned.append(Usage(name, info, tensor.nbytes, first, last))
    hidden = list(_hidden(graph, sequence))
    planned, npu_notices = with_npu_block(graph, [*planned, *hidden])
    names, infos, sizes, firsts, lasts = zip(*planned, strict=True) if planned else ((),) * 5
    with naming_tensors(names):
        records = Records(sizes, firsts, lasts, names=names)
    handovers = tuple(flex.handovers(graph.main))
    return Problem(
        (Pool(DEFAULT_POOL, records, tensors=infos),),
        task_names=tuple(sequence.task_names),
        beside=(
            *_beside(graph, expanded),
            *model_notices.flex_copies(handovers),
            *model_notices.unknown_memory(unknown),
        ),
        warnings=(
            *model_notices.left_out(unknown),
            *model_notices.model_warnings(graph, follows_calls=True),
            *npu_notices,
            *map(_about_hidden, hidden[:1]),
        ),
        certainty="estimated" if hidden else "exact",
        handovers=handovers,
        _task_operators=tuple(sequence.task_operators),
    )


def _hidden(graph: Graph, sequence: TaskSequence) -> Iterator[Usage]:
    for call in sequence.calls:
        subgraph = graph.subgraphs[call.subgraph]
        for operator, task in zip(subgraph.operators, call.tasks, strict=True):
            if nbytes := hidden_bytes(operator, subgraph.tensors):
                info = TensorInfo.of_temporary(nbytes, task)
                yield Usage(f"{call.prefix}{subgraph.labels[operator.writes[0]]}/scores", info, nbytes, task, task)


def _about_hidden(usage: Usage) -> Notice:
    return model_notices.incomplete(
        f"The figures are estimates: {usage.name!r}, of {format_bytes(usage.nbytes)}, lie inside an attention's "
        "kernel. They are counted whole, as most kernels keep them."
    )


def _expanded_weights(subgraph: Subgraph) -> set[int]:
    """Return weights that are computed once, as by dequantising, and are constants from then on."""
    folded = (
        index
        for index, tensor in enumerate(subgraph.tensors)
        if tensor.role is Role.CONSTANT and tensor.storage is None and subgraph.readers[index]
    )
    return {*folded, *weight_expanders(subgraph).values()}


def _beside(graph: Graph, expanded: dict[int, set[int]]) -> Iterator[OtherMemory]:
    yield from model_notices.weights_part("weights", graph)
    computed = [graph.subgraphs[place].tensors[index] for place, indices in expanded.items() for index in indices]
    if weights := tuple((tensor.name, tensor.nbytes) for tensor in computed if tensor.nbytes):
        yield OtherMemory("expanded weights", sum(nbytes for _, nbytes in weights), "exact", weights=weights)
    tensors = (tensor for subgraph in graph.subgraphs for tensor in subgraph.tensors)
    if variables := resource_bytes(graph) + sum(
        tensor.nbytes or 0 for tensor in tensors if tensor.role is Role.VARIABLE
    ):
        yield counted_part("variables", variables, "exact")
    yield OtherMemory("kernel scratch and runtime overhead", None, "unknown")
