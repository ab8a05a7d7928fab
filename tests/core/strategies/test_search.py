"""How the searches behave: budgets, reports, time, and what they start from."""

import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from threading import Event

import numpy as np
import pytest

import tensorplan as tp
from generators import from_rows, many_records, small_offsets_problem, tiled
from shared_data import SHARED
from tensorplan._support.progress import Monitor
from tensorplan.planning.planner import Planner
from tensorplan.strategies import clock
from tensorplan.strategies.options import SearchOptions
from tensorplan.strategies.search import offsets
from tensorplan.strategies.search.objects.annealing import Annealing
from tensorplan.strategies.search.objects.boxes import Boxes
from tensorplan.strategies.search.offsets import elastic
from tensorplan.strategies.search.offsets.elastic import ElasticSearch
from tensorplan.strategies.search.offsets.neighbourhood import NeighbourhoodSearch
from tensorplan.strategies.search.offsets.reranking import Reranking
from tensorplan.strategies.search.portfolio import Incumbent
from tensorplan.strategies.skyline import Passes
from tensorplan.strategies.table import STRATEGIES

SEARCHES = ["offsets/search", "objects/search"]
# The two large records never meet, but the small ones between them leave them no common object.
CHAIN = from_rows([(10, 0, 1), (3, 1, 2), (3, 2, 3), (10, 3, 4)])
# Whichever is beneath, the other starts at a multiple of its own alignment.
MISFITS = from_rows([(5, 0, 0), (5, 0, 0)], alignment=[3, 4])
# The heuristics miss its optimum, which the search soon proves.
PUZZLE = tiled(1, tasks=40, height=60).records
# Nothing settles this one.
ENDLESS = many_records(1500, seed=1, longest=600)


def search(records, name, *, time_limit=60, threads=None, cancel=None, share=1, **settings):
    options = SearchOptions(time_limit, 0, threads, Monitor(cancel=cancel), **settings)
    return Planner(records, options).run(name, share=share).plan


@pytest.fixture
def ticking_clock(monkeypatch):
    """Every look at the clock takes 10 ms, and nothing else takes any time."""

    class Time:
        now = 0.0

        def perf_counter(self):
            self.now += 0.01
            return self.now

    monkeypatch.setattr(clock, "time", Time())
    monkeypatch.setattr(clock, "warm_up_seconds", lambda: 0)


@pytest.mark.parametrize(
    ("name", "records", "simple_bound", "optimum"),
    [("objects/search", CHAIN, 13, 16), ("offsets/search", MISFITS, 10, 11)],
)
def test_a_proof_raises_the_bound_and_answers_a_budget(name, records, simple_bound, optimum):
    assert tp.plan(records, name.replace("search", "greedy-by-size")).lower_bound == simple_bound
    plan = tp.plan(records, name)
    assert (plan.strategy, plan.total, plan.optimal) == (name, optimum, True)
    assert search(records, name, budget=optimum).total == optimum
    assert search(records, name, budget=optimum - 1).lower_bound == optimum


def test_a_search_stops_once_the_budget_is_met_with_the_same_total_every_time():
    totals = []
    search(PUZZLE, "offsets/search", on_improvement=lambda plan, _: totals.append(plan.total))
    budget = totals[0] - 1
    plans = [search(PUZZLE, "offsets/search", budget=budget, threads=threads) for threads in (1, 2, 2, 3)]
    assert plans[0].total <= budget
    assert all((plan.offsets == plans[0].offsets).all() for plan in plans)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_budget_out_of_time_is_neither_met_nor_refuted(name):
    budget = tp.plan(ENDLESS, name, time_limit=0).lower_bound
    plan = search(ENDLESS, name, budget=budget, time_limit=0.1)
    assert plan.lower_bound <= budget < plan.total


def test_each_report_is_valid_and_better_than_the_one_before():
    heard = []
    final = search(PUZZLE, "offsets/search", on_improvement=lambda plan, seconds: heard.append((plan, seconds)))
    assert len(heard) > 1
    assert heard[-1][0] is final
    assert all(plan.strategy == "offsets/search" and not tp.check(plan) for plan, _ in heard)
    for (before, earlier), (after, later) in pairwise(heard):
        assert 0 <= after.total - after.lower_bound < before.total - before.lower_bound
        assert earlier < later


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_can_be_cancelled(name):
    cancel = Event()
    with pytest.raises(tp.CancelledError):
        search(ENDLESS, name, cancel=cancel, on_improvement=lambda *_: cancel.set())


@pytest.mark.parametrize(("time_limit", "share", "seconds"), [(None, 0.1, 0.3), (4, 0.5, 2)])
@pytest.mark.usefixtures("ticking_clock")
def test_a_search_takes_its_share_of_the_limit_or_of_the_default(time_limit, share, seconds):
    options = SearchOptions(time_limit, 0, None, Monitor())
    Planner(ENDLESS, options).run("offsets/search", share=share)
    assert options.clock.now() == pytest.approx(seconds, abs=0.1)
    assert options.clock.has_cut == (time_limit is not None)


@pytest.mark.usefixtures("ticking_clock")
def test_a_stock_strategy_can_be_held_to_a_share_so_that_time_is_left_to_search():
    options = SearchOptions(1, 0, None, Monitor())
    with pytest.raises(tp.TimeLimitError):
        Planner(many_records(20_000), options).run("offsets/greedy-by-size", share=0.02)
    assert options.seconds_left > 0.9


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_is_never_worse_than_a_strategy_that_finished(name):
    planner = Planner(many_records(300, seed=3, longest=100), SearchOptions(None, 0, None, Monitor()))
    others = [each for each in STRATEGIES if each not in SEARCHES and (name == "offsets/search" or "objects/" in each)]
    totals = [planner.run(each).plan.total for each in others]
    assert planner.run(name, share=0).plan.total == min(totals)


@pytest.mark.parametrize(("name", "records"), [("offsets/search", PUZZLE), ("objects/search", CHAIN)])
def test_a_search_goes_on_from_an_earlier_plan_and_its_bound(name, records):
    proven = search(records, name)
    assert not search(records, name, time_limit=0).optimal
    again = search(replace(records), name, time_limit=0, earlier=[proven])
    assert (again.total, again.optimal) == (proven.total, True)
    with pytest.raises(tp.InputError, match="other records"):
        search(replace(records, alignment=1024), name, earlier=[proven])


def test_an_invalid_earlier_plan_is_passed_over():
    assert search(MISFITS, "offsets/search", earlier=[tp.OffsetPlan(MISFITS, [0, 0])]).total == 11


def test_a_texture_grows_to_cover_its_tenants_but_only_within_the_limit():
    records = from_rows([([4, 3], 0, 0), ([3, 4], 1, 1)])
    assert search(records, "objects/search", largest_allocation=256).object_sizes.tolist() == [[4, 4]]
    for limit in (255, 1):
        held_back = search(records, "objects/search", largest_allocation=limit)
        assert (held_back.total, held_back.optimal) == (2 * 192, True)


def test_extents_whose_cover_passes_64_bits_stay_apart():
    records = from_rows([([2**40, 1], 0, 0), ([1, 2**40], 1, 1)])
    assert search(records, "objects/search").total == 2 * 16 * 2**40


def test_no_proof_rests_on_overlaps_left_unused():
    records = from_rows([(8, 0, 1), (8, 1, 2)], overlaps=[(1, 0, 2)])
    overlapping = tp.OffsetPlan(records, [2, 0])
    assert not tp.check(overlapping)
    assert search(records, "offsets/search", time_limit=0.2).lower_bound <= overlapping.total


def test_pins_that_overlap_by_permission_are_kept():
    rows = [(8, 0, 1), (8, 1, 2), (3, 1, 1), (2, 2, 2)]
    records = from_rows(rows, overlaps=[(1, 0, 2)], pinned=[4, 2, -1, -1])
    assert search(records, "offsets/search", time_limit=0.2).offsets[:2].tolist() == [4, 2]


@pytest.mark.parametrize("name", SEARCHES)
def test_dependents_are_refused(name):
    with pytest.raises(tp.UnsupportedStrategyError, match="dependents"):
        tp.plan(replace(CHAIN, dependents=[[1], [2], [3], []]), name)


def improve(solver, plan, turns):
    incumbent = Incumbent(plan, plan.lower_bound)
    for _ in range(turns):
        incumbent = solver(incumbent).incumbent if incumbent.plan.total > incumbent.bound else incumbent
        assert not tp.check(incumbent.plan)
    return incumbent.plan.total


@pytest.mark.parametrize("seed", range(12))
def test_parts_dives_and_reranking_each_improve_a_plan_and_keep_its_constraints(seed):
    known, random = tiled(seed, tasks=40, height=60), np.random.default_rng(seed)
    records, start = known.records, tp.plan(known.records, "offsets/greedy-by-size")
    assert improve(NeighbourhoodSearch(records, random), start, turns=5) < start.total
    assert improve(ElasticSearch(records, random), start, turns=5) < start.total
    assert improve(Reranking(lambda: Passes(records), lambda: True, random), start, turns=1) <= start.total


def test_a_dive_gives_valid_plans_and_claims_no_proof(monkeypatch):
    monkeypatch.setattr(elastic, "STEPS_PER_TURN", 1000)  # so that most dives are paused and resumed
    improved = 0
    for seed in range(200):
        records = small_offsets_problem(seed)
        start = tp.plan(records, "offsets/greedy-by-size")
        if start.optimal:
            continue
        solver, incumbent = ElasticSearch(records, np.random.default_rng(seed)), Incumbent(start, start.lower_bound)
        for _ in range(10):
            incumbent = solver(incumbent).incumbent if incumbent.plan.total > incumbent.bound else incumbent
        assert not tp.check(incumbent.plan)
        assert incumbent.bound == start.lower_bound
        improved += incumbent.plan.total < start.total
    assert improved > 20


@pytest.mark.parametrize("sides", [(), (2,), (3,)])
def test_annealing_improves_a_plan_and_keeps_to_the_limit(sides):
    random = np.random.default_rng(0)
    records = replace(many_records(200, longest=30), sizes=random.integers(1, 100, (200, *sides)))
    start, limit = tp.plan(records, "objects/equality"), int(records.nbytes.max())
    annealing, incumbent = Annealing(Boxes.of(records, limit), random), Incumbent(start, 0)
    for _ in range(5):
        incumbent = annealing(incumbent).incumbent
    assert not tp.check(incumbent.plan)
    assert incumbent.plan.total < start.total
    assert incumbent.plan.object_bytes.max() <= limit


def test_a_problem_too_large_for_exact_search_still_improves(monkeypatch):
    monkeypatch.setattr(offsets, "_MOST_RECORDS_FOR_EXACT", 0)
    budget = search(ENDLESS, "offsets/search", budget=2**40).total - 1
    assert search(ENDLESS, "offsets/search", budget=budget).total <= budget


def test_no_search_kernel_is_loaded_when_a_heuristic_meets_the_bound():
    program = """
import tensorplan as tp
from tensorplan._support.jit import Mode, running
from tensorplan.strategies.search.objects.swaps import swap
from tensorplan.strategies.search.offsets.backjumping import backjumping_search
with running(Mode.COMPILED):
    plans = [tp.plan(tp.Records([3, 2], [0, 1], [1, 2]), name) for name in ("offsets/search", "objects/search")]
print([plan.optimal for plan in plans], backjumping_search.is_loaded or swap.is_loaded)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[True, True] False"


@pytest.mark.shared
@pytest.mark.parametrize("name", "ABCEFGHIK")
def test_minimalloc_files_are_solved(name):
    records = tp.load(SHARED / f"records/minimalloc/{name}.1048576.csv").pools[0].records
    plan = tp.plan(records, "offsets/search", time_limit=60)
    assert (plan.total, plan.optimal) == (1_039_360 if name == "C" else 1_048_576, True)


@pytest.mark.shared
@pytest.mark.parametrize(("model", "optimum"), [("mlperf_vww_int8", 64_512), ("blazeface_full_sparse", 4_049_408)])
def test_shared_objects_of_models_equal_the_optimum_from_cp_sat(model, optimum):
    plan = tp.plan(tp.load(SHARED / f"corpus/tflite/{model}.tflite").pools[0].records, "objects/search", time_limit=60)
    assert (plan.total, plan.optimal) == (optimum, True)
