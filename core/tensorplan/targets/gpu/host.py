"""The operators that the delegate leaves to the CPU. On a phone they take the same memory as the GPU does."""

from typing import NamedTuple

from tensorplan.graph import Graph
from tensorplan.graph.calls import reachable
from tensorplan.problem.deployment import OtherMemory, counted_bytes
from tensorplan.problem.device import Device
from tensorplan.problem.notices import Notice, Topic
from tensorplan.targets.gpu.partition import Partition
from tensorplan.targets.interpreter.arena import Arena
from tensorplan.targets.interpreter.lowering import held_beside, refusals, uncounted
from tensorplan.targets.interpreter.target import Setup
from tensorplan.targets.model_notices import missing

_NAME = "operators on the CPU"


class HostShare(NamedTuple):
    parts: tuple[OtherMemory, ...] = ()
    notices: tuple[Notice, ...] = ()


def host_share(graph: Graph, partition: Partition, device: Device) -> HostShare:
    """Count what LiteRT's built-in kernels would take for those operators, if the device shares the host's memory."""
    if not partition.on_cpu:
        return HostShare()
    if not device.shares_host_memory:
        nothing = missing("Nothing would run on this GPU. Plan the model for the CPU, with the xnnpack target.")
        return HostShare(notices=() if partition.operators else (nothing,))
    arenas = [
        Arena(graph, number, Setup(), set(partition.operators) if number == graph.entry else ())
        for number in reachable(graph)
    ]
    nbytes = sum(arena.stock_bytes for arena in arenas) + counted_bytes(held_beside(graph, arenas))
    # The limit on one allocation is OpenCL's, and does not hold for the CPU.
    piece = max(device.max_alloc_bytes, nbytes // 1000, 1)
    held = tuple((_NAME, min(piece, nbytes - start)) for start in range(0, nbytes, piece))
    doubts = [notice for notice in uncounted(graph) if notice.topic is Topic.MISSING]
    doubts += (missing(finding.message) for finding in refusals(graph, arenas))
    return HostShare((OtherMemory(_NAME, nbytes, "estimated", held),), tuple(doubts))
