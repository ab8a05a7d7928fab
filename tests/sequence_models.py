"""Models that are no images, and random graphs of every operator that has an axis rule."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from micro_models import SAME, VALID, Net


class SequenceNet(Net):
    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def ints(self, values):
        return self.constant("k", np.array(values, np.int32))

    def numbers(self, shape):
        if self.dtype == "float32":
            return self.constant("c", self.random.uniform(-1, 1, shape).astype("f"))
        quantisation = schema.QuantizationParametersT(scale=[1 / 128], zeroPoint=[0])
        return self.constant("c", self.random.integers(-127, 128, shape, np.int8), quantization=quantisation)

    def moved(self, kind, x, stated, shape, options=None):
        """An operator that only moves elements, and so keeps their scale."""
        y = self.layer(kind, [x, *map(self.ints, stated)], shape, options)
        self.graph.tensors[y].quantization = self.graph.tensors[x].quantization
        return y

    def view(self, x, shape):
        return self.moved("RESHAPE", x, [shape], shape)

    def transpose(self, x, order):
        return self.moved("TRANSPOSE", x, [order], [self.shape(x)[axis] for axis in order])

    def dense(self, x, units, *, keeps_axes=True):
        *rows, depth = self.shape(x)
        weights, _ = self._weights((units, depth), units, 0)
        if self.dtype == "float32":
            data = self.model.buffers[self.graph.tensors[weights].buffer]
            data.data = (np.frombuffer(bytes(data.data), "f") / np.float32(depth**0.5)).view(np.uint8)
        shape = [*rows, units] if keeps_axes else [math.prod(rows), units]
        return self.layer("FULLY_CONNECTED", [x, weights], shape, schema.FullyConnectedOptionsT(keepNumDims=keeps_axes))

    def product(self, x, y, *, flipped=False):
        shape = [*self.shape(x)[:-1], self.shape(y)[-2 if flipped else -1]]
        return self.layer("BATCH_MATMUL", [x, y], shape, schema.BatchMatMulOptionsT(adjY=flipped), **self._scale(1 / 8))

    def softmax(self, x):
        return self.layer("SOFTMAX", [x], options=schema.SoftmaxOptionsT(1.0), **self._scale(1 / 256, -128))

    def mean(self, x, axes, *, keeps_axes=True):
        shape = [
            1 if axis in axes else size for axis, size in enumerate(self.shape(x)) if keeps_axes or axis not in axes
        ]
        return self.layer("MEAN", [x, self.ints(axes)], shape, schema.ReducerOptionsT(keeps_axes))

    def binary(self, kind, x, y):
        shape = list(np.broadcast_shapes(self.shape(x), self.shape(y)))
        return self.layer(kind, [x, y], shape, getattr(schema, f"{kind.title().replace('_', '')}OptionsT")())

    def norm(self, x, axes):
        mean = self.mean(x, axes)
        variance = self.mean(self.binary("SQUARED_DIFFERENCE", x, mean), axes)
        scale = self.layer("RSQRT", [self.binary("ADD", variance, self.constant("e", np.float32([1e-3])))])
        return self.binary("MUL", self.binary("SUB", x, mean), scale)

    def heads(self, x, count, size):
        return self.transpose(self.view(self.dense(x, count * size), [1, self.shape(x)[1], count, size]), [0, 2, 1, 3])

    def attend(self, queries, keys, values, mask=None):
        scores = self.product(queries, keys, flipped=True)
        return self.product(self.softmax(scores if mask is None else self.binary("ADD", scores, mask)), values)

    def attention(self, x, heads=4, size=4, *, groups=1, mask=None, cache=None):
        """`groups` query heads share each key head. A `cache` has earlier keys and values."""
        tokens, queries, others = self.shape(x)[1], self.heads(x, heads, size), []
        for earlier in cache or (None, None):
            own = self.heads(x, heads // groups, size)
            if earlier is not None:
                shape = [1, heads // groups, tokens + self.shape(earlier)[2], size]
                own = self.layer("CONCATENATION", [earlier, own], shape, schema.ConcatenationOptionsT(axis=2))
            if groups > 1:
                _, count, length, _ = self.shape(own)
                wide = [1, count, groups, length, size]
                own = self.moved("BROADCAST_TO", self.view(own, [1, count, 1, length, size]), [wide], wide)
                self.model.operatorCodes[self.graph.operators[-1].opcodeIndex].version = 2  # it has no first
                own = self.view(own, [1, heads, length, size])
            others.append(own)
        mixed = self.view(self.transpose(self.attend(queries, *others, mask), [0, 2, 1, 3]), [1, tokens, heads * size])
        return self.add(x, self.dense(mixed, self.shape(x)[2]))

    def mlp(self, x, width):
        return self.add(x, self.dense(self.layer("RELU", [self.dense(x, width)]), self.shape(x)[2]))

    def conv1d(self, x, depth, taps=5, stride=1, padding=SAME):
        """As converters write it for [batch, channels, time]."""
        batch, channels, length = self.shape(x)
        image = self.transpose(self.view(x, [batch, channels, 1, length]), [0, 2, 3, 1])
        y = self.transpose(
            self.windowed("CONV_2D", image, (1, taps), (1, stride), padding=padding, depth=depth), [0, 3, 1, 2]
        )
        return self.layer("RELU", [self.view(y, [batch, depth, self.shape(y)[3]])])

    def any_step(self, x):
        """From [1, tokens, channels] to the same ranks."""
        _, tokens, channels = self.shape(x)
        half = [1, tokens, channels // 2]
        steps = [
            lambda: self.attention(x, groups=self.pick(1, 2), mask=self.pick(None, self.numbers([tokens, tokens]))),
            lambda: self.mlp(x, self.pick(8, 20)),
            lambda: self.view(self.dense(x, 12, keeps_axes=False), [1, tokens, 12]),
            lambda: self.binary("MUL", x, self.numbers(self.pick([tokens, channels], [channels], [tokens, 1]))),
            lambda: self.binary("SUB", x, self.mean(x, [2])),
            lambda: self.binary("ADD", x, self.view(self.mean(x, [0, 2], keeps_axes=False), [1, tokens, 1])),
            lambda: self.transpose(
                self.conv1d(self.transpose(x, [0, 2, 1]), 8, 3, self.pick(1, 2), self.pick(SAME, VALID)), [0, 2, 1]
            ),
            lambda: self.moved("SLICE", x, [[0, 0, channels // 2], self.pick(half, [-1, -1, channels // 2])], half),
            lambda: self.moved("STRIDED_SLICE", x, [[0, 0, 0], half, [1, 1, 1]], half, schema.StridedSliceOptionsT()),
            lambda: self.view(x, [1, tokens // 2, 2 * channels] if tokens % 2 == 0 else [1, 2 * tokens, channels // 2]),
            lambda: self.moved("PAD", x, [[[0, 0], [2, 1], [0, 0]]], [1, tokens + 3, channels]),
            lambda: self.product(x, self.numbers([1, channels, 8])),
        ]
        return self.pick(*steps)() if channels % 2 == 0 and tokens > 7 else self.dense(x, 8)

    def _scale(self, scale, zero=0):
        return {"scale": scale, "zero": zero} if self.dtype == "int8" else {}


def random_graph(path, seed):
    net = SequenceNet(("float32", "int8")[seed % 2], seed)
    x = y = net.value([1, net.pick(24, 30, 37), 8], "x")
    outputs = []
    for _ in range(net.random.integers(2, 6)):
        y = net.any_step(y)
        outputs += [net.dense(y, 2)] if net.random.random() < 0.2 else []
    return net.save(path, [x], [*outputs, y])


def transformer(path, dtype="float32", layers=2, tokens=128, **attention):
    net = SequenceNet(dtype)
    x = y = net.value([1, tokens, 16], "x")
    for _ in range(layers):
        y = net.mlp(net.attention(net.norm(y, [2]) if dtype == "float32" else y, **attention), 32)
    return net.save(path, [x], [y])
