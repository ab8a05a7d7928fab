"""One file is right on every copy of TFLite Micro, and the figures follow the copy that is named."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tensorplan as tp
from micro_models import branching, needs_runtime, outputs, small_cnn
from model_files import read_tflite
from release_surface import SAMPLES
from shared_data import SHARED
from tensorplan.formats.tflite import offline_plan
from tensorplan.formats.tflite.writer import rewritten
from tensorplan.targets.micro import planned_file
from tensorplan.targets.micro.rewrite_costs import MicroCosts
from vision_models import bottleneck, in_stripes, same_values

ARDUINO = {"mcu": "cortex-m4", "runtime_options": {"release": "arduino"}}


def planned(source, **options):
    comparison, output = tp.compare(tp.load(source, target="micro", **options)), source.with_name("planned.tflite")
    tp.export(comparison.plans, output, problem=comparison.problem)
    return output, comparison


def as_read_without_bases(path):
    """Return the file as today's runtime must get it, to do what the older copies do with it."""
    graph = read_tflite(path)
    offsets = offline_plan.decode(graph)
    return planned_file.with_plan(
        path.read_bytes(), [offsets[index] for subgraph in graph.subgraphs for index in range(len(subgraph.tensors))]
    )


def striped(path):
    return in_stripes(bottleneck(path), 2, shared=True)[0]


@needs_runtime
@pytest.mark.parametrize("make", [branching, striped])
def test_a_plan_means_the_same_without_the_subgraphs_bases(tmp_path, make):
    source = make(tmp_path / "model.tflite")
    output, comparison = planned(source, overlap=True)
    assert max(offline_plan.decode(read_tflite(output))) > 0
    assert outputs(as_read_without_bases(output)) == outputs(output.read_bytes()) == outputs(source.read_bytes())
    assert tp.compare(tp.load(output, target="micro", as_is=True), budget=1 << 30).needed == comparison.needed


def test_signatures_follow_the_new_numbers(tmp_path):
    source = striped(tmp_path / "model.tflite")
    main = read_tflite(source).main

    def sign(model):
        ends = ([schema.TensorMapT(name, index)] for name, index in (("in", main.inputs[0]), ("out", main.outputs[0])))
        model.signatureDefs = [schema.SignatureDefT(*ends, signatureKey="run")]

    source.write_bytes(rewritten(source.read_bytes(), sign))
    output, _ = planned(source)
    assert read_tflite(output).main.inputs != main.inputs
    image = np.random.default_rng(0).integers(-128, 128, main.tensors[main.inputs[0]].shape, np.int8)
    before, after = (Interpreter(str(path)).get_signature_runner()(**{"in": image})["out"] for path in (source, output))
    assert np.array_equal(before, after)
    assert same_values(source.read_bytes(), output.read_bytes())


def test_a_file_without_that_numbering_is_reported_and_can_be_mended(tmp_path):
    source = striped(tmp_path / "model.tflite")
    layouts = tp.compare(tp.load(source, mcu="cortex-m4")).deployment.layouts
    source.write_bytes(planned_file.with_plan(source.read_bytes(), layouts[0].choice.offsets))
    today, old = tp.load(source, mcu="cortex-m4"), tp.load(source, **ARDUINO, as_is=True)
    assert (today.faults, any("Edge Impulse" in warning for warning in today.warnings)) == ((), True)
    assert tp.compare(old).verdict == "cannot-run"
    mended = tp.load(planned(source, **ARDUINO)[0], target="micro")
    assert (mended.choices["release"], mended.faults) == ("arduino", ())
    assert not any("Edge Impulse" in warning for warning in mended.warnings)


def test_an_arduino_board_has_its_library_unless_another_is_named(tmp_path):
    model = small_cnn(tmp_path / "model.tflite")
    choices = ({}, {"runtime_options": {"release": "current"}}, {"kernels": "reference"})
    found = [tp.load(model, board="nano-33-ble", **options).choices.get("release") for options in choices]
    assert found == ["arduino", None, None]
    with pytest.raises(tp.InputError, match="for the cortex-m0 or cortex-m4"):
        tp.load(model, mcu="esp32", runtime_options={"release": "arduino"})


def test_the_sample_of_the_third_format_names_its_release():
    problem = tp.load(SAMPLES / "planned_v3.tflite", target="micro")
    assert (problem.basis, problem.faults) == ("cortex-m4 with the Arduino library (DSP)", ())
    assert tp.check(problem.given["arena"]) == []


# On the emulated cores: the least arena with the Arduino library, and the instructions with today's CMSIS-NN.
RECORDED = {
    "mlperf_vww_int8": (100_688, 24_722_080, 4_022_093),
    "mlperf_kws_int8": (23_952, 7_845_960, 1_116_250),
    "mlperf_resnet_int8": (54_944, 29_874_680, 3_007_000),
    "mlperf_ad_int8": (2_848, 582_760, 94_031),
    "if_branches": (241_024, None, None),
    "mnist_lstm_int8": (3_248, None, None),
}


@pytest.mark.shared
@pytest.mark.parametrize("name", RECORDED)
def test_the_recorded_arenas_and_instructions(name):
    path, (arena, *counts) = SHARED / f"corpus/tflite/{name}.tflite", RECORDED[name]
    assert tp.compare(tp.load(path, **ARDUINO), strategies=["runtime"]).needed_as_is == arena
    for mcu, count in zip(("cortex-m4", "cortex-m55"), counts, strict=True):
        if count:
            assert MicroCosts(tp.load(path, mcu=mcu)._lowering).total_work == pytest.approx(count, rel=0.2), mcu


@pytest.mark.shared
def test_the_scratch_of_the_esp32_s3_follows_the_release_and_the_groups_of_channels():
    path, early = SHARED / "cases/kernels/s3_wake.tflite", {"runtime_options": {"release": "esp-nn-1.1"}}
    now, before = (tp.compare(tp.load(path, mcu="esp32-s3", **options)) for options in ({}, early))
    assert [comparison.peak.tensors[0].nbytes for comparison in (now, before)] == [15_840, 7_840]
    assert tp.compare(before.problem, budget=before.needed).verdict == "unknown"
    result = tp.fit(path, mcu="esp32-s3")
    assert (result.steps[0].kind, result.needed <= 6_672) == ("channels", True)
