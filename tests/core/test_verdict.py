"""A verdict is about the whole memory, and is left open where a part that could change it is unknown."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import helper

import tensorplan as tp
from micro_models import Net, small_cnn
from tensorplan.graph import NPU_OPERATOR


def relu(path, stored, signature):
    net = Net()
    x, y = (net.tensor(name, stored, shapeSignature=signature) for name in "xy")
    net.operator("RELU", [x], [y])
    return net.save(path, [x], [y])


def onnx_model(path, nodes, inputs, outputs, weights=()):
    def values(shapes):
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]

    onnx.save(helper.make_model(helper.make_graph(nodes, "g", values(inputs), values(outputs), weights)), path)
    return path


@pytest.fixture
def decoder(tmp_path):
    """Three layers that each append one token to a cache of keys, with 4,096 bytes of weights."""
    nodes = [helper.make_node("MatMul", ["token", "w"], ["key"])]
    nodes += [helper.make_node("Concat", [f"past_key.{n}", "key"], [f"present.{n}"], axis=1) for n in range(3)]
    inputs = {"token": ["batch", 1, 32]} | {f"past_key.{n}": ["batch", "past", 32] for n in range(3)}
    weights = [onnx.numpy_helper.from_array(np.zeros((32, 32), "f"), "w")]
    return onnx_model(tmp_path / "m.onnx", nodes, inputs, {f"present.{n}": None for n in range(3)}, weights)


def test_with_no_limits_there_is_no_verdict_and_with_one_the_headroom_is_exact(tmp_path):
    problem = tp.load(relu(tmp_path / "m.tflite", [1, 16], [-1, 16]))
    free, tight, roomy = (tp.compare(problem, budget=budget) for budget in (None, 127, 130))
    assert (free.verdict, free.headroom, free.needed, free.needed_as_is) == (None, None, 128, None)
    assert [(each.verdict, each.headroom) for each in (tight, roomy)] == [("does-not-fit", -1), ("fits", 2)]
    assert problem.warnings == ()  # an open batch is none


@pytest.mark.parametrize("target", ["arena", "micro"])
def test_an_open_size_is_unknown_until_it_is_given(tmp_path, target):
    path = relu(tmp_path / "m.tflite", [1, 1, 1, 4], [1, -1, -1, 4])
    left_open = tp.compare(tp.load(path, target=target), budget=1 << 16)
    assert (left_open.verdict, left_open.fits) == ("unknown", None)
    assert tp.verify(left_open).verdict == "unknown"
    assert tp.compare(left_open.problem, budget=8).verdict == "does-not-fit"  # no size could help
    assert tp.compare(tp.load(path, target=target, inputs={"x": (1, 8, 8, 4)}), budget=1 << 16).verdict == "fits"


@pytest.mark.parametrize("inputs", [None, {"x": (1, 8, 8, 2)}])
def test_shapes_after_a_computed_reshape_are_those_of_a_run(tmp_path, inputs):
    net = Net()
    x = net.tensor("x", [1, 8, 8, 2], shapeSignature=[-1, 8, 8, 2])
    shape = net.layer("SHAPE", [x], [4], schema.ShapeOptionsT(outType=schema.TensorType.INT32), dtype="int32")
    bounds = [net.constant("bound", np.int32([value])) for value in (0, 1, 1)]
    batch = net.layer(
        "STRIDED_SLICE", [shape, *bounds], [], schema.StridedSliceOptionsT(shrinkAxisMask=1), dtype="int32"
    )
    rest = net.constant("rest", np.array(-1, np.int32))
    packed = net.layer("PACK", [batch, rest], [2], schema.PackOptionsT(valuesCount=2), dtype="int32")
    flat, y = (net.tensor(name, [1, 1], shapeSignature=[-1, -1]) for name in ("flat", "y"))
    net.operator("RESHAPE", [x, packed], [flat])
    net.operator("RELU", [flat], [y])
    records = tp.load(net.save(tmp_path / "m.tflite", [x], [y]), inputs=inputs).pools[0].records
    assert records.nbytes[records.names.index("y")] == 512


def test_weights_are_counted_on_request(tmp_path):
    problem = tp.load(small_cnn(tmp_path / "m.tflite"))
    (weights,) = (each.nbytes for each in problem.beside if each.name == "weights")
    without = tp.compare(problem)
    counted = tp.compare(problem, count_weights=True, budget=without.needed)
    assert (counted.needed - without.needed, counted.verdict) == (weights, "does-not-fit")


def test_named_dimensions_hold_for_every_input_and_the_cache_is_a_part(decoder):
    comparison = tp.compare(tp.load(decoder, dim={"batch": 1, "past": 100}, count_weights=True))
    parts = {each.name: each.nbytes for each in comparison.parts}
    assert (parts["weights"], sum(parts.values())) == (4096, comparison.needed)
    assert parts["KV cache"] >= 3 * 101 * 128 > parts["tensors"]


def test_a_missing_shape_error_lists_dimensions_and_not_inputs(decoder):
    with pytest.raises(tp.MissingShapeError, match=r"--dim batch=1 --dim past=\d+$"):
        tp.load(decoder)
    with pytest.raises(tp.InputError, match="'length'"):
        tp.load(decoder, dim={"length": 3})


def test_a_suggested_shape_is_valid(tmp_path):
    weights = [
        onnx.numpy_helper.from_array(np.zeros(shape, "f"), name) for name, shape in (("w", (1, 8, 4)), ("r", (1, 8, 8)))
    ]
    node = helper.make_node("RNN", ["audio", "w", "r", "", "", "state"], ["y"], hidden_size=8)
    path = onnx_model(tmp_path / "m.onnx", [node], {"audio": [5, 1, 4], "state": [1, None, 8]}, {"y": None}, weights)
    with pytest.raises(tp.MissingShapeError, match="state=1x1x8"):
        tp.load(path)
    with pytest.raises(tp.InputError):
        tp.load(path, inputs={"state": (1, 256, 8)})


def test_tensors_inside_the_npus_scratch_are_counted_once(tmp_path):
    net = Net("int8")
    x, scratch = net.value([16]), net.value([64])
    y = net.layer(NPU_OPERATOR, [x, scratch])
    assert tp.compare(tp.load(net.save(tmp_path / "m.tflite", [x], [y])), budget=80).verdict == "unknown"
    net.carry([48, 0, 0])
    path = net.save(tmp_path / "m.tflite", [x], [y])
    assert [tp.compare(tp.load(path, target=target)).total for target in ("arena", "micro")] == [64, 64]


@pytest.mark.parametrize(
    "option",
    [{"precision": "fp16"}, {"keep_offsets": True}, {"as_is": True}, {"count_weights": True}, {"dim": {"n": 1}}],
)
def test_an_option_that_has_no_effect_says_so(write, option):
    (notice,) = tp.load(write("size,first,last\n8,0,0\n"), **option).notices
    assert ("has no effect" in notice.message, notice.next_step.option) == (True, *option)


def test_another_budget_is_judged_without_planning_again(tmp_path):
    comparison = tp.compare(tp.load(small_cnn(tmp_path / "model.tflite"), mcu="cortex-m4", overlap=True))
    exact = replace(comparison, budget=comparison.needed)
    assert (comparison.verdict, tp.judge(exact).verdict, tp.judge(exact).plans) == (None, "fits", comparison.plans)
    assert tp.judge(exact, as_is=True).verdict == "does-not-fit"
    assert tp.judge(replace(exact, budget=exact.budget - 1)).verdict == "does-not-fit"
