import pickle

import pytest

import tensorplan as tp
from micro_models import branching, small_cnn
from model_files import read_tflite
from tensorplan._support.progress import Monitor
from tensorplan.formats.model_reader import ModelReader
from tensorplan.graph import model


def totals(comparison):
    return comparison.total, comparison.runtime_total, comparison.needed, comparison.problem.warnings


@pytest.mark.parametrize("target", [name for name, target in tp.TARGETS.items() if ".tflite" in target.formats])
def test_problems_and_comparisons_can_be_pickled(tmp_path, target):
    problem = tp.load(small_cnn(tmp_path / "model.tflite", "float32"), target=target)
    comparison = tp.compare(problem)
    assert totals(tp.compare(pickle.loads(pickle.dumps(problem)))) == totals(comparison)
    assert totals(pickle.loads(pickle.dumps(comparison))) == totals(comparison)


def test_a_notice_keeps_its_next_step_apart_from_its_message(tmp_path):
    problem = pickle.loads(pickle.dumps(tp.load(branching(tmp_path / "model.tflite"), target="micro")))
    tp.export(tp.plan(problem.pools[0].records, "offsets/skyline"), tmp_path / "plan.json", problem=problem)
    (notice,) = pickle.loads(pickle.dumps(tp.load(tmp_path / "plan.json"))).notices
    assert notice.endswith("give an overhead (--overhead).")
    assert (notice.message.endswith("give an overhead."), notice.next_step.option) == (True, "overhead")


@pytest.mark.parametrize("build", [small_cnn, branching])
@pytest.mark.parametrize("target", [name for name, target in tp.TARGETS.items() if ".tflite" in target.formats])
def test_records_and_tasks_lead_back_to_the_models_tensors_and_operators(tmp_path, target, build):
    problem = tp.load(build(tmp_path / "model.tflite"), target=target, whole_graph=target == "gpu")
    named = [
        (pool.records.name(n), each.id) for pool in problem.pools for n, each in enumerate(pool.tensors) if each.id
    ]
    assert named
    assert all(problem._model.tensor(tensor).name in name for name, tensor in named)
    assert any(problem._task_operators)
    for name, operators in zip(problem.task_names, problem._task_operators, strict=True):
        assert all(problem._model.operator(each).kind in name for each in operators)


def test_a_model_needs_no_file(tmp_path):
    content = small_cnn(tmp_path / "model.tflite").read_bytes()
    with ModelReader(tmp_path / "absent.tflite", content=content) as reader:
        resized = reader.model_at({"image": (1, 16, 16, 3)}, Monitor())
    assert (resized.content, len(resized.graph.main.operators)) == (content, 8)


def test_the_export_is_of_the_bytes_that_were_planned(tmp_path):
    source = small_cnn(tmp_path / "model.tflite")
    comparison = tp.compare(tp.load(source, target="micro"))
    branching(source)
    tp.export(comparison.plans, tmp_path / "out.tflite", problem=comparison.problem)
    assert read_tflite(tmp_path / "out.tflite").main.tensors[0].name == "image"


def test_a_mapped_file_that_has_changed_is_not_exported(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "_MOST_BYTES_COPIED", 0)
    source = small_cnn(tmp_path / "model.tflite")
    comparison = pickle.loads(pickle.dumps(tp.compare(tp.load(source, target="micro", overhead=0))))
    source.write_bytes(source.read_bytes() + bytes(16))
    with pytest.raises(tp.InputError, match="has changed since it was opened"):
        tp.export(comparison.plans, tmp_path / "out.tflite", problem=comparison.problem)


def test_the_outline_ties_operators_to_tasks_and_tells_weights_apart(tmp_path):
    outline = tp.load(small_cnn(tmp_path / "model.tflite")).outline
    first, second, *_ = outline.operators(outline.entry)
    assert (first.kind, outline.operators_at(second.task)) == ("CONV_2D", (second.id,))
    assert [operand.is_weight for operand in first.inputs] == [False, True, True]
    assert first.inputs[0] == outline.inputs(outline.entry)[0]
    assert (first.outputs[0].shape, first.outputs[0]) == ((1, 16, 16, 8), second.inputs[0])
