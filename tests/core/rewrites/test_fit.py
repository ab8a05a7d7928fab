"""`fit` as a whole: what it chooses, what it keeps, and what it refuses to write."""

import threading
import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tensorplan as tp
from limits import BRIEF
from micro_models import needs_runtime, outputs
from shared_data import SHARED
from tensorplan.rewrites import layers
from vision_models import VisionNet, bottleneck, litert_outputs, random_network, same_values

QUICK = {"time_limit": 3 * BRIEF}


@pytest.fixture
def model(tmp_path):
    return bottleneck(tmp_path / "model.tflite")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tflite"


@pytest.fixture
def default_install(monkeypatch):
    monkeypatch.setattr("tensorplan.runtimes.runtime.Micro.is_installed", lambda: False)


@pytest.mark.parametrize("options", [{}, {"mcu": "cortex-m4"}, {"target": "micro"}, {"device": "adreno-650"}])
def test_the_written_file_needs_what_was_said_and_has_the_same_values(model, out, default_install, options):
    result = tp.fit(model, out, **options, **QUICK)
    assert result.needed < 0.7 * result.before.needed
    assert (result.output, result.checked) == (out, "LiteRT")
    assert same_values(model.read_bytes(), out.read_bytes())
    is_planned = result.after.problem.target == "micro"
    again = tp.compare(tp.load(out, as_is=is_planned, **options), **QUICK)
    assert again.needed == pytest.approx(result.needed, rel=0 if options else 0.02)
    assert not (again.problem.delegation and again.problem.delegation.on_cpu)


@needs_runtime
@pytest.mark.parametrize("seed", [1, 24, 31])
def test_random_networks_run_in_tflite_micro_in_the_arena_that_was_said(tmp_path, out, seed):
    from tflite_micro import runtime

    model = random_network(tmp_path / "model.tflite", seed)
    result = tp.fit(model, out, target="micro", overlap=True, **QUICK)
    assert result.needed < result.before.needed
    assert result.checked == "LiteRT and TFLite Micro"
    assert outputs(out.read_bytes()) == outputs(model.read_bytes())
    runtime.Interpreter.from_bytes(out.read_bytes(), arena_size=result.needed)


def test_a_budget_gets_the_cheapest_change_that_fits(model):
    least = tp.fit(model, **QUICK)
    needs, work = zip(*((each.needed, each.extra_work) for each in least.curve), strict=True)
    assert (list(needs), list(work)) == (sorted(needs, reverse=True), sorted(work))
    roomy = tp.fit(model, budget=2 * least.needed, **QUICK)
    assert (roomy.verdict, roomy.output) == ("fits", None)
    assert (
        0 < roomy.chosen.extra_work <= min(each.extra_work for each in least.curve if each.needed <= 2 * least.needed)
    )


def test_a_model_that_fits_is_not_changed(model, out):
    result = tp.fit(model, out, budget=1 << 20)
    assert (result.verdict, result.steps, result.checked) == ("fits", (), None)
    assert out.read_bytes() == model.read_bytes()


def test_extra_work_is_limited(model):
    least = tp.fit(model, **QUICK)
    limited = tp.fit(model, max_extra_work=least.chosen.extra_work / 2, **QUICK)
    assert 0 < limited.chosen.extra_work <= least.chosen.extra_work / 2
    assert not tp.fit(model, max_extra_work=0).steps


def test_overlap_needs_named_kernels(model, default_install):
    def steps(**options):
        return {step.kind for step in tp.fit(model, max_extra_work=0, **options, **QUICK).steps}

    assert (steps(target="micro"), steps(mcu="cortex-m55"), steps(kernels="reference")) == (
        set(),
        {"overlap"},
        {"overlap"},
    )


def test_a_tensor_too_large_for_one_allocation_is_cured(model):
    device = replace(tp.find_device("adreno-650"), max_alloc_bytes=120_000)
    result = tp.fit(model, device=device, **QUICK)
    assert (result.before.verdict, result.verdict) == ("does-not-fit", "fits")


def test_on_the_cpu_only_a_measured_gain_counts(tmp_path, monkeypatch):
    model = bottleneck(tmp_path / "model.tflite", "float32", height=400)
    result = tp.fit(model, target="xnnpack", max_extra_work=60)
    assert result.needed < 0.7 * result.before.needed
    assert "measured on this host" in {part.certainty for part in result.after.parts}
    monkeypatch.setattr("tensorplan.runtimes.runtime.Litert.can_measure", lambda: False)
    unmeasured = tp.fit(model, target="xnnpack")
    assert not unmeasured.steps
    assert "could not be measured" in unmeasured.notices[0]


def test_applications_need_no_change(tmp_path, out):
    net = VisionNet()
    net.model = schema.ModelT.InitFromPackedBuf(bottleneck(out, "float32", batch_is_open=True).read_bytes())
    net.graph = net.model.subgraphs[0]
    ends = [
        [schema.TensorMapT(name, int(each[0]))] for name, each in (("x", net.graph.inputs), ("y", net.graph.outputs))
    ]
    net.model.signatureDefs = [schema.SignatureDefT(*ends, signatureKey="serve")]
    net.carry([7], name="TFLITE_METADATA")
    model = net.save(tmp_path / "model.tflite", net.graph.inputs, net.graph.outputs)
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr("labels.txt", "cat")

    assert tp.fit(model, out, **QUICK).steps
    image = np.ones((1, 48, 24, 3), "f")
    before, after = (Interpreter(str(each)).get_signature_runner("serve")(x=image)["y"] for each in (model, out))
    assert np.allclose(before, after, atol=1e-2)
    assert np.array_equal(*(litert_outputs(each.read_bytes(), [(3, 48, 24, 3)]) for each in (model, out)))
    written = schema.ModelT.InitFromPackedBuf(out.read_bytes())
    assert written.buffers[written.metadata[0].buffer].data.view("<i4").tolist() == [0, 1, 1, 7]
    assert zipfile.ZipFile(out).read("labels.txt") == b"cat"


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_wrong_stage_is_caught_even_if_no_output_shows_it(tmp_path, out, monkeypatch, dtype):
    net = VisionNet(dtype)
    x = net.value([1, 48, 24, 3])
    stage = net.conv(net.windowed("DEPTHWISE_CONV_2D", net.conv(x, 32)), 2, 1)
    model = net.save(
        tmp_path / "model.tflite",
        [x],
        [net.layer("SHAPE", [stage], [4], schema.ShapeOptionsT(schema.TensorType.INT32), dtype="int32")],
    )
    monkeypatch.setattr("tensorplan.rewrites.stripes.overhang", lambda *rest: layers.overhang(*rest)[::-1])
    with pytest.raises(tp.InvalidPlanError, match=r"out\.tflite: .* has other values"):
        tp.fit(model, out, **QUICK)
    assert not out.exists()


def test_a_bias_with_its_weights_axis_is_checked_in_a_shared_subgraph(model, out, default_install):
    net = VisionNet()
    net.model = schema.ModelT.InitFromPackedBuf(model.read_bytes())
    net.graph = net.model.subgraphs[0]
    for operator in (each for each in net.graph.operators if hasattr(each.builtinOptions, "depthMultiplier")):
        scales = net.graph.tensors[operator.inputs[1]].quantization
        net.graph.tensors[operator.inputs[2]].quantization = schema.QuantizationParametersT(
            scale=scales.scale / 32, zeroPoint=scales.zeroPoint, quantizedDimension=3
        )
    result = tp.fit(net.save(model, net.graph.inputs, net.graph.outputs), out, target="micro", **QUICK)
    assert ("share one subgraph" in result.steps[0].description, result.checked) == (True, "LiteRT")


def test_a_computed_filter_is_made_before_the_stage_that_reads_it(tmp_path, out):
    net = VisionNet()
    template, image = net.value([1, 5, 5, 3]), net.value([1, 48, 48, 3])
    inputs = [net.conv(image, 32), net.conv(template, 32), net.constant("b", np.zeros(1, "f"))]
    y = net.layer("CONV_2D", inputs, [1, 48, 48, 1], schema.Conv2DOptionsT(strideH=1, strideW=1))
    result = tp.fit(net.save(tmp_path / "model.tflite", [template, image], [y]), out, **QUICK)
    assert (result.needed <= result.before.needed, result.output) == (True, out)
    assert same_values((tmp_path / "model.tflite").read_bytes(), out.read_bytes())


def test_what_comes_before_a_custom_operator_is_still_compared(tmp_path, out):
    net = VisionNet()
    x = net.value([1, 48, 24, 3])
    stage = net.conv(net.conv(x, 32), 2)
    result = tp.fit(net.save(tmp_path / "model.tflite", [x], [net.layer("Decode", [stage], [4])]), out, **QUICK)
    assert (result.checked, result.notices) == (
        "LiteRT",
        ("What follows custom or random operators was not compared.",),
    )


def test_it_reports_progress_and_can_be_stopped(model, out):
    cancel = threading.Event()

    def stop_at_the_stages(progress):
        if "stages" in progress.message:
            cancel.set()

    with pytest.raises(tp.CancelledError):
        tp.fit(model, out, progress=stop_at_the_stages, cancel=cancel)
    assert not out.exists()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("model.tflite", "this is the input file"),
        ("out.onnx", "must end in .tflite"),
        ("no/out.tflite", "no such folder"),
    ],
)
def test_a_bad_output_is_refused_before_the_search(model, name, words):
    with pytest.raises(tp.ExportError, match=words):
        tp.fit(model, model.parent / name, progress=pytest.fail)


@pytest.mark.shared
def test_mobilenet_v2_fits_a_cortex_m4_with_512_kib():
    result = tp.fit(
        SHARED / "cases/fit/mobilenet_v2_int8.tflite", mcu="cortex-m4", budget=512 << 10, time_limit=10 * BRIEF
    )
    assert (result.verdict, result.needed_as_is) == ("fits", 1_660_128)
    assert result.after.total < 347 << 10
    assert result.added_operators == ("AddConcatenation", "AddIf", "AddPad", "AddSlice", "AddStridedSlice")
    assert result.chosen.extra_work < 5


@pytest.mark.shared
def test_the_upscaler_takes_an_eighth_on_a_phone():
    result = tp.fit(SHARED / "cases/fit/upscaler_1080p.tflite", device="adreno-650", precision="fp16")
    assert result.needed <= 135_000_000 < 1_060_000_000 < result.needed_as_is


@pytest.mark.shared
def test_two_branches_get_their_best_order():
    result = tp.fit(SHARED / "cases/fit/two_branches.tflite", max_extra_work=0)
    assert (result.before.needed, result.needed, result.after.lower_bound) == (5216, 4960, 4960)
    assert "the lowest of any order" in result.steps[0].description


@pytest.mark.shared
def test_an_onnx_model_is_written_with_the_same_nodes_in_another_order(tmp_path):
    model, out = SHARED / "cases/fit/late_consumers.onnx", tmp_path / "out.onnx"
    assert tp.fit(model, out).needed == tp.compare(tp.load(out)).needed < 33 << 20
    onnx.checker.check_model(out)
    assert sorted(map(str, onnx.load(out).graph.node)) == sorted(map(str, onnx.load(model).graph.node))
