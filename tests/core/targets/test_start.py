"""`verify` starts a model in its own runtime, where that is the proof worth having."""

import pytest

import tensorplan as tp
from micro_models import needs_runtime, small_cnn


def verified(tmp_path, budget=None, **options):
    comparison = tp.compare(tp.load(small_cnn(tmp_path / "model.tflite"), **options))
    return comparison, tp.verify(comparison, budget=budget)


@needs_runtime
@pytest.mark.parametrize("options", [{"overlap": True}, {"as_is": True}])
def test_micro_starts_in_just_the_judged_arena(tmp_path, options):
    comparison, verdict = verified(tmp_path, target="micro", **options)
    assert (verdict.verdict, verdict.stage, verdict.emulated) == ("fits", "start", False)
    assert verdict.ran_on == "TFLite Micro on this machine"
    assert f"arena of {comparison.needed:,} bytes" in verdict.notes[0]


@needs_runtime
def test_an_overhead_that_is_too_low_is_found_out(tmp_path):
    comparison, verdict = verified(tmp_path, budget=1 << 20, target="micro", overhead=16)
    assert (verdict.verdict, verdict.stage) == ("does-not-fit", "start")
    assert f"does not start in {comparison.needed:,} bytes" in verdict.problems[0]


@needs_runtime
def test_a_core_is_only_emulated(tmp_path):
    _, verdict = verified(tmp_path, mcu="cortex-m4")
    assert (verdict.verdict, verdict.emulated) == ("fits", True)
    assert "start it on your board too" in verdict.notes[1]


def test_without_the_runtime_opencl_is_no_proof_for_a_microcontroller(tmp_path, monkeypatch):
    monkeypatch.setattr("tensorplan.runtimes.runtime.Micro.is_installed", lambda: False)
    _, verdict = verified(tmp_path, target="micro")
    assert (verdict.verdict, verdict.ran_on) == ("unknown", None)
    assert "Install the tflite-micro package" in verdict.problems[0]
    assert verified(tmp_path, budget=100, target="micro")[1].verdict == "does-not-fit"


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
def test_the_interpreter_runs_the_model(tmp_path, target):
    comparison, verdict = verified(tmp_path, target=target)
    assert (verdict.verdict, verdict.stage, verdict.ran_on.startswith("LiteRT")) == ("fits", "start", True)
    assert tp.verify(comparison, budget=comparison.total).verdict == "does-not-fit"
