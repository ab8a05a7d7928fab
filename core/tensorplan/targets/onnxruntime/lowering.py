"""A session as a Problem: its tensors, and estimates of all else that it takes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from tensorplan._support.errors import naming_tensors
from tensorplan.graph import Graph, Role
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.problem.deployment import OtherMemory, counted_part
from tensorplan.problem.plans import DEFAULT_POOL
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import Records
from tensorplan.runtimes.protocol import Failure
from tensorplan.targets import model_notices
from tensorplan.targets.onnxruntime import ARENA, EXTENSION, PATTERN, PREPACKED, REUSE, OnnxruntimeTarget
from tensorplan.targets.onnxruntime.optimised import Running
from tensorplan.targets.onnxruntime.planner import Buffer, Usage, buffers_of, in_pattern, own_plan, usages_of
from tensorplan.targets.onnxruntime.regions import Regions
from tensorplan.targets.options import TargetOptions

WEIGHTS, STRUCTURES = "weights", "session's structures"
UNUSED, FOR_THE_PATTERN, LOADING = "arena's unused regions", "memory pattern", "extra for loading"
FEWER_WEIGHTS = "Quantised weights would take less, and external, pre-packed ones are mapped from their file."

_ALIGNMENT = 64
_FIXED_BYTES, _BYTES_PER_NODE = 100 << 10, 2500
# Loading takes 1.1 to 2.2 times the weights for most models, and 4 times for some that expand theirs.
_USUAL_LOADING, _MOST_LOADING = 1.5, 4.0
_LEAST_ERROR = 4 << 20


class SessionLowering(NamedTuple):
    options: Mapping[str, Any]  # as the runtime takes them
    failure: Failure | None = None  # why the optimised graph could not be had


def session_options(options: TargetOptions) -> dict[str, Any]:
    return {
        option.name: options.values.get(option.name, option.default) for option in OnnxruntimeTarget.runtime_options
    }


def to_problem(graph: Graph, running: Running, options: TargetOptions) -> Problem:
    usages, unsized = usages_of(running, reuses=options[REUSE]), model_notices.unsized_names(graph)
    pool = _pool(graph, running, usages)
    return Problem(
        (pool,),
        task_names=tuple(operator.kind.rpartition(".")[2] for operator in running.subgraph.operators),
        beside=(*_estimates(graph, usages, options), *_outside(graph, options), *model_notices.unknown_memory(unsized)),
        warnings=(*model_notices.left_out(unsized), *model_notices.model_warnings(graph, follows_calls=True)),
        certainty="estimated",
        _task_operators=tuple(running.covered),
        _lowering=SessionLowering(session_options(options)),
    )


def _pool(graph: Graph, running: Running, usages: Sequence[Usage]) -> Pool:
    labels = running.subgraph.labels
    names = [f"temporaries of task {own.first}" if own.tensor is None else labels[own.tensor] for own in usages]
    with naming_tensors(names):
        records = Records(*_columns(usages)[1:], names=names, alignment=_ALIGNMENT)
    infos = tuple(_info(graph, running, usage) for usage in usages)
    return Pool(DEFAULT_POOL, records, runtime=partial(own_plan, [usage.buffer for usage in usages]), tensors=infos)


def _columns(usages: Sequence[Usage]) -> list[list[int]]:
    return [[getattr(usage, column) for usage in usages] for column in ("buffer", "nbytes", "first", "last")]


def _info(graph: Graph, running: Running, usage: Usage) -> TensorInfo:
    if usage.tensor is None:
        return TensorInfo.of_temporary(usage.nbytes, usage.first)
    tensor, readers = running.subgraph.tensors[usage.tensor], tuple(running.subgraph.readers[usage.tensor])
    return TensorInfo(
        tensor.shape, tensor.dtype, usage.nbytes, usage.first, readers, tensor.origin, graph.use_of(tensor.origin)
    )


def _estimates(graph: Graph, usages: Sequence[Usage], options: TargetOptions) -> Iterator[OtherMemory]:
    """Regions double, so a small error in the tensors can halve or double the arena."""
    buffers = buffers_of(*_columns(usages))
    planned = _pattern_bytes(list(buffers.values()))
    first, second = _arena_bytes(usages, buffers, options) if options[ARENA] else (planned, planned)
    weights = 0 if options[PREPACKED] else weight_bytes(graph)
    structures = _FIXED_BYTES + _BYTES_PER_NODE * sum(len(subgraph.operators) for subgraph in graph.subgraphs)
    loading = 0 if graph.data_files else max(int((_USUAL_LOADING - 1) * weights) - second, 0)
    more = max(second + _LEAST_ERROR, int((_MOST_LOADING - 1) * weights) - second - loading)
    estimated = partial(counted_part, certainty="estimated")
    yield estimated(
        WEIGHTS, weights, kind="state", advice=FEWER_WEIGHTS, error=(weights if graph.data_files else weights // 2, 0)
    )
    yield estimated(STRUCTURES, structures, kind="overhead", error=(structures + planned // 2, more))
    sizes = {UNUSED: max(first - planned, 0), FOR_THE_PATTERN: second - first, LOADING: loading}
    yield from (estimated(name, nbytes, kind="overhead", error=(nbytes, 0)) for name, nbytes in sizes.items() if nbytes)


def weight_bytes(graph: Graph) -> int:
    """Weights that the model makes from nothing, as test models do, take as much as stored ones."""
    main = graph.main
    read = (tensor for tensor, readers in zip(main.tensors, main.readers, strict=True) if readers)
    made = sum(tensor.nbytes or 0 for tensor in read if tensor.role is Role.CONSTANT)
    is_quantised = any(operator.kind == "DequantizeLinear" for operator in main.operators)
    return graph.stored_bytes if is_quantised else max(graph.stored_bytes, made)


def _pattern_bytes(buffers: Sequence[Buffer]) -> int:
    offsets = in_pattern(buffers, _ALIGNMENT)
    return max((offset + buffer.nbytes for offset, buffer in zip(offsets, buffers, strict=True)), default=0)


def _arena_bytes(usages: Sequence[Usage], buffers: Mapping[int, Buffer], options: TargetOptions) -> tuple[int, int]:
    """Return the size of the arena after the first run, and after the second."""
    regions = Regions(doubles=options[EXTENSION] == EXTENSION.default)
    regions.run(list(buffers.values()))
    first = regions.nbytes
    if not options[PATTERN]:
        return first, first
    inside = [buffer for number, buffer in buffers.items() if usages[number].is_in_the_pattern]
    outside = [buffer for number, buffer in buffers.items() if not usages[number].is_in_the_pattern]
    block = Buffer(_pattern_bytes(inside), 0, max((usage.last for usage in usages), default=0))
    regions.run([block, *outside] if inside else outside)
    return first, regions.nbytes


def _outside(graph: Graph, options: TargetOptions) -> Iterator[OtherMemory]:
    """Yield what a session uses, but does not take from the heap."""
    if inputs := sum(graph.main.tensors[index].nbytes or 0 for index in graph.main.inputs):
        yield OtherMemory("the application's inputs", inputs, "exact")
    if options[PREPACKED] or graph.data_files:
        yield from model_notices.weights_part("weights mapped from their file", graph)
