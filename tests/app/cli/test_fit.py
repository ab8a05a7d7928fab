import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from micro_models import Net, with_float_ends
from onnx_models import OnnxNet, save
from vision_models import bottleneck


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tensorplan.runtimes.runtime.Micro.is_installed", lambda: False)
    return bottleneck(tmp_path / "model.tflite")


def test_does_not_fit_offers_the_rewrite_that_fit_then_makes(run, model):
    options = ("--mcu", "cortex-m4", "--budget", "30KiB", "--json")
    answer = run("compare", model, *options).json
    remedy = next(each for each in answer["remedies"] if each["name"] == "fit")
    assert remedy["fits"]
    result = run("fit", model, "-o", "out.tflite", *options)
    assert (result.status, result.json["verdict"], result.json["output"]) == (0, "fits", "out.tflite")
    assert max(result.json["needed"], remedy["needed"]) <= 30 * 1024  # either search may stop at any plan that fits
    assert (result.json["needed_as_is"], result.json["checked"]) == (answer["needed_as_is"], "LiteRT")
    assert [step["kind"] for step in result.json["steps"]] == ["stripes", "overlap"]
    assert run("check", "out.tflite", "--json").json["needed"] == result.json["needed"]


def test_if_nothing_fits_the_best_is_written_and_the_peak_is_named(run, model):
    result = run("fit", model, "-o", "out.tflite", "--budget", "10KiB", "--max-extra-work", "50%")
    assert result.status == 1
    for words in ("out.tflite does not fit", "No rewrite was found that fits", "The peak is at", "Wrote out.tflite"):
        assert words in result.out
    assert (model.parent / "out.tflite").exists()


def test_firmware_gets_the_added_operators(run, model):
    result = run("fit", model, "-o", "small.cc")
    assert "must also call AddConcatenation(), AddIf(), AddPad(), AddSlice(), AddStridedSlice()." in result.out
    assert "resolver.AddIf()" in (model.parent / "small.cc").read_text()


def test_a_model_that_cannot_run_is_not_written(run, model):
    net = Net()
    x = net.value([1, 2])
    net.save(model, [x], [net.layer("CONCATENATION", [x] * 11, [11, 2])])
    result = run("fit", model, "-o", "out.tflite", "--target", "micro", "--json")
    assert (result.status, result.json["verdict"], result.json["output"]) == (1, "cannot-run", None)
    assert "more than the 10 inputs" in result.json["problems"][0]
    assert not (model.parent / "out.tflite").exists()


def test_only_a_model_can_be_rewritten(run, write):
    result = run("fit", write("size,first,last\n1,0,0\n"), "-o", "out.tflite")
    assert result.status == 2
    assert "only a model can be rewritten" in result.err


def test_a_copy_is_not_reported_as_a_gain(run, model):
    net = Net()
    x = net.value([1, 64])
    net.save(model, [x], [net.layer("NEG", [x])])
    assert "rewrit" not in run("compare", model, "--budget", "300").out.lower()
    result = run("fit", model, "-o", "out.tflite")
    assert ("Nothing was gained" in result.out, "Wrote" in result.out) == (True, False)
    assert result.out.startswith("model.tflite needs")


def test_no_rewrite_is_suggested_where_the_weights_alone_are_too_much(run, model):
    answer = run("compare", model, "--count-weights", "--budget", "1KiB", "--json").json
    assert (answer["remedies"], "the weights alone" in answer["problems"][0]) == ([], True)


def test_a_remedy_that_fails_does_not_cost_the_verdict(run, model, monkeypatch):
    monkeypatch.setattr("tensorplan.api.remedies.fit", lambda *_arguments, **_options: {}["bug"])
    result = run("compare", model, "--budget", "1KiB", "--json")
    assert (result.status, result.json["verdict"]) == (1, "does-not-fit")
    assert "Rewriting the model could not be tried: KeyError" in result.err


def test_a_float_input_is_named_as_the_floor_and_can_be_dropped(run, model):
    with_float_ends(model)
    options = ("--mcu", "cortex-m4", "--budget", "20KiB", "--json")
    floor = run("fit", model, "-o", "out.tflite", *options).json
    assert (floor["verdict"], "The input takes 27.0 KiB" in floor["problems"][0]) == ("does-not-fit", True)
    assert [(blocker["bytes"], blocker["tensors"]) for blocker in floor["blockers"]] == [(27_648, ["image"])]
    assert (floor["file_bytes_before"], floor["file_bytes"]) == (
        model.stat().st_size,
        Path("out.tflite").stat().st_size,
    )

    (remedy,) = (remedy for remedy in run("compare", model, *options).json["remedies"] if remedy["fits"])
    lifted = run("fit", model, "-o", "out.tflite", "--quantised-io", *options).json
    assert (remedy["name"], remedy["needed"], lifted["verdict"]) == ("quantised-io", lifted["needed"], "fits")
    assert "'image' as int8, with scale 0.0078125 and zero point -3" in lifted["steps"][0]["description"]

    floats, integers = Interpreter(str(model)), Interpreter("out.tflite")
    stored = np.random.default_rng(0).integers(-128, 128, (1, 48, 48, 3), np.int8)
    results = []
    for interpreter, values in ((floats, (stored.astype("f") + 3) / 128), (integers, stored)):
        interpreter.allocate_tensors()
        (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.set_tensor(source["index"], values)
        interpreter.invoke()
        results.append(interpreter.get_tensor(result["index"]))
        assert (source["name"], result["name"]) == ("image", "scores")
    assert np.array_equal(results[0], results[1] / 32)


def test_integers_are_not_asked_of_a_model_that_converts_nothing(run, model):
    result = run("fit", model, "-o", "out.tflite", "--quantised-io", "--budget", "1MiB")
    assert (result.status, "no float input or output" in result.err) == (0, True)


def test_a_tail_that_is_most_of_the_need_is_named(run, model):
    net = Net("int8")
    x = y = net.value([1, 1, 1, 64])
    for _ in range(8):
        y = net.windowed("CONV_2D", y, (1, 1), depth=64)
    result = run("fit", net.save(model, [x], [y]), "-o", "out.tflite", "--mcu", "cortex-m4")
    assert re.search(r"No plan shrinks the persistent tail: 5\.\d+ KiB, \d\d% of the need", result.out)


@pytest.mark.parametrize("command", [["compare"], ["plan", "-o", "plan.json"], ["fit", "-o", "out.tflite"]])
def test_whoever_names_only_a_phone_is_told_of_both_its_runtimes(run, model, command):
    arguments = (*command, model, "--device", "adreno-650", "--budget", "1GiB")
    assert "CompiledModel, --target litert-gpu, " in run(*arguments).out
    assert "litert-gpu" not in run(*arguments, "--target", "gpu").out


def test_a_session_that_no_rewrite_fits_is_pointed_to_its_options(run, tmp_path, one_onnxruntime):
    net = OnnxNet([64, 64])
    path = save(tmp_path, net.model(net("Relu", "x")))
    arguments = ("fit", path, "-o", tmp_path / "out.onnx", "--target", "onnxruntime", "--budget")
    assert ["own options may help" in run(*arguments, budget).out for budget in ("1KiB", "1GiB")] == [True, False]
