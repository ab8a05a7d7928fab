import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from onnx_models import CONTROL_FLOW, CONVOLUTIONS, SHAPE_ARITHMETIC, save
from tflite_builder import ModelBuilder


def shapes(problem):
    return {each.name: tuple(each.shape) for each in problem.delegation.tensors if each.fate == "kept"}


def test_the_records_are_those_of_the_converted_model(tmp_path):
    model = ModelBuilder()
    x, active, pooled, large, joined, y = (
        model.tensor(name, [1, 32 // step, 48 // step, channels])
        for name, step, channels in zip(
            ["x", "active", "pooled", "large", "joined", "y"], [1, 1, 4, 1, 1, 1], [3, 8, 8, 8, 16, 16], strict=True
        )
    )
    weights = model.constant("weights", np.ones((8, 3, 3, 3), np.float32))
    relu = schema.ActivationFunctionType.RELU
    model.operator("CONV_2D", [x, weights], [active], schema.Conv2DOptionsT(fusedActivationFunction=relu))
    model.operator("MAX_POOL_2D", [active], [pooled], schema.Pool2DOptionsT(filterHeight=4, filterWidth=4))
    model.operator("RESIZE_BILINEAR", [pooled], [large])
    model.operator("CONCATENATION", [large, active], [joined], schema.ConcatenationOptionsT(axis=3))
    model.operator("Erf", [joined], [y])
    by_hand = tp.load(model.save(tmp_path / "model.tflite", [x], [y]), target="gpu", whole_graph=True)
    problem = tp.load(save(tmp_path, CONVOLUTIONS), target="gpu", inputs={"x": (1, 3, 32, 48)})

    def rows(records):
        return records.names, records.sizes.tolist(), records.first.tolist(), records.last.tolist()

    assert [rows(pool.records) for pool in problem.pools] == [rows(pool.records) for pool in by_hand.pools]
    assert problem.task_names[0] == "CONV_2D #0 + MUL #1 + RELU #2"
    assert problem.delegation.whole_graph
    assert "estimate" in problem.warnings[0]
    assert "1 operator, such as Erf" in problem.warnings[0]


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = Softmax(x)", {"x": (1, 5, 7, 3), "y": (1, 5, 7, 3)}),
        ("y = GlobalAveragePool(x)", {"x": (1, 5, 7, 3), "y": (1, 1, 1, 3)}),
        ("t = Transpose<perm = [0, 3, 1, 2]>(x)  y = GlobalMaxPool(t)", {"x": (1, 3, 5, 7), "y": (1, 1, 1, 7)}),
        (
            "t = Transpose<perm = [0, 1, 3, 2]>(x)  y = MatMul(x, t)",
            {"x": (1, 3, 5, 7), "t": (1, 3, 7, 5), "y": (1, 3, 5, 5)},
        ),
    ],
    ids=["NCHW", "pool", "NHWC already", "attention heads"],
)
def test_only_images_have_their_channels_moved(tmp_path, nodes, expected):
    assert shapes(tp.load(save(tmp_path, f"main (float[1, 3, 5, 7] x) => (y) {{ {nodes} }}"), target="gpu")) == expected


def test_shape_arithmetic_is_folded_away(tmp_path):
    problem = tp.load(save(tmp_path, SHAPE_ARITHMETIC), target="gpu", inputs={"x": (1, 6, 10)})
    assert list(shapes(problem)) == ["x", "split"]


def test_control_flow_is_said_to_be_left_out(tmp_path):
    problem = tp.load(save(tmp_path, CONTROL_FLOW), target="gpu", inputs={"x": (2, 4)})
    assert "leaves out 3 subgraphs" in problem.warnings[-1]
