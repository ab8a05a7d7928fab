"""Parsers for the operators that have a window or weights. Upstream's are in common/model_builder.cc."""

from tensorplan.graph.operators.windows import WindowAxis
from tensorplan.problem.layout import PIXEL_CHANNELS, Shape
from tensorplan.targets.gpu.builder import Builder, bhwc
from tensorplan.targets.gpu.values import RefusalError, Value, Window


def convolution(op: Builder) -> None:
    """Upstream: Conv2DOperationParser."""
    source, weights, result = op.input(0), _weights_shape(op, 1), bhwc(op.result().shape)
    window = _window(op, source.shape, (weights.h, weights.w))
    if not op.is_constant(1):
        if weights.c != source.shape.c:
            raise RefusalError("it is grouped and has runtime weights")
        op.add_activated("CONV_2D", [source, op.input(1)], window=window)
        return
    groups = source.shape.c // max(weights.c, 1)
    if weights.c == 1 and source.shape.c == result.c:
        op.add_activated("DEPTHWISE_CONV_2D", [source], window=window)
    elif groups > 1 and (weights.c % PIXEL_CHANNELS or result.c // groups % PIXEL_CHANNELS):
        _one_convolution_for_each_group(op, source, result, window, groups)
    else:
        op.add_activated("CONV_2D", [source], window=window._replace(groups=groups))


def _one_convolution_for_each_group(op: Builder, source: Value, result: Shape, window: Window, groups: int) -> None:
    """Upstream: Conv2DOperationParser::ResolveGroupedConvolution."""
    if groups > op.tensor(1).shape[0]:
        raise RefusalError("it has more groups than filters")
    inputs, outputs = [], []
    for group in range(groups):
        inputs.append(op.new_value(source.shape._replace(c=source.shape.c // groups), f"input of group {group}"))
        outputs.append(op.new_value(result._replace(c=result.c // groups), f"output of group {group}"))
    op.add("SPLIT", [source], inputs)
    for part, convolved in zip(inputs, outputs, strict=True):
        op.add("CONV_2D", [part], [convolved], window=window)
    op.add_activated("CONCATENATION", outputs, axes="c")


def depthwise(op: Builder) -> None:
    """Upstream: DepthwiseConvolutionOperationParser."""
    source, weights = op.input(0), _weights_shape(op, 1)
    inputs = [source] if op.is_constant(1) else [source, op.input(1)]
    op.add_activated(op.kind, inputs, window=_window(op, source.shape, (weights.h, weights.w)))


def transposed(op: Builder) -> None:
    """Upstream: TransposeConvBuiltinOperationParser and TransposeConvCustomOperationParser.

    They ignore an activation.
    """
    source = op.input(2 if op.kind == "TRANSPOSE_CONV" else 0)
    _weights_shape(op, 1)
    op.add("TRANSPOSE_CONV", [source] if op.is_constant(1) else [source, op.input(1)], [op.output()])


def fully_connected(op: Builder) -> None:
    """Upstream: FullyConnectedOperationParser."""
    source = op.input(0)
    if op.is_constant(1):
        width = op.weights(1, 2).shape[1]
        if width != source.shape.c:
            raise RefusalError(f"its weights are {width} wide, but its input has {source.shape.c} channels")
        op.add_activated("FULLY_CONNECTED" if source.shape.h == source.shape.w == 1 else "CONV_2D", [source])
        return
    weights = op.input(1)
    shape = source.shape._replace(c=weights.shape.b)
    if shape == bhwc(op.result().shape):
        op.add_activated("CONV_2D", [source, weights])
        return
    product = op.new_value(shape, "before its reshape")
    op.add("CONV_2D", [source, weights], [product])
    op.add_activated("RESHAPE", [product])


def batch_matmul(op: Builder) -> None:
    """Upstream: BatchedMatMulOperationParser."""
    if op.is_constant(0) or (op.is_constant(1) and len(op.tensor(1).shape) != 2):
        raise RefusalError("only its second operand may be a constant, and only of rank 2")
    if op.is_constant(1):
        op.weights(1)
        op.add("CONV_2D", [op.input(0)], [op.output()])
    else:
        op.add(op.kind, [op.input(0), op.input(1)], [op.output()])


def pooling(op: Builder) -> None:
    """Upstream: Pooling2DOperationParser."""
    source, size = op.input(0), (op.options.get("filter_height", 1), op.options.get("filter_width", 1))
    op.add_activated(op.kind, [source], window=_window(op, source.shape, size))


def pooling_with_indices(op: Builder) -> None:
    op.add("MAX_POOL_2D", [op.input(0)], [op.output(0), op.output(1)])


def _weights_shape(op: Builder, slot: int) -> Shape:
    """Return the weights' shape, with O, H, W and I in the places of B, H, W and C."""
    return bhwc(op.weights(slot, 4).shape) if op.is_constant(slot) else op.input(slot).shape


def _window(op: Builder, source: Shape, size: tuple[int, int]) -> Window:
    stride = tuple(max(op.options.get(f"stride_{axis}", 1), 1) for axis in "hw")
    dilation = tuple(op.options.get(f"dilation_{axis}_factor", 1) for axis in "hw")
    is_same = op.options.get("padding") == "SAME"
    axes = (WindowAxis(*own, is_same) for own in zip((source.h, source.w), size, stride, dilation, strict=True))
    return Window(size, stride, dilation, is_padded=any(axis.total_padding for axis in axes))
