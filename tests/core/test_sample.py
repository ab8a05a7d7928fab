"""Real inputs settle open shapes, and sizes that depend on data."""

import numpy as np
import pytest

import tensorplan as tp
from micro_models import Net
from onnx_models import DURATIONS, save
from tensorplan.problem.notices import NextStep

pytestmark = pytest.mark.usefixtures("one_onnxruntime")

LENGTHS = """
main (float[1, n] x, int64[1] length) => (y) <int64 zero = {0}, int64 one = {1}> {
    count = Squeeze(length)
    y = Range(zero, count, one)
}"""


@pytest.fixture
def sample(tmp_path):
    def write(*unnamed, **arrays):
        np.savez(tmp_path / "sample.npz", *unnamed, **arrays)
        return tmp_path / "sample.npz"

    return write


def sizes(problem):
    records = problem.pools[0].records
    return dict(zip(records.names, records.nbytes.tolist(), strict=True))


@pytest.mark.parametrize("target", ["arena", "onnxruntime"])
def test_a_sample_gives_a_verdict_where_there_was_none(tmp_path, sample, target):
    path = save(tmp_path, DURATIONS)
    without = tp.compare(tp.load(path, dim={"n": 3}, target=target), budget=1 << 30)
    assert without.verdict == "unknown"
    assert NextStep("sample") in [notice.next_step for notice in without.problem.notices]
    problem = tp.load(path, sample=sample(durations=[20, 30, 50]), target=target)
    assert sizes(problem)["squared"] == 4096 * 100 * 4
    assert [tp.compare(problem, budget=budget).verdict for budget in (3 << 20, 1 << 30)] == ["does-not-fit", "fits"]
    assert any("for the sample sample.npz" in warning for warning in problem.warnings)


def test_a_sweep_repeats_the_sample(tmp_path, sample):
    found = tp.sweep(save(tmp_path, DURATIONS), "n", range(1, 20), sample=sample([10, 10]), budget=2_000_000, samples=2)
    assert found.largest == 2_000_000 // (2 * 4096 * 10 * 4)


def test_an_input_that_states_the_length_follows_it(tmp_path, sample):
    problem = tp.load(save(tmp_path, LENGTHS), sample=sample(X=np.ones((1, 5)), length=[5]), dim={"n": 9})
    assert sizes(problem)["y"] == 9 * 8
    assert any("'length' was set to the new length" in warning for warning in problem.warnings)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": np.ones((1, 5))}, "no array 'length', but 'x'"),
        ({"x": np.ones(5), "length": [5]}, "has 2 dimensions, not 1"),
        ({"x": np.ones((2, 5)), "length": [5]}, "is fixed at 1"),
        ({"x": np.ones((1, 5)), "length": [4.5]}, "int64 cannot hold"),
        ({"x": np.array([{}]), "length": [5]}, "Python objects, which are never loaded"),
    ],
)
def test_a_sample_that_does_not_suit_is_named(tmp_path, sample, arrays, words):
    with pytest.raises(tp.InputError, match=f"sample.npz: .*{words}"):
        tp.load(save(tmp_path, LENGTHS), sample=sample(**arrays))


def test_another_kind_of_file_is_refused(tmp_path, write):
    with pytest.raises(tp.InputError, match="npz file, or it is damaged"):
        tp.load(save(tmp_path, LENGTHS), sample=write("1,2,3"))


@pytest.mark.usefixtures("one_litert")
@pytest.mark.parametrize("target", ["arena", "litert"])
def test_a_tflite_model_is_planned_at_the_sizes_that_occurred(tmp_path, sample, target):
    net = Net()
    flags = net.value([1000], "serving_default_flags:0", "bool")
    found = net.layer("WHERE", [flags], [1, 1], name="found", dtype="int64")
    path = net.save(tmp_path / "model.tflite", [flags], [found])
    assert tp.compare(tp.load(path, target=target), budget=1 << 30).verdict == "unknown"
    problem = tp.load(path, target=target, sample=sample(flags=np.arange(1000) < 300))
    assert sizes(problem)["found"] == 300 * 8
    assert tp.compare(problem, budget=1 << 30).verdict == "fits"
