"""Each rule, by the tensors that are left to allocate."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from gpu_models import RELU, Net, allocated, ones, scratch, tensors

IMAGE = [1, 8, 8, 8]
CONV = schema.Conv2DOptionsT(strideH=1, strideW=1)
BORDER = [[0, 0], [1, 1], [1, 1], [0, 0]]
KEEP = schema.ReducerOptionsT(keepDims=True)


@pytest.fixture
def net(tmp_path):
    """`a` is the output of a task that is not elementwise."""
    return Net(tmp_path, x=IMAGE).op("TRANSPOSE", ["x", [0, 2, 1, 3]], "a")


def test_five_nodes_link_into_three_tasks_and_one_arena(tmp_path):
    net = Net(tmp_path, x=[1, 8, 8, 3]).conv("x", "a", 8, fusedActivationFunction=RELU).conv("a", "b", 8)
    problem = net.op("ADD", ["a", "b"], "c").op("MEAN", ["c", [1, 2]], "y", KEEP, [1, 1, 1, 8]).load(precision="fp16")
    records, comparison = problem.pools[0].records, tp.compare(problem)
    rows = zip(records.names, records.sizes.tolist(), records.first.tolist(), records.last.tolist(), strict=True)
    assert list(rows) == [("x", 512, 0, 0), ("y", 16, 2, 3), ("a", 1024, 0, 1), ("c", 1024, 1, 2)]
    assert (comparison.runtime_total, comparison.pools[0].runtime.strategy) == (2048, "delegate/arena")
    assert (tensors(problem)["b"].fate, tensors(problem)["b"].note) == ("fused", "into task 1 (CONV_2D #1 + ADD #2)")


def test_a_quantised_tensor_costs_a_float_and_is_rounded_apart_from_a_declared_output(tmp_path):
    net = Net(tmp_path)
    net.add("x", IMAGE, "int8")
    problem = net.op("TILE", ["x", [1] * 4], "a", dtype="int8").op("TILE", ["a", [1] * 4], "y", dtype="int8").load("a")
    assert allocated(problem) == "x a a (rounded) y"
    assert set(problem.pools[0].records.sizes) == {8 * 8 * 8 * 4}


REWRITES = {
    "resize to the same shape": (lambda n: n.op("RESIZE_BILINEAR", ["a", [8, 8]], "y"), "x y"),
    "concatenation of one": (lambda n: n.concat(["a"], "y"), "x y"),
    "split and joined again": (
        lambda n: n.op("SPLIT", [[3], "a"], "p q", shape=[1, 8, 8, 4]).concat(["q", "p"], "y"),
        "x a y",
    ),
    "reshape to the same": (lambda n: n.op("RESHAPE", ["a"], "b").conv("b", "y", 8), "x a y"),
    "reshape to an output": (lambda n: n.op("RESHAPE", ["a"], "y"), "x a y"),
    "real reshape": (lambda n: n.op("RESHAPE", ["a"], "b", shape=[1, 4, 16, 8]).conv("b", "y", 8), "x a b y"),
    "slice of everything": (lambda n: n.op("SLICE", ["a", [0] * 4, IMAGE], "y"), "x y"),
    "reversing slice": (lambda n: n.op("STRIDED_SLICE", ["a", [0] * 4, [0] * 4, [1, -1, 1, 1]], "y"), "x a y"),
    "pad, convolution": (lambda n: n.op("PAD", ["a", BORDER], "b", shape=[1, 10, 10, 8]).conv("b", "y", 8), "x a y"),
    "mirror pad, convolution": (lambda n: n.op("MIRROR_PAD", ["a", BORDER], "b").conv("b", "y", 8), "x a b y"),
    "factor, convolution": (lambda n: n.op("MUL", ["x", ones(8)], "b").conv("b", "y", 8, 3), "x a y"),
    "bias, unpadded convolution": (lambda n: n.op("ADD", ["x", ones(8)], "b").conv("b", "y", 8), "x a y"),
    "bias, padded convolution": (lambda n: n.op("ADD", ["x", ones(8)], "b").conv("b", "y", 8, 3), "x a b y"),
    "tensor factor, convolution": (lambda n: n.op("MUL", ["x", ones(8, 8, 8)], "b").conv("b", "y", 8), "x a b y"),
    "zeros appended, add": (
        lambda n: n.conv("x", "wide", 12).concat(["a", 0 * ones(1, 8, 8, 4)], "b").op("ADD", ["b", "wide"], "y"),
        "x a y",
    ),
    "ones appended, add": (
        lambda n: n.conv("x", "wide", 12).concat(["a", ones(1, 8, 8, 4)], "b").op("ADD", ["b", "wide"], "y"),
        "x a wide y",
    ),
    "chain of elementwise": (lambda n: n.op("ABS", ["a"], "b").op("EXP", ["b"], "y"), "x y"),
    "r(f(x), x)": (lambda n: n.op("LOGISTIC", ["a"], "b").op("MUL", ["b", "a"], "y"), "x y"),
    "r(x, f(x))": (lambda n: n.op("LOGISTIC", ["a"], "b").op("DIV", ["a", "b"], "y"), "x y"),
    "r(f(x), h(x))": (lambda n: n.op("SIN", ["a"], "b").op("COS", ["a"], "c").op("SUB", ["b", "c"], "y"), "x y"),
    "linked through slot 0 only": (lambda n: n.op("SUB", ["x", "a"], "y"), "x a y"),
    "latest input goes first": (lambda n: n.op("ADD", ["a", "x"], "y"), "x y"),
    "x times x": (lambda n: n.op("MUL", ["a", "a"], "y"), "x y"),
}


@pytest.mark.parametrize(("extend", "left"), REWRITES.values(), ids=REWRITES)
def test_rewrites_and_links(net, extend, left):
    assert allocated(extend(net).load()) == left


def test_a_declared_output_is_never_fused_away(net):
    net.conv("a", "b", 8).op("MUL", ["b", ones(8)], "c").op("ABS", ["c"], "y")
    assert (allocated(net.load()), allocated(net.load("b c"))) == ("x a y", "x a b c y")


def test_layer_normalisation_is_one_task(net):
    net.op("MEAN", ["a", [3]], "m", KEEP, [1, 8, 8, 1]).op("SUB", ["a", "m"], "d").op("SQUARE", ["d"], "s")
    net.op("MEAN", ["s", [-1]], "v", KEEP, [1, 8, 8, 1]).op("ADD", ["v", ones(1)], "e").op("RSQRT", ["e"], "r")
    assert allocated(net.op("MUL", ["d", "r"], "y").load()) == "x a y"


def test_a_correlation_is_one_task(net):
    net.add("other", [1, 6, 6, 8])
    for shift in range(3):
        net.op("SLICE", ["a", [0, shift, shift, 0], [1, 6, 6, 8]], f"s{shift}", shape=[1, 6, 6, 8])
        net.op("MUL", [f"s{shift}", "other"], f"p{shift}").op(
            "MEAN", [f"p{shift}", [3]], f"m{shift}", KEEP, [1, 6, 6, 1]
        )
    assert allocated(net.concat(["m0", "m1", "m2"], "y").load()) == "x other a y"


PARSED = {
    "groups of 2 channels": (lambda n: n.conv("a", "y", 12, depth=2), [(1, 8, 8, 2), (1, 8, 8, 3)] * 4),
    "groups of 4 channels": (lambda n: n.conv("a", "y", 8, depth=4), []),
    "groups of 1 channel": (lambda n: n.conv("a", "y", 8, depth=1), []),
    "sum without keep_dims": (lambda n: n.op("SUM", ["a", [1]], "y", shape=[1, 8, 8]), [(1, 1, 8, 8)]),
    "repeated part": (lambda n: n.concat(["a", "x", "a"], "y"), [(1, 8, 8, 8)]),
    "pack": (
        lambda n: (
            n.op("RESHAPE", ["a"], "p", shape=[8, 64])
            .op("ABS", ["p"], "q")
            .op("PACK", ["p", "q"], "y", shape=[2, 8, 64])
        ),
        [(1, 1, 8, 64)] * 2,
    ),
    "unpack": (
        lambda n: n.op("UNPACK", ["a"], "p q r s t u v w", schema.UnpackOptionsT(8, 3), [1, 8, 8]),
        [(1, 8, 8, 1)] * 8,
    ),
}


@pytest.mark.parametrize(("extend", "added"), PARSED.values(), ids=PARSED)
def test_values_added_while_parsing(net, extend, added):
    assert scratch(extend(net).load()) == added


@pytest.mark.parametrize(
    ("side", "device", "tiles"), [(56, "adreno-650", 196), (28, "adreno-650", None), (28, "mali-g610", 49)]
)
def test_winograd(tmp_path, side, device, tiles):
    problem = Net(tmp_path, x=[1, side, side, 128]).conv("x", "y", 128, 3).load(device=device, precision="fp16")
    assert scratch(problem) == ([(1, 36, tiles, 128)] * 2 if tiles else [])
    if side == 56:
        added = tensors(problem)["y (Winograd input)"]
        assert (added.logical_bytes, added.note) == (1_806_336, "added by CONV_2D #0")


@pytest.mark.parametrize(
    ("device", "side", "precision", "added"),
    [
        ("mali-g610", 8, "fp16", [(1, 1, 1, 8 * 20 * 9)]),
        ("mali-g610", 64, "fp16", [(1, 1, 1, 8 * 24 * 9)]),
        ("nvidia-gtx-1650", 8, "fp32", [(1, 1, 1, 8 * 20 * 9)]),
        ("intel-iris-xe", 8, "fp32", [(1, 1, 1, 8 * 24 * 9)]),
        ("adreno-650", 8, "fp32", [(1, 18, 5, 4)] * 4),
        ("adreno-650", 24, "fp32", [(1, 18, 6, 4)] * 4),
        ("adreno-650", 24, "fp16", [(1, 18, 5, 4)] * 4),
    ],
)
def test_runtime_weights_are_converted_in_groups(tmp_path, device, side, precision, added):
    net = Net(tmp_path, x=[1, side, side, 6], w=[18, 3, 3, 6]).op("CONV_2D", ["x", "w"], "y", CONV, [1, side, side, 18])
    assert scratch(net.load(device=device, precision=precision)) == added


def test_an_unknown_grouping_makes_the_total_a_lower_bound(tmp_path):
    net = Net(tmp_path, x=[1, 8, 8, 6], w=[10, 3, 3, 6]).op("CONV_2D", ["x", "w"], "y", CONV, [1, 8, 8, 10])
    problem = net.load(device="apple-m4-pro")
    assert scratch(problem) == [(1, 1, 1, 864)]
    assert "lower bound" in problem.warnings[0]


def test_a_matmul_with_a_batch_folds_it_into_the_height(tmp_path):
    problem = Net(tmp_path, p=[2, 5, 8], q=[2, 8, 4]).op("BATCH_MATMUL", ["p", "q"], "y", shape=[2, 5, 4]).load()
    assert scratch(problem) == [(1, 2, 5, 8), (1, 2, 5, 4), (1, 1, 1, 64)]
    assert len(problem.task_names) == 4 + 1


@pytest.mark.parametrize(("device", "channels"), [("mali-g610", [32, 64]), ("adreno-650", [])])
def test_a_long_concatenation_goes_in_rounds(tmp_path, device, channels):
    parts = {f"part{number}": [1, 2, 2, 4] for number in range(20)}
    problem = Net(tmp_path, **parts).concat(list(parts), "y").load(device=device)
    assert scratch(problem) == [(1, 2, 2, count) for count in channels]


def lstm(tmp_path, is_variable):
    net = Net(tmp_path, x=[1, 6])
    for state in ("output state", "cell state"):
        net.add(state, [1, 8], isVariable=is_variable)
    inputs = ["x", *[ones(8, 6)] * 4, *[ones(8, 8)] * 4, *[None] * 3, *[ones(8)] * 4, None, None]
    options = schema.LSTMOptionsT(fusedActivationFunction=schema.ActivationFunctionType.TANH)
    return net.op("LSTM", [*inputs, "output state", "cell state"], "y", options, [1, 8])


def test_a_variable_and_its_update_share_one_object_beside_the_plan(tmp_path):
    problem = lstm(tmp_path, is_variable=True).op("TILE", ["cell state", [1, 1]], "z").load()
    assert [name for name, tensor in tensors(problem).items() if tensor.fate == "variable"] == [
        "output state",
        "cell state",
    ]
    assert not {"output state", "cell state"} & set(problem.pools[0].records.names)
    assert (problem.beside[1].name, problem.beside[1].nbytes) == ("variables on the device", 64)


def test_only_a_variable_can_be_updated(tmp_path):
    assert "not a variable" in lstm(tmp_path, is_variable=False).load().delegation.refusal


def test_an_absent_bias_is_no_operand_and_integer_parameters_are_no_weights(tmp_path):
    net = Net(tmp_path, x=[1, 8]).op("FULLY_CONNECTED", ["x", ones(4, 8, dtype=np.float16), None], "a", shape=[1, 4])
    problem = net.op("TILE", ["a", [1, 1]], "y").load()
    assert (allocated(problem), problem.beside[0].nbytes) == ("x a y", 4 * 8 * 4)
