"""What the library asks of the `onnxruntime` target."""

from dataclasses import replace
from typing import Any

from tensorplan._support.host import free_bytes
from tensorplan._support.progress import Monitor, Progress
from tensorplan.graph import Graph
from tensorplan.graph.model import Model
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.feeds import usual_feed
from tensorplan.runtimes.protocol import NO_MEMORY, Cause, Failure, Run
from tensorplan.runtimes.runtime import LONG_TIMEOUT, Onnxruntime
from tensorplan.targets.base import Deployer
from tensorplan.targets.measured import MeasuredBackend
from tensorplan.targets.onnxruntime import ARENA, PATTERN, PREPACKED
from tensorplan.targets.onnxruntime.lowering import SessionLowering, session_options, to_problem
from tensorplan.targets.onnxruntime.measurement import SessionDeployer
from tensorplan.targets.onnxruntime.optimised import as_in_the_file, as_profiled
from tensorplan.targets.onnxruntime.rewrite_costs import SessionCosts
from tensorplan.targets.options import TargetOptions

_ONLY_WHOLE = Failure(Cause.FAILED, "it cannot run a subgraph alone")


class OnnxruntimeBackend(MeasuredBackend):
    runner, runtime = Onnxruntime, Onnxruntime.name
    runs_to_settle = 3  # the first two touch new regions

    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        return to_problem(graph, as_in_the_file(graph), options)

    def lower_model(self, model: Model, options: TargetOptions, monitor: Monitor) -> Problem:
        """The timeline is of the graph that really runs, so the model is run once if it can be."""
        graph, estimate = model.graph, self.lower(model.graph, options)
        needed = estimate.held_bytes + int(estimate.pools[0].records.nbytes.max(initial=0))
        failure = _ONLY_WHOLE if graph.entry else NO_MEMORY if needed > free_bytes() else None
        if failure is None and not model.is_draft:
            monitor.report(Progress("Running the model in onnxruntime"))
            # The profile counts the bytes in the arena, and a pattern would hide when each is taken.
            chosen = session_options(options) | {PATTERN.name: False, ARENA.name: True, PREPACKED.name: False}
            run = Run.of(model.content, graph, feeds=(usual_feed(graph),), options=chosen, profiles=True)
            with Onnxruntime() as runtime:
                result = runtime.run(run, monitor, LONG_TIMEOUT)
            if not isinstance(result, Failure):
                assert result.profile is not None
                profiled = to_problem(graph, as_profiled(graph, result.profile), options)
                return replace(profiled, certainty="measured on this host")
            failure = None if result.cause is Cause.FAILED else result  # it may yet run without a profile
        return replace(estimate, _lowering=SessionLowering(session_options(options), failure))

    def deployer(self, problem: Problem, monitor: Monitor, *, measures: bool = False) -> Deployer:
        """It is always measured, since the estimate can be off by half."""
        is_session = isinstance(problem._lowering, SessionLowering)
        return SessionDeployer(problem, monitor) if is_session else Deployer(problem)

    def rewrite_costs(self, problem: Problem, graph: Graph) -> RewriteCosts:
        return SessionCosts(graph.main)

    def run_options(self, problem: Problem) -> dict[str, Any]:
        assert isinstance(problem._lowering, SessionLowering)
        return dict(problem._lowering.options)
