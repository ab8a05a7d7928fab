"""The operators that the delegate chooses: one group, the largest."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from tensorplan.graph import Role, Subgraph
from tensorplan.graph.dynamic import sized_by_data
from tensorplan.graph.partitions import partitions
from tensorplan.problem.delegation import CpuOperator
from tensorplan.targets.gpu.support import unsupported_reason
from tensorplan.targets.interpreter.lowering import misquantised

_FP16_WEIGHTS = "it expands fp16 weights, which the GPU reads as they are stored"
_OTHER_GROUP = "it is supported, but the delegate takes only the largest connected group"
_REFUSED = "it is supported, but the delegate gives up on this model"


@dataclass(frozen=True)
class Partition:
    subgraph: Subgraph  # in which fp16 weights are read without their DEQUANTIZE
    operators: list[int]
    unsupported: Mapping[int, str]  # by operator
    refusal: str | None = None  # why there are no operators

    def refused(self, reason: str) -> "Partition":
        return replace(self, operators=[], refusal=reason)

    @property
    def on_cpu(self) -> tuple[CpuOperator, ...]:
        taken, otherwise = set(self.operators), _REFUSED if self.refusal else _OTHER_GROUP
        return tuple(
            CpuOperator(place, operator.kind, self.unsupported.get(place, otherwise))
            for place, operator in enumerate(self.subgraph.operators)
            if place not in taken
        )


def choose_partition(stored: Subgraph) -> Partition:
    """Upstream: GetOpsToReplace in common/model_builder.cc, with FP16GraphPartitionHelper in ../utils.cc."""
    expanders = fp16_expanders(stored)
    subgraph = _reading_fp16_directly(stored, expanders)
    reasons = {place: unsupported_reason(subgraph, operator) for place, operator in enumerate(subgraph.operators)}
    unsupported = {place: reason for place, reason in reasons.items() if reason and place not in expanders}
    operators = list(reasons)
    if unsupported:
        unsupported |= dict.fromkeys(expanders, _FP16_WEIGHTS)
        operators = max(partitions(stored, reasons.keys() - unsupported), key=len, default=[])
    partition = Partition(subgraph, operators, unsupported)
    refusal = _obstacle(stored) or (None if operators else "no operator is supported")
    return partition.refused(refusal) if refusal else partition


def fp16_expanders(subgraph: Subgraph) -> set[int]:
    """Return the DEQUANTIZE operators of constant fp16 tensors."""
    return {
        place
        for place, operator in enumerate(subgraph.operators)
        if operator.kind == "DEQUANTIZE" and len(operator.reads) == len(operator.writes) == 1
        if (source := subgraph.tensors[operator.reads[0]]).role is Role.CONSTANT and source.dtype == "float16"
    }


def _reading_fp16_directly(subgraph: Subgraph, expanders: set[int]) -> Subgraph:
    """Upstream: FP16GraphPartitionHelper::RemapFp16InputTensors in ../utils.cc."""
    stored: dict[int | None, int] = {
        subgraph.operators[place].writes[0]: subgraph.operators[place].reads[0] for place in expanders
    }
    operators = (
        replace(operator, inputs=tuple(stored.get(index, index) for index in operator.inputs))
        for operator in subgraph.operators
    )
    return replace(subgraph, operators=tuple(operators))


def _obstacle(subgraph: Subgraph) -> str | None:
    """Return what keeps LiteRT from offering the model to a delegate at all."""
    if tensor := misquantised(subgraph):
        return f"LiteRT does not load it, since the scales of {tensor!r} do not match its quantised dimension"
    if unsized := sized_by_data(subgraph):
        return f"the size of {subgraph.labels[unsized[0]]!r} is known only when the model runs"
    return None
