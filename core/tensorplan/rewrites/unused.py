"""Drop operators whose results nothing needs, and tensors that no operator has. TFLite Micro allocates those too."""

from dataclasses import replace

from tensorplan._support.units import counted
from tensorplan.graph import Role, Subgraph
from tensorplan.graph.operators import has_side_effects
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places


def drop_unused(candidate: Candidate) -> Candidate:
    main = candidate.graph.main
    needed = set(_needed_operators(main))
    smaller = without_unused(main)
    dropped = original_places(main, [place for place in range(len(main.operators)) if place not in needed])
    tensors = _runtime_tensors(main) - _runtime_tensors(smaller)
    if not dropped and not tensors:
        return candidate
    what = counted(tensors, "tensor")
    if dropped:
        what = f"{counted(len(dropped), 'operator')} and {what}"
    return candidate.with_main(smaller, RewriteStep("unused", f"Drop {what} that no output needs.", dropped))


def without_unused(subgraph: Subgraph) -> Subgraph:
    operators = [subgraph.operators[place] for place in _needed_operators(subgraph)]
    operands = (
        index for operator in operators for index in (*operator.reads, *operator.writes, *operator.intermediates)
    )
    used = sorted({*subgraph.inputs, *subgraph.outputs, *operands})
    return replace(subgraph, operators=tuple(operators)).renumbered(used)


def _needed_operators(subgraph: Subgraph) -> list[int]:
    wanted, places = set(subgraph.outputs), []
    for place, operator in reversed(list(enumerate(subgraph.operators))):
        if not wanted.isdisjoint(operator.writes) or has_side_effects(subgraph, operator):
            wanted.update(operator.reads)
            places.append(place)
    return places[::-1]


def _runtime_tensors(subgraph: Subgraph) -> int:
    return sum(tensor.role is not Role.CONSTANT for tensor in subgraph.tensors)
