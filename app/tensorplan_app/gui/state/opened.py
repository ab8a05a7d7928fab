"""A document once it is read: its problem, and all that the views need of it, worked out off the GUI thread."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

import tensorplan as tp
from tensorplan_app.common.settings import Settings
from tensorplan_app.gui.state.document import Document
from tensorplan_app.gui.state.job import Job
from tensorplan_app.report import tables
from tensorplan_app.report.model_graph import ModelGraph
from tensorplan_app.report.pool_stats import PoolStats, stats_by_pool

_GIVENS = ("sizes", "nbytes", "first", "last", "alignment", "pinned", "overlaps")


class Opened(NamedTuple):
    document: Document
    settings: Settings
    problem: tp.Problem
    pool_stats: dict[str, PoolStats]
    tensor_tables: dict[str, tables.Table]
    graph: ModelGraph | None


def read(document: Document, settings: Settings, otherwise: Settings | None, job: Job) -> Opened:
    try:
        problem = document.load(settings.in_effect(document.path), job.cancel)
    except tp.InputError as error:
        if otherwise is None or isinstance(error, tp.MissingShapeError):
            raise
        settings = otherwise.suiting(document.path)
        problem = document.load(settings.in_effect(document.path), job.cancel)
        problem = replace(problem, warnings=(f"The settings of last time were dropped. {error}", *problem.warnings))
    pool_stats = stats_by_pool(problem)
    listed = {pool: tables.records(each) for pool, each in pool_stats.items()}
    return Opened(document, settings, problem, pool_stats, listed, ModelGraph.of(problem))


def with_searches_of(earlier: tp.Comparison | None, problem: tp.Problem) -> tp.Problem | tp.Comparison:
    """Keep what the searches have found, where a change of settings has left the tensors as they were."""
    if earlier is None or (earlier.problem.device, len(earlier.pools)) != (problem.device, len(problem.pools)):
        return problem
    for old, new in zip(earlier.problem.pools, problem.pools, strict=True):
        is_same = all(np.array_equal(getattr(old.records, given), getattr(new.records, given)) for given in _GIVENS)
        if not is_same or (old.name, old.records.names, old.pads_objects) != (
            new.name,
            new.records.names,
            new.pads_objects,
        ):
            return problem
    pools = (
        replace(pool, outcomes=tuple(outcome for outcome in pool.outcomes if outcome.is_search))
        for pool in earlier.pools
    )
    return tp.Comparison(problem, tuple(pools))


def with_only(comparison: tp.Comparison, chosen: tp.Outcome) -> tp.Comparison:
    """Return the comparison as if one pool had no plan but this."""
    pools = (replace(pool, outcomes=(chosen,)) if pool.pool.name == chosen.pool else pool for pool in comparison.pools)
    return tp.Comparison(comparison.problem, tuple(pools))


def without(comparison: tp.Comparison, skipped: tp.Outcome) -> tp.Comparison:
    pools = (
        replace(
            pool,
            outcomes=tuple(
                outcome
                for outcome in pool.outcomes
                if (outcome.pool, outcome.strategy) != (skipped.pool, skipped.strategy)
            ),
        )
        for pool in comparison.pools
    )
    return tp.Comparison(comparison.problem, tuple(pools))
