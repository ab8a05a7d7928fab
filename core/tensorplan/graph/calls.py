"""Subgraphs that call one another."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from tensorplan._support.errors import InputError
from tensorplan.graph import Graph
from tensorplan.graph.limits import MAX_COUNT, MAX_NESTING


class Routine(NamedTuple):
    """A subgraph or a function."""

    title: str
    size: int  # its own tensors or operators
    callees: Sequence[int]  # one entry for each call


def require_sound_calls(routines: Sequence[Routine]) -> None:
    """Refuse recursion, deep nesting, and calls that multiply: 30 levels of two calls are a billion operators."""
    try:
        order = list(TopologicalSorter({index: each.callees for index, each in enumerate(routines)}).static_order())
    except CycleError as error:
        cause = f"{routines[error.args[1][0]].title} calls itself, directly or through others"
        raise InputError(f"{cause}, and recursion has no fixed memory. Export the model with a loop instead.") from None
    depths: dict[int, int] = {}
    sizes: dict[int, int] = {}
    for index in order:
        title, size, callees = routines[index]
        depths[index] = max((depths[callee] + 1 for callee in callees), default=0)
        sizes[index] = size + sum(sizes[callee] for callee in callees)
        if depths[index] > MAX_NESTING:
            raise InputError(f"calls from {title} are nested beyond the limit of {MAX_NESTING}. Flatten the model.")
        if sizes[index] > MAX_COUNT:
            found = f"{title} has {sizes[index]:,} tensors or operators once each call is written out"
            raise InputError(f"{found}; the limit is {MAX_COUNT:,}. Split the model.")


def subgraph_routines(graph: Graph) -> list[Routine]:
    return [
        Routine(
            f"subgraph {name!r}",
            max(len(subgraph.tensors), len(subgraph.operators), 1),
            [called for operator in subgraph.operators for called in operator.calls],
        )
        for name, subgraph in zip(graph.subgraph_names, graph.subgraphs, strict=True)
    ]


def reachable(graph: Graph) -> list[int]:
    """Return the entry, and every subgraph that runs because of it."""
    found, waiting = {graph.entry: None}, [graph.entry]
    while waiting:
        callees = dict.fromkeys(
            called for operator in graph.subgraphs[waiting.pop()].operators for called in operator.calls
        )
        waiting += (called for called in callees if called not in found)
        found |= callees
    return list(found)


def find_subgraph(graph: Graph, choice: str | int) -> int:
    """Return the index of a subgraph, given a signature's key, a name or an index."""
    places = {subgraph.name: index for index, subgraph in reversed(list(enumerate(graph.subgraphs)))}
    places |= {str(index): index for index in range(len(graph.subgraphs))}
    places |= {name: index for index, name in enumerate(graph.subgraph_names)} | dict(graph.signatures)
    if str(choice) not in places:
        choices = ", ".join(map(repr, graph.subgraph_names[:20]))
        raise InputError(f"the model has no signature or subgraph {choice!r}. Choose from: {choices}.")
    return places[str(choice)]
