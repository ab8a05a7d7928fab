import threading

import pytest

import tensorplan as tp
from limits import BRIEF
from onnx_models import CONVOLUTIONS, save
from tensorplan.runtimes.protocol import Cause, Failure
from tensorplan.runtimes.runtime import Litert
from tensorplan_app.report import sweeps
from tflite_builder import ModelBuilder

TOKENS = "main (float[batch, length] a, float[batch, length] b) => (y) { y = Add(a, b) }"
SIDES = [("x", 2), ("x", -1)]


def test_the_largest_value_is_exact_and_few_are_planned(tmp_path):
    seen, messages = [], []
    result = tp.sweep(
        save(tmp_path, TOKENS),
        "length",
        range(1, 10**6),
        inputs={"a": (2, 1)},
        budget=24 * 12_345 + 23,
        samples=4,
        on_point=seen.append,
        progress=messages.append,
    )
    assert result.largest == 12_345
    assert all(point.total == 24 * point.value and point.fits == (point.value <= 12_345) for point in result.points)
    assert tuple(sorted(seen, key=lambda point: point.value)) == result.points
    assert len(seen) == len(messages) < 30
    assert [each.shape for each in result.problem.inputs] == [(2, 12_345)] * 2


@pytest.mark.parametrize("target", ["arena", "gpu"])
def test_invalid_values_are_stepped_over(tmp_path, target):
    path = save(tmp_path, CONVOLUTIONS)
    at_52 = tp.compare(tp.load(path, inputs={"x": (1, 3, 52, 52)}, target=target), time_limit=BRIEF)
    budget = (at_52.runtime_total or at_52.total) + 2000
    result = tp.sweep(path, SIDES, range(1, 100), inputs={"x": (1, 3, 1, 1)}, budget=budget, samples=3, target=target)
    assert result.largest == 52
    assert next(point for point in result.points if point.value == 52).runtime_total == at_52.runtime_total
    assert "(Concat) is not valid" in result.points[-1].reason


def test_a_fit_below_the_first_valid_sample_is_found(tmp_path):
    path = save(tmp_path, CONVOLUTIONS)
    budget = tp.compare(tp.load(path, inputs={"x": (1, 3, 4, 4)})).total
    assert tp.sweep(path, SIDES, range(1, 200), inputs={"x": (1, 3, 1, 1)}, budget=budget, samples=2).largest == 4


def test_a_few_values_are_all_planned(tmp_path):
    result = tp.sweep(save(tmp_path, CONVOLUTIONS), ["height", "width"], [8, 6, 4], inputs={"x": (1, 3, 1, 1)})
    assert [(point.value, bool(point.reason), point.fits) for point in result.points] == [
        (4, False, None),
        (6, True, None),
        (8, False, None),
    ]
    assert result.largest is None


@pytest.mark.parametrize(("budget", "largest"), [(1, None), (10**9, 9)])
def test_nothing_or_everything_fits(tmp_path, budget, largest):
    path = save(tmp_path, TOKENS)
    assert tp.sweep(path, ["batch", "length"], range(1, 10), budget=budget, samples=2).largest == largest


def test_a_tflite_model_is_swept_by_axis(tmp_path):
    model = ModelBuilder()
    x, y = model.tensor("x", [1, 5]), model.tensor("y", [1, 5])
    model.operator("RELU", [x], [y])
    path = model.save(tmp_path / "model.tflite", [x], [y])
    assert tp.sweep(path, [("x", 0)], range(1, 65), budget=40 * 37, samples=2).largest == 37


@pytest.mark.parametrize(
    ("along", "values", "complaint"),
    [
        ("depth", [1], "no dimension 'depth'"),
        ([("a", 2)], [1], "no dimension"),
        ([("c", 0)], [1], "no input 'c'"),
        (("a", 0), [1], "list of"),
        ("length", [], "values of 1 or more"),
        ("length", [1], "leaves open"),
    ],
)
def test_bad_requests(tmp_path, along, values, complaint):
    with pytest.raises(tp.InputError, match=complaint):
        tp.sweep(save(tmp_path, TOKENS), along, values)


def test_it_can_be_cancelled(tmp_path):
    cancel = threading.Event()
    with pytest.raises(tp.CancelledError):
        tp.sweep(save(tmp_path, TOKENS), ["batch", "length"], [1, 2], cancel=cancel, on_point=lambda _: cancel.set())


@pytest.mark.parametrize(("crashes_at", "largest"), [({6}, None), (set(range(4, 10)), None), ({2, 8}, 5)])
def test_a_crash_never_becomes_the_largest_value(tmp_path, monkeypatch, crashes_at, largest):
    model = ModelBuilder()
    x, y = model.tensor("x", [10]), model.tensor("y", [10])
    model.operator("NEG", [x], [y])
    real = Litert.run

    def run(runtime, request, *others):
        if request.inputs[0].shape[0] in crashes_at:
            return Failure(Cause.CRASHED, "it crashed")
        return real(runtime, request, *others)

    monkeypatch.setattr(Litert, "run", run)
    result = tp.sweep(model.save(tmp_path / "model.tflite", [x], [y]), [("x", 0)], range(1, 10), budget=40)
    assert (result.largest, sweeps.verdict(result)) == (largest, "fits" if largest else "unknown")
    assert {point.value for point in result.points if point.verdict == "unknown"} == crashes_at
    assert ("Could not tell" in sweeps.conclusion(result)) == (largest is None)
