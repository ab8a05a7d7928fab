import pytest

import tensorplan as tp
from micro_models import decoder, small_cnn
from tensorplan.planning.planner import Planner
from tensorplan.runtimes.runtime import Micro
from tensorplan.targets.micro import arrangements


@pytest.fixture
def searches(monkeypatch):
    """The options of each search that is run around the kernels' scratch."""
    seen = []
    monkeypatch.setattr(Micro, "is_installed", lambda: False)
    monkeypatch.setattr(
        arrangements, "Planner", lambda records, options: seen.append(options) or Planner(records, options)
    )
    return seen


def test_one_search_within_the_users_limits_serves_the_verdict_and_every_export(tmp_path, searches):
    problem = tp.load(decoder(tmp_path / "model.tflite"), target="micro", overlap=True, overhead=0)
    comparison = tp.compare(problem, time_limit=30, seed=5, threads=1)
    for name in ("out.tflite", "out.h"):
        assert "rearranged" in tp.export(comparison.plans, tmp_path / name, problem=comparison.problem)[0]
    assert [(each.time_limit, each.seed, each.threads) for each in searches] == [(10, 5, 1)]


def test_exporting_another_plan_keeps_to_the_same_limits(tmp_path, searches):
    problem = tp.load(decoder(tmp_path / "model.tflite"), target="micro", overlap=True, overhead=0)
    comparison = tp.compare(problem, strategies=["runtime"], time_limit=6, seed=7, threads=1)
    tp.export(tp.plan(problem.pools[0].records, "offsets/search"), tmp_path / "out.h", problem=comparison.problem)
    assert [(each.time_limit, each.seed, each.threads) for each in searches] == [(2, 7, 1)]


def test_the_verdict_is_on_the_layout_that_replaces_a_poor_plan(tmp_path, searches):
    problem = tp.load(small_cnn(tmp_path / "model.tflite"), target="micro", overhead=0)
    comparison = tp.compare(problem, strategies=["objects/naive"], budget=7000)
    assert (comparison.total > 7000, comparison.needed, comparison.fits) == (True, comparison.runtime_total, True)


def test_comparing_again_drops_the_notice_of_the_earlier_layout(tmp_path, searches):
    problem = tp.load(small_cnn(tmp_path / "model.tflite"), target="micro", overhead=0)
    first = tp.compare(problem, strategies=["objects/naive"]).problem
    assert ("stock layout" in first.warnings[-1], tp.compare(first).problem.warnings) == (True, problem.warnings)
