"""Small models for each rule in which CompiledModel differs from the delegate."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from gpu_models import Net, noise


def attention(folder):
    net = Net(folder, q=[4, 256, 8], k=[4, 256, 8])
    net.op("BATCH_MATMUL", ["q", "k"], "scores", schema.BatchMatMulOptionsT(adjY=True), [4, 256, 256])
    net.op("SOFTMAX", ["scores"], "weights", schema.SoftmaxOptionsT(beta=1))
    return net.op("BATCH_MATMUL", ["weights", "k"], "y", schema.BatchMatMulOptionsT(), [4, 256, 8])


def few_rows(folder):
    options = schema.BatchMatMulOptionsT(adjY=True)
    return Net(folder, q=[1, 3, 4, 8], k=[1, 3, 12, 8]).op("BATCH_MATMUL", ["q", "k"], "y", options, [1, 3, 4, 12])


def moved_pixels(folder):
    net = Net(folder, x=[1, 6, 16]).op("RESHAPE", ["x", [6, 16]], "a", shape=[6, 16])
    net.op("RESHAPE", ["a", [1, 6, 2, 8]], "b", shape=[1, 6, 2, 8])
    net.op("TRANSPOSE", ["b", [0, 2, 1, 3]], "c", shape=[1, 2, 6, 8])
    return net.op("TRANSPOSE", ["c", [0, 1, 3, 2]], "y", shape=[1, 2, 8, 6])


def two_ranks(folder):
    net = Net(folder, x=[6, 8], z=[1, 6, 8]).op("ADD", ["x", "z"], "a", schema.AddOptionsT(), [1, 6, 8])
    return net.op("MEAN", ["a", [2]], "y", schema.ReducerOptionsT(), [1, 6])


def many_parts(folder):
    parts = [f"part{number}" for number in range(9)]
    net = Net(folder, x=[1, 4, 4, 36])
    net.op("SPLIT", [np.array(3, np.int32), "x"], " ".join(parts), schema.SplitOptionsT(9), [1, 4, 4, 4])
    return net.op("TANH", ["part0"], "a").concat([*parts[1:], "a"], "y")


def winograd(folder):
    options = schema.Conv2DOptionsT(strideH=1, strideW=1)
    return Net(folder, x=[2, 16, 16, 64]).op("CONV_2D", ["x", noise(64, 3, 3, 64), noise(64)], "y", options)


def token_ids(folder):
    net = Net(folder)
    net.add("ids", [5], "int32")
    net.op("EMBEDDING_LOOKUP", ["ids", noise(10, 8)], "a", shape=[5, 8])
    net.op("ARG_MAX", ["a", [1]], "best", schema.ArgMaxOptionsT(schema.TensorType.INT32), [5], "int32")
    return net.op("CAST", ["best"], "y")


def too_high(folder):
    return Net(folder, x=[1, 4100, 2, 16]).op("MEAN", ["x", [1]], "y", schema.ReducerOptionsT(True), [1, 1, 2, 16])


def partly(folder):
    return (
        Net(folder, x=[1, 4, 8])
        .op("ABS", ["x"], "a")
        .op("NEG", ["a"], "b")
        .op("L2_NORMALIZATION", ["b"], "y", schema.L2NormOptionsT())
    )


# With the real accelerator's totals in fp16, as textures and as buffers: ai-edge-litert 2.4.1 on lavapipe 26.2.
MEASURED = {
    attention: (1_679_360, 1_081_344),
    few_rows: (1_056, 1_056),
    moved_pixels: (640, 448),
    two_ranks: (352, 288),
    many_parts: (4_992, 3_328),
    winograd: (360_448, 294_912),
    token_ids: (240, 160),
    too_high: (262_464, 262_464),
    partly: (128, 128),
}
