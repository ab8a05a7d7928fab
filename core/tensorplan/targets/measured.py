"""What targets have in common whose own runtime runs on this machine, and takes no plan but its own."""

from abc import abstractmethod
from typing import Any

from tensorplan._support.progress import Monitor, Progress
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.problem import Problem
from tensorplan.runtimes.feeds import usual_feed
from tensorplan.runtimes.protocol import Failure, Run
from tensorplan.runtimes.runtime import Runtime
from tensorplan.targets.base import Backend, Shipment, Start

_WHAT_IT_TAKES = "That takes Linux, and a model that this machine runs as the device does."
_SECONDS_TO_TIME, _MOST_TIMINGS = 3.0, 10


class MeasuredBackend(Backend):
    runner: type[Runtime]
    runtime: str  # with its kernels, as the subject of a sentence
    runs_to_settle = 1  # after which an inference takes its usual time

    @abstractmethod
    def run_options(self, problem: Problem) -> dict[str, Any]:
        """Return the options with which the runner is set up as the user chose."""

    def time_ratio(self, original: Problem, rewritten: Problem, monitor: Monitor) -> float | None:
        """The two take turns, and each one's best time counts, since other programs only ever add to it."""
        monitor.report(Progress(f"Timing both models in {self.runner.name}"))
        options, times = self.run_options(original), list[float]()
        runs = [
            Run.of(model.content, model.graph, feeds=(usual_feed(model.graph),) * self.runs_to_settle, options=options)
            for model in (original._model, rewritten._model)
            if model
        ]
        with self.runner() as runner:
            while len(times) % 2 or (sum(times) < _SECONDS_TO_TIME and len(times) < _MOST_TIMINGS):
                if isinstance(result := runner.run(runs[len(times) % 2], monitor), Failure):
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
            return Start(deployment, None, problem=f"The model could not be run in {self.runner.name}. {cause}")
        note = f"It ran the model in {deployment.needed:,} bytes. That holds for {deployment.basis}."
        return Start(deployment, f"{self.runtime} on this machine", "fits", notes=(note,))
