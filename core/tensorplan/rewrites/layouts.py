"""Remove transposes and reshapes that cancel, as converters leave them around each convolution."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tensorplan._support.units import counted
from tensorplan.graph import Operator, Role, Subgraph
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.operators.meaning import Family
from tensorplan.rewrites.builder import SubgraphBuilder
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places, original_tensors
from tensorplan.rewrites.unused import without_unused


def cancel_layouts(candidate: Candidate) -> Candidate:
    main = candidate.graph.main
    runs = {run[-1]: run for run in _cancelling_runs(main)}
    if not runs:
        return candidate
    builder, inside = SubgraphBuilder(main.tensors), {place for run in runs.values() for place in run}
    same: dict[int | None, int | None] = {}  # results that turn out to be an earlier tensor
    for place, operator in enumerate(main.operators):
        if place in runs:
            _replace_run(builder, main, runs[place], same)
        elif place not in inside:
            builder.operators.append(
                replace(operator, inputs=tuple(same.get(index, index) for index in operator.inputs))
            )
    dropped = len(main.operators) - len(builder.operators)
    moving = [place for place in inside if _moves(main, main.operators[place])]
    step = RewriteStep(
        "layouts",
        f"Drop transposes and reshapes that cancel: {counted(dropped, 'operator')}.",
        original_places(main, moving),
    )
    results = original_tensors(main, [main.operators[place].writes[0] for place in runs])
    return candidate.with_main(
        without_unused(builder.subgraph(main.name, main.inputs, main.outputs)), step, results=results
    )


def _replace_run(builder: SubgraphBuilder, main: Subgraph, run: list[int], same: dict[int | None, int | None]) -> None:
    """What works element by element runs in the source's shape. One reshape is left if the result has another."""
    source, result = main.operators[run[0]].reads[0], main.operators[run[-1]].writes[0]
    latest, shape = same.get(source, source), main.tensors[source].shape
    assert latest is not None
    for operator in (main.operators[place] for place in run if not _moves(main, main.operators[place])):
        output = builder.part(replace(main.tensors[operator.writes[0]], shape=shape), "unmoved", {})
        builder.operators.append(replace(operator, inputs=(latest,), outputs=(output,)))
        latest = output
    if shape == main.tensors[result].shape and result not in main.output_set:
        same[result] = latest
    else:
        builder.run("RESHAPE", [latest, builder.constant(main.tensors[result].shape)], result)


def _cancelling_runs(subgraph: Subgraph) -> Iterator[list[int]]:
    """Yield the places of each chain that moves elements at least twice, and leaves them in their first order."""
    taken = set[int]()
    for start, operator in enumerate(subgraph.operators):
        if start not in taken and _moves(subgraph, operator) and (run := _longest_run(subgraph, start)):
            taken.update(run)
            yield run


def _longest_run(subgraph: Subgraph, start: int) -> list[int]:
    """An array that is never filled follows the moves. It is contiguous whenever they have cancelled."""
    memory = view = np.empty(subgraph.tensors[subgraph.operators[start].reads[0]].shape, np.int8)
    run, longest, place = list[int](), list[int](), start
    while True:
        operator = subgraph.operators[place]
        output = operator.writes[0]
        run.append(place)
        if _moves(subgraph, operator):
            order = subgraph.tensors[operator.reads[-1]].values() if operator.kind == "TRANSPOSE" else None
            view = view.reshape(subgraph.tensors[output].shape) if order is None else view.transpose(order)
            if not np.may_share_memory(view, memory):  # the reshape had to copy
                return longest
            longest = list(run) if view.flags.c_contiguous and run[1:] else longest
        if len(subgraph.readers[output]) != 1 or output in subgraph.output_set:
            return longest
        place = subgraph.readers[output][0]
        keeps_the_rows = view.flags.c_contiguous and view.shape[-1:] == memory.shape[-1:]
        following = subgraph.operators[place]
        if not _moves(subgraph, following) and not _is_unary(subgraph, following, keeps_the_rows):
            return longest


def _moves(subgraph: Subgraph, operator: Operator) -> bool:
    if not (meaning_of(operator).is_view or (operator.kind == "TRANSPOSE" and not operator.is_custom)):
        return False
    if not operator.reads or len(operator.writes) != 1:
        return False
    source, output, *stated = (
        subgraph.tensors[index] for index in (operator.reads[0], *operator.writes, *operator.reads[1:])
    )
    is_fixed = all(tensor.role is Role.RUNTIME and not tensor.open_axes for tensor in (source, output))
    if operator.kind == "TRANSPOSE":
        order = stated[0].values() if stated else None
        is_fixed = is_fixed and order is not None and sorted(order.ravel().tolist()) == list(range(len(source.shape)))
    are_stated = all(tensor.role is Role.CONSTANT for tensor in stated)
    return (
        is_fixed
        and are_stated
        and source.elements == output.elements > 0
        and source.means_the_same_as(output)
        and not source.is_quantised_per_axis
    )


def _is_unary(subgraph: Subgraph, operator: Operator, keeps_the_rows: bool) -> bool:
    """A softmax cares only for the last axis."""
    is_blind = meaning_of(operator).family is Family.ELEMENTWISE or (keeps_the_rows and operator.kind == "SOFTMAX")
    is_unary = len(operator.reads) == len(operator.writes) == 1 and not operator.is_custom
    return is_blind and is_unary and not subgraph.tensors[operator.writes[0]].is_quantised_per_axis
