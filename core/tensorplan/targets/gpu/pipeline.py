"""The steps in order."""

from collections.abc import Iterator
from typing import NamedTuple

from tensorplan.graph import Graph
from tensorplan.graph.ids import OperatorId
from tensorplan.problem.delegation import Delegation
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.notices import Finding, no_effect
from tensorplan.problem.problem import Problem
from tensorplan.targets import flex, model_notices
from tensorplan.targets.gpu import WHOLE_GRAPH, host, notices
from tensorplan.targets.gpu.from_onnx import converted
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.lowering import Lowering, lower
from tensorplan.targets.gpu.memory import device_memory
from tensorplan.targets.gpu.parse import parse
from tensorplan.targets.gpu.partition import Partition, choose_partitions
from tensorplan.targets.gpu.pools import group_by_pool, make_pool
from tensorplan.targets.gpu.provenance import task_name, trace_tensors
from tensorplan.targets.gpu.rules import Rules
from tensorplan.targets.interpreter.lowering import obstacles
from tensorplan.targets.options import TargetOptions

_ALL_DELEGATED = no_effect("Planning the whole graph", "whole_graph", "all of it is on the GPU already")


class _Planned(NamedTuple):
    """One subgraph's tasks on the GPU."""

    number: int
    partition: Partition
    operators: list[int]
    lowering: Lowering


def to_problem(graph: Graph, options: TargetOptions, rules: Rules) -> Problem:
    gpu, is_converted = rules.gpu_for(options), not graph.is_tflite
    whole_graph = options[WHOLE_GRAPH] or is_converted
    partitions = {graph.entry: Partition(*converted(graph.main))} if is_converted else choose_partitions(graph, rules)
    all_planned = list(_planned(partitions, gpu, rules, is_what_if=whole_graph and not is_converted))
    main, partition = all_planned[0], partitions[graph.entry]
    usages, names, operators = list(main.lowering.usages), list[str](), list[tuple[OperatorId, ...]]()
    for number, own, _, lowering in all_planned:
        if names:
            usages += (usage.in_called(number, graph.subgraph_names[number], len(names)) for usage in lowering.usages)
        names += (*(task_name(task, own.subgraph) for task in lowering.tasks), "outputs")
        places = (*(sorted(set(task.operators)) for task in lowering.tasks), [])
        operators += (tuple(OperatorId(number, place) for place in of_task) for of_task in places)
    groups = group_by_pool(usages, gpu)
    delegation = Delegation(
        tuple(partition.operators),
        () if is_converted else partition.on_cpu,
        partition.refusal,
        whole_graph,
        gpu.precision,
        gpu.storage,
        trace_tensors(partition.subgraph, main.operators, main.lowering, groups),
        counts_cpu=not whole_graph and gpu.device.shares_host_memory,
        runtime=rules.runtime,
    )
    on_cpu = host.HostShare() if whole_graph else host.host_share(graph, partitions, gpu.device)
    handovers = tuple(flex.handovers(graph.main))
    warnings = (
        notices.estimate(main.lowering, partition.subgraph) if is_converted else delegation.coverage,
        *(notices.what_if(graph) if whole_graph else notices.assumptions(partition, rules)),
        *([_ALL_DELEGATED] if options[WHOLE_GRAPH] and not delegation.coverage else []),
        *notices.of_lowering(partition.subgraph, main.operators, main.lowering, gpu, rules),
        *on_cpu.notices,
        *model_notices.model_warnings(graph, follows_calls=bool(on_cpu.parts)),
    )
    return Problem(
        tuple(make_pool(name, group, gpu, graph) for name, group in groups.items()),
        task_names=tuple(names),
        beside=(
            *device_memory([(own.partition.subgraph, own.operators, own.lowering) for own in all_planned], gpu),
            *on_cpu.parts,
            OtherMemory("weights as stored in the file", graph.stored_bytes, "exact"),
            *model_notices.flex_copies(handovers),
            *model_notices.unknown_memory(model_notices.unsized_names(graph) if whole_graph else ()),
            OtherMemory("kernels and driver", None, "unknown"),
            *([OtherMemory(host.NAME, None, "unknown")] if delegation.on_cpu and not on_cpu.parts else []),
        ),
        warnings=tuple(filter(None, warnings)),
        delegation=delegation,
        handovers=handovers,
        obstacles=() if whole_graph else tuple(obstacles(graph)) or tuple(_refusal(delegation)),
        certainty=model_notices.certainty_of(graph),
        _task_operators=tuple(operators),
        _lowering=gpu,
    )


def _planned(partitions: dict[int, Partition], gpu: GpuInfo, rules: Rules, *, is_what_if: bool) -> Iterator[_Planned]:
    """Yield the entry, and then those of the subgraphs that it calls which have anything on the GPU."""
    for rank, (number, partition) in enumerate(partitions.items()):
        subgraph = partition.subgraph
        operators = list(range(len(subgraph.operators))) if is_what_if else partition.operators
        if rank == 0 or (operators and not is_what_if):
            values = None if is_what_if else partition.values
            values = values or parse(subgraph, operators, rules.parsers).graph
            yield _Planned(number, partition, operators, lower(values, subgraph, gpu, rules))


def _refusal(delegation: Delegation) -> Iterator[Finding]:
    if delegation.refusal:
        yield Finding(f"Nothing would run on the GPU: {delegation.refusal}.")
