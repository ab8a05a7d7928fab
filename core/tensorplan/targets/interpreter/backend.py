"""What the library asks of either target of LiteRT's interpreter."""

from typing import Any

from tensorplan._support.progress import Monitor
from tensorplan.graph import Graph
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.base import Deployer
from tensorplan.targets.interpreter.lowering import InterpreterLowering
from tensorplan.targets.interpreter.measurement import InterpreterDeployer
from tensorplan.targets.interpreter.rewrite_costs import InterpreterCosts
from tensorplan.targets.measured import MeasuredBackend


class InterpreterBackend(MeasuredBackend):
    runner = Litert
    kernels: str
    costs: type[InterpreterCosts] = InterpreterCosts

    def rewrite_costs(self, problem: Problem, graph: Graph) -> RewriteCosts:
        assert isinstance(problem._lowering, InterpreterLowering)
        return self.costs(graph.main, problem._lowering.setup)

    def deployer(self, problem: Problem, monitor: Monitor, *, measures: bool = False) -> Deployer:
        lowering = problem._lowering
        is_runnable = isinstance(lowering, InterpreterLowering) and lowering.can_run_here and not problem.obstacles
        if measures and is_runnable and Litert.can_measure():
            return InterpreterDeployer(problem, monitor, self.kernels)
        return Deployer(problem)

    def run_options(self, problem: Problem) -> dict[str, Any]:
        assert isinstance(problem._lowering, InterpreterLowering)
        return {"kernels": self.kernels, "threads": problem._lowering.setup.threads}
