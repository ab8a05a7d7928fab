"""The operators that only give a quantised model its float inputs and outputs."""

from typing import NamedTuple

from tensorplan.graph import Role, Subgraph


class Conversion(NamedTuple):
    place: int
    outer: int  # the float tensor, which the application sees
    inner: int


def conversions(subgraph: Subgraph) -> list[Conversion]:
    """Return those whose float tensor nothing else uses."""
    found: dict[int, Conversion] = {}
    inputs, outputs = set(subgraph.inputs), subgraph.output_set
    for place, operator in enumerate(subgraph.operators):
        if operator.is_custom or not len(operator.reads) == len(operator.writes) == 1:
            continue
        (source,), (result,) = operator.reads, operator.writes
        if operator.kind == "QUANTIZE" and source in inputs - outputs and subgraph.readers[source] == [place]:
            conversion = Conversion(place, source, result)
        elif operator.kind == "DEQUANTIZE" and result in outputs and not subgraph.readers[result]:
            conversion = Conversion(place, result, source)
        else:
            continue
        outer, inner = subgraph.tensors[conversion.outer], subgraph.tensors[conversion.inner]
        is_quantised = inner.quantisation and len(inner.quantisation.scales) == len(inner.quantisation.zero_points) == 1
        is_inside = inner.role is Role.RUNTIME and conversion.inner not in inputs and conversion.inner not in outputs
        if outer.dtype == "float32" and is_quantised and is_inside:
            found.setdefault(conversion.inner, conversion)
    return list(found.values())
