"""Layers that a kernel library computes wrongly are refused, cured where they can be, and never made by a rewrite."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from micro_models import SAME, VALID, Net
from shared_data import SHARED, read_json
from tensorplan.formats.tflite.graph_writer import with_graph
from tensorplan.rewrites.candidate import Candidate
from tensorplan.rewrites.cures import cured
from tensorplan.targets.micro.rewrite_costs import MicroCosts
from vision_models import same_values

M55, QUICK = {"mcu": "cortex-m55"}, {"time_limit": tp.DEFAULT_TIME_LIMIT / 10}
ARDUINO = {"mcu": "cortex-m4", "runtime_options": {"release": "arduino"}}


def layer(path, kind, shape, window, strides, padding, depth=4, size=None):
    """`size` is the height and width of a transposed convolution's output, if they are not the usual ones."""
    net = Net("int8")
    x = net.value(shape, zero=-7)
    if kind != "TRANSPOSE_CONV":
        return net.save(path, [x], [net.windowed(kind, x, window, strides, padding=padding, depth=depth)])
    axes = zip(shape[1:3], window, strides, strict=True)
    size = size or [count * stride + (0 if padding == SAME else taps - stride) for count, taps, stride in axes]
    output, (weights, bias) = [shape[0], *size, depth], net._weights((depth, *window, shape[3]), depth, 0)
    options = schema.TransposeConvOptionsT(padding, strideH=strides[0], strideW=strides[1])
    return net.save(
        path, [x], [net.layer(kind, [net.constant("s", np.int32(output)), weights, x, bias], output, options)]
    )


@pytest.mark.shared
def test_the_recorded_layers(tmp_path):
    for case in read_json("golden/kernel-faults.json")["layers"]:
        geometry = case["input"], case["window"], case["strides"], getattr(schema.Padding, case["padding"])
        path = layer(tmp_path / "m.tflite", case["operator"], *geometry, case["output_channels"])
        for core in ("m4", "m55"):
            assert bool(tp.load(path, mcu=f"cortex-{core}").obstacles) == (case[core] != "right"), (core, case)


# Each computed wrong values on an emulated Cortex-M55, but for the last, which reads beyond its sums.
WRONG = [
    ("CONV_2D", [1, 1, 12, 8], (1, 8), (1, 3), VALID),
    ("CONV_2D", [1, 1, 50, 8], (1, 5), (1, 2), SAME),
    ("DEPTHWISE_CONV_2D", [1, 1, 16, 1], (1, 7), (3, 3), VALID, 8),
    ("DEPTHWISE_CONV_2D", [1, 1, 18, 1], (1, 7), (1, 4), VALID, 8),
    ("TRANSPOSE_CONV", [1, 6, 6, 8], (4, 4), (2, 2), SAME),
    ("TRANSPOSE_CONV", [1, 1, 5, 4], (1, 3), (1, 4), SAME),
    ("TRANSPOSE_CONV", [2, 1, 2, 3], (1, 3), (3, 2), SAME, 4, (1, 4)),
    ("TRANSPOSE_CONV", [1, 1, 13, 4], (5, 2), (1, 2), SAME),
    ("TRANSPOSE_CONV", [1, 4, 4, 4], (3, 3), (2, 2), VALID, 4, (10, 10)),
]


@pytest.mark.parametrize("case", WRONG, ids=str)
def test_a_wrong_layer_is_refused_and_has_an_equal_form(tmp_path, case):
    path, written = layer(tmp_path / "m.tflite", *case), tmp_path / "cured.tflite"
    problem = tp.load(path, **M55)
    (finding,) = problem.obstacles
    assert all(words in finding.message for words in (f"{case[0]} (operator 0)", "wrong values", "`fit`"))
    assert not tp.load(path, **M55, kernels="reference").obstacles
    candidate = cured(Candidate(problem._model.graph.with_origins()), MicroCosts(problem._lowering))
    written.write_bytes(with_graph(path.read_bytes(), candidate.graph))
    assert not tp.load(written, **M55).obstacles
    assert same_values(path.read_bytes(), written.read_bytes())


@pytest.mark.usefixtures("one_litert")
def test_fit_cures_a_model_even_if_it_then_needs_more(tmp_path):
    path = layer(tmp_path / "m.tflite", *WRONG[4])
    result = tp.fit(path, tmp_path / "out.tflite", **M55, budget=1 << 20, **QUICK)
    assert (result.before.verdict, result.verdict, result.steps[0].kind) == ("cannot-run", "fits", "cure")
    assert result.needed > result.before.needed
    assert result.checked
    assert not tp.load(path, **M55, runtime_options={"release": "cmsis-nn-2026-07"}).obstacles


def test_no_pad_is_folded_into_a_wrong_layer(tmp_path):
    net = Net("int8")
    x = net.value([1, 1, 50, 8])
    y = net.windowed("CONV_2D", net.pad(x, [[0, 0], [0, 0], [1, 2], [0, 0]]), (1, 5), (1, 2), padding=VALID, depth=8)
    path = net.save(tmp_path / "m.tflite", [x], [y])
    kinds = ({step.kind for step in tp.fit(path, mcu=mcu, **QUICK).steps} for mcu in ("cortex-m4", "cortex-m55"))
    assert ["pads" in own for own in kinds] == [True, False]


def test_stripes_of_one_row_leave_no_column_over(tmp_path):
    net = Net("int8")
    x = net.value([1, 48, 64, 4])
    wide = net.windowed("CONV_2D", x, (1, 1), depth=64)
    path = net.save(tmp_path / "m.tflite", [x], [net.windowed("CONV_2D", wide, (1, 3), (1, 2), padding=VALID, depth=4)])
    result = tp.fit(path, **M55, overhead=0, **QUICK)
    shapes = [tensor.shape for subgraph in result.after.problem._model.graph.subgraphs for tensor in subgraph.tensors]
    assert ((1, 1, 63, 64) in shapes, result.after.problem.obstacles) == (True, ())


def test_what_the_arduino_library_lacks_or_computes_wrongly(tmp_path):
    def causes(path):
        assert not tp.load(path, mcu="cortex-m4").obstacles
        return " ".join(finding.message for finding in tp.load(path, **ARDUINO).obstacles)

    assert "a batch of several" in causes(
        layer(tmp_path / "m.tflite", "MAX_POOL_2D", [2, 4, 4, 2], (2, 2), (2, 2), SAME)
    )
    net = Net("int8")
    x = net.value([1, 4, 4])
    product = net.layer("BATCH_MATMUL", [x, x], options=schema.BatchMatMulOptionsT())
    weights, _ = net._weights((2, 4), 2, 0)
    net.graph.tensors[weights].quantization.scale = [0.01, 0.02]
    dense = net.layer("FULLY_CONNECTED", [product, weights], [4, 2], schema.FullyConnectedOptionsT())
    found = causes(net.save(tmp_path / "m.tflite", [x], [dense]))
    assert all(words in found for words in ("BATCH_MATMUL (operator 0) has no kernel", "a scale for each unit"))


@pytest.mark.shared
def test_a_plan_that_vela_left_stale_is_never_renewed(tmp_path):
    stale, output = tp.load(SHARED / "cases/trust/npu_block_fit_vela.tflite", **M55), tmp_path / "out.tflite"
    comparison = tp.compare(stale)
    assert (comparison.verdict, "compile the original" in comparison.problems[0]) == ("cannot-run", True)
    with pytest.raises(tp.ExportError, match="compile the original"):
        tp.export(comparison.plans, output, problem=comparison.problem)
    sound = tp.compare(tp.load(SHARED / "cases/trust/npu_block_vela.tflite", **M55))
    tp.export(sound.plans, output, problem=sound.problem)
    assert not tp.load(output, **M55).obstacles
    output.write_bytes(output.read_bytes().replace(b'"after_vela": true}', b'"after_vela":false}'))
    assert tp.load(output, **M55).obstacles


def test_a_plan_for_a_board_with_an_npu_warns_of_vela(tmp_path):
    path = layer(tmp_path / "m.tflite", "CONV_2D", [1, 8, 8, 4], (3, 3), (1, 1), SAME)
    for board, is_warned in (("alif-ensemble-e7", True), ("pico-2", False)):
        comparison = tp.compare(tp.load(path, board=board))
        notices = tp.export(comparison.plans, tmp_path / "out.tflite", problem=comparison.problem)
        assert any("give Vela the original" in notice for notice in notices) == is_warned
