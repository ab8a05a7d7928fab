"""Open the composite operators that wrap an attention, so that it can be split like any other."""

from collections.abc import Container
from dataclasses import replace

from tensorplan._support.units import counted
from tensorplan.graph import Graph, Operator, Subgraph
from tensorplan.graph.operators import has_side_effects
from tensorplan.rewrites.builder import SubgraphBuilder
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places, original_tensors


def open_composites(candidate: Candidate, wanted: Container[int] | None = None) -> Candidate:
    """Their subgraphs stay in the file, where other signatures may call them. `wanted` may name other places."""
    graph, main = candidate.graph, candidate.graph.main
    places = [place for place, operator in enumerate(main.operators) if _can_open(graph, operator)]
    places = [place for place in places if (_has_attention(graph, place) if wanted is None else place in wanted)]
    if not places:
        return candidate
    builder = SubgraphBuilder(main.tensors)
    for place, operator in enumerate(main.operators):
        if place in places:
            _inline(builder, operator, graph.subgraphs[operator.calls[0]])
        else:
            builder.operators.append(operator)
    why = "with an attention inside" if wanted is None else "that the runtime does not know"
    description = f"Open {counted(len(places), 'composite operator')} {why}."
    results = original_tensors(main, [index for place in places for index in main.operators[place].writes])
    step = RewriteStep("composites", description, original_places(main, places))
    return candidate.with_main(builder.subgraph(main.name, main.inputs, main.outputs), step, results=results)


def _has_attention(graph: Graph, place: int) -> bool:
    return any(own.kind == "SOFTMAX" for own in graph.subgraphs[graph.main.operators[place].calls[0]].operators)


def _can_open(graph: Graph, operator: Operator) -> bool:
    if operator.kind != "STABLEHLO_COMPOSITE" or operator.is_custom or len(operator.calls) != 1:
        return False
    body = graph.subgraphs[operator.calls[0]]
    outer, inner = (*operator.reads, *operator.writes), (*body.inputs, *body.outputs)
    is_plain = len(set(inner)) == len(inner) and not any(has_side_effects(body, own) for own in body.operators)
    shapes = [graph.main.tensors[index].shape for index in outer], [body.tensors[index].shape for index in inner]
    return is_plain and shapes[0] == shapes[1]


def _inline(builder: SubgraphBuilder, call: Operator, body: Subgraph) -> None:
    outer = dict(zip((*body.inputs, *body.outputs), (*call.reads, *call.writes), strict=True))
    places: dict[int | None, int] = {
        index: outer[index] if index in outer else builder.add(tensor) for index, tensor in enumerate(body.tensors)
    }
    builder.operators += (
        replace(own, inputs=tuple(map(places.get, own.inputs)), outputs=tuple(map(places.get, own.outputs)))
        for own in body.operators
    )
