"""The `litert` and `xnnpack` targets count what the interpreter really allocates, and measure it for a verdict."""

import shutil

import ai_edge_litert
import numpy as np
import psutil
import pytest
from ai_edge_litert import schema_py_generated as schema

import counting_malloc
import tensorplan as tp
from micro_models import Net, small_cnn
from shared_data import SHARED
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.xnnpack.support import delegated_operators

needs_glibc = pytest.mark.skipif(not Litert.can_measure(), reason="needs Linux")
STOCK, MIB = ["runtime"], 1 << 20


def parts(comparison):
    return {each.name: each.nbytes for each in comparison.parts}


@pytest.fixture
def wide_window(tmp_path):
    """Its tensors take 0.1 MiB, and its patches 4,096 × 256 floats."""
    net = Net()
    x = net.value([1, 1, 4096, 1], "audio")
    return net.save(tmp_path / "model.tflite", [x], [net.windowed("CONV_2D", x, window=(1, 256), depth=4)])


def test_im2col_is_on_the_timeline_and_a_part_of_its_own(wide_window):
    comparison = tp.compare(tp.load(wide_window, target="litert"), strategies=STOCK)
    assert parts(comparison)["kernel temporaries"] == 4 * MIB
    assert (comparison.peak.operator, "im2col" in comparison.peak.tensors[0].name) == ("CONV_2D", True)
    assert sum(parts(comparison).values()) == comparison.needed == comparison.needed_as_is


def test_xnnpack_keeps_a_pointer_for_every_tap(wide_window):
    comparison = tp.compare(tp.load(wide_window, target="xnnpack"), strategies=STOCK)
    assert parts(comparison)["indirection buffers"] == 8 * MIB


@needs_glibc
@pytest.mark.parametrize(("target", "mebibytes"), [("litert", 4), ("xnnpack", 8)])
def test_a_verdict_is_measured(wide_window, target, mebibytes):
    problem = tp.load(wide_window, target=target)
    judged = tp.compare(problem, strategies=STOCK, budget=MIB)
    assert (judged.verdict, judged.parts[-1].certainty) == ("does-not-fit", "measured on this host")
    assert judged.needed == sum(parts(judged).values()) == pytest.approx(mebibytes * MIB, abs=MIB)


def test_a_model_too_large_for_this_machine_is_estimated_and_a_close_budget_is_left_open(wide_window, monkeypatch):
    scarce = psutil.virtual_memory()._replace(available=MIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: scarce)
    problem = tp.load(wide_window, target="xnnpack")
    results = [tp.compare(problem, strategies=STOCK, budget=size * MIB) for size in (2, 8, 16)]
    assert [each.verdict for each in results] == ["does-not-fit", "unknown", "fits"]
    assert "could only be estimated" in results[1].problems[0]


@needs_glibc
@pytest.mark.parametrize("target", ["litert", "xnnpack"])
def test_a_model_that_litert_refuses_cannot_run(tmp_path, target):
    net = Net()
    x, y = net.value([1, 3]), net.value([1, 4])
    path = net.save(tmp_path / "model.tflite", [x, y], [net.layer("ADD", [x, y], options=schema.AddOptionsT())])
    judged = tp.compare(tp.load(path, target=target), strategies=STOCK, budget=MIB)
    assert (judged.verdict, "broadcastable" in judged.problems[0]) == ("cannot-run", True)


def test_xnnpack_fuses_what_it_can_into_one_workspace(tmp_path):
    problem = tp.load(small_cnn(tmp_path / "model.tflite"), target="xnnpack")
    workspace, arena = problem.pools
    assert (workspace.name, len(arena.records)) == ("workspace", 2)  # the interpreter holds the input and the output
    assert len(workspace.records) < len(problem.task_names) - 2


@pytest.mark.shared
@pytest.mark.parametrize(
    ("model", "built_in", "xnnpack"),
    [
        ("cases/fit/mobilenet_v2_int8.tflite", 3.1, 7.3),
        ("corpus/tflite/deeplabv3_mnv2_dm05_uint8.tflite", 10.3, 30.1),
        ("corpus/tflite/blazeface_full_sparse.tflite", 5.9, 9.9),
    ],
)
def test_the_estimates_are_near_the_recorded_growth(model, built_in, xnnpack):
    for target, real in (("litert", built_in), ("xnnpack", xnnpack)):
        estimate = tp.compare(tp.load(SHARED / model, target=target), strategies=STOCK).needed_as_is
        assert estimate / MIB == pytest.approx(real, rel=0.15), target


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("the reference needs a C compiler")
    return counting_malloc.build(tmp_path_factory.mktemp("counter"))


def _large_filter(net, x):
    """Eigen packs it during every run."""
    return net.windowed("CONV_2D", x, (1, 1), depth=1024)


def _half_weights(net, x):
    """XNNPACK expands them while loading, and frees that copy once it is packed."""
    stored = net.constant("w", np.ones((512, 1, 1, 1024), np.float16))
    inputs = [x, net.layer("DEQUANTIZE", [stored]), net.constant("b", np.zeros(512, "f"))]
    return net.layer("CONV_2D", inputs, [1, 2, 2, 512], schema.Conv2DOptionsT(strideH=1, strideW=1))


@needs_glibc
@pytest.mark.parametrize(("target", "layer"), [("litert", _large_filter), ("xnnpack", _half_weights)])
def test_the_need_is_the_heaps_highest_point(tmp_path, counter, target, layer):
    net = Net()
    x = net.value([1, 2, 2, 1024])
    path = net.save(tmp_path / "model.tflite", [x], [layer(net, x)])
    problem, peak = tp.load(path, target=target), counting_malloc.true_peak(counter, path, target)
    judged = tp.compare(problem, strategies=STOCK, budget=int(0.9 * peak))
    assert (judged.verdict, judged.needed) == ("does-not-fit", pytest.approx(peak, rel=0.03))
    assert parts(judged)["buffers that are freed again"] > 0.3 * peak
    assert judged.problem.basis.startswith(f"LiteRT {ai_edge_litert.__version__} on ")
    least, most = tp.compare(problem, strategies=STOCK).deployment.needed_range
    assert least <= peak <= most


@pytest.mark.parametrize(("dilation", "verdict"), [(1, "fits"), (2, "cannot-run")])
def test_a_phone_does_without_an_im2col_buffer_of_a_gibibyte(tmp_path, dilation, verdict):
    net = Net()
    x = net.value([1, 512, 512, 16])
    path = net.save(tmp_path / "model.tflite", [x], [net.windowed("CONV_2D", x, (8, 8), dilation=(dilation, 1))])
    judged = tp.compare(tp.load(path, target="litert"), strategies=STOCK, budget=24 * MIB)
    assert judged.verdict == verdict
    assert "im2col buffer of 1.00 GiB" in " ".join((*judged.problems, *judged.problem.warnings))


@needs_glibc
@pytest.mark.parametrize("target", ["litert", "xnnpack"])
def test_running_out_of_memory_here_is_no_refusal(tmp_path, monkeypatch, target):
    net = Net()
    x = net.value([1, 1, 65536, 1])
    path = net.save(tmp_path / "model.tflite", [x], [net.windowed("CONV_2D", x, window=(1, 256), depth=4)])
    monkeypatch.setattr("tensorplan.runtimes.runtime.free_bytes", lambda: MIB)
    judged = tp.compare(tp.load(path, target=target), strategies=STOCK, budget=512 * MIB)
    assert (judged.verdict, "are estimates" in judged.problems[0]) == ("unknown", True)


def test_xnnpack_packs_shared_weights_for_each_operator_and_joins_at_most_five(tmp_path):
    net = Net()
    x, weights = net.value([4, 512]), net.constant("w", np.ones((512, 512), "f"))
    products = [net.layer("FULLY_CONNECTED", [x, weights], options=schema.FullyConnectedOptionsT()) for _ in range(6)]
    y = net.layer("CONCATENATION", products, [24, 512], schema.ConcatenationOptionsT())
    problem = tp.load(net.save(tmp_path / "model.tflite", [x], [y]), target="xnnpack")
    estimate, measured = (tp.compare(problem, strategies=STOCK, budget=budget) for budget in (None, 1 << 30))
    assert estimate.needed == pytest.approx(measured.needed, rel=0.05)
    assert measured.needed > 6 * 512 * 512 * 4
    assert "packed weights" in [part.name for part in measured.parts]
    assert delegated_operators(problem._model.graph.main) == set(range(6))


@pytest.mark.shared
def test_the_packed_weights_of_another_signature_are_called_that():
    result = tp.compare(tp.load(SHARED / "corpus/tflite/toy_llm_kv_cache.tflite", target="xnnpack"), budget=1 << 30)
    parts = {part.name: part.nbytes for part in result.parts}
    assert parts["packed weights"] > 1_400_000 > 300_000 > parts.get("runtime structures and work buffers", 0)
