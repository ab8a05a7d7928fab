"""Small models that TFLite Micro can run, and a direct way to run them that shares nothing with the product's."""

import re
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from tflite_builder import ModelBuilder

needs_runtime = pytest.mark.skipif(find_spec("tflite_micro") is None, reason="needs the tflite-micro package")

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID


class Net(ModelBuilder):
    """Each layer takes tensors and returns its output. Quantised outputs are scaled so that they rarely saturate."""

    def __init__(self, dtype="float32", seed=0):
        super().__init__()
        self.dtype, self.random = dtype, np.random.default_rng(seed)

    def shape(self, tensor):
        return list(self.graph.tensors[tensor].shape)

    def value(self, shape, name=None, dtype=None, scale=None, zero=0):
        dtype = dtype or self.dtype
        scale = scale or {"int8": 1 / 32, "int16": 1 / 8192}.get(dtype)
        quantisation = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero]) if scale else None
        return self.tensor(name or f"t{len(self.graph.tensors)}", shape, dtype, quantization=quantisation)

    def layer(self, kind, inputs, shape=None, options=None, **output):
        result = self.value(self.shape(inputs[0]) if shape is None else shape, **output)
        self.operator(kind, inputs, [result], options)
        return result

    def _weights(self, shape, channels, axis):
        if self.dtype == "float32":
            weights = self.constant("w", self.random.standard_normal(shape).astype("f"))
            return weights, self.constant("b", np.zeros(channels, "f"))
        scales = [1 / 128 / (np.prod(shape) / channels) ** 0.5] * channels
        quantisation = schema.QuantizationParametersT(scale=scales, zeroPoint=[0] * channels, quantizedDimension=axis)
        weights = self.constant("w", self.random.integers(-127, 128, shape, np.int8), quantization=quantisation)
        return weights, self.constant("b", np.zeros(channels, np.int32 if self.dtype == "int8" else np.int64))

    def windowed(self, kind, x, window=(3, 3), stride=(1, 1), dilation=(1, 1), padding=SAME, depth=1):
        """`depth` is a convolution's output channels, or a depthwise one's multiplier."""
        batch, *size, channels = self.shape(x)
        reach = [1 if padding == SAME else (w - 1) * d + 1 for w, d in zip(window, dilation, strict=True)]
        size = [(n - r) // s + 1 for n, r, s in zip(size, reach, stride, strict=True)]
        steps = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
        if "POOL" in kind:
            options = schema.Pool2DOptionsT(filterHeight=window[0], filterWidth=window[1], **steps)
            return self.layer(kind, [x], [batch, *size, channels], options)
        steps |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        if kind == "CONV_2D":
            weights = self._weights((depth, *window, channels), depth, 0)
            return self.layer(kind, [x, *weights], [batch, *size, depth], schema.Conv2DOptionsT(**steps))
        weights = self._weights((1, *window, channels * depth), channels * depth, 3)
        options = schema.DepthwiseConv2DOptionsT(depthMultiplier=depth, **steps)
        return self.layer(kind, [x, *weights], [batch, *size, channels * depth], options)

    def upsample(self, x, depth):
        batch, height, width, channels = self.shape(x)
        shape = [batch, 2 * height, 2 * width, depth]
        inputs = [self.constant("shape", np.int32(shape)), self._weights((depth, 2, 2, channels), depth, 0)[0], x]
        return self.layer("TRANSPOSE_CONV", inputs, shape, schema.TransposeConvOptionsT(SAME, strideH=2, strideW=2))

    def reduce(self, kind, x):
        batch, _, _, channels = self.shape(x)
        return self.layer(
            kind, [x, self.constant("axes", np.int32([1, 2]))], [batch, channels], schema.ReducerOptionsT()
        )

    def pad(self, x, paddings, kind="PAD"):
        shape = [length + sum(pair) for length, pair in zip(self.shape(x), paddings, strict=True)]
        return self.layer(kind, [x, self.constant("paddings", np.array(paddings, np.int32))], shape)

    def reshape(self, x, shape, **output):
        return self.layer("RESHAPE", [x, self.constant("shape", np.array(shape, np.int32))], shape, **output)

    def add(self, x, y, **output):
        return self.layer("ADD", [x, y], options=schema.AddOptionsT(), **output)

    def subgraph(self, name):
        """Go on in a new subgraph."""
        self.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[], name=name)
        self.model.subgraphs.append(self.graph)

    def carry(self, offsets, count=None, name="OfflineMemoryAllocation"):
        words = np.array([0, 1, len(offsets) if count is None else count, *offsets], "<i4")
        self.model.buffers.append(schema.BufferT(data=words.view(np.uint8)))
        self.model.metadata = [*(self.model.metadata or ()), schema.MetadataT(name, len(self.model.buffers) - 1)]


def small_cnn(path, dtype="int8"):
    net = Net(dtype)
    x = net.value([1, 16, 16, 3], "image")
    wide = net.windowed("CONV_2D", x, depth=8)
    branch = net.windowed("CONV_2D", net.windowed("DEPTHWISE_CONV_2D", wide), window=(1, 1), depth=8)
    padded = net.pad(net.add(wide, branch), [[0, 0], [1, 1], [1, 1], [0, 0]])
    pooled = net.windowed("MAX_POOL_2D", padded, window=(2, 2), stride=(2, 2))
    return net.save(path, [x], [net.layer("RELU", [net.reshape(pooled, [1, 648])])])


def with_float_ends(path):
    """An int8 model that takes and gives floats."""
    net = Net("int8")
    x = net.value([1, 48, 48, 3], "image", "float32")
    small = net.windowed("CONV_2D", net.layer("QUANTIZE", [x], scale=1 / 128, zero=-3), stride=(4, 4), depth=4)
    return net.save(path, [x], [net.layer("DEQUANTIZE", [small], name="scores", dtype="float32")])


def decoder(path):
    """Its first kernel asks for scratch, for which the tightest plan leaves no gap."""
    net = Net("int8")
    x = net.value([1, 24, 24, 4], "x")
    wide = net.windowed("CONV_2D", net.upsample(x, 4), depth=16)
    return net.save(path, [x], [net.windowed("CONV_2D", wide, depth=16)])


def branching(path):
    """An IF whose branches differ in size, a tensor that nothing uses, and a subgraph that nothing calls."""
    net = Net()
    x, flag = net.value([1, 8, 8, 2], "x"), net.value([], "flag", "bool")
    net.value([100], "unused")
    kept = net.layer("RELU", [x])
    chosen = net.layer("IF", [flag, kept], net.shape(x), schema.IfOptionsT(thenSubgraphIndex=1, elseSubgraphIndex=2))
    outputs = [net.add(chosen, kept)]
    for name, depth in (("then", 9), ("else", 3), ("spare", 1)):
        net.subgraph(name)
        argument = net.value([1, 8, 8, 2], "x")
        result = net.windowed("CONV_2D", net.windowed("CONV_2D", argument, depth=depth), depth=2)
        net.graph.inputs, net.graph.outputs = [argument], [result]
    net.graph = net.model.subgraphs[0]
    return net.save(path, [x, flag], outputs)


def search(records, seconds=10):
    plan = tp.plan(records, "offsets/search", time_limit=seconds)
    assert not tp.check(plan)
    return plan


def _interpreter(model):
    from tflite_micro import runtime

    subgraphs = schema.ModelT.InitFromPackedBuf(model).subgraphs
    elements = sum(np.prod(tensor.shape, dtype=int) + 64 for graph in subgraphs for tensor in graph.tensors)
    return runtime.Interpreter.from_bytes(model, arena_size=16 * int(elements) + (1 << 17))


@cache
def outputs(model, runs=2):
    interpreter, random = _interpreter(model), np.random.default_rng(7)
    main = schema.Model.GetRootAs(model).Subgraphs(0)
    results = []
    for run in range(runs):
        for index in range(main.InputsLength()):
            details = interpreter.get_input_details(index)
            dtype, shape = np.dtype(details["dtype"]), details["shape"]
            spread = {"int8": 50, "int16": 9000}.get(dtype.name, 1)
            values = np.full(shape, run % 2) if dtype.kind == "b" else random.uniform(-2, 2, shape) * spread
            interpreter.set_input(np.asarray(values).astype(dtype), index)
        interpreter.invoke()
        results += (interpreter.get_output(index).tobytes() for index in range(main.OutputsLength()))
    return results


def real_head(model, capfd):
    _interpreter(model).print_allocations()
    return int(re.findall(r"allocation head (\d+)", capfd.readouterr().err)[-1])
