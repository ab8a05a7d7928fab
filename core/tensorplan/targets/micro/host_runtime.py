"""Measure and compare models in the real TFLite Micro on this host."""

from collections.abc import Sequence

from tensorplan._support.integers import round_up
from tensorplan._support.progress import Monitor
from tensorplan._support.units import counted
from tensorplan.graph import Graph
from tensorplan.runtimes.protocol import ArenaUse, Failure, Run
from tensorplan.runtimes.runtime import KernelSet, Micro
from tensorplan.runtimes.values import Agreement, Pair, ValueCheck
from tensorplan.targets.micro.arena_size import ArenaSize
from tensorplan.targets.micro.kernels.call import ALIGNMENT

_SPARE_BYTES = 4 << 20
_TIMEOUT = 20.0
_MOST_INFERENCES = 8  # inputs can choose among branches
_MOST_BYTES_TO_COMPUTE = 1 << 20  # for all inferences beyond the first two; these kernels are slow


def host_kernels(runtime: Micro, graphs: Sequence[Graph]) -> KernelSet:
    """Return the runtime with an arena that is ample for any layout of these graphs."""
    arena = round_up(2 * max(map(_all_bytes, graphs)), ALIGNMENT) + _SPARE_BYTES
    return KernelSet(runtime.name, runtime, {"arena": arena}, is_exact=True)


def measured_arena(runtime: Micro, model: bytes, graph: Graph, monitor: Monitor) -> ArenaSize | Failure:
    run = Run.of(model, graph, options=host_kernels(runtime, [graph]).options, measures=True)
    result = runtime.run(run, monitor, _TIMEOUT)
    if isinstance(result, Failure):
        return result
    assert isinstance(result.memory, ArenaUse)
    return ArenaSize(*result.memory, "measured on this host")


def compare_layouts(
    runtime: Micro, stock: bytes, planned: bytes, graph: Graph, monitor: Monitor, arena: int | None = None
) -> Agreement:
    """Run one model with the stock layout and with a plan, that in `arena` if given. Raises DisagreementError."""
    inferences = min(2 + _MOST_BYTES_TO_COMPUTE // max(_all_bytes(graph), 1), _MOST_INFERENCES)
    own = {} if arena is None else {"arena": arena}
    runs = Run.of(stock, graph, with_outputs=True), Run.of(planned, graph, with_outputs=True, options=own)
    return ValueCheck([Pair(*runs, inferences)], frozenset(), monitor).run([host_kernels(runtime, [graph])])


def in_words(agreement: Agreement) -> str:
    words = f"the outputs are identical on {counted(agreement.inferences, 'random input')}"
    return words if agreement.varying else f"{words}, though that shows little: they did not follow the inputs"


def _all_bytes(graph: Graph) -> int:
    """Each tensor and operator also has its structures."""
    return sum(
        sum(tensor.nbytes or 0 for tensor in subgraph.tensors) + 256 * len(subgraph.operators + subgraph.tensors)
        for subgraph in graph.subgraphs
    )
