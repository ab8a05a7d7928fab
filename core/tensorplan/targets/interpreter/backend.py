"""What the library asks of either target of LiteRT's interpreter."""

from functools import partial
from typing import Any

from tensorplan._support.progress import Monitor
from tensorplan.graph import Graph
from tensorplan.graph.model import Model
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.base import Deployer
from tensorplan.targets.conversion import lowered_as_converted
from tensorplan.targets.interpreter.lowering import InterpreterLowering
from tensorplan.targets.interpreter.measurement import InterpreterDeployer
from tensorplan.targets.interpreter.rewrite_costs import InterpreterCosts
from tensorplan.targets.measured import MeasuredBackend
from tensorplan.targets.options import TargetOptions


class InterpreterBackend(MeasuredBackend):
    runner = Litert
    kernels: str
    costs: type[InterpreterCosts] = InterpreterCosts

    def rewrite_costs(self, problem: Problem, graph: Graph) -> RewriteCosts:
        assert isinstance(problem._lowering, InterpreterLowering)
        return self.costs(graph.main, problem._lowering.setup)

    def lower_model(self, model: Model, options: TargetOptions, monitor: Monitor) -> Problem:
        return lowered_as_converted(model.graph, partial(self.lower, options=options))

    def deployer(self, problem: Problem, monitor: Monitor, *, measures: bool = False) -> Deployer:
        lowering = problem._lowering
        is_runnable = isinstance(lowering, InterpreterLowering) and lowering.can_run_here and not problem.obstacles
        if measures and is_runnable and Litert.can_measure():
            return InterpreterDeployer(problem, monitor, self.kernels)
        return Deployer(problem)

    def run_options(self, problem: Problem) -> dict[str, Any]:
        assert isinstance(problem._lowering, InterpreterLowering)
        return {"kernels": self.kernels, "threads": problem._lowering.setup.threads}
