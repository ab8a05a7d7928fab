"""Kernels give the same results as plain Python and as machine code, and small problems need no compiler."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import tensorplan as tp
from generators import least_block, least_objects, many_records, small_objects_problem, small_offsets_problem, tiled
from tensorplan._support.jit import Mode, running
from tensorplan.strategies.search.objects import annealing
from tensorplan.strategies.search.objects.boxes import Boxes
from tensorplan.strategies.search.offsets import neighbourhood
from tensorplan.strategies.search.portfolio import Incumbent
from tensorplan.strategies.table import STRATEGIES
from tensorplan_resources import EXAMPLES


def both_ways(work):
    with running(Mode.INTERPRETED):
        interpreted = work()
    with running(Mode.COMPILED):
        assert work() == interpreted
    return interpreted


def places(plan):
    return (plan.offsets if isinstance(plan, tp.OffsetPlan) else plan.object_ids).tolist(), plan.lower_bound


@pytest.mark.parametrize("name", [name for name, strategy in STRATEGIES.items() if not strategy.is_search])
def test_a_strategy_gives_the_same_plan(name):
    records = many_records(60, longest=20)
    huge = replace(records, sizes=records.sizes + 2**55, alignment=16)
    for each in (records, huge):
        assert len(both_ways(lambda each=each: places(tp.plan(each, name)))[0]) == 60


@pytest.mark.parametrize(
    ("name", "problem", "least"),
    [("offsets/search", small_offsets_problem, least_block), ("objects/search", small_objects_problem, least_objects)],
)
def test_a_search_gives_the_same_plan_and_proof(name, problem, least):
    for records in map(problem, range(60)):
        _, bound = both_ways(lambda records=records: places(tp.plan(records, name, time_limit=60)))
        assert bound == least(records)


def test_local_searches_take_the_same_course(monkeypatch):
    for module in (annealing, neighbourhood):
        monkeypatch.setattr(module, "STEPS_PER_TURN", 300_000)
    records = tiled(0, tasks=20, height=30, lingering=0.8).records
    records = tp.Records(records.sizes, records.first, records.last)
    solvers = {
        "objects/naive": lambda random: annealing.Annealing(Boxes.of(records, None), random),
        "offsets/naive": lambda random: neighbourhood.NeighbourhoodSearch(records, random),
    }
    for name, solver in solvers.items():
        start = Incumbent(tp.plan(records, name), 0)
        after = both_ways(
            lambda solver=solver, start=start: places(solver(np.random.default_rng(0))(start).incumbent.plan)
        )
        assert after[0] != places(start.plan)[0]


def test_the_checker_finds_the_same_faults():
    plan = tp.OffsetPlan(many_records(60, longest=20), np.arange(60))
    assert both_ways(lambda: tp.check(plan))


def test_a_small_model_is_compared_without_numba():
    program = f"""
import sys, tensorplan as tp
from tensorplan._support import jit
jit._SECONDS_BEFORE_LOADING = jit._SECONDS_BEFORE_COMPILING = 600  # however busy this machine is
print(tp.compare(tp.load({str(EXAMPLES[0])!r})).total > 0, "numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]


def test_the_search_with_overlaps_gives_the_same_plan_and_proof():
    sizes, first = np.random.default_rng(2).integers(4, 12, 14), np.arange(14)
    overlaps = [(index + 1, index, 2) for index in range(13) if index % 4]
    records = tp.Records(sizes, first, first + 1 + 2 * (first % 4 == 0), overlaps=overlaps)
    _, bound = both_ways(lambda: places(tp.plan(records, "offsets/search")))
    assert bound < tp.peak_breadth(records)
