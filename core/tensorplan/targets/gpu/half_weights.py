"""Weights that are stored in fp16. The GPU reads them as they are, without the DEQUANTIZE that a processor needs."""

from dataclasses import replace

from tensorplan.graph import Role, Subgraph


def fp16_expanders(subgraph: Subgraph) -> set[int]:
    """Return the DEQUANTIZE operators of constant fp16 tensors."""
    return {
        place
        for place, operator in enumerate(subgraph.operators)
        if operator.kind == "DEQUANTIZE" and len(operator.reads) == len(operator.writes) == 1
        if (source := subgraph.tensors[operator.reads[0]]).role is Role.CONSTANT and source.dtype == "float16"
    }


def reading_fp16_directly(subgraph: Subgraph) -> Subgraph:
    """Upstream: FP16GraphPartitionHelper::RemapFp16InputTensors in ../utils.cc."""
    stored: dict[int | None, int] = {
        subgraph.operators[place].writes[0]: subgraph.operators[place].reads[0] for place in fp16_expanders(subgraph)
    }
    operators = (
        operator
        if stored.keys().isdisjoint(operator.inputs)
        else replace(operator, inputs=tuple(stored.get(index, index) for index in operator.inputs))
        for operator in subgraph.operators
    )
    return replace(subgraph, operators=tuple(operators))
