"""Tensors whose shape depends on data, so that the shape in the file is only a placeholder."""

from collections.abc import Sequence
from dataclasses import replace

from tensorplan.graph import Graph, Operator, Role, Subgraph
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.variables import handles

# LiteRT runs these once, while it prepares the graph, if all that they read is known by then.
_FOLDED = (
    "BROADCAST_ARGS",
    "CONCATENATION",
    "GATHER",
    "MUL",
    "RANGE",
    "REDUCE_PROD",
    "RESHAPE",
    "STRIDED_SLICE",
    "TILE",
)
# These keep the number of elements, so a file whose shapes do not has placeholders there.
_REARRANGING = ("CONCATENATION", "PACK", "RESHAPE")
# These can make an open batch of 1 into a larger one.
_WIDENING = ("BROADCAST_TO", "GATHER", "GATHER_ND", "PAD", "PADV2", "SPACE_TO_BATCH_ND", "TILE")


def sized_by_data(subgraph: Subgraph) -> list[int]:
    """Return the outputs whose size only a run can tell, though their operator's inputs may all have known sizes."""
    known = {index for index, tensor in enumerate(subgraph.tensors) if tensor.role is Role.CONSTANT}
    unsized: list[int] = []
    for operator in subgraph.operators:
        unsized += operator.varying
        if operator.kind in ("SHAPE", "RANK") or (operator.kind in _FOLDED and known.issuperset(operator.reads)):
            known.update(operator.writes)
        elif not known.issuperset(_shaping_operands(operator)):
            unsized += operator.writes
        elif not operator.is_custom:
            unsized += (index for index in operator.writes if subgraph.tensors[index].dtype == "string")
    return unsized


def of_unknown_size(subgraph: Subgraph) -> list[int]:
    """Return the tensors for which the file has no size to plan with.

    Unlike `sized_by_data`, this takes any arithmetic on shapes as known, and follows an unknown size downstream.
    """
    tensors = subgraph.tensors
    known = {index for index, tensor in enumerate(tensors) if tensor.role is Role.CONSTANT}
    # A converter that marks open dimensions vouches for the shapes in which it marks none.
    marks_open_axes = any(tensor.is_resizable for tensor in tensors)
    placeholders: set[int] = set()
    for operator in subgraph.operators:
        placeholders.update(operator.varying)
        follows_unknown = not placeholders.isdisjoint(operator.reads)
        if follows_unknown or not known.issuperset(_shaping_operands(operator)):
            placeholders.update(i for i in operator.writes if tensors[i].is_resizable or not marks_open_axes)
        elif operator.kind in ("SHAPE", "RANK") or known.issuperset(operator.reads):
            known.update(operator.writes)
    named = handles(subgraph)
    return [
        index
        for index, tensor in enumerate(tensors)
        if (tensor.role is Role.DYNAMIC and index not in named)
        or (tensor.role is Role.RUNTIME and index in placeholders and not tensor.is_sampled)
    ]


def placeholder_shapes(subgraph: Subgraph) -> list[int]:
    """Return the tensors whose stored shape may be wrong even at the stored input shapes.

    A converter stores 1 for every dimension that it leaves open, also where the true size follows from the inputs.
    """
    tensors, suspects = subgraph.tensors, list[int]()
    constants = {index for index, tensor in enumerate(tensors) if tensor.role is Role.CONSTANT}
    for operator in subgraph.operators:
        is_computed = not constants.issuperset(_shaping_operands(operator)) or operator.kind in _WIDENING
        suspects += (
            index
            for index in operator.writes
            if tensors[index].is_resizable and (is_computed or _loses_elements(operator, subgraph))
        )
    return suspects


def _loses_elements(operator: Operator, subgraph: Subgraph) -> bool:
    sizes = [subgraph.tensors[index].elements for index in operator.reads]
    output = subgraph.tensors[operator.writes[0]]
    if operator.kind == "FULLY_CONNECTED" and len(sizes) > 1 and output.shape:  # it flattens its input into rows
        return sizes[0] * output.shape[-1] ** 2 != output.elements * sizes[1]
    return operator.kind in _REARRANGING and sum(sizes[:1] if operator.kind == "RESHAPE" else sizes) != output.elements


def with_varying_calls(graph: Graph, index: int) -> Graph:
    """Mark the outputs of calls whose shape only a run can tell, in this subgraph and in those that it calls."""
    operators = graph.subgraphs[index].operators
    for called in {called for operator in operators for called in operator.calls}:
        graph = with_varying_calls(graph, called)
    caller = graph.subgraphs[index]
    marked = tuple(
        replace(operator, varying=_varying(graph, caller, operator)) if operator.calls else operator
        for operator in operators
    )
    subgraphs = (*graph.subgraphs[:index], replace(caller, operators=marked), *graph.subgraphs[index + 1 :])
    return replace(graph, subgraphs=subgraphs)


def _varying(graph: Graph, caller: Subgraph, call: Operator) -> tuple[int, ...]:
    """Return the outputs whose shape differs between the branches or, for a loop, from one round to the next."""
    is_loop = call.kind.endswith("WHILE")
    choices = [_shapes(caller, call.reads, set())] if is_loop else []
    for callee in (graph.subgraphs[called] for called in call.calls[is_loop:]):
        choices.append(_shapes(callee, callee.outputs, set(of_unknown_size(callee))))
    by_output = zip(call.writes, *choices, strict=False)
    return tuple(output for output, *shapes in by_output if None in shapes or len(set(shapes)) > 1)


def _shapes(subgraph: Subgraph, indices: Sequence[int], unknown: set[int]) -> list[tuple[int, ...] | None]:
    return [None if index in unknown else subgraph.tensors[index].shape for index in indices]


def _shaping_operands(operator: Operator) -> list[int]:
    slots = meaning_of(operator).shaping_slots
    return [index for slot, index in enumerate(operator.inputs) if slot in slots and index is not None]
