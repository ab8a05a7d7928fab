"""The GPU delegate's rules."""

from tensorplan.device.profiles import generic_profile
from tensorplan.graph import Graph
from tensorplan.graph.dynamic import sized_by_data
from tensorplan.targets.gpu import expand, faults, fusions, link, parse, rewrites, support
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.rules import Rules
from tensorplan.targets.interpreter.lowering import misquantised


def obstacle(graph: Graph) -> str | None:
    """Return what keeps LiteRT from offering the model to a delegate at all."""
    if tensor := misquantised(graph.main):
        return f"LiteRT does not load it, since the scales of {tensor!r} do not match its quantised dimension"
    if unsized := sized_by_data(graph.main):
        return f"the size of {graph.main.labels[unsized[0]]!r} is known only when the model runs"
    return None


DELEGATE = Rules(
    runtime="The GPU delegate",
    support=support.SUPPORT,
    faults=faults.FAULTS,
    warns_of_faults=False,
    obstacle=obstacle,
    takes_branches=False,
    parsers=parse.PARSERS,
    rewrites=rewrites.RULES,
    fusions=fusions.FUSIONS,
    expansions=expand.EXPANSIONS,
    link=link.Linker(link.is_linkable).link,
    gpu_for=lambda options: GpuInfo(options.device or generic_profile(), options.precision, options.storage),
    estimated=frozenset({"LSTM"}),
)
