"""Plan the candidates of `fit` for the target: quickly as graphs, and in full as the files that would be written."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from tensorplan._support.progress import Monitor, Progress
from tensorplan.engine.evaluation import Evaluation
from tensorplan.engine.loader import Loader
from tensorplan.engine.made_for import with_note
from tensorplan.formats.model_format import Format, format_of
from tensorplan.formats.model_reader import ModelReader
from tensorplan.graph import Graph
from tensorplan.graph.labels import with_labels_as_names, with_labels_noted
from tensorplan.graph.model import Model
from tensorplan.planning.comparison import Comparison
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.candidate import Candidate, RewriteStep
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.interface import without_conversions

_QUICK_SHARE = 0.1  # of the time limit
_OVERLAP = RewriteStep("overlap", "Let outputs overlap input that has been read.")


@dataclass(frozen=True, eq=False)
class Rewrite:
    """One way to change a model, and what it then needs."""

    comparison: Comparison = field(repr=False)
    steps: tuple[RewriteStep, ...]  # none for the model as it is
    extra_work: float  # an estimate, in percent
    added_operators: tuple[str, ...] = ()  # what the firmware's resolver must add, as the names of its methods
    _candidate: Candidate | None = field(default=None, repr=False)  # None if the graph is the original's
    _is_final: bool = field(default=False, repr=False)  # the very file was planned, and with the whole time limit

    @property
    def needed(self) -> int:
        return self.comparison.needed


@dataclass(frozen=True)
class Trials:
    model: Model
    loader: Loader  # with the user's own choices
    budget: int | None
    limits: SearchLimits
    monitor: Monitor
    quantised_io: bool = False

    @property
    def format(self) -> Format:
        return format_of(self.model.suffix)

    @property
    def adds_operators(self) -> bool:
        """A model that has yet to be converted is only reordered, since a converter would undo the rest."""
        return self.format.adds_operators and self.model.suffix not in self.loader.target.converts

    @cached_property
    def generous(self) -> Loader:
        """The loader with all that `fit` may turn on unasked."""
        return self.loader.for_fitting() if self.adds_operators else self.loader

    @property
    def needs_measuring(self) -> bool:
        return self.loader.target.measures_rewrites and self.adds_operators

    def costs(self, graph: Graph) -> RewriteCosts:
        if self.model.suffix in self.loader.target.converts:  # the target's own are those of another graph
            return RewriteCosts(graph.main)
        return self.loader.backend.rewrite_costs(self._problem(replace(self.model, graph=graph, is_draft=True)), graph)

    @cached_property
    def _labelled(self) -> Graph:
        """Converters' names run to kilobytes. Labels are short enough for every stripe to repeat them in flash."""
        return (
            with_labels_as_names(self.model.graph)
            if self.model.graph.is_tflite
            else with_labels_noted(self.model.graph)
        )

    @cached_property
    def untouched(self) -> Candidate:
        return Candidate(self.format.for_rewriting(replace(self.model, graph=self._labelled), self.monitor))

    @cached_property
    def original_costs(self) -> RewriteCosts:
        return self.costs(self.untouched.graph)

    @cached_property
    def _original_work(self) -> float:
        return self.original_costs.work_of_graph(self.untouched.graph)

    def extra_work(self, candidate: Candidate) -> float:
        """Return it in percent of the original's. It is negative if there is less."""
        return 100 * (self.original_costs.work_of_graph(candidate.graph) / self._original_work - 1)

    def reference(self, candidate: Candidate) -> Model:
        """Return the model whose values the candidate must have."""
        if not any(step.kind == "interface" for step in candidate.steps):
            return replace(self.model, graph=self._labelled)
        marked, plain = (
            graph.with_main(without_conversions(graph.main)) for graph in (self.untouched.graph, self._labelled)
        )
        return replace(self.model, content=self.format.with_graph(self.model, marked), graph=plain)

    def original(self) -> Rewrite:
        problem = replace(self.loader.problem_of(self.model, self.monitor), is_from_fit=True)
        return Rewrite(self._in_full.of(problem), (), 0.0, _is_final=True)

    def quick(self, candidate: Candidate | None) -> Rewrite:
        problem = self._problem(replace(self.model, graph=candidate.graph, is_draft=True) if candidate else self.model)
        limits, strategies = self.limits.share(_QUICK_SHARE), _strategies(problem)
        return self._rewrite(
            replace(self._in_full, limits=limits, strategies=strategies, measures=False).of(problem), candidate
        )

    def final(self, rewrite: Rewrite) -> Rewrite:
        """Write the model's bytes, read them again, and plan that. The search goes on from the quick plan."""
        if rewrite._is_final:
            return rewrite
        problem, quick = self._problem(self._written(rewrite._candidate)), rewrite.comparison
        goes_on = _sizes(problem) == _sizes(quick.problem) and all(pool.takes_any_plan for pool in problem.pools)
        planned = replace(self._in_full, strategies=_strategies(problem)).of(problem, quick if goes_on else None)
        return replace(self._rewrite(planned, rewrite._candidate), _is_final=True)

    @property
    def _in_full(self) -> Evaluation:
        monitor = Monitor(self._report_compiling, self.monitor.cancel)
        return Evaluation(self.limits, monitor, self.budget, measures=self.needs_measuring or None)

    def _rewrite(self, comparison: Comparison, candidate: Candidate | None) -> Rewrite:
        if candidate is None:
            return Rewrite(comparison, (_OVERLAP,), 0.0)
        steps = candidate.steps
        if any(len(plan.records.overlaps) or plan.records.chains for plan in comparison.deployable.values()):
            steps += (_OVERLAP,)
        added = self.loader.backend.added_operators(self.model.graph, comparison.problem)
        return Rewrite(comparison, steps, max(self.extra_work(candidate), 0), added, candidate)

    def _written(self, candidate: Candidate | None) -> Model:
        if candidate is None:
            return self.model
        if self.format.needs_a_plan:
            return replace(self.model, graph=candidate.graph, is_draft=True)
        graph = self.model.graph
        content = self.format.with_graph(self.model, with_note(candidate.graph, self.loader.made_for))
        given = (port for port in graph.inputs if port.name in graph.given_inputs or self.loader.dim)
        shapes = {port.name: port.shape for port in given if port.shape}
        with ModelReader(
            self.model.path, graph.entry, content, suffix=self.model.suffix, sample=self.loader.sample
        ) as reader:
            written = replace(self.loader, dim=None).model_at(reader, shapes, self.monitor)  # a split may fix one
        return replace(self.model, content=content, graph=written.graph)

    def _problem(self, model: Model) -> Problem:
        return replace(self.generous.problem_of(model, self.monitor), is_from_fit=True)

    def _report_compiling(self, progress: Progress) -> None:
        """The strategies' other progress would drown that of the search among rewrites."""
        if progress.compiling:
            self.monitor.report(progress)


def _strategies(problem: Problem) -> list[str]:
    """Return those that decide the need."""
    if not all(pool.runtime for pool in problem.pools):
        return ["offsets/search"]
    return ["runtime", "offsets/search"] if any(pool.takes_any_plan for pool in problem.pools) else ["runtime"]


def _sizes(problem: Problem) -> list[object]:
    all_records = (pool.records for pool in problem.pools)
    return [
        (records.names, records.nbytes.tolist(), records.last.tolist(), records.overlaps.tolist())
        for records in all_records
    ]
