"""No "optimal" and no "cannot fit" may be wrong. TENSORPLAN_PROOF_CASES=100000 makes a long run of this."""

import os

import numpy as np
import pytest

import tensorplan as tp
from generators import least_block, least_objects, small_objects_problem, small_offsets_problem, tiled
from tensorplan._support.jit import Mode, running
from tensorplan.problem.bounds import objects_bound, offsets_bound
from tensorplan.strategies.search.objects.boxes import Boxes
from tensorplan.strategies.search.objects.growth import Growth
from tensorplan.strategies.search.offsets import exact, restarts
from tensorplan.strategies.search.offsets.exact import ExactSearch, WholeSearch
from tensorplan.strategies.search.portfolio import Incumbent

CASES = int(os.environ.get("TENSORPLAN_PROOF_CASES", "2000"))
_MOST_TURNS = 20


@pytest.fixture(autouse=True)
def compiled():
    """Long searches run as machine code. test_interpreted.py holds plain Python to the same results."""
    with running(Mode.COMPILED):
        yield


def answer(solver, incumbent, turns):
    """The first news from one lane, if it has any soon, with no heuristic to hide its faults."""
    for _ in range(turns):
        if (news := solver(incumbent).incumbent) is not incumbent:
            return news
    return incumbent


def ask_capacity(records, capacity, seed, turns=_MOST_TURNS):
    incumbent = Incumbent(tp.OffsetPlan(records, np.full(len(records), 2**40)), 0)
    random = np.random.default_rng(seed)
    return answer(ExactSearch(WholeSearch(records, random), lambda *_: capacity, random), incumbent, turns)


def test_the_dives_fit_the_optimum_and_refute_a_byte_less():
    beyond_the_bound = 0
    for seed in range(CASES):
        records = small_offsets_problem(seed)
        optimum = least_block(records)
        if records.nbytes.any() and optimum > records.pinned.max():
            fitted = ask_capacity(records, optimum, seed).plan
            assert (fitted.total, tp.check(fitted)) == (optimum, []), seed
            assert ask_capacity(records, optimum - 1, seed).bound == optimum, seed
            beyond_the_bound += optimum > offsets_bound(records)
    assert beyond_the_bound > CASES / 10


def test_misguided_dives_never_refute_a_capacity_that_a_plan_is_known_to_fit(monkeypatch):
    """With short records first and no restarts, they must jump back often and far. A wrong jump loses the plan."""
    monkeypatch.setattr(restarts, "_WEIGHT_RANGES", ((-3, -1, 0), (0, 1, 0)))
    monkeypatch.setattr(exact, "_DEAD_ENDS_PER_RESTART", 10**6)
    found = 0
    for seed in range(CASES // 2):
        known = tiled(seed, tasks=24, height=12, lingering=0.8)
        news = ask_capacity(known.records, known.total, seed, turns=1)
        assert news.bound == 0, seed
        found += news.plan.total <= known.total and not tp.check(news.plan)
    assert found > 0.6 * (CASES // 2)


def test_growth_alone_reaches_the_optimum_and_never_passes_it():
    beyond_the_bound = 0
    for seed in range(CASES):
        records = small_objects_problem(seed)
        apart = tp.ObjectPlan(records, np.arange(len(records)))
        limit = int(apart.object_bytes.max() * 1.2) if seed % 3 == 0 else None
        optimum, incumbent = least_objects(records, limit or np.inf), Incumbent(apart, 0)
        growth = Growth(records, Boxes.of(records, limit))
        for _ in range(_MOST_TURNS):
            incumbent = growth(incumbent).incumbent
        assert (incumbent.plan.total, incumbent.bound, tp.check(incumbent.plan)) == (optimum, optimum, []), seed
        beyond_the_bound += optimum > objects_bound(records)
    assert beyond_the_bound > CASES / 10


@pytest.mark.parametrize(
    ("strategy", "problem", "least"),
    [("offsets/search", small_offsets_problem, least_block), ("objects/search", small_objects_problem, least_objects)],
)
def test_the_whole_search_proves_the_optimum(strategy, problem, least):
    for seed in range(CASES, CASES + CASES // 10):
        records = problem(seed)
        plan = tp.plan(records, strategy, time_limit=60)
        assert plan.total == plan.lower_bound == least(records), seed
