"""The steps in order, and what the user should know about the result."""

from collections.abc import Iterator

from tensorplan._support.units import counted
from tensorplan.device.profiles import generic_profile
from tensorplan.graph import Graph, Subgraph
from tensorplan.graph.ids import OperatorId
from tensorplan.problem.delegation import Delegation
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.notices import Notice, no_effect
from tensorplan.problem.problem import Problem
from tensorplan.targets import flex, model_notices
from tensorplan.targets.gpu import WHOLE_GRAPH, kinds
from tensorplan.targets.gpu.from_onnx import converted
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.host import HostShare, host_share
from tensorplan.targets.gpu.lowering import Lowering, lower
from tensorplan.targets.gpu.memory import device_memory
from tensorplan.targets.gpu.parse import parse
from tensorplan.targets.gpu.partition import Partition, choose_partition
from tensorplan.targets.gpu.pools import group_by_pool, make_pool
from tensorplan.targets.gpu.provenance import task_name, trace_tensors
from tensorplan.targets.gpu.values import Node, RefusalError, ValueGraph
from tensorplan.targets.interpreter.lowering import obstacles
from tensorplan.targets.model_notices import incomplete
from tensorplan.targets.options import TargetOptions

_ALL_DELEGATED = no_effect("Planning the whole graph", "whole_graph", "all of it is on the GPU already")


def to_problem(graph: Graph, options: TargetOptions) -> Problem:
    gpu = GpuInfo(options.device or generic_profile(), options.precision, options.storage)
    is_converted = not graph.is_tflite
    whole_graph = options[WHOLE_GRAPH] or is_converted
    if is_converted:
        partition = Partition(*converted(graph.main), unsupported={})
        planned = partition.operators
    else:
        partition, values = delegate(graph.main)
        planned = list(range(len(graph.main.operators))) if whole_graph else partition.operators
    subgraph = partition.subgraph
    if whole_graph:
        values = parse(subgraph, planned, what_if=True)
    estimate = _estimate_warning(values, subgraph) if is_converted else None
    lowering = lower(values, subgraph, gpu)
    groups = group_by_pool(lowering.usages, gpu)
    delegation = Delegation(
        tuple(partition.operators),
        () if is_converted else partition.on_cpu,
        partition.refusal,
        whole_graph,
        gpu.precision,
        gpu.storage,
        trace_tensors(subgraph, planned, lowering, groups),
        counts_cpu=not whole_graph and gpu.device.shares_host_memory,
    )
    host = HostShare() if whole_graph else host_share(graph, partition, gpu.device)
    handovers = tuple(flex.handovers(graph.main))
    warnings = (
        estimate or delegation.coverage,
        *(_what_if_warnings(graph) if whole_graph else _assumptions(partition)),
        *([_ALL_DELEGATED] if options[WHOLE_GRAPH] and not delegation.coverage else []),
        *_lowering_warnings(subgraph, planned, lowering, gpu),
        *host.notices,
        *model_notices.model_warnings(graph, follows_calls=bool(host.parts)),
    )
    return Problem(
        tuple(make_pool(name, usages, gpu, graph) for name, usages in groups.items()),
        task_names=(*(task_name(task, subgraph) for task in lowering.tasks), "outputs"),
        beside=(
            *device_memory(subgraph, planned, lowering, gpu.precision),
            *host.parts,
            OtherMemory("weights as stored in the file", graph.stored_bytes, "exact"),
            *model_notices.flex_copies(handovers),
            *model_notices.unknown_memory(model_notices.unsized_names(graph) if whole_graph else ()),
            OtherMemory("kernels and driver", None, "unknown"),
            *([OtherMemory("operators on the CPU", None, "unknown")] if delegation.on_cpu and not host.parts else []),
        ),
        warnings=tuple(filter(None, warnings)),
        delegation=delegation,
        handovers=handovers,
        obstacles=() if whole_graph else tuple(obstacles(graph)),
        certainty=model_notices.certainty_of(graph),
        _task_operators=(*(_operators_of(task, graph) for task in lowering.tasks), ()),
    )


def delegate(subgraph: Subgraph) -> tuple[Partition, ValueGraph]:
    """Return what the delegate takes, and its graph.

    Only parsing the partition shows whether the delegate can run it.
    """
    partition = choose_partition(subgraph)
    try:
        return partition, parse(partition.subgraph, partition.operators)
    except RefusalError as error:
        return partition.refused(str(error)), ValueGraph()


def _operators_of(task: Node, graph: Graph) -> tuple[OperatorId, ...]:
    return tuple(OperatorId(graph.entry, place) for place in sorted(set(task.operators)))


def _estimate_warning(values: ValueGraph, subgraph: Subgraph) -> Notice:
    warning = "This is an estimate of the model once it is converted from ONNX, with all of it on the GPU."
    if plain := [subgraph.operators[node.operators[0]].kind for node in values if node.kind == "OPAQUE"]:
        warning += f" It takes {counted(len(plain), 'operator')}, such as {plain[0]}, as one plain task each."
    return incomplete(warning)


def _assumptions(partition: Partition) -> Iterator[Notice]:
    operators = partition.subgraph.operators
    customs = [operator.kind for operator in operators if operator.is_custom and operator.kind not in kinds.KNOWN]
    if customs and partition.operators:
        yield Notice(
            f"Nothing is delegated unless the interpreter has kernels for custom operators, such as {customs[0]!r}."
        )


def _what_if_warnings(graph: Graph) -> Iterator[Notice]:
    yield from model_notices.left_out(model_notices.unsized_names(graph))
    main = graph.main
    if any(len(tensor.shape) > 4 for tensor in main.tensors):
        yield Notice(
            "The GPU knows four dimensions. Tensors with more have the leading ones multiplied into the batch."
        )


def _lowering_warnings(subgraph: Subgraph, planned: list[int], lowering: Lowering, gpu: GpuInfo) -> Iterator[Notice]:
    device = gpu.device.name
    if gpu.precision != gpu.asked_precision:
        cause = "is too inexact in fp16" if gpu.identity.is_powervr_ge8 else "lacks cl_khr_fp16"
        yield Notice(f"{device} {cause}, so the delegate uses fp32.")
    if moved := [usage for usage in lowering.usages if usage.value.fallback]:
        yield Notice(
            f"{counted(len(moved), 'tensor')} had to fall back to another storage type. For example, "
            f"{moved[0].name!r} is {moved[0].layout.storage} and {moved[0].value.fallback}."
        )
    sources = (usage.value.source for usage in lowering.usages if usage.value.source is not None)
    if scalar := next((subgraph.labels[index] for index in sources if not subgraph.tensors[index].shape), None):
        yield Notice(f"Scalars, such as {scalar!r}, are planned as 1×1×1×1. The real delegate may refuse them.")
    if lowering.uncertain:
        yield incomplete(
            f"The total is a lower bound: how {device} pads runtime weights, as those of operator "
            f"{lowering.uncertain[0]}, is not known."
        )
    if any(subgraph.operators[place].kind == "LSTM" for place in planned):
        yield incomplete("The tensors inside an LSTM are an estimate: they were not compared with the real delegate's.")
