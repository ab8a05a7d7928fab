"""The real accelerator. All but the first test need a Vulkan device, for which lavapipe serves."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import compiled_models
import gpu_blockers
import tensorplan as tp
from gpu_models import Net
from tensorplan._support.progress import Monitor
from tensorplan.runtimes import litert_gpu
from tensorplan.targets.gpu.proof import compare_on_the_gpu, run_of


@pytest.fixture
def vulkan():
    try:
        return tp.find_accelerator()
    except tp.DeviceError as error:
        pytest.skip(str(error))


def verified(path, **options):
    return tp.verify(tp.compare(tp.load(path, target="litert-gpu", **options), strategies=["runtime"]))


def test_with_no_vulkan_device_the_replay_stands_and_says_how_to_get_one(tmp_path, monkeypatch, request):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    litert_gpu.accelerator.cache_clear()
    request.addfinalizer(litert_gpu.accelerator.cache_clear)
    verdict = verified(compiled_models.partly(tmp_path).write())
    assert (verdict.verdict, verdict.stage) == ("fits", "replay")
    assert any("mesa-lavapipe" in note for note in verdict.notes)


def test_it_says_what_was_taken_and_that_the_values_match(tmp_path, vulkan):
    verdict = verified(compiled_models.partly(tmp_path).write())
    notes = " ".join(verdict.notes)
    assert verdict.verdict == "fits"
    assert f"on {vulkan} took 2 of 3 operators, with 128 bytes" in notes
    assert "because of L2_NORMALIZATION" in notes
    assert "match the CPU's in fp16" in notes


def test_the_recorded_totals_still_hold(tmp_path, vulkan):
    run = run_of(tp.load(compiled_models.many_parts(tmp_path).write())._model, Monitor())
    trials = [litert_gpu.tried(run, "fp16", Monitor(), in_buffers=own, runs=False) for own in (False, True)]
    if not trials[0].use.is_software:
        pytest.skip("they are lavapipe's")
    assert tuple(trial.use.nbytes for trial in trials) == compiled_models.MEASURED[compiled_models.many_parts]


def test_wrong_values_are_found_and_fit_mends_them(tmp_path, vulkan):
    path = gpu_blockers.unflattened(tmp_path).write()
    verdict = verified(path, precision="fp32")
    assert (verdict.verdict, "other values than the CPU" in verdict.problems[0]) == ("cannot-run", True)
    assert tp.fit(path, tmp_path / "out.tflite", target="litert-gpu").checked == f"LiteRT and CompiledModel on {vulkan}"


def test_an_overflow_in_fp16_is_told_from_a_fault(tmp_path, vulkan):
    net = Net(tmp_path, x=[1, 8]).op("MUL", ["x", np.array([1e4], np.float32)], "a", schema.MulOptionsT())
    verdict = verified(net.op("SQUARE", ["a"], "y").write())
    assert (verdict.verdict, "In fp32 they match" in verdict.problems[0]) == ("unknown", True)


def test_a_rewrite_that_the_gpu_misreads_is_not_written(tmp_path, vulkan):
    nets = gpu_blockers.add([1, 6, 8], [6, 8]), gpu_blockers.add([6, 8], [6, 8])
    (tmp_path / "wrong").mkdir()
    right, wrong = (tp.load(net(tmp_path / own).write())._model for net, own in zip(nets, ("", "wrong"), strict=True))
    with pytest.raises(tp.InvalidPlanError, match="has other values"):
        compare_on_the_gpu(right, wrong, Monitor())


def test_a_model_is_compiled_at_the_shapes_that_were_asked_for(tmp_path, vulkan):
    path = Net(tmp_path, x=[1, 4, 8]).op("TANH", ["x"], "y").write()
    verdict = verified(path, inputs={"x": [1, 16, 8]})
    assert (verdict.verdict, "with 512 bytes" in " ".join(verdict.notes)) == ("fits", True)
