"""Where a model runs, as the command line tells it."""

import pytest
from ai_edge_litert import schema_py_generated as schema

import compiled_models
import gpu_blockers
import tensorplan as tp
from gpu_models import Net, noise


def test_the_headline_says_how_much_is_on_the_cpu(run, tmp_path):
    result = run("compare", compiled_models.partly(tmp_path).write(), "--device", "adreno-650")
    assert result.out.startswith("model.tflite fits on Adreno 650, with 1 of its 3 operators on the CPU.")


def test_a_model_that_the_delegate_fails_on_cannot_run_until_it_is_fitted(run, tmp_path):
    model, limits = gpu_blockers.class_token(tmp_path).write(), ("--device", "adreno-650", "--budget", "1MiB")
    result = run("compare", model, *limits)
    said = " ".join(result.out.split())
    assert (result.status, "cannot run" in said, "All of it on the GPU:" in said) == (1, True, True)
    assert "CompiledModel, --target litert-gpu, takes every operator" in said
    assert "litert-gpu" not in run("compare", model, *limits, "--target", "gpu").out
    assert run("fit", model, *limits, "-o", tmp_path / "out.tflite").status == 0
    after = run("compare", tmp_path / "out.tflite", *limits, "--json").json
    assert (after["verdict"], after["delegation"]["delegated"]) == ("fits", "all")


def test_every_blocking_operator_is_named_at_once(run, tmp_path):
    net = Net(tmp_path, x=[1, 6, 8]).op("FLOOR", ["x"], "a").op("L2_NORMALIZATION", ["a"], "b")
    net.op("CONCATENATION", [noise(1, 1, 8), "b"], "c", schema.ConcatenationOptionsT(axis=1), [1, 7, 8])
    left = run("compare", net.op("SUB", ["c", "c"], "y").write(), "--target", "gpu", "--json").json["delegation"][
        "on_cpu"
    ]
    causes = "no OpenCL kernel", "no such operator", "has rank 3", "one tensor twice"
    assert [cause in operator["reason"] for cause, operator in zip(causes, left, strict=True)] == [True] * 4


def test_what_stays_on_the_cpu_is_counted_with_xnnpack(tmp_path):
    """It packs a copy of the weights, which the built-in kernels read where they lie."""
    net = Net(tmp_path, x=[1, 1024]).op("ABS", ["x"], "a").op("NEG", ["a"], "b")
    net.op("L2_NORMALIZATION", ["b"], "c", schema.L2NormOptionsT())
    path = net.op("FULLY_CONNECTED", ["c", noise(1024, 1024), None], "y", schema.FullyConnectedOptionsT()).write()
    (left,) = (part for part in tp.load(path, device="adreno-650").beside if part.name == "operators on the CPU")
    assert left.nbytes == pytest.approx(4 << 20, rel=0.02)


def test_devices_names_the_vulkan_device_or_how_to_get_one(run):
    name = run("devices", "--json").json["accelerator"]
    assert (f"Vulkan: {name}." if name else "mesa-lavapipe") in run("devices").out
