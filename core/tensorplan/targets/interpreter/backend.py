"""What the library asks of either target of LiteRT's interpreter."""

from tensorplan._support.progress import Monitor, Progress
from tensorplan.graph import Graph
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.feeds import ONES
from tensorplan.runtimes.protocol import Failure, Run
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.base import Backend, Deployer, Shipment, Start
from tensorplan.targets.interpreter.lowering import InterpreterLowering
from tensorplan.targets.interpreter.measurement import InterpreterDeployer
from tensorplan.targets.interpreter.rewrite_costs import InterpreterCosts

_WHAT_IT_TAKES = "That takes Linux, and a .tflite model that a phone runs as this machine does."
_SECONDS_TO_TIME, _MOST_TIMINGS = 3.0, 10


class InterpreterBackend(Backend):
    kernels: str
    runtime: str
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

    def time_ratio(self, original: Problem, rewritten: Problem, monitor: Monitor) -> float | None:
        """The two take turns, and each one's best time counts, since other programs only ever add to it."""
        assert isinstance(original._lowering, InterpreterLowering)
        monitor.report(Progress("Timing both models in LiteRT"))
        options, times = {"kernels": self.kernels, "threads": original._lowering.setup.threads}, list[float]()
        runs = [
            Run.of(model.content, model.graph, feeds=(ONES,), options=options)
            for model in (original._model, rewritten._model)
            if model
        ]
        with Litert() as litert:
            while len(times) % 2 or (sum(times) < _SECONDS_TO_TIME and len(times) < _MOST_TIMINGS):
                if isinstance(result := litert.run(runs[len(times) % 2], monitor), Failure):
                    return None
                times.append(result.seconds)
        return min(times[1::2]) / min(times[::2])

    def can_start(self, shipment: Shipment) -> bool:
        own = shipment.deployments and shipment.deployments.as_is
        return own is not None and own.is_of(shipment.plans)

    def start(self, shipment: Shipment, monitor: Monitor) -> Start:
        problem, plans, deployments = shipment
        deployment = deployments and deployments.as_is
        if deployment is None or not deployment.is_measured:
            with self.deployer(problem, monitor, measures=True) as deployer:
                deployment = deployer.deploy(plans, SearchLimits(0))
        if not deployment.is_measured:
            cause = deployment.notices[0].message if deployment.notices else _WHAT_IT_TAKES
            return Start(deployment, None, problem=f"The model could not be run in LiteRT. {cause}")
        note = f"It ran the model in {deployment.needed:,} bytes. That holds for {deployment.basis}."
        return Start(deployment, f"{self.runtime} on this machine", "fits", notes=(note,))
