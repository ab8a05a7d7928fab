"""Patterns of several nodes for which the delegate has one kernel. The task takes the place of the first node."""

from collections.abc import Callable, Container, Sequence

from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.values import Node, Operand, ValueGraph

Fusion = Callable[[ValueGraph, Node, GpuInfo], None]


def fuse_patterns(graph: ValueGraph, gpu: GpuInfo, fusions: Sequence[Fusion]) -> None:
    """Upstream: GPUSubgraphFromGraph in common/selectors/special_selector.cc."""
    for node in graph:
        for fuse in fusions:
            fuse(graph, node, gpu)


def chain(start: Node, *steps: Container[str]) -> list[Node]:
    """Return the nodes of these kinds that follow `start`, each the only reader of the one before; or none."""
    nodes = [start]
    for kinds in steps:
        reader = nodes[-1].outputs[0].only_reader
        if reader is None or reader.kind not in kinds:
            return []
        nodes.append(reader)
    return nodes[1:]


def _fuse_layer_normalisation(graph: ValueGraph, mean: Node, gpu: GpuInfo) -> None:
    """Fuse d = x - MEAN(x) and d × RSQRT(MEAN(SQUARE(d)) + scalar), with both means over the channels.

    Upstream: TryMeanStdDevNormalization in common/tasks/mean_stddev_normalization.cc.
    """
    for subtract in chain(mean, {"SUB"}) if (mean.kind, mean.axes) == ("MEAN", "c") else ():
        difference = subtract.outputs[0]
        readers = {reader.kind: reader for reader in difference.readers}
        if subtract.inputs != [*mean.inputs, *mean.outputs] or difference.is_declared_output:
            return
        if len(difference.readers) != 2 or readers.keys() != {"SQUARE", "MUL"}:
            return
        rest = chain(readers["SQUARE"], {"MEAN"}, {"ADD"}, {"RSQRT"}, {"MUL"})
        if rest and rest[0].axes == "c" and rest[1].constant is Operand.SCALAR and rest[-1] is readers["MUL"]:
            graph.merge(mean, subtract, readers["SQUARE"], *rest, inputs=mean.inputs, outputs=rest[-1].outputs)
            mean.kind = "LAYER_NORM"


def _fuse_correlation(graph: ValueGraph, first: Node, gpu: GpuInfo) -> None:
    """Fuse shifted slices of one tensor that are each multiplied by another, reduced over the channels, and joined.

    Upstream: TryFusedPointwiseConv in common/tasks/special/conv_pointwise.cc.
    """
    nodes = chain(first, {"MUL"}, {"MEAN", "SUM"}, {"CONCATENATION"}) if first.kind == "SLICE" else []
    if not nodes or nodes[-1].axes != "c":
        return
    multiply, reduce, join = nodes
    factors = [value for value in multiply.inputs if value.producer is not first]
    branches = [
        [node, *chain(node, {"MUL"}, {reduce.kind}, {"CONCATENATION"})]
        for node in first.inputs[0].readers
        if node.kind == "SLICE" and not node.axes and node.outputs[0].shape[::3] == first.inputs[0].shape[::3]
    ]
    members = [
        branch[:-1]
        for branch in branches
        if branch[-1] is join and branch[2].axes == "c" and {*branch[1].inputs} == {*branch[0].outputs, *factors}
    ]
    if len(factors) == 1 and len(members) == len(join.inputs):
        others = [node for member in members for node in member if node is not first]
        graph.merge(first, *others, join, inputs=factors + first.inputs, outputs=join.outputs)
        first.kind = "CORRELATION"


FUSIONS: tuple[Fusion, ...] = _fuse_layer_normalisation, _fuse_correlation
