"""The steps in order, and what the user should know about the result."""

from collections.abc import Iterator

from tensorplan.delegation import Delegation
from tensorplan.device.profiles import generic_profile
from tensorplan.graph import Graph, Subgraph
from tensorplan.problem import OtherMemory, Problem
from tensorplan.targets import flex, notices
from tensorplan.targets.gpu import kinds
from tensorplan.targets.gpu.fates import task_name, tensor_fates
from tensorplan.targets.gpu.from_onnx import converted
from tensorplan.targets.gpu.hardware import Hardware
from tensorplan.targets.gpu.lowering import Lowering, lower
from tensorplan.targets.gpu.memory import device_memory
from tensorplan.targets.gpu.parse import parse
from tensorplan.targets.gpu.partition import Partition, choose_partition
from tensorplan.targets.gpu.pools import group_by_pool, make_pool
from tensorplan.targets.gpu.values import RefusalError, ValueGraph
from tensorplan.targets.request import Request
from tensorplan.units import counted


def gpu(graph: Graph, request: Request) -> Problem:
    hardware = Hardware(request.device or generic_profile(), request.precision, request.storage)
    whole_graph = request.whole_graph or graph.channels_first
    if graph.channels_first:
        partition = Partition(*converted(graph.main), objections={})
        planned = partition.operators
    else:
        partition, values = delegate(graph.main)
        planned = list(range(len(graph.main.operators))) if whole_graph else partition.operators
    subgraph = partition.subgraph
    if whole_graph:
        values = parse(subgraph, planned, what_if=True)
    estimate = _estimate_warning(values, subgraph) if graph.channels_first else None
    lowering = lower(values, subgraph, hardware)
    groups = group_by_pool(lowering.usages, hardware)
    delegation = Delegation(
        tuple(partition.operators),
        () if graph.channels_first else partition.on_cpu,
        partition.refusal,
        whole_graph,
        hardware.precision,
        hardware.storage,
        tensor_fates(subgraph, planned, lowering, groups),
    )
    handovers = tuple(flex.handovers(graph.main))
    warnings = (
        estimate or delegation.coverage,
        *(_what_if_warnings(graph) if whole_graph else _assumptions(partition)),
        *_lowering_warnings(subgraph, planned, lowering, hardware),
        *notices.model_warnings(graph),
    )
    return Problem(
        tuple(make_pool(name, usages, hardware) for name, usages in groups.items()),
        target="gpu",
        task_names=(*(task_name(task, subgraph) for task in lowering.tasks), "outputs"),
        beside=(
            *device_memory(subgraph, planned, lowering, hardware.precision),
            OtherMemory("weights as stored in the file", graph.stored_bytes, "exact"),
            *notices.flex_copies(handovers),
            *notices.unknown_memory(notices.dynamic_names(graph) if whole_graph else ()),
            OtherMemory("kernels, driver and CPU operators", None, "unknown"),
        ),
        warnings=tuple(filter(None, warnings)),
        delegation=delegation,
        handovers=handovers,
    )


def delegate(subgraph: Subgraph) -> tuple[Partition, ValueGraph]:
    """What the delegate takes. It learns only by parsing its choice whether it can."""
    partition = choose_partition(subgraph)
    try:
        return partition, parse(partition.subgraph, partition.operators)
    except RefusalError as error:
        return partition.refused(str(error)), ValueGraph()


def _estimate_warning(values: ValueGraph, subgraph: Subgraph) -> str:
    warning = "This is an estimate of the model once it is converted from ONNX, with all of it on the GPU."
    if plain := [subgraph.operators[node.operators[0]].kind for node in values if node.kind == "OPAQUE"]:
        warning += f" It takes {counted(len(plain), 'operator')}, such as {plain[0]}, as one plain task each."
    return warning


def _assumptions(partition: Partition) -> Iterator[str]:
    operators = partition.subgraph.operators
    customs = [operator.kind for operator in operators if operator.is_custom and operator.kind not in kinds.KNOWN]
    if customs and partition.operators:
        yield f"Nothing is delegated unless the interpreter has kernels for custom operators, such as {customs[0]!r}."


def _what_if_warnings(graph: Graph) -> Iterator[str]:
    yield from notices.unknown_sizes(graph)
    main = graph.main
    yield from notices.placeholder_sizes(graph)
    if any(len(tensor.shape) > 4 for tensor in main.tensors):
        yield "The GPU knows four dimensions. Tensors with more have the leading ones multiplied into the batch."


def _lowering_warnings(subgraph: Subgraph, planned: list[int], lowering: Lowering, hardware: Hardware) -> Iterator[str]:
    device = hardware.device.name
    if hardware.precision != hardware.asked_precision:
        yield f"{device} lacks cl_khr_fp16, so the delegate uses fp32."
    if moved := [usage for usage in lowering.usages if usage.value.fallback]:
        yield (
            f"{counted(len(moved), 'tensor')} had to fall back to another storage type. For example, "
            f"{moved[0].name!r} is {moved[0].layout.storage} and {moved[0].value.fallback}."
        )
    sources = (usage.value.source for usage in lowering.usages if usage.value.source is not None)
    if scalar := next((subgraph.labels[index] for index in sources if not subgraph.tensors[index].shape), None):
        yield f"Scalars, such as {scalar!r}, are planned as 1×1×1×1. The real delegate may refuse them."
    if lowering.uncertain:
        yield (
            f"The total is a lower bound: how {device} pads runtime weights, as those of operator "
            f"{lowering.uncertain[0]}, is not known."
        )
    if any(subgraph.operators[place].kind == "LSTM" for place in planned):
        yield "The tensors inside an LSTM are an estimate: they were not compared with the real delegate's."
