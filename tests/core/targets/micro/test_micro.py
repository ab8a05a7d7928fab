import sys
import threading
from dataclasses import replace

import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from micro_models import Net, branching, needs_runtime, real_head, small_cnn
from model_files import read_tflite
from shared_data import SHARED, read_json
from tensorplan._support import child
from tensorplan.graph import Dialect
from tensorplan.runtimes.runtime import Micro
from tensorplan.targets import find_target
from tensorplan.targets.base import TargetOptions, backend_of
from tensorplan.targets.micro import host_runtime

STOCK = ["runtime"]


def counted(problem):
    return {other.name: (other.nbytes, other.certainty) for other in problem.beside if other.held}


def chain(path, offsets=None, **entry):
    """Three tensors of 64 bytes."""
    net = Net()
    x = net.value([16], "x")
    y = net.layer("SOFTMAX", [net.layer("RELU", [x], name="a")], options=schema.SoftmaxOptionsT(beta=1), name="y")
    if offsets is not None:
        net.carry(offsets, **entry)
    return net.save(path, [x], [y])


@needs_runtime
@pytest.mark.parametrize("build", [small_cnn, branching])
@pytest.mark.parametrize("overlap", [False, True])
def test_the_stock_total_is_the_real_head(tmp_path, capfd, build, overlap):
    path = build(tmp_path / "model.tflite")
    comparison = tp.compare(tp.load(path, target="micro", overlap=overlap, overhead=0), strategies=STOCK)
    assert comparison.runtime_total == real_head(path.read_bytes(), capfd)
    assert comparison.pools[0].runtime.strategy == "offsets/micro"


@pytest.mark.shared
def test_the_stock_head_and_tail_are_the_real_ones():
    checked = 0
    for name, truth in read_json("corpus/truth.json")["models"].items():
        if "head_bytes" in (real := truth.get("tflite_micro", {})):
            comparison = tp.compare(tp.load(SHARED / "corpus" / name, target="micro"), strategies=STOCK)
            found = comparison.runtime_total, counted(comparison.problem)["persistent tail"][0], comparison.verdict
            assert found == (real["head_bytes"], real["tail_bytes"], None), name
            checked += 1
    assert checked > 10


def test_called_subgraphs_share_the_clock(tmp_path):
    problem = tp.load(branching(tmp_path / "model.tflite"), target="micro")
    records = problem.pools[0].records
    spans = dict(zip(records.names, zip(records.first, records.last, strict=True), strict=True))
    assert problem.task_names[:5] == ("unused tensors", "inputs", "RELU", "IF", "inputs of then")
    assert [spans[name] for name in ("unused", "x", "t3", "then#1/x", "else#2/x")] == [
        (0, 0),
        (1, 2),
        (2, 10),
        (4, 5),
        (7, 8),
    ]


@pytest.mark.parametrize("target", ["micro", "litert"])
def test_another_entry_and_another_format(tmp_path, target):
    graph = read_tflite(branching(tmp_path / "model.tflite"))
    lower = backend_of(find_target(target)).lower
    (pool,) = lower(replace(graph, entry=2), TargetOptions()).pools
    assert sum(each.use == "tensor" for each in pool.tensors) == 3
    foreign = lower(replace(graph, dialect=Dialect.ONNX), TargetOptions(values={"overlap": True}))
    assert any("This is an estimate" in warning for warning in foreign.warnings)
    assert not len(foreign.pools[0].records.overlaps)


def test_the_verdict_judges_the_best_plan_with_the_users_overhead(tmp_path):
    net = Net("int8")
    x = y = net.value([1, 4, 4, 3])
    for depth in (2, 2, 3, 1):  # largest first leaves a gap that is too small
        y = net.windowed("CONV_2D", y, depth=depth)
    problem = tp.load(net.save(tmp_path / "model.tflite", [x], [y]), target="micro", overhead=1000)
    fitting, tight = (tp.compare(problem, budget=budget) for budget in (1080, 1079))
    assert (fitting.total, fitting.runtime_total, fitting.fits, tight.fits) == (80, 112, True, False)
    assert "It needs 1,080 bytes, 1 over the budget." in tight.problems[0]


@needs_runtime
def test_the_measured_arena_is_the_least_that_starts(tmp_path):
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    path = chain(tmp_path / "model.tflite")
    comparison = tp.compare(tp.load(path, target="micro"), strategies=STOCK, budget=10**6)
    parts = counted(comparison.problem)
    assert parts["persistent tail"][1] == parts["start-up room"][1] == "measured on this host"
    arena = comparison.total + sum(nbytes for nbytes, _ in parts.values())
    Interpreter.from_file(path, arena_size=arena)
    with pytest.raises(RuntimeError):
        Interpreter.from_file(path, arena_size=arena - 16)


@pytest.mark.parametrize(
    ("program", "cause"),
    [("import os; os._exit(9)", "crashed (exit status 9)"), ("import time; time.sleep(60)", "silent for 0.5 s")],
)
def test_a_failing_runtime_leaves_the_calculation(tmp_path, monkeypatch, program, cause):
    monkeypatch.setattr(Micro, "is_installed", lambda: True)
    monkeypatch.setattr(child, "PYTHON_MODULE", [sys.executable, "-S", "-c", program])
    monkeypatch.setattr(host_runtime, "_TIMEOUT", 0.5 if "sleep" in program else 30)
    problem = tp.load(chain(tmp_path / "model.tflite"), target="micro")
    judged = tp.compare(problem, strategies=STOCK, budget=10**6).problem
    assert cause in judged.warnings[-1]
    assert counted(judged)["persistent tail"][1] == "exact"
    cancel = threading.Event()
    with pytest.raises(tp.CancelledError):
        tp.compare(problem, strategies=STOCK, budget=10**6, cancel=cancel, progress=lambda _: cancel.set())


@pytest.mark.parametrize(
    ("offsets", "entry", "complaint"),
    [
        ([0, 64], {}, "for 2 tensors, but the model has 3"),
        ([0, 64], {"count": 3}, "cut short: it has 20 bytes, and 3 tensors take 24"),
        ([0, 64, -16], {}, "outside the arena"),
    ],
)
def test_an_unreadable_plan_is_a_fault(tmp_path, offsets, entry, complaint):
    problem = tp.load(chain(tmp_path / "model.tflite", offsets, **entry), target="micro")
    assert not problem.given
    assert complaint in problem.faults[0]


@pytest.mark.parametrize(
    ("offsets", "complaints", "overlaps"),
    [
        ([0, 64, 0], [], 0),
        ([-1, 16, -1], [], 0),
        ([16, 0, 64], [], 1),
        ([0, 72, 0], ["'a' is at offset 72, which is not a multiple of 16."], 0),
        ([0, 16, 80], ["'x' and 'a' are both alive in task 1 and share 48 bytes at offset 16."], 0),
        ([0, 0, 0], ["'a' and 'y' are both alive in task 2 and share 64 bytes at offset 0."], 0),
    ],
)
def test_permitted_overlap_is_told_from_corruption(tmp_path, offsets, complaints, overlaps):
    problem = tp.load(chain(tmp_path / "model.tflite", offsets), target="micro", overhead=0)
    assert [fault.message for fault in tp.check(problem.given["arena"])] == complaints
    assert len(problem.pools[0].records.overlaps) == overlaps  # a corrupt plan does not turn overlap on
    assert problem.pools[0].records.pinned.tolist() == (offsets if -1 in offsets else [-1] * 3)
    *_, given = tp.compare(problem, strategies=["offsets/micro", "offsets/given"]).pools[0].outcomes
    assert given.status == ("unsafe" if complaints else "ok")
