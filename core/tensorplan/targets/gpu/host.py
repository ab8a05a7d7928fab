"""The operators that the GPU leaves to the CPU. On a phone they take the same memory as the GPU does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tensorplan.graph import Graph, Operator, Role, Subgraph
from tensorplan.graph.partitions import execution_plan, inputs_of, outputs_of
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.device import Device
from tensorplan.problem.notices import Notice, Topic
from tensorplan.targets.gpu.half_weights import fp16_expanders
from tensorplan.targets.gpu.partition import Partition
from tensorplan.targets.interpreter.lowering import uncounted
from tensorplan.targets.model_notices import missing
from tensorplan.targets.xnnpack.lowering import estimate

NAME = "operators on the CPU"


class HostShare(NamedTuple):
    parts: tuple[OtherMemory, ...] = ()
    notices: tuple[Notice, ...] = ()


def host_share(graph: Graph, partitions: Mapping[int, Partition], device: Device) -> HostShare:
    """Count what those operators take with XNNPACK, which LiteRT applies after the GPU. Partitions go by subgraph."""
    if not partitions[graph.entry].on_cpu or not device.shares_host_memory:
        return HostShare()
    subgraphs = (
        _with_one_node(subgraph, partitions[number].operators) if number in partitions else subgraph
        for number, subgraph in enumerate(graph.subgraphs)
    )
    nbytes, error, refusals = estimate(replace(graph, subgraphs=tuple(subgraphs)))
    # The limit on one allocation is OpenCL's, and does not hold for the CPU.
    piece = max(device.max_alloc_bytes, nbytes // 1000, 1)
    held = tuple((NAME, min(piece, nbytes - start)) for start in range(0, nbytes, piece))
    doubts = [notice for notice in uncounted(graph) if notice.topic is Topic.MISSING]
    doubts += (missing(finding.message) for finding in refusals)
    return HostShare((OtherMemory(NAME, nbytes, "estimated", held, error=error),), tuple(doubts))


def _with_one_node(subgraph: Subgraph, taken: Sequence[int]) -> Subgraph:
    """Return the subgraph as the interpreter sees it: one node stands for all that the GPU has taken."""
    if not taken:
        return subgraph
    expanded = {subgraph.operators[place].writes[0] for place in fp16_expanders(subgraph)}
    members, operators = set(taken), list[Operator]()
    for group in execution_plan(subgraph, members):
        if group[0] in members:
            reads = (index for index in inputs_of(subgraph, group) if index not in expanded)
            inputs = tuple(index for index in reads if subgraph.tensors[index].role is not Role.CONSTANT)
            operators.append(Operator("DELEGATE", inputs, tuple(outputs_of(subgraph, group))))
        else:
            operators += (subgraph.operators[place] for place in group)
    return replace(subgraph, operators=tuple(operators))
