import pytest

from micro_models import Net
from vision_models import bottleneck


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tensorplan.runtimes.runtime.Micro.is_installed", lambda: False)
    return bottleneck(tmp_path / "model.tflite")


def test_does_not_fit_offers_the_rewrite_that_fit_then_makes(run, model):
    options = ("--mcu", "cortex-m4", "--budget", "30KiB", "--time-limit", "0.3", "--json")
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
    result = run("fit", model, "-o", "out.tflite", "--budget", "1KiB", "--max-extra-work", "50%", "--time-limit", "0.3")
    assert result.status == 1
    for words in ("out.tflite does not fit", "No rewrite was found that fits", "The peak is at", "Wrote out.tflite"):
        assert words in result.out
    assert (model.parent / "out.tflite").exists()


def test_firmware_gets_the_added_operators(run, model):
    result = run("fit", model, "-o", "small.cc", "--time-limit", "0.3")
    assert "must also call AddConcatenation(), AddIf(), AddPad(), AddSlice()." in result.out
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
    monkeypatch.setattr("tensorplan.fit", lambda *_arguments, **_options: {}["bug"])
    result = run("compare", model, "--budget", "1KiB", "--json")
    assert (result.status, result.json["verdict"]) == (1, "does-not-fit")
    assert "Rewriting the model could not be tried: KeyError" in result.err
