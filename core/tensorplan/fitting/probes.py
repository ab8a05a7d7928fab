"""Variants of a model's graph that show more of it, or that a runtime can run where the file cannot be."""

from collections.abc import Sequence
from dataclasses import replace

from tensorplan.formats.tflite.format import for_any_runtime
from tensorplan.graph import Graph, Operator, Subgraph
from tensorplan.graph.operators import is_hybrid, meaning_of
from tensorplan.rewrites.builder import THE_REST, SubgraphBuilder


def showing(graph: Graph, shown: Sequence[int]) -> Graph:
    """Return the graph with these tensors as further outputs. No plan or signature allows for those."""
    graph = replace(for_any_runtime(graph), signatures={})
    return graph.with_main(replace(graph.main, outputs=(*graph.main.outputs, *shown)))


def without_unknown_operators(graph: Graph, *, keeps_custom: bool) -> Graph:
    """Leave out random operators, custom ones too unless they are to be kept, and all that follows from them."""
    main, lost, kept = graph.main, set[int](), list[Operator]()
    for operator in main.operators:
        is_unknown = meaning_of(operator).is_random or (operator.is_custom and not keeps_custom)
        if is_unknown or not lost.isdisjoint(operator.reads):
            lost.update(operator.writes)
        else:
            kept.append(operator)
    outputs = tuple(index for index in main.outputs if index not in lost)
    return graph.with_main(replace(main, operators=tuple(kept), outputs=outputs))


def with_free_axis(graph: Graph, axis: int) -> Graph:
    """Let each SLICE that takes all of an image along this axis do so at any size."""
    return replace(graph, subgraphs=tuple(_with_free_axis(subgraph, axis) for subgraph in graph.subgraphs))


def _with_free_axis(subgraph: Subgraph, axis: int) -> Subgraph:
    builder = SubgraphBuilder(subgraph.tensors)
    builder.operators += (
        _free_slice(operator, axis, builder) if operator.kind == "SLICE" else operator
        for operator in subgraph.operators
    )
    return builder.subgraph(subgraph.name, subgraph.inputs, subgraph.outputs)


def _free_slice(operator: Operator, axis: int, builder: SubgraphBuilder) -> Operator:
    source, begin, size = (builder.tensors[index] for index in operator.reads)
    starts, lengths = begin.values(), size.values()
    if starts is None or lengths is None or not len(source.shape) == starts.size == lengths.size == 4:
        return operator
    if (starts[axis], lengths[axis]) != (0, source.shape[axis]):
        return operator
    free = builder.constant([THE_REST if own == axis else length for own, length in enumerate(lengths)], size.dtype)
    output = builder.tensors[operator.writes[0]]
    builder.tensors[operator.writes[0]] = replace(output, open_axes=(*output.open_axes, axis))
    return replace(operator, inputs=(*operator.inputs[:2], free))


def with_float_weights(graph: Graph) -> Graph:
    builder = SubgraphBuilder(graph.main.tensors)
    for operator in graph.main.operators:
        weights = builder.tensors[operator.reads[1]] if is_hybrid(operator, builder.tensors) else None
        if weights and weights.quantisation and (values := weights.values()) is not None:
            shape = [-1 if axis == weights.quantisation.axis else 1 for axis in range(values.ndim)]
            floats = builder.constant(values * weights.quantisation.scales.reshape(shape), "float32")
            operator = replace(operator, inputs=(operator.inputs[0], floats, *operator.inputs[2:]))
        builder.operators.append(operator)
    return graph.with_main(builder.subgraph(graph.main.name, graph.main.inputs, graph.main.outputs))
