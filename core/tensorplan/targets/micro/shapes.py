"""The output shapes that TFLite Micro's kernels set themselves. It plans with those, whatever the file says."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from tensorplan.graph import Graph, Role, Subgraph
from tensorplan.graph.limits import dense_bytes
from tensorplan.targets.micro.kernels.abi import HOST
from tensorplan.targets.micro.kernels.call import MALFORMED, Call
from tensorplan.targets.micro.kernels.window import Geometry

Shape = tuple[int, ...]


def with_kernels_shapes(graph: Graph) -> Graph:
    return replace(graph, subgraphs=tuple(map(_prepared, graph.subgraphs))) if graph.is_tflite else graph


def _prepared(subgraph: Subgraph) -> Subgraph:
    tensors, is_changed = list(subgraph.tensors), False
    for operator in (operator for operator in subgraph.operators if operator.kind in _RULES and not operator.is_custom):
        with suppress(*MALFORMED):
            call = Call(operator, tensors, HOST)
            if (shape := _RULES[operator.kind](call)) != call.output.shape and call.output.role is Role.RUNTIME:
                resized = replace(call.output, shape=shape, nbytes=dense_bytes(shape, call.output.dtype))
                tensors[operator.writes[0]], is_changed = resized, True
    return replace(subgraph, tensors=tuple(tensors)) if is_changed else subgraph


def _gather(call: Call) -> Shape:
    source, indices, options = call.input(0).shape, call.input(1).shape, call.operator.options
    axis, batch_axes = options.get("axis", 0) % len(source), options.get("batch_dims", 0)
    return *source[:axis], *indices[batch_axes:], *source[axis + 1 :]


def _gather_nd(call: Call) -> Shape:
    *outer, depth = call.input(1).shape
    return *outer, *call.input(0).shape[depth:]


def _embedding_lookup(call: Call) -> Shape:
    table = call.input(1).shape
    return call.input(0).shape[0], *table[1:], *call.output.shape[len(table) :]


def _batch_matmul(call: Call) -> Shape:
    rank, options = max(len(call.input(slot).shape) for slot in (0, 1)), call.operator.options
    left, right = (((1,) * rank + call.input(slot).shape)[-rank:] for slot in (0, 1))
    return (
        *map(max, left[:-2], right[:-2]),
        left[-1 if options.get("adj_x") else -2],
        right[-2 if options.get("adj_y") else -1],
    )


def _depth_to_space(call: Call) -> Shape:
    (batch, height, width, depth), block = call.input(0).shape, call.operator.options["block_size"]
    return batch, height * block, width * block, depth // block**2


def _space_to_depth(call: Call) -> Shape:
    (batch, height, width, depth), block = call.input(0).shape, call.operator.options["block_size"]
    return batch, height // block, width // block, depth * block**2


def _l2_pool(call: Call) -> Shape:
    window = Geometry.of(call)
    return window.batch, window.rows.output, window.columns.output, window.channels


_RULES: dict[str, Callable[[Call], Shape]] = {
    "BATCH_MATMUL": _batch_matmul,
    "DEPTH_TO_SPACE": _depth_to_space,
    "EMBEDDING_LOOKUP": _embedding_lookup,
    "GATHER": _gather,
    "GATHER_ND": _gather_nd,
    "L2_POOL_2D": _l2_pool,
    "SPACE_TO_DEPTH": _space_to_depth,
}
