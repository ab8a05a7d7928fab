"""What the user should know about a plan for the GPU."""

from collections.abc import Iterator

from tensorplan._support.units import counted
from tensorplan.graph import Graph, Subgraph
from tensorplan.problem.notices import Notice, Topic
from tensorplan.targets import model_notices
from tensorplan.targets.gpu import kinds
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.lowering import Lowering
from tensorplan.targets.gpu.partition import Partition
from tensorplan.targets.gpu.rules import Rules
from tensorplan.targets.model_notices import incomplete


def estimate(lowering: Lowering, subgraph: Subgraph) -> Notice:
    warning = "This is an estimate of the model once it is converted from ONNX, with all of it on the GPU."
    if plain := [subgraph.operators[node.operators[0]].kind for node in lowering.tasks if node.kind == "OPAQUE"]:
        warning += f" It takes {counted(len(plain), 'operator')}, such as {plain[0]}, as one plain task each."
    return incomplete(warning)


def assumptions(partition: Partition, rules: Rules) -> Iterator[Notice]:
    operators = partition.subgraph.operators
    customs = [
        operator.kind for operator in operators if operator.is_custom and operator.kind not in rules.support.known
    ]
    if customs and partition.operators:
        yield Notice(
            f"Nothing is delegated unless the interpreter has kernels for custom operators, such as {customs[0]!r}."
        )
    if rules.warns_of_faults and (causes := partition.miscomputed(rules)):
        place, others = min(causes), f", and for {len(causes) - 1:,} more" if len(causes) > 1 else ""
        yield Notice(
            f"{rules.runtime} gives wrong values for operator {place} ({operators[place].kind}), since "
            f"{causes[place]}{others}. Fit the model, for an equal form that it computes rightly.",
            topic=Topic.DANGER,
        )


def what_if(graph: Graph) -> Iterator[Notice]:
    yield from model_notices.left_out(model_notices.unsized_names(graph))
    main = graph.main
    if any(len(tensor.shape) > 4 for tensor in main.tensors):
        yield Notice(
            "The GPU knows four dimensions. Tensors with more have the leading ones multiplied into the batch."
        )


def of_lowering(
    subgraph: Subgraph, planned: list[int], lowering: Lowering, gpu: GpuInfo, rules: Rules
) -> Iterator[Notice]:
    device = gpu.device.name
    if gpu.precision != gpu.asked_precision:
        cause = "is too inexact in fp16" if gpu.identity.is_powervr_ge8 else "lacks cl_khr_fp16"
        yield Notice(f"{device} {cause}, so it computes in fp32.")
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
    for kind in sorted(rules.estimated & {kinds.kind_of(subgraph.operators[place]) for place in planned}):
        yield incomplete(f"The tensors inside {kind} are an estimate: they were not compared with the real runtime's.")
