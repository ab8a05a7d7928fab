"""Seeded random networks with what vision models have: strides, dilation, skips, odd sizes and upsampling."""

from itertools import takewhile

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from micro_models import SAME, VALID, Net
from tensorplan.formats.tflite.graph_writer import with_graph
from tensorplan.formats.tflite.reader import read_tflite
from tensorplan.rewrites.candidate import Candidate
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.footprint import Estimator
from tensorplan.rewrites.layers import GatheringLayer
from tensorplan.rewrites.pipeline import Stage
from tensorplan.rewrites.recognition import Recogniser
from tensorplan.rewrites.search import Combination
from tensorplan.rewrites.stages import striped


class VisionNet(Net):
    """All tensors have one scale and a zero point that is not 0, so that any two can be joined and padding shows."""

    def value(self, shape, name=None, dtype=None, scale=None, zero=0):
        return super().value(shape, name, dtype, scale, zero=7 * (self.dtype == "int8"))

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def conv(self, x, depth, size=3, stride=1, **options):
        return self.windowed("CONV_2D", x, (size, size), (stride, stride), depth=depth, **options)

    def resize(self, x, kind, factor=2, **options):
        batch, height, width, depth = self.shape(x)
        size = [factor * height, factor * width]
        table = schema.ResizeBilinearOptionsT if kind == "RESIZE_BILINEAR" else schema.ResizeNearestNeighborOptionsT
        return self.layer(kind, [x, self.constant("size", np.int32(size))], [batch, *size, depth], table(**options))

    def transposed(self, x, size, stride, padding):
        batch, height, width, channels = self.shape(x)
        extra = (size - stride) * (padding == VALID)
        shape = [batch, stride * height + extra, stride * width + extra, 4]
        inputs = [self.constant("shape", np.int32(shape)), self._weights((4, size, size, channels), 4, 0)[0], x]
        options = schema.TransposeConvOptionsT(padding, strideH=stride, strideW=stride)
        return self.layer("TRANSPOSE_CONV", inputs, shape, options)

    def shuffle(self, x):
        batch, height, width, depth = self.shape(x)
        shape = [batch, 2 * height, 2 * width, depth // 4]
        return self.layer("DEPTH_TO_SPACE", [x], shape, schema.DepthToSpaceOptionsT(2))

    def join(self, *parts):
        shape = [*self.shape(parts[0])[:3], sum(self.shape(each)[3] for each in parts)]
        return self.layer("CONCATENATION", list(parts), shape, schema.ConcatenationOptionsT(axis=3))

    def mirror(self, x, rows):
        amounts = np.int32([[0, 0], [rows, rows], [1, 1], [0, 0]])
        inputs, options = [x, self.constant("paddings", amounts)], schema.MirrorPadOptionsT(mode=self.pick(0, 1))
        return self.layer("MIRROR_PAD", inputs, (amounts.sum(axis=1) + self.shape(x)).tolist(), options)

    def any_window(self, x):
        kind = self.pick("CONV_2D", "CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D")
        window, stride = (self.pick(1, 2, 3, 5), self.pick(1, 3)), (self.pick(1, 1, 2, 3), self.pick(1, 2))
        dilation = (self.pick(1, 2) if "CONV" in kind and stride == (1, 1) else 1, 1)
        is_small = min(self.shape(x)[1] - 10, self.shape(x)[2] - 3) < 0
        padding = SAME if is_small else VALID if kind == "AVERAGE_POOL_2D" else self.pick(SAME, SAME, VALID)
        return self.windowed(kind, x, window, stride, dilation, padding, self.pick(4, 12) if kind == "CONV_2D" else 1)

    def any_upsampling(self, x):
        if self.shape(x)[1] > 40:
            return self.conv(x, 4, stride=2)
        kind = self.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "transposed", "shuffle")
        if kind == "transposed":
            return self.transposed(x, self.pick(2, 3, 4, 5), 2, self.pick(SAME, VALID))
        if kind == "shuffle":
            return self.shuffle(self.conv(x, 16, 1))
        return self.resize(x, kind, self.pick(2, 4), halfPixelCenters=self.pick(True, False))

    def residual(self, x):
        wide = self.windowed("DEPTHWISE_CONV_2D", self.conv(x, 16, 1), (self.pick(3, 5), 3))
        return self.add(x, self.conv(wide, self.shape(x)[3], 1))

    def hourglass(self, x):
        if self.shape(x)[1] % 2 or self.shape(x)[2] % 2:
            return self.join(x, self.conv(x, 4))
        return self.join(self.resize(self.conv(x, 4, stride=2), "RESIZE_NEAREST_NEIGHBOR"), x)

    def any_padding(self, x):
        if self.shape(x)[1] > 3 and self.shape(x)[2] > 1 and self.pick(True, False):
            return self.mirror(x, self.pick(1, 2))
        return self.pad(x, [[0, 0], [self.pick(0, 1, 3), self.pick(0, 2)], [1, 0], [0, 0]])

    def gate(self, x):
        """The product reads one operand whole."""
        return self.layer("MUL", [x, self.weights], options=schema.MulOptionsT())


def random_network(path, seed, dtype=None):
    net = VisionNet(dtype or ("int8", "float32")[seed % 2], seed)
    shape = [net.pick(1, 1, 1, 2), int(net.random.integers(24, 60)), net.pick(6, 7, 8), 3]
    inputs = [net.value(shape, "image"), net.value([1, 1, 1, 1], "gain"), net.value([*shape[:3], 1], "mask")]
    net.weights = inputs[1]
    x = net.gate(net.conv(net.join(inputs[0], inputs[2]), 8, net.pick(1, 3)))
    blocks = [net.any_window] * 3 + [net.residual, net.hourglass, net.any_upsampling, net.any_padding, net.gate]
    outputs = []
    for _ in range(net.random.integers(1, 6)):
        x = net.pick(*blocks)(x)
        if net.random.random() < 0.2:
            outputs.append(net.conv(x, 2, 1))
    return net.save(path, inputs, [*outputs, net.conv(x, 2)])


def bottleneck(path, dtype="int8", height=48, batch_is_open=False):
    """Its wide layers need several times what its input and output do."""
    net = VisionNet(dtype)
    x = net.value([1, height, 24, 3], "image")
    wide = net.windowed("DEPTHWISE_CONV_2D", net.conv(x, 32))
    narrow = net.windowed("DEPTHWISE_CONV_2D", net.conv(net.conv(wide, 8, 1), 48, 1), stride=(2, 2))
    y = net.conv(narrow, 4, 1)
    for tensor in net.graph.tensors if batch_is_open else ():
        tensor.shapeSignature = None if tensor.buffer else [-1, *tensor.shape[1:]]
    return net.save(path, [x], [y])


def striped_candidate(path, rows, ramp=1, *, start=0, shared=False, early_joins=1):
    """Returns the model with its longest stage from `start` in stripes, and the estimate for that."""
    candidate = Candidate(read_tflite(path.read_bytes()).with_origins())
    costs = RewriteCosts(candidate.graph.main)
    costs.early_joins, costs.most_joined = early_joins, 10
    along_rows = (
        [
            layer
            for layer in layers
            if {layer.axis, *layer.sources.values()} == {1} and not isinstance(layer, GatheringLayer)
        ]
        for layers in Recogniser(costs).layers[start:]
    )
    layers = [layer for layer, *_ in takewhile(bool, along_rows)]
    split = layers and striped(Estimator(costs), Stage(costs.subgraph, layers), rows, ramp, may_share=shared)
    return (Combination(0, 0, (split,)).applied(candidate, costs), split.footprint) if split else (None, None)


def in_stripes(path, *arguments, **options):
    """The same, with the path of the written model."""
    (candidate, footprint), written = striped_candidate(path, *arguments, **options), path.with_name("striped.tflite")
    if candidate:
        written.write_bytes(with_graph(path.read_bytes(), candidate.graph))
    return candidate and written, footprint


def litert_outputs(model, shapes=()):
    """Run LiteRT's reference kernels, which treat a stripe just as they do a whole tensor."""
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    for each, shape in zip(interpreter.get_input_details(), shapes, strict=False):
        interpreter.resize_tensor_input(each["index"], shape, strict=True)
    interpreter.allocate_tensors()
    random = np.random.default_rng(3)
    for each in interpreter.get_input_details():
        values = random.uniform(-1, 1, each["shape"]) * (2 if each["dtype"] == np.float32 else 100)
        interpreter.set_tensor(each["index"], values.astype(each["dtype"]))
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def same_values(one, other):
    pairs = zip(litert_outputs(one), litert_outputs(other), strict=True)
    return all(ours.shape == theirs.shape and np.array_equal(ours, theirs) for ours, theirs in pairs)
