"""The `arena` target: every runtime tensor of the main graph at its exact size, and task k is operator k."""

from collections.abc import Iterator

from tensorplan.errors import InputError, RecordError
from tensorplan.graph import Graph, Role, Subgraph
from tensorplan.plans import DEFAULT_POOL
from tensorplan.problem import OtherMemory, Pool, Problem
from tensorplan.records import Records
from tensorplan.targets import flex, notices
from tensorplan.targets.request import Request
from tensorplan.tensor_info import TensorInfo

_WEIGHT_EXPANDERS = ("DEQUANTIZE", "DENSIFY")


def arena(graph: Graph, request: Request) -> Problem:
    main = graph.main
    expanded = _expanded_weights(main)
    lifetimes = _lifetimes(main)
    planned = [
        index
        for index, tensor in enumerate(main.tensors)
        if tensor.role is Role.RUNTIME and tensor.nbytes and index in lifetimes and index not in expanded
    ]
    tensors = [main.tensors[index] for index in planned]
    names = [main.labels[index] for index in planned]
    try:
        records = Records(
            [tensor.nbytes or 0 for tensor in tensors],
            [lifetimes[index][0] for index in planned],
            [lifetimes[index][1] for index in planned],
            names=names,
        )
    except RecordError as error:
        raise InputError(f"tensor {names[error.index]!r}: {error.cause}") from None
    handovers = tuple(flex.handovers(main))
    return Problem(
        (
            Pool(
                DEFAULT_POOL,
                records,
                details=tuple(tensor.description for tensor in tensors),
                tensors=tuple(
                    TensorInfo(
                        main.tensors[i].shape,
                        main.tensors[i].dtype,
                        main.tensors[i].nbytes or 0,
                        None if i in main.inputs else lifetimes[i][0],
                        tuple(main.readers[i]),
                    )
                    for i in planned
                ),
            ),
        ),
        target="arena",
        task_names=tuple(operator.kind for operator in main.operators),
        beside=(*_beside(graph, expanded), *notices.flex_copies(handovers)),
        warnings=(*notices.unknown_sizes(graph), *notices.model_warnings(graph)),
        handovers=handovers,
    )


def _expanded_weights(subgraph: Subgraph) -> set[int]:
    """Dequantised or densified weights are computed once, and are constants from then on."""
    constants = {index for index, tensor in enumerate(subgraph.tensors) if tensor.role is Role.CONSTANT}
    expanded: set[int] = set()
    for operator in subgraph.operators:
        if operator.kind in _WEIGHT_EXPANDERS and all(
            index in constants or index in expanded for index in operator.inputs
        ):
            expanded.update(operator.writes)
    return expanded


def _lifetimes(subgraph: Subgraph) -> dict[int, tuple[int, int]]:
    """The first and last task of each tensor in use. Inputs are there from the start, outputs to the end."""
    final_task = max(len(subgraph.operators) - 1, 0)
    uses = [
        (0, subgraph.inputs),
        *((task, operator.inputs + operator.outputs) for task, operator in enumerate(subgraph.operators)),
        (final_task, subgraph.outputs),
    ]
    lifetimes: dict[int, tuple[int, int]] = {}
    for task, tensors in uses:
        for index in tensors:
            if index is not None:
                lifetimes[index] = (lifetimes[index][0] if index in lifetimes else task), task
    return lifetimes


def _beside(graph: Graph, expanded: set[int]) -> Iterator[OtherMemory]:
    tensors = [tensor for subgraph in graph.subgraphs for tensor in subgraph.tensors]
    known = {
        "weights": graph.stored_bytes,
        "expanded weights": sum(graph.main.tensors[index].nbytes or 0 for index in expanded),
        "variables": sum(tensor.nbytes or 0 for tensor in tensors if tensor.role is Role.VARIABLE),
    }
    yield from (OtherMemory(name, nbytes, "exact") for name, nbytes in known.items() if nbytes)
    yield OtherMemory("kernel scratch and runtime overhead", None, "unknown")
