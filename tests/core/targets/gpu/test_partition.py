"""Which operators the delegate takes, and why not the others."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from gpu_models import Net, allocated, ones, tensors

IMAGE = [1, 4, 4, 8]
CONV = schema.Conv2DOptionsT(strideH=1, strideW=1)


def test_the_largest_group_is_taken_in_the_order_gathered(tmp_path):
    net = Net(tmp_path, x=IMAGE).op("ABS", ["x"], "a").op("L2_NORMALIZATION", ["a"], "b").op("EXP", ["b"], "c")
    problem = net.op("SIN", ["x"], "d").op("COS", ["d"], "e").op("ADD", ["c", "e"], "y").load()
    delegation = problem.delegation
    assert delegation.operators == (0, 3, 4)
    assert [(each.index, each.reason.split()[-1]) for each in delegation.on_cpu] == [
        (1, "operator"),
        (2, "group"),
        (5, "group"),
    ]
    assert "3 of 6 operators" in problem.warnings[0]
    assert (allocated(problem), tensors(problem)["c"].fate) == ("x a e", "cpu")


@pytest.mark.parametrize(
    ("kind", "inputs", "extra", "reason"),
    [
        ("SOFTMAX", ["x"], {"options": schema.SoftmaxOptionsT(beta=2.0)}, "beta"),
        ("ABS", ["x", None], {}, "number of inputs is 2, not 1"),
        ("CONV_2D", ["x", "x2", "x3"], {"options": CONV}, "number of runtime inputs is 3, not 1 or 2"),
        ("RESHAPE", ["x"], {"shape": [1, 2, 2, 4, 8]}, "rank 5"),
        ("ABS", ["x"], {"dtype": "int16"}, "type int16"),
        ("CAST", ["x"], {"dtype": "uint8"}, "casts float32 to uint8"),
        ("LESS", ["x", "x2"], {"dtype": "bool"}, "comparison"),
        ("ADD", ["x", ones(4, 8)], {}, "broadcasts [4, 8]"),
        ("GATHER", ["x", [[0]]], {}, "indices"),
        ("MIRROR_PAD", ["x", [[0, 0]] * 4], {"options": schema.MirrorPadOptionsT(mode=1)}, "symmetric"),
        ("STRIDED_SLICE", ["x", [0], [1], [1]], {"options": schema.StridedSliceOptionsT(shrinkAxisMask=1)}, "mask"),
        ("SLICE", ["flat", [0], [1]], {}, "rank 1, not 3 or 4"),
    ],
)
def test_reasons_to_stay_on_the_cpu(tmp_path, kind, inputs, extra, reason):
    problem = Net(tmp_path, x=IMAGE, x2=IMAGE, x3=IMAGE, flat=[8]).op(kind, inputs, "y", **extra).load()
    assert reason in problem.delegation.on_cpu[0].reason
    assert problem.delegation.refusal == "no operator is supported"


@pytest.mark.parametrize(("kind", "version", "is_taken"), [("MUL", 3, True), ("ADD", 3, False), ("ADD", 2, True)])
def test_versions(tmp_path, kind, version, is_taken):
    net = Net(tmp_path, x=IMAGE).op(kind, ["x", ones(8)], "y")
    net.model.operatorCodes[0].version = version
    assert bool(net.load().pools) == is_taken


@pytest.mark.parametrize(
    ("kind", "inputs", "cause"),
    [
        ("FULLY_CONNECTED", ["x", ones(8, 128), None], "128 wide, but its input has 8"),
        ("BATCH_MATMUL", [ones(4, 4), "x"], "second operand"),
        ("SUB", ["x", "x"], "twice"),
        ("FLOOR", ["x"], "no OpenCL kernel"),
        ("RESHAPE", ["x", "size"], "known only when the model runs"),
        ("ADD", ["x", "raw"], "quantisation scale"),
    ],
)
def test_one_operator_can_make_the_delegate_take_nothing(tmp_path, kind, inputs, cause):
    net = Net(tmp_path, x=IMAGE)
    net.add("size", [4], "int32")
    net.add("raw", IMAGE, "int8", quantization=None)
    problem = net.op(kind, inputs, "a").op("ABS", ["a"], "y").load()
    comparison = tp.compare(problem)
    assert cause in problem.delegation.refusal
    assert (comparison.total, comparison.runtime_total) == (0, None)
    assert [part.name for part in comparison.parts] == ["operators on the CPU"]
    assert tp.compare(problem, budget=1).verdict == "cannot-run"
    assert tp.verify(comparison).verdict == "cannot-run"
    what_if = net.load(whole_graph=True)
    assert "what-if" in what_if.warnings[0]
    assert what_if.task_names[0].startswith(f"{kind} #0")


def test_a_shape_computed_from_shapes_alone_is_known_in_time(tmp_path):
    net = Net(tmp_path, x=IMAGE).op("SHAPE", ["x"], "size", shape=[4], dtype="int32").op("RESHAPE", ["x", "size"], "a")
    assert net.op("ABS", ["a"], "y").load().delegation.operators == (2,)


@pytest.mark.parametrize(("last", "taken"), [("ABS", (0, 1, 2)), ("L2_NORMALIZATION", (1,))])
def test_fp16_weights_are_read_without_their_dequantize(tmp_path, last, taken):
    net = Net(tmp_path, x=IMAGE).op("DEQUANTIZE", [ones(8, 1, 1, 8, dtype=np.float16)], "w", shape=[8, 1, 1, 8])
    problem = net.op("CONV_2D", ["x", "w"], "a", CONV).op(last, ["a"], "y").load()
    assert (problem.delegation.operators, len(problem.pools[0].records)) == (taken, 2)
    assert problem.beside[0].nbytes == 64 * 4


def test_a_what_if_gives_an_unknown_operator_one_task_and_keeps_its_types(tmp_path):
    net = Net(tmp_path, x=[2, 3, 4, 5, 6]).op("ARG_MAX", ["x", [0]], "y", shape=[7], dtype="int64")
    problem = net.load(whole_graph=True, device="adreno-650")
    x, y = tensors(problem).values()
    assert (x.shape, y.shape, y.layout.storage, y.layout.nbytes) == ((6, 4, 5, 6), (7, 1, 1, 1), "buffer", 7 * 4 * 8)


def test_operators_in_a_cycle_are_refused(tmp_path):
    net = Net(tmp_path, a=IMAGE).op("ABS", ["a"], "b").op("L2_NORMALIZATION", ["b"], "a")
    with pytest.raises(tp.InputError, match="depends on its own output"):
        net.load()
