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
from tensorplan_app.report.search import SearchIndex

_GIVENS = ("sizes", "nbytes", "first", "last", "alignment", "pinned", "overlaps")


class Opened(NamedTuple):
    document: Document
    settings: Settings
    problem: tp.Problem
    pool_stats: dict[str, PoolStats]
    tensor_tables: dict[str, tables.Table]
    graph: ModelGraph | None
    finder: SearchIndex


def read(document: Document, settings: Settings, otherwise: Settings | None, is_carried: bool, job: Job) -> Opened:
    """`is_carried` says that the settings were chosen for another file, so that what this one was made for wins."""

    def load(chosen: Settings) -> tp.Problem:
        return document.load(chosen.in_effect(document.path), job.cancel)

    try:
        problem = load(settings)
    except tp.InputError as error:
        if otherwise is None or isinstance(error, tp.MissingShapeError):
            raise
        problem = load(settings := otherwise.suiting(document.path))
        problem = replace(problem, warnings=(f"The settings of last time were dropped. {error}", *problem.warnings))
    if problem.made_for and (is_carried or problem.target != settings.target_for(document.path).name):
        own = _made_for(problem, settings)
        if own.target != settings.target_for(document.path).name or _runs_on(load(own)) != _runs_on(problem):
            problem = load(settings := own)
    return described(document, settings, problem)


def _made_for(problem: tp.Problem, settings: Settings) -> Settings:
    chosen = replace(settings, device=None, precision=None, storage=None, own={}, runtime_options={})
    storage = tp.StorageType(name) if (name := problem.made_for.get("storage")) else None
    return chosen.changed(**{**problem.made_for, "storage": storage})


def _runs_on(problem: tp.Problem) -> object:
    return problem.basis, problem.device, problem.delegation and problem.delegation.precision


def described(document: Document, settings: Settings, problem: tp.Problem) -> Opened:
    pool_stats = stats_by_pool(problem)
    listed = {pool: tables.records(each) for pool, each in pool_stats.items()}
    graph = ModelGraph(problem, pool_stats) if problem.modules else None
    return Opened(document, settings, problem, pool_stats, listed, graph, SearchIndex(pool_stats, graph))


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
