"""Small models with an operator that a GPU refuses, fails on or misreads."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from gpu_models import RELU, Net, noise


def add(x, other):
    def build(folder):
        shape = list(np.broadcast_shapes(x, other))
        return Net(folder, x=x).op("ADD", ["x", noise(*other)], "y", schema.AddOptionsT(), shape)

    return build


def residual(folder):
    net = Net(folder, x=[1, 6, 8]).op("RESHAPE", ["x", [6, 8]], "rows", shape=[6, 8]).op("TANH", ["rows"], "a")
    return net.op("MUL", ["a", "x"], "y", schema.MulOptionsT(), [1, 6, 8])


def class_token(folder):
    options = schema.ConcatenationOptionsT(axis=1)
    return Net(folder, x=[1, 6, 8]).op("CONCATENATION", [noise(1, 1, 8), "x"], "y", options, [1, 7, 8])


def shared_heads(folder):
    net = Net(folder, x=[1, 2, 6, 4]).op("RESHAPE", ["x", [1, 2, 1, 6, 4]], "a", shape=[1, 2, 1, 6, 4])
    net.op("BROADCAST_TO", ["a", [1, 2, 3, 6, 4]], "b", shape=[1, 2, 3, 6, 4])
    return net.op("RESHAPE", ["b", [1, 6, 6, 4]], "y", shape=[1, 6, 6, 4])


def unflattened(folder):
    options = schema.FullyConnectedOptionsT()
    return Net(folder, x=[1, 3, 2, 4]).op("FULLY_CONNECTED", ["x", noise(5, 24), noise(5)], "y", options, [1, 5])


def computed_weights(folder):
    options = schema.FullyConnectedOptionsT(fusedActivationFunction=RELU)
    return Net(folder, x=[3, 8], w=[4, 8]).op("FULLY_CONNECTED", ["x", "w", noise(4)], "y", options, [3, 4])


def four_bit_weights(folder):
    net, scale = Net(folder, x=[1, 8]), schema.QuantizationParametersT(scale=[0.125], zeroPoint=[0])
    net.index["w"] = net.constant("w", np.arange(3, 227, 7, dtype=np.uint8).reshape(8, 4), quantization=scale)
    net.graph.tensors[-1].type, net.graph.tensors[-1].shape = schema.TensorType.INT4, [8, 8]
    return net.op("FULLY_CONNECTED", ["x", "w", None], "y", schema.FullyConnectedOptionsT())


def product(left, right, constant):
    def build(folder):
        operands = [noise(*left), "x"] if constant == "left" else ["x", noise(*right)]
        shape = list((np.zeros(left) @ np.zeros(right)).shape)
        net = Net(folder, x=right if constant == "left" else left)
        return net.op("BATCH_MATMUL", operands, "y", schema.BatchMatMulOptionsT(), shape)

    return build


def sparse_half_weights(folder):
    net, level = Net(folder, x=[1, 4, 4, 8]), schema.DimensionMetadataT
    rows, columns = (schema.Int32VectorT(values=own) for own in ([0, 2, 4, 6, 8], [0, 5, 1, 2, 3, 7, 4, 6]))
    kept = level(1, arraySegmentsType=1, arraySegments=rows, arrayIndicesType=1, arrayIndices=columns)
    sparsity = schema.SparsityParametersT([0, 1, 2, 3], dimMetadata=[*(level(0, size) for size in (4, 1, 1)), kept])
    net.index["sparse"] = net.constant("sparse", noise(8).astype(np.float16), sparsity=sparsity)
    net.graph.tensors[-1].shape = [4, 1, 1, 8]
    net.op("DENSIFY", ["sparse"], "dense", dtype="float16").op("DEQUANTIZE", ["dense"], "w")
    return net.op("CONV_2D", ["x", "w", noise(4)], "y", schema.Conv2DOptionsT(strideH=1, strideW=1), [1, 4, 4, 4])


def shrinking_slice(folder):
    options = schema.StridedSliceOptionsT(beginMask=1, endMask=5, shrinkAxisMask=2)
    return Net(folder, x=[2, 5, 8]).op("STRIDED_SLICE", ["x", [1, -2, 3], [0, 0, 0], [1, 1, 1]], "y", options, [2, 5])


def gathered(folder):
    return Net(folder, x=[2, 3, 4]).op("GATHER_ND", ["x", [[[1, 2]], [[0, 1]]]], "y", shape=[2, 1, 4])


def late_version(folder):
    net = Net(folder, x=[1, 2, 3, 4]).op("TRANSPOSE", ["x", [0, 2, 1, 3]], "y", shape=[1, 3, 2, 4])
    net.model.operatorCodes[0].version = 6
    return net


def padded(shape, amounts):
    result = [size + sum(sides) for size, sides in zip(shape, amounts, strict=True)]
    return lambda folder: Net(folder, x=shape).op("PAD", ["x", amounts], "y", shape=result)


def stacked(folder):
    net = Net(folder, x=[2, 3, 2, 4]).op("NEG", ["x"], "a")
    net.op("PACK", ["x", "a"], "b", schema.PackOptionsT(2, axis=1), [2, 2, 3, 2, 4])
    return net.op("UNPACK", ["b"], "p q r", schema.UnpackOptionsT(3, axis=2), [2, 2, 2, 4])


# Each with the targets that it blocks.
BLOCKERS = {
    "operands of two ranks": ("gpu", residual),
    "a constant of another rank": ("gpu", add([1, 6, 8], [6, 8])),
    "a constant with a batch": ("gpu", add([2, 3, 6, 8], [2, 3, 6, 8])),
    "a constant of rank 3 that is joined": ("gpu", class_token),
    "heads that are repeated in rank 5": ("gpu litert-gpu", shared_heads),
    "an input that is not flat": ("gpu", unflattened),
    "4-bit weights": ("gpu", four_bit_weights),
    "a constant left factor": ("gpu litert-gpu", product([3, 4], [2, 4, 5], "left")),
    "a constant right factor of rank 3": ("gpu", product([2, 3, 4], [1, 4, 5], "right")),
    "sparse weights": ("litert-gpu", sparse_half_weights),
    "a slice that drops an axis": ("gpu litert-gpu", shrinking_slice),
    "gathering by coordinates": ("gpu litert-gpu", gathered),
    "a version that it does not need": ("gpu", late_version),
    "padding in rank 2": ("gpu litert-gpu", padded([3, 4], [[1, 0], [0, 2]])),
    "packing in rank 5": ("gpu litert-gpu", stacked),
}
MISREAD = {
    "a constant matrix": add([6, 8], [6, 8]),
    "a constant that adds an axis": add([6, 8], [1, 1, 8]),
    "an input that is not flat": unflattened,
    "a bias beside computed weights": computed_weights,
    "sparse fp16 weights": sparse_half_weights,
    "padding in rank 3": padded([2, 6, 8], [[0, 0], [1, 1], [0, 0]]),
    "padding a batch": padded([1, 2, 6, 8], [[1, 0], [0, 0], [0, 0], [0, 0]]),
}


def high_rank_chain(folder, random):
    """Random operators in rank 5 or 6, between a flat input and a flat output."""
    shape = random.integers(1, 5, random.integers(5, 7)).tolist()
    net = Net(folder, x=[1, math.prod(shape)]).op("RESHAPE", ["x", shape], "t0", shape=shape)
    for step in range(5):
        source, axis, shape = f"t{step}", int(random.integers(len(shape))), net.shape(f"t{step}")
        order, amounts = random.permutation(len(shape)).tolist(), np.zeros((len(shape), 2), int)
        amounts[axis], before, after = (1, 2), shape[:axis], shape[axis + 1 :]
        start, kept = [shape[axis] // 2 * (own == axis) for own in range(len(shape))], [*before, 1, *after]
        choices = (
            ("TRANSPOSE", [source, order], None, [shape[own] for own in order]),
            ("SLICE", [source, start, kept], None, kept),
            ("MUL", [source, noise(*kept)], schema.MulOptionsT(), shape),
            ("SOFTMAX", [source], schema.SoftmaxOptionsT(beta=1), shape),
            ("MEAN", [source, [axis]], schema.ReducerOptionsT(keepDims=True), kept),
            ("CONCATENATION", [source, source], schema.ConcatenationOptionsT(axis), [*before, 2 * shape[axis], *after]),
            ("PAD", [source, amounts.tolist()], None, [*before, shape[axis] + 3, *after]),
        )
        kind, inputs, options, shape = choices[random.integers(len(choices) - (len(shape) > 5))]
        net.op(kind, inputs, f"t{step + 1}", options, shape)
    return net.op("RESHAPE", ["t5", [1, -1]], "y", shape=[1, math.prod(shape)])
