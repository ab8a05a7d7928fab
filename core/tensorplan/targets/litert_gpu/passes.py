"""The rewrites of the graph, and the linking of its tasks, where they go beyond the delegate's."""

from tensorplan.problem.layout import PIXEL_CHANNELS
from tensorplan.targets.gpu import rewrites
from tensorplan.targets.gpu.link import ALWAYS_LINKABLE, Linker
from tensorplan.targets.gpu.values import Node, ValueGraph
from tensorplan.targets.litert_gpu import kinds


def _drop_reshape(graph: ValueGraph, node: Node) -> bool:
    """It stays if a node would then read one value twice. Upstream: RemoveIdentityReshape in remove_noop.cc."""
    if node.kind != "RESHAPE" or any(node.inputs[0] in reader.inputs for reader in node.outputs[0].readers):
        return False
    return rewrites.drop_reshape_to_same_shape(graph, node)


def _merge_reshapes(graph: ValueGraph, node: Node) -> bool:
    """Upstream: NewMergeConsecutiveReshapes in common/transformations/remove_noop.cc."""
    second = rewrites.follower_of(node) if node.kind == "RESHAPE" else None
    return second is not None and second.kind == "RESHAPE" and rewrites.absorb_follower(graph, node, second)


def _rewrites() -> tuple[rewrites.Rule, ...]:
    """Upstream: ApplyGpuModelTransformations in common/transformations/model_transformations.cc."""
    rules = [rule for rule in rewrites.RULES if rule is not rewrites.fold_densified_weights]
    place = rules.index(rewrites.drop_reshape_to_same_shape)
    rules[place : place + 1] = _drop_reshape, _merge_reshapes, _drop_reshape
    return tuple(rules)


REWRITES = _rewrites()


def link(graph: ValueGraph) -> None:
    """Upstream: MergeNodes in common/merge_nodes.cc."""
    _merge_reorderings(graph)
    Linker(_is_linkable, _reads_both_alike, is_wary=False).link(graph)


def _merge_reorderings(graph: ValueGraph) -> None:
    """Two tasks that only move whole pixels become one, in the place of the second. Upstream: MergeReorderNodes."""
    moving = {task for task in graph if _moves_pixels(task)}
    for task in graph:
        if task in moving and (second := task.outputs[0].only_reader) in moving:
            graph.merge(second, task, inputs=task.inputs, outputs=second.outputs)


def _moves_pixels(task: Node) -> bool:
    if task.kind == "RESHAPE":
        return not any(value.shape.c % PIXEL_CHANNELS for value in (*task.inputs, *task.outputs))
    return task.kind == "TRANSPOSE" and "c" not in task.axes


def _pads_with_zeros(task: Node) -> bool:
    """Say whether an ADD has an operand that lacks whole slices. It then has a kernel of its own."""
    channels = (value.shape.c for value in task.inputs if task.kind == "ADD" and len(task.inputs) > 1)
    return any(count % PIXEL_CHANNELS == 0 and count != task.outputs[0].shape.c for count in channels)


def _is_linkable(task: Node) -> bool:
    if _pads_with_zeros(task):
        return task.inputs[0].shape.c == task.outputs[0].shape.c
    if task.kind in kinds.BINARY:
        return task.inputs[0].shape == task.outputs[0].shape
    return task.kind in ALWAYS_LINKABLE or task.kind in kinds.UNARY


def _reads_both_alike(task: Node) -> bool:
    return task.inputs[1].shape == task.outputs[0].shape
