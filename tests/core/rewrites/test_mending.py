"""Operators that a GPU does not run get equal forms. Writing a model compares its values in LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from gpu_blockers import BLOCKERS, MISREAD, high_rank_chain
from gpu_models import Net, noise
from tensorplan._support.progress import Monitor
from tensorplan.fitting.delegating import onto_the_gpu
from tensorplan.runtimes.feeds import Feed
from tensorplan.runtimes.protocol import Run
from tensorplan.runtimes.runtime import Litert

ROOMY = 1 << 30


@pytest.fixture(scope="module")
def outputs(litert):
    def of(model):
        options = {"kernels": Litert.BUILT_IN}
        run = Run.of(model.content, model.graph, with_outputs=True, feeds=(Feed(-1, 1),), options=options)
        return litert.run(run, Monitor()).outputs[0]

    return of


def assert_wholly_delegated_and_equal(path, target, outputs, tolerance=1e-5):
    result = tp.fit(path, target=target, device="adreno-650", budget=ROOMY)
    after = result.after.problem
    assert ({step.kind for step in result.steps}, result.verdict) == ({"cure"}, "fits")
    assert (after.delegation.on_cpu, [notice for notice in after.warnings if "wrong" in notice]) == ((), [])
    for old, new in zip(outputs(result.before.problem._model), outputs(after._model), strict=True):
        np.testing.assert_allclose(new, old, atol=tolerance, strict=True)
    return result


@pytest.mark.parametrize(
    ("name", "target"), [(name, target) for name, (targets, _) in BLOCKERS.items() for target in targets.split()]
)
def test_a_blocking_operator_gets_an_equal_form(tmp_path, outputs, name, target):
    path = BLOCKERS[name][1](tmp_path).write()
    assert any(own.is_blocking for own in tp.load(path, target=target).delegation.on_cpu)
    assert_wholly_delegated_and_equal(path, target, outputs, 0.1 if "4-bit" in name else 1e-5)


@pytest.mark.parametrize("name", MISREAD)
def test_what_compiled_model_misreads_is_named_and_mended(tmp_path, outputs, name):
    path = MISREAD[name](tmp_path).write()
    assert any("gives wrong values" in notice for notice in tp.load(path, target="litert-gpu").warnings)
    assert_wholly_delegated_and_equal(path, "litert-gpu", outputs)


@pytest.mark.parametrize("seed", range(12))
def test_random_chains_of_high_rank(tmp_path, outputs, seed):
    path = high_rank_chain(tmp_path, np.random.default_rng(seed)).write()
    assert_wholly_delegated_and_equal(path, ("gpu", "litert-gpu")[seed % 2], outputs)


def test_a_mask_that_hides_nothing_is_not_stored(tmp_path):
    net = Net(tmp_path, x=[2, 256, 256])
    net.op("BROADCAST_TO", [np.zeros((1, 256, 1), np.float32), [1, 256, 256]], "mask", shape=[1, 256, 256])
    path = net.op("ADD", ["x", "mask"], "y", schema.AddOptionsT()).write()
    result = tp.fit(path, tmp_path / "out.tflite", device="adreno-650", budget=ROOMY)
    assert (result.after.problem.delegation.on_cpu, result.file_bytes < 4096) == ((), True)
    assert result.checked.startswith("LiteRT")


def test_a_model_is_not_mended_out_of_its_budget(tmp_path):
    """The CPU keeps 8-bit weights as they are, and the GPU holds them as floats."""
    net = Net(tmp_path, x=[1, 4, 512])
    scale = schema.QuantizationParametersT(scale=[0.01], zeroPoint=[0])
    net.index["w"] = net.constant("w", np.ones((512, 512), np.int8), quantization=scale)
    net.op("ABS", ["x"], "a").op("NEG", ["a"], "b").op("ADD", ["b", noise(4, 512)], "c", schema.AddOptionsT())
    path = net.op("FULLY_CONNECTED", ["c", "w", None], "y", schema.FullyConnectedOptionsT(), [4, 512]).write()
    result = tp.fit(path, device="adreno-650", budget=600_000)
    assert (result.steps, result.verdict) == ((), "fits")
    assert result.notices == ("More of the model could run on the GPU, but then it would not fit.",)


def test_nothing_changes_where_no_more_would_reach_the_gpu(tmp_path):
    path = Net(tmp_path, x=[1, 8]).op("ABS", ["x"], "a").op("L2_NORMALIZATION", ["a"], "y").write()
    trials = tp.fit(path, device="adreno-650", budget=ROOMY)._trials
    assert onto_the_gpu(trials.untouched, trials) is trials.untouched
