"""The interpreter's arenas as a Problem, with the memory beside them and the reasons why it may not run."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tensorplan._support.units import counted, format_bytes
from tensorplan.graph import Graph, Subgraph
from tensorplan.graph.calls import reachable
from tensorplan.graph.ids import OperatorId
from tensorplan.graph.variables import resource_bytes
from tensorplan.problem.deployment import OtherMemory, counted_part
from tensorplan.problem.notices import Finding, Notice, Topic
from tensorplan.problem.plans import DEFAULT_POOL
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.targets import flex, model_notices
from tensorplan.targets.interpreter.arena import Arena
from tensorplan.targets.interpreter.target import Setup
from tensorplan.targets.interpreter.temporaries import Place, packed_operands

STRUCTURES = "runtime structures and work buffers"
SHORT_LIVED = "buffers that are freed again"

# Fitted to what the interpreter allocates for the public models. A verdict measures it instead.
_FIXED_BYTES, _BYTES_PER_TENSOR, _BYTES_PER_OPERATOR, _BYTES_PER_SCALE = 100 << 10, 200, 700, 16
_BYTES_PER_SPARSE_INDEX = 4
_PACKING_FACTOR = 1.25
_TYPICAL_SHORT_LIVED = 512 << 10
_ERROR_SHARE, _LEAST_ERROR = 0.15, 1 << 20


class InterpreterLowering(NamedTuple):
    setup: Setup
    can_run_here: bool  # the LiteRT here takes the file, and allocates as the chosen build does


def to_problem(
    graph: Graph,
    arenas: Sequence[Arena],
    added: Sequence[OtherMemory] = (),
    planned_bytes: int = 0,
    while_loading: int = 0,
) -> Problem:
    """Return the problem of these arenas, the entry's first.

    A delegate adds parts, the bytes of its own pool, and by how much loading takes more than running.
    """
    pools, names, operators = list[Pool](), list[str](), list[tuple[OperatorId, ...]]()
    for arena, first_task in zip(arenas, first_tasks(arenas), strict=True):
        subgraph = graph.subgraphs[arena.number]
        if not pools or any(arena.sizes.values()):
            pools.append(arena.pool(f"{subgraph.name}#{arena.number}" if pools else DEFAULT_POOL, first_task))
        names += (*(subgraph.operators[place].kind for place in arena.order), "outputs")
        operators += (*((OperatorId(arena.number, place),) for place in arena.order), ())
    handovers, unsized = tuple(flex.handovers(graph.main)), model_notices.unsized_names(graph)
    known = [*held_beside(graph, arenas), *added, *_short_lived(arenas, while_loading)]
    setup, dropped = arenas[0].setup, list(_oversized(graph, arenas, Place.DROPPED))
    size = (
        planned_bytes
        + sum(part.nbytes or 0 for part in known)
        + sum(int(pool.records.nbytes.max(initial=0)) for pool in pools)
    )
    return Problem(
        tuple(pools),
        task_names=tuple(names),
        beside=(
            *known,
            _structures(graph, arenas, size),
            *model_notices.weights_part("weights", graph),
            *model_notices.flex_copies(handovers),
            *model_notices.unknown_memory(unsized),
        ),
        warnings=(
            *_unsafe(arenas),
            *_notices(graph, arenas),
            *map(_without_im2col, dropped[:1]),
            *uncounted(graph),
            *model_notices.model_warnings(graph, follows_calls=True),
        ),
        handovers=handovers,
        obstacles=(*obstacles(graph), *refusals(graph, arenas)),
        certainty=model_notices.certainty_of(graph),
        basis=f"LiteRT 2.4 on a 64-bit {'phone' if setup.is_phone else 'desktop'}, {setup.on_threads}",
        _task_operators=tuple(operators),
        _lowering=InterpreterLowering(setup, can_run_here=graph.is_tflite and not dropped),
    )


def first_tasks(arenas: Sequence[Arena]) -> list[int]:
    """Return each arena's first task. The subgraphs follow one another on the timeline."""
    return list(accumulate((len(arena.order) + 1 for arena in arenas[:-1]), initial=0))


def held_beside(graph: Graph, arenas: Sequence[Arena]) -> Iterator[OtherMemory]:
    """Yield the parts outside the planned arenas that follow from the file."""
    held = tuple(
        (f"persistent arena of {arena.subgraph.name}", arena.persistent_bytes)
        for arena in arenas
        if arena.persistent_bytes
    )
    if held:
        yield OtherMemory("variables and expanded weights", sum(size for _, size in held), "exact", held)
    if resources := resource_bytes(graph):
        yield counted_part("resource variables", resources, "exact")
    if heap := sum(sum(arena.bytes_in(Place.HEAP)) for arena in arenas):
        yield counted_part("kernel buffers on the heap", heap, "exact")


def _short_lived(arenas: Sequence[Arena], while_loading: int) -> Iterator[OtherMemory]:
    most = max((nbytes for arena in arenas for nbytes in arena.bytes_in(Place.SHORT_LIVED)), default=0)
    if (nbytes := max(min(most, _TYPICAL_SHORT_LIVED), while_loading)) > 0:
        yield counted_part(SHORT_LIVED, nbytes, "estimated", error=(nbytes, max(most - nbytes, 0)), kind="overhead")


def _oversized(graph: Graph, arenas: Sequence[Arena], place: Place) -> Iterator[str]:
    """Name the im2col buffers that a phone does not allocate."""
    for arena in arenas:
        for operator, temporary in arena.unplanned:
            if temporary.place is place:
                kind = graph.subgraphs[arena.number].operators[operator].kind
                yield f"operator {operator} ({kind}) would take an im2col buffer of {format_bytes(temporary.nbytes)}"


def _without_im2col(buffer: str) -> Notice:
    return model_notices.incomplete(
        f"The figures are estimates for a phone: {buffer}. From 1 GiB on, a phone uses a slower kernel without one. "
        "A desktop allocates it, for which the runtime option is cpu=desktop."
    )


def refusals(graph: Graph, arenas: Sequence[Arena]) -> Iterator[Finding]:
    for buffer in _oversized(graph, arenas, Place.REFUSED):
        yield Finding(
            f"On a phone LiteRT refuses the model: {buffer}, and a dilated one must stay below 1 GiB. "
            "Give it a smaller input, or let XNNPACK run it."
        )


def obstacles(graph: Graph) -> Iterator[Finding]:
    if tensor := next(filter(None, map(misquantised, graph.subgraphs)), None):
        cause = f"the scales of {tensor!r} do not match its quantised dimension"
        yield Finding(f"LiteRT does not load the model, since {cause}. Convert it again.")


def misquantised(subgraph: Subgraph) -> str | None:
    """Return a tensor for which LiteRT refuses the file. Upstream: ParseQuantization in core/interpreter_builder.cc."""
    for label, tensor in zip(subgraph.labels, subgraph.tensors, strict=True):
        scales = tensor.quantisation
        if scales and len(scales.scales) > 1 and tensor.shape[scales.axis :][:1] != (len(scales.scales),):
            return label
    return None


def uncounted(graph: Graph) -> Iterator[Notice]:
    """Yield a notice for tensors of unknown size, and for operators whose kernels are not LiteRT's own."""
    yield from model_notices.left_out(model_notices.unsized_names(graph))
    customs = [
        operator for number in reachable(graph) for operator in graph.subgraphs[number].operators if operator.is_custom
    ]
    if flexes := [operator.kind for operator in customs if flex.is_flex(operator)]:
        yield model_notices.missing(
            f"{flexes[0]} runs in TensorFlow, which the application must link and whose memory is not counted. "
            "Convert the model to built-in operators, or measure it on the device."
        )
    if others := [operator.kind for operator in customs if not flex.is_flex(operator)]:
        yield Notice(
            f"Custom operators, such as {others[0]!r}, are assumed to be registered, "
            "and to need no memory beside their tensors."
        )


def _structures(graph: Graph, arenas: Sequence[Arena], other_bytes: int) -> OtherMemory:
    """Estimate the rest. Its error also stands for that of the other parts, which add up to about `other_bytes`."""
    tensors = [tensor for subgraph in graph.subgraphs for tensor in subgraph.tensors]
    levels = (level for tensor in tensors if tensor.sparsity for level in tensor.sparsity.levels)
    packing = (
        packed_operands(operator, arena.subgraph.tensors) for arena in arenas for operator in arena.subgraph.operators
    )
    nbytes = (
        _FIXED_BYTES
        + _BYTES_PER_TENSOR * len(tensors)
        + _BYTES_PER_OPERATOR * sum(len(subgraph.operators) for subgraph in graph.subgraphs)
        + _BYTES_PER_SCALE * sum(len(tensor.quantisation.scales) for tensor in tensors if tensor.quantisation)
        + _BYTES_PER_SPARSE_INDEX * sum(len(level.indices) for level in levels if level.indices is not None)
        + int(_PACKING_FACTOR * max(packing, default=0))
    )
    error = max(int(_ERROR_SHARE * (other_bytes + nbytes)), _LEAST_ERROR)
    return counted_part(STRUCTURES, nbytes, "estimated", error=(nbytes, error), kind="overhead")


def _unsafe(arenas: Sequence[Arena]) -> Iterator[Notice]:
    for arena in arenas:
        labels = arena.subgraph.labels
        if arena.victims:
            output, victim = next(iter(arena.victims.items()))
            yield Notice(
                f"LiteRT's plan is unsafe: it writes {labels[output]!r} over {labels[victim]!r}, which is still "
                "needed, so the model can compute wrong values. Merge the chain of reshapes that leads there.",
                topic=Topic.DANGER,
            )


def _notices(graph: Graph, arenas: Sequence[Arena]) -> Iterator[Notice]:
    yield from model_notices.conversion_notice(graph, "LiteRT")
    if left_out := len(graph.subgraphs) - len(arenas):
        yield model_notices.incomplete(
            f"The total leaves out {counted(left_out, 'subgraph')} that {graph.main.name!r} does not call."
        )
