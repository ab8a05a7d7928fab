"""Drop the QUANTIZE after a float input and the DEQUANTIZE before a float output. The application must then convert."""

from dataclasses import replace

from tensorplan.graph import Subgraph
from tensorplan.graph.operators.interface import conversions
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places


def with_quantised_interface(candidate: Candidate) -> Candidate:
    main = candidate.graph.main
    found, steps = conversions(main), []
    for place, outer, inner in found:
        name, tensor = main.labels[outer], main.tensors[inner]
        assert tensor.quantisation is not None
        scale, zero_point = tensor.quantisation.scales[0], int(tensor.quantisation.zero_points[0])
        numbers = f"as {tensor.dtype}, with scale {scale:.9g} and zero point {zero_point}"
        if outer in main.inputs:
            description = f"Take the input {name!r} {numbers}: store round(value / scale) + zero point."
        else:
            description = f"Give the output {name!r} {numbers}: it means (stored - zero point) × scale."
        steps.append(RewriteStep("interface", description, original_places(main, [place])))
    floats = {conversion.outer for conversion in found}
    kept = [index for index in range(len(main.tensors)) if index not in floats]
    return candidate.with_main(without_conversions(main).renumbered(kept), *steps) if found else candidate


def without_conversions(main: Subgraph) -> Subgraph:
    """Every tensor keeps its index. The quantised ones take the names of the floats, which applications know."""
    found, tensors = conversions(main), list(main.tensors)
    for _, outer, inner in found:
        tensors[outer] = replace(main.tensors[outer], name=main.tensors[inner].name)
        tensors[inner] = replace(main.tensors[inner], name=main.tensors[outer].name)
    inner_of, dropped = {outer: inner for _, outer, inner in found}, {conversion.place for conversion in found}
    inputs, outputs = (tuple(inner_of.get(index, index) for index in ends) for ends in (main.inputs, main.outputs))
    operators = tuple(operator for place, operator in enumerate(main.operators) if place not in dropped)
    return Subgraph(main.name, tuple(tensors), operators, inputs, outputs)
