"""What the two targets of LiteRT's interpreter have in common."""

from collections.abc import Mapping

from tensorplan._support.progress import Monitor
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.targets.base import Deployer, Start, Target
from tensorplan.targets.interpreter.rewrite_costs import InterpreterCosts

_WHAT_IT_TAKES = "That takes Linux, and a .tflite model that a phone runs as this machine does."


class InterpreterTarget(Target):
    kernels: str
    measures_rewrites = True
    replay_caveat = "This shows that the plan is sound. LiteRT itself takes no plan but its own."

    def rewrite_costs(self, problem: Problem) -> RewriteCosts:
        return InterpreterCosts(problem)

    def deployer(self, problem: Problem, monitor: Monitor, *, is_judged: bool = False) -> Deployer:
        from tensorplan.targets.interpreter.measurement import deployer

        return deployer(problem, monitor, is_judged=is_judged, kernels=self.kernels)

    def can_start(self, problem: Problem, plans: Mapping[str, Plan]) -> bool:
        own = problem.deployment_as_is
        return own is not None and own.is_of(plans)

    def start(self, problem: Problem, plans: Mapping[str, Plan], monitor: Monitor) -> Start:
        assert problem.deployment_as_is is not None
        deployment = problem.deployment_as_is
        if not deployment.is_measured:
            with self.deployer(problem, monitor, is_judged=True) as deployer:
                deployment = deployer.deploy(plans, SearchLimits(0))
        if not deployment.is_measured:
            cause = deployment.notices[0].message if deployment.notices else _WHAT_IT_TAKES
            return Start(deployment, None, problem=f"The model could not be run in LiteRT. {cause}")
        note = f"It ran the model in {deployment.needed:,} bytes. That holds for {deployment.basis}."
        return Start(deployment, f"{self.runtime} on this machine", "fits", notes=(note,))
