"""What the targets that follow control flow share: the subgraphs in reach, and the warnings about them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tensorplan.errors import InputError
from tensorplan.graph import Graph
from tensorplan.graph.dynamic import sized_by_data
from tensorplan.targets import notices
from tensorplan.units import counted

_MAX_DEPTH = 64


def reachable(graph: Graph) -> dict[int, str]:
    """The entry and every subgraph that it can call, each with a name of its own. Cyclic calls are refused."""
    depths: dict[int, int] = {}

    def visit(number: int, callers: tuple[int, ...]) -> None:
        if number in callers:
            cycle = " > ".join(repr(graph.subgraphs[each].name) for each in (*callers[callers.index(number) :], number))
            raise InputError(f"its subgraphs call each other in a cycle ({cycle}). Rewrite the recursion as a loop.")
        if len(callers) > _MAX_DEPTH:
            raise InputError(f"its subgraphs are nested more than {_MAX_DEPTH} deep. Flatten its control flow.")
        if depths.get(number, -1) < len(callers):
            depths[number] = len(callers)
            for operator in graph.subgraphs[number].operators:
                for called in operator.calls:
                    visit(called, (*callers, number))

    visit(graph.entry, ())
    return {number: f"{graph.subgraphs[number].name}#{number}" for number in depths}


def size_warnings(graph: Graph, runtime: str, unsized: Sequence[str]) -> Iterator[str]:
    """`unsized` names the tensors that the plan leaves out."""
    if graph.channels_first:
        yield f"This is an estimate: {runtime} runs only .tflite models, and converting will change the graph."
    if unsized:
        count = counted(len(unsized), "tensor")
        yield f"The total is a minimum: it leaves out {count} of unknown size, such as {unsized[0]!r}."
    for index in sized_by_data(graph.main)[:1]:
        name = graph.main.labels[index]
        yield f"Some sizes depend on data, starting with {name!r}. They are planned at the file's shapes."
    alone = replace(graph, subgraphs=(replace(graph.main, operators=()),), signatures={}, entry=0)
    yield from notices.model_warnings(alone)  # these targets leave out no subgraph that is called
