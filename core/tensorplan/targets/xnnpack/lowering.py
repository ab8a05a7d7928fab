"""The interpreter's arenas around the delegated operators, the delegate's workspace, and what its operators keep."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tensorplan.graph import Graph, Role
from tensorplan.graph.calls import reachable
from tensorplan.graph.operators import weight_expanders
from tensorplan.problem.bounds import peak_breadth
from tensorplan.problem.deployment import OtherMemory, counted_bytes, counted_part
from tensorplan.problem.notices import Finding
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.interpreter import lowering
from tensorplan.targets.interpreter.arena import Arena
from tensorplan.targets.interpreter.backend import InterpreterBackend
from tensorplan.targets.interpreter.target import Setup
from tensorplan.targets.options import TargetOptions
from tensorplan.targets.xnnpack import XnnpackTarget
from tensorplan.targets.xnnpack.packing import indirection, packed_weights
from tensorplan.targets.xnnpack.rewrite_costs import XnnpackCosts
from tensorplan.targets.xnnpack.support import delegated_operators
from tensorplan.targets.xnnpack.workspace import fused_pads, group_tensors, workspace_pool

_BYTES_PER_OPERATOR = 4000  # its node, its values and its parameters
_ERROR_SHARE = 0.25  # other processors have other tile sizes
_FEWER_PACKED_WEIGHTS = "Quantised weights would take less, and XNNPACK's weight cache can keep them in a file."


class XnnpackBackend(InterpreterBackend):
    kernels, runtime = Litert.XNNPACK, XnnpackTarget.runtime
    costs = XnnpackCosts

    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        return _to_problem(graph, Setup.of(options))


class Estimate(NamedTuple):
    nbytes: int
    error: tuple[int, int]  # how much less or more it could be
    refusals: tuple[Finding, ...]


class _Lowered(NamedTuple):
    arenas: list[Arena]
    workspace: list[Pool]  # one, or none
    workspace_bytes: int
    kept: list[OtherMemory]
    while_loading: int  # beyond what it takes while running


def estimate(graph: Graph) -> Estimate:
    """Return what the model's tensors and operators take on a phone, with no strategy run."""
    arenas, _, workspace_bytes, kept, loading = _lowered(graph, Setup())
    beside = [*lowering.held_beside(graph, arenas), *kept]
    nbytes = sum(arena.stock_bytes for arena in arenas) + workspace_bytes + counted_bytes(beside) + max(loading, 0)
    return Estimate(nbytes, (sum(part.error[0] for part in beside), 0), tuple(lowering.refusals(graph, arenas)))


def _to_problem(graph: Graph, setup: Setup) -> Problem:
    arenas, workspace, workspace_bytes, kept, loading = _lowered(graph, setup)
    problem = lowering.to_problem(graph, arenas, kept, workspace_bytes, loading)
    return replace(problem, pools=(*workspace, *problem.pools), certainty="estimated")


def _lowered(graph: Graph, setup: Setup) -> _Lowered:
    arenas = [Arena(graph, number, setup, delegated_operators(graph.subgraphs[number])) for number in reachable(graph)]
    tensors = []
    for arena, first_task in zip(arenas, lowering.first_tasks(arenas), strict=True):
        tasks = arena.tasks(first_task)
        tensors += [tensor for group in arena.groups for tensor in group_tensors(graph, arena.number, group, tasks)]
    workspace = [workspace_pool(tensors)] if tensors else []
    workspace_bytes, kept = sum(peak_breadth(pool.records) for pool in workspace), list(_kept(graph, arenas))
    return _Lowered(arenas, workspace, workspace_bytes, kept, _expanded_bytes(graph, arenas) - workspace_bytes)


def _expanded_bytes(graph: Graph, arenas: Sequence[Arena]) -> int:
    """Return the weights that the delegate expands while loading. It frees them before it takes its workspace."""
    nbytes = 0
    for arena in arenas:
        subgraph, delegated = graph.subgraphs[arena.number], {place for group in arena.groups for place in group}
        expanded = (index for place, index in weight_expanders(subgraph).items() if place in delegated)
        nbytes += sum(subgraph.tensors[index].nbytes or 0 for index in expanded)
    return nbytes


def _kept(graph: Graph, arenas: Sequence[Arena]) -> Iterator[OtherMemory]:
    """Yield what the delegate holds beside its workspace. It packs the weights of every signature while it loads."""
    packed = tables = count = 0
    running = {arena.number: arena.groups for arena in arenas}
    for number in set(running).union(*(reachable(replace(graph, entry=entry)) for entry in graph.signatures.values())):
        subgraph = graph.subgraphs[number]
        tensors, expanders = subgraph.tensors, weight_expanders(subgraph)
        constants = set(expanders.values())
        for group in running[number] if number in running else [sorted(delegated_operators(subgraph))]:
            pads = fused_pads(subgraph, group)
            for operator in (subgraph.operators[place] for place in group if place not in expanders):
                count += 1
                if number in running:
                    tables += indirection(operator, tensors, is_padded=any(index in pads for index in operator.reads))
                if any(index in constants or tensors[index].role is Role.CONSTANT for index in operator.reads[1:2]):
                    packed += packed_weights(operator, tensors)  # also where operators share the weights
    sizes = {"indirection buffers": tables, "delegate's operators": _BYTES_PER_OPERATOR * count}
    if packed:
        yield _estimated("packed weights", packed, kind="state", advice=_FEWER_PACKED_WEIGHTS)
    yield from (_estimated(name, nbytes) for name, nbytes in sizes.items() if nbytes)


def _estimated(name: str, nbytes: int, **details: str) -> OtherMemory:
    return counted_part(name, nbytes, "estimated", error=(int(_ERROR_SHARE * nbytes), 0), **details)
