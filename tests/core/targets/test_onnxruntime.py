"""The `onnxruntime` target, and `fit` for it."""

import shutil
import sys

import numpy as np
import onnx
import psutil
import pytest

import counting_malloc
import tensorplan as tp
from onnx_models import CONTROL_FLOW, OnnxNet, denoiser, encoder, outputs_of, save
from shared_data import SHARED
from tensorplan.runtimes.runtime import Onnxruntime
from tensorplan_app.common.settings import Settings
from tensorplan_app.report.remedies import remedies
from tensorplan_app.report.summary import headline
from tensorplan_resources import EXAMPLES

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the heap can be followed only on Linux"),
    pytest.mark.usefixtures("one_onnxruntime"),
]
MIB = 1 << 20


def judged(path, budget=None, **options):
    return tp.compare(tp.load(path, target="onnxruntime", **options), budget=budget, strategies=["runtime"])


def parts(comparison):
    return {part.name: part.nbytes for part in comparison.parts}


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_need_is_the_heaps_peak_through_the_second_run(tmp_path):
    path = save(tmp_path, denoiser())
    np.savez(tmp_path / "x.npz", x=np.ones((1, 3, 192, 256), np.float32))
    peak = counting_malloc.true_peak(counting_malloc.build(tmp_path), path, "onnxruntime", sample=tmp_path / "x.npz")
    result = judged(path, 12 * MIB)
    assert result.needed == pytest.approx(peak, rel=0.02) == sum(parts(result).values())
    assert result.verdict == "does-not-fit"
    without = judged(path, 12 * MIB, runtime_options={"enable_mem_pattern": False})
    assert without.verdict == "fits"
    assert result.needed - without.needed == pytest.approx(parts(result)["memory pattern"], rel=0.02)


def test_the_timeline_is_the_optimised_graph_tied_to_the_files_nodes(tmp_path):
    problem = tp.load(save(tmp_path, denoiser()), target="onnxruntime")
    assert "Relu" not in problem.task_names
    covered = [
        [operator.place for operator in problem.outline.operators_at(task)] for task in range(len(problem.task_names))
    ]
    assert [places for places in covered if places] == [[0, 1], [2, 3], [4], [5]]
    assert {"t1", "t3"} <= set(problem.pools[0].records.names)
    plans = {outcome.strategy: outcome.plan for outcome in tp.compare(problem).pools[0].outcomes}
    assert not tp.check(plans["offsets/onnxruntime"])
    assert plans["offsets/search"].total <= plans["offsets/onnxruntime"].total


def test_control_flow_is_one_task_for_each_node(tmp_path):
    result = judged(save(tmp_path, CONTROL_FLOW), dim={"n": 300})
    assert result.problem.task_names[-2:] == ("If", "Loop")
    assert result.deployment.is_measured


def test_without_a_measurement_a_budget_near_the_estimate_cannot_be_judged(tmp_path, monkeypatch):
    path = save(tmp_path, denoiser())
    true = judged(path).needed
    monkeypatch.setattr(Onnxruntime, "can_measure", staticmethod(lambda: False))
    assert judged(path).needed == pytest.approx(true, rel=0.05)
    assert [judged(path, budget).verdict for budget in (MIB, true, 4 * true)] == ["does-not-fit", "unknown", "fits"]


def test_a_model_that_it_refuses_cannot_run(tmp_path):
    net = OnnxNet([2, 2])
    model = net.model(net("Relu", "x"))
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT8
    result = judged(save(tmp_path, model), MIB)
    assert result.verdict == "cannot-run"
    assert "onnxruntime refuses the model: Type Error" in result.problems[0]


def test_it_takes_no_other_format():
    with pytest.raises(tp.InputError, match="onnxruntime target takes no"):
        tp.load(EXAMPLES[0], target="onnxruntime")


def test_its_child_sends_no_telemetry(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    with Onnxruntime() as runtime:
        assert psutil.Process(runtime.start()._process.pid).environ()["ORT_DISABLE_TELEMETRY"] == "1"


def test_session_options_that_help_are_remedies(tmp_path):
    net = OnnxNet([512, 1024])
    path = save(
        tmp_path, net.model(net("MatMul", net("Neg", net("MatMul", "x", net.random(1024, 1024))), net.random(1024, 8)))
    )
    settings = Settings(target="onnxruntime", time_limit=0.1)
    found = {remedy.name: remedy for remedy in remedies(settings.compare(settings.load(path)), settings)}
    assert found["prepacked"].saving > 3.5 * MIB
    assert found["no-pattern"].code == "options.enable_mem_pattern = False"
    assert found["no-pattern"].time_ratio > 0
    assert found["no-pattern"].needed == pytest.approx(judged(path, **found["no-pattern"].settings).needed, rel=0.01)


def test_a_sweep_finds_the_longest_sequence(tmp_path):
    path = save(tmp_path, encoder())
    found = tp.sweep(path, "tokens", [512, 1536], dim={"batch": 1}, target="onnxruntime", budget=20 * MIB, samples=2)
    assert found.largest == 512


def test_fit_keeps_the_length_open_and_the_weights_external(tmp_path):
    path, out = tmp_path / "model.onnx", tmp_path / "elsewhere" / "out.onnx"
    onnx.save(encoder(), path, save_as_external_data=True, location="weights.bin", size_threshold=512)
    out.parent.mkdir()
    weights = (tmp_path / "weights.bin").read_bytes()
    result = tp.fit(path, out, target="onnxruntime", dim={"batch": 1, "tokens": 1024}, budget=10 * MIB)
    assert (result.before.verdict, result.verdict, result.checked) == ("does-not-fit", "fits", "onnxruntime")
    assert (out.parent / "weights.bin").read_bytes() == weights == (tmp_path / "weights.bin").read_bytes()
    feeds = {"x": np.random.default_rng(0).normal(size=(2, 77, 16)).astype(np.float32)}
    np.testing.assert_allclose(outputs_of(out, feeds), outputs_of(path, feeds), atol=1e-5)
    assert tp.load(out, dim={"batch": 1, "tokens": 8}).target == "onnxruntime"
    (out.parent / "weights.bin").write_bytes(b"another model's")
    with pytest.raises(tp.ExportError, match="would replace"):
        result.write(out)


def test_weights_behind_links_are_found_as_in_a_model_hubs_cache(tmp_path):
    (tmp_path / "snapshot").mkdir()
    onnx.save(
        encoder((1, 8, 16)), tmp_path / "1", save_as_external_data=True, location="weights.bin", size_threshold=512
    )
    (tmp_path / "snapshot/weights.bin").symlink_to((tmp_path / "weights.bin").rename(tmp_path / "2"))
    (tmp_path / "snapshot/model.onnx").symlink_to(tmp_path / "1")
    assert judged(tmp_path / "snapshot/model.onnx").deployment.is_measured


def test_fit_says_which_dimension_it_fixes(tmp_path):
    path = save(tmp_path, denoiser(["n", 3, "h", 32]))
    result = tp.fit(path, tmp_path / "out.onnx", inputs={"x": (1, 3, 400, 32)}, budget=600_000)
    assert result.verdict == "fits"
    assert any("fixes h at 400. Still open: n." in notice for notice in result.notices)


def test_fit_refuses_stripes_whose_margins_are_too_small(tmp_path, monkeypatch):
    monkeypatch.setattr("tensorplan.rewrites.layers.Layer.depends_on", lambda _self, made: made)
    with pytest.raises(tp.InvalidPlanError, match="other values"):
        tp.fit(save(tmp_path, denoiser((1, 3, 400, 32))), tmp_path / "out.onnx", budget=600_000)
    assert not (tmp_path / "out.onnx").exists()


def test_with_no_runtime_an_attentions_scores_count_and_the_headline_names_the_target(tmp_path):
    net = OnnxNet([1, 6, 500, 8], opset=23)
    result = tp.compare(tp.load(save(tmp_path, net.model(net("Attention", "x", "x", "x")))), budget=MIB)
    assert (result.verdict, result.problem.certainty) == ("does-not-fit", "estimated")
    assert parts(result)["kernel temporaries"] == 6 * 500 * 500 * 4
    assert "for its tensors alone: the onnxruntime target" in headline(result)[0]


def test_quantised_pairs_are_integer_tensors_on_a_microcontroller(tmp_path):
    net = OnnxNet([1, 4, 32, 32])
    scaling = net.constant(0.1, "float32"), net.constant(0, "int8")
    x = net("DequantizeLinear", net("QuantizeLinear", "x", *scaling), *scaling)
    x = net("Relu", net("Conv", x, net.random(8, 4, 3, 3), pads=[1] * 4, strides=[2, 2]))
    problem = tp.load(
        save(tmp_path, net.model(net("DequantizeLinear", net("QuantizeLinear", x, *scaling), *scaling))),
        mcu="cortex-m4",
    )
    assert sorted(problem.pools[0].records.nbytes) == [8 * 16 * 16, 4 * 32 * 32, 4 * 34 * 34]
    assert [
        operator.place for task in range(len(problem.task_names)) for operator in problem.outline.operators_at(task)
    ] == [2]


@pytest.mark.shared
def test_a_quantised_network_needs_about_as_much_as_its_converted_twin():
    own, twin = (
        tp.compare(tp.load(SHARED / "cases/onnx" / name, board="nucleo-f401re"))
        for name in ("vww_qdq.onnx", "vww_int8.tflite")
    )
    assert own.needed == pytest.approx(twin.needed, rel=0.05)
    assert own.verdict != "does-not-fit"
