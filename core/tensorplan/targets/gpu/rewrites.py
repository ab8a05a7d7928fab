"""The delegate's rewrites of its graph. Each rule looks at one node, and says whether it changed the graph.

Unlike the delegate's, no rule here removes a value that the model declares as an output. The upstream files are in
common/transformations.
"""

from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from functools import partial

from tensorplan.problem.layout import PIXEL_CHANNELS, Shape
from tensorplan.targets.gpu import kinds
from tensorplan.targets.gpu.values import Node, Operand, Padding, ValueGraph, ValueKind, Window

Rule = Callable[[ValueGraph, Node], bool]

_WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_NO_PADDING = Shape(0, 0, 0, 0)


def rewrite(graph: ValueGraph, rules: Iterable[Rule]) -> None:
    """Apply the rules in order.

    Upstream: ApplyGeneralTransformations in model_transformations.cc, and then RunGraphTransformsForGpuModel in
    common/gpu_model.cc.
    """
    _round_quantised_values(graph)
    for rule in rules:
        while sum(rule(graph, node) for node in graph):
            pass


def _round_quantised_values(graph: ValueGraph) -> None:
    """Round to the quantised steps after each operator, since the GPU computes in floats.

    Upstream: AddQuantAdjustments in add_quant_adjustments.cc.
    """
    for node in graph:
        graph.move_to_end(node)
        roundings = []
        for value in node.outputs:
            if value.is_quantised and value.readers and node.kind != "ROUND":
                rounded = replace(value, id=next(graph.ids), is_declared_output=False, producer=None, readers=[])
                graph.redirect(value, rounded)
                roundings.append(Node("ROUND", [value], [rounded], list(node.operators), step="rounding"))
        for rounding in reversed(roundings):  # the delegate puts each right after the node
            graph.append(rounding)


def follower_of(node: Node) -> Node | None:
    """Return the one node that reads this one's outputs, if it reads nothing else."""
    readers = {reader for value in node.outputs for reader in value.readers}
    if len(readers) != 1:
        return None
    (reader,) = readers
    is_private = all(value.producer is node and not value.is_declared_output for value in reader.inputs)
    return reader if is_private else None


def absorb_follower(graph: ValueGraph, node: Node, follower: Node) -> bool:
    unread = [value for value in node.outputs if not value.readers]
    graph.merge(node, follower, inputs=node.inputs, outputs=unread + follower.outputs)
    return True


def _yield_to_follower(graph: ValueGraph, node: Node, follower: Node) -> bool:
    graph.merge(follower, node, inputs=node.inputs, outputs=follower.outputs)
    return True


def _keeps_shape(node: Node) -> bool:
    return node.inputs[0].shape == node.outputs[0].shape


def _is_by_vector(node: Node, kind: str) -> bool:
    return node.kind == kind and node.constant in (Operand.SCALAR, Operand.PER_CHANNEL)


def _has_constant_weights(node: Node, among: Container[str] = _WITH_WEIGHTS) -> bool:
    return node.kind in among and len(node.inputs) == 1


def _drop_resize_to_same_shape(graph: ValueGraph, node: Node) -> bool:
    """Upstream: NewRemoveDegenerateUpsampling in remove_noop.cc."""
    resize = follower_of(node)
    if resize is None or resize.kind not in kinds.RESIZES or not _keeps_shape(resize):
        return False
    return absorb_follower(graph, node, resize)


def _drop_join_of_one_node(kind: str, graph: ValueGraph, node: Node) -> bool:
    """Drop an ADD or CONCATENATION of one input. The delegate applies this to the parts of a SPLIT too.

    Upstream: NewRemoveSingleInputAdd and NewRemoveSingleInputConcat in remove_noop.cc.
    """
    join = follower_of(node)
    if join is None or join.kind != kind or join.constant:
        return False
    return absorb_follower(graph, node, join)


def drop_reshape_to_same_shape(graph: ValueGraph, node: Node) -> bool:
    """Upstream: RemoveIdentityReshape in remove_noop.cc. Any other RESHAPE is a real copy."""
    return node.kind == "RESHAPE" and _keeps_shape(node) and not node.outputs[0].is_output and _bypass(graph, node)


def _drop_slice_of_everything(graph: ValueGraph, node: Node) -> bool:
    """Upstream: RemoveIdentityStridedSlice in remove_noop.cc."""
    if node.kind != "SLICE" or node.axes or not _keeps_shape(node):
        return False
    if not node.outputs[0].is_output:
        return _bypass(graph, node)
    (source,) = node.inputs
    if source.producer is None or source.only_reader is None:
        return False
    outputs = [node.outputs[0] if value is source else value for value in source.producer.outputs]
    graph.merge(source.producer, node, inputs=source.producer.inputs, outputs=outputs)
    return True


def _bypass(graph: ValueGraph, node: Node) -> bool:
    (source,), (result,) = node.inputs, node.outputs
    heir = source.producer or result.readers[0]
    heir.take_operators(node)
    graph.remove(node)
    graph.redirect(result, source)
    return True


def _joining_zeros_is_padding(graph: ValueGraph, node: Node) -> bool:
    """Upstream: MakePaddingFromZerosConcat in make_padding.cc."""
    if node.kind != "CONCATENATION" or len(node.inputs) != 2 or node.axes == "b":
        return False
    for slot, zeros in enumerate(node.inputs):
        if zeros.kind is ValueKind.ZEROS:
            amount = _NO_PADDING._replace(**{node.axes: getattr(zeros.shape, node.axes)})
            node.kind, node.padding = "PAD", Padding(_NO_PADDING, amount) if slot else Padding(amount, _NO_PADDING)
            graph.rewire(node, [node.inputs[1 - slot]], node.outputs)
            return True
    return False


def _convolving_one_pixel_is_fully_connected(graph: ValueGraph, node: Node) -> bool:
    """Upstream: MakeFullyConnectedFromConvolution in make_fully_connected.cc."""
    if not _has_constant_weights(node, ["CONV_2D"]) or node.window != Window():
        return False
    if not node.inputs[0].shape.h == node.inputs[0].shape.w == 1:
        return False
    node.kind = "FULLY_CONNECTED"
    return True


def fold_densified_weights(graph: ValueGraph, node: Node) -> bool:
    """Upstream: MergeDensify in merge_densify.cc."""
    if node.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D") or len(node.inputs) != 2:
        return False
    if node.inputs[1].kind is not ValueKind.DENSIFIED:
        return False
    graph.rewire(node, node.inputs[:1], node.outputs)
    return True


def _fold_padding_into_window(graph: ValueGraph, node: Node) -> bool:
    """Upstream: MergePaddingWith2DOperation in merge_padding_with.cc."""
    if node.padding is None or any(amount.b or amount.c for amount in node.padding):
        return False
    windowed = follower_of(node)
    if windowed is None or windowed.kind not in {*kinds.POOLS, "CONV_2D", "DEPTHWISE_CONV_2D"}:
        return False
    if any(map(any, node.padding)):
        windowed.window = windowed.window._replace(is_padded=True)
    return _yield_to_follower(graph, node, windowed)


def _fold_next_vector_into_weights(kind: str, graph: ValueGraph, node: Node) -> bool:
    """Upstream: MergeConvolutionWithMul in fuse_mul_to_conv.cc, and MergeConvolutionWithAdd in fuse_add_to_conv.cc."""
    follower = follower_of(node) if _has_constant_weights(node) else None
    return follower is not None and _is_by_vector(follower, kind) and absorb_follower(graph, node, follower)


def _fold_added_vector_into_next_bias(graph: ValueGraph, node: Node) -> bool:
    """Upstream: MergeAddWithConvolution in fuse_add_to_conv.cc."""
    follower = follower_of(node) if _is_by_vector(node, "ADD") else None
    if follower is None or not _has_constant_weights(follower, ["CONV_2D"]):
        return False
    return follower.window.groups == 1 and not follower.window.is_padded and _yield_to_follower(graph, node, follower)


def _fold_factor_into_next_weights(graph: ValueGraph, node: Node) -> bool:
    """Upstream: MergeMulWithConvolution in fuse_mul_to_conv.cc."""
    follower = follower_of(node) if _is_by_vector(node, "MUL") else None
    return follower is not None and _has_constant_weights(follower) and _yield_to_follower(graph, node, follower)


def _fold_appended_channels_into_add(graph: ValueGraph, node: Node) -> bool:
    """Upstream: MergePaddingWithAddOperation in merge_padding_with.cc."""
    if node.padding is None or any(node.padding.before) or any(node.padding.after._replace(c=0)):
        return False
    (source,), (padded,) = node.inputs, node.outputs
    add = padded.only_reader
    if source.shape.c % PIXEL_CHANNELS or add is None or add.kind != "ADD" or add.constant:
        return False
    others = [value for value in add.inputs if value is not padded]
    graph.merge(add, node, inputs=[*others, source], outputs=add.outputs)
    return True


def _pooling_everything_is_a_mean(graph: ValueGraph, node: Node) -> bool:
    """Upstream: GlobalPoolingToReduceOp in global_pooling_to_reduce_op.cc."""
    if node.kind != "AVERAGE_POOL_2D" or node.window.is_padded or node.window.size != node.inputs[0].shape[1:3]:
        return False
    node.kind, node.axes = "MEAN", "hw"
    return True


# In the delegate's order. Each is repeated until it finds nothing.
RULES: tuple[Rule, ...] = (
    _drop_resize_to_same_shape,
    partial(_drop_join_of_one_node, "ADD"),
    partial(_drop_join_of_one_node, "CONCATENATION"),
    drop_reshape_to_same_shape,
    _drop_slice_of_everything,
    _joining_zeros_is_padding,
    _convolving_one_pixel_is_fully_connected,
    fold_densified_weights,
    _fold_padding_into_window,
    partial(_fold_next_vector_into_weights, "MUL"),
    partial(_fold_next_vector_into_weights, "ADD"),
    _fold_added_vector_into_next_bias,
    _fold_factor_into_next_weights,
    _fold_appended_channels_into_add,
    _pooling_everything_is_a_mean,
)
