"""What the library asks of the `executorch` target."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from tensorplan._support.progress import Monitor, Progress
from tensorplan.graph import Graph
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.notices import Notice
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.executorch import Executorch
from tensorplan.runtimes.protocol import Checked, Failure
from tensorplan.runtimes.runtime import LONG_TIMEOUT
from tensorplan.targets.base import Backend, Deployer, Shipment, Start
from tensorplan.targets.executorch.deployment import FEED, ExecutorchDeployer
from tensorplan.targets.executorch.export import planned_program
from tensorplan.targets.executorch.lowering import lowering_of, to_problem
from tensorplan.targets.executorch.rewrite_costs import ExecutorchCosts
from tensorplan.targets.executorch.running import compare_values, run_of, why_not_runnable
from tensorplan.targets.model_notices import lacking_in_saved_plan
from tensorplan.targets.options import TargetOptions


class ExecutorchBackend(Backend):
    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        return to_problem(graph, options)

    def deployer(self, problem: Problem, monitor: Monitor, *, measures: bool = False) -> Deployer:
        return ExecutorchDeployer(problem, monitor, measures=measures) if problem._lowering else Deployer(problem)

    def export(self, shipment: Shipment, path: Path, monitor: Monitor) -> tuple[Mapping[Path, bytes], tuple[str, ...]]:
        content, notices = planned_program(shipment.problem, shipment.plans)
        return {path: content}, notices

    def compare_values(self, problem: Problem, written: bytes, monitor: Monitor) -> Checked:
        return compare_values(problem, written, monitor)

    def shipped_model(self, shipment: Shipment) -> bytes:
        problem = shipment.problem
        if problem.obstacles or lowering_of(problem).why_not_patchable or shipment.plans == problem.given:
            return super().shipped_model(shipment)
        return planned_program(problem, shipment.plans).content

    def can_start(self, shipment: Shipment) -> bool:
        return shipment.problem._lowering is not None

    def start(self, shipment: Shipment, monitor: Monitor) -> Start:
        problem, plans, deployments = shipment
        known = (each for each in deployments or () if each and each.is_of(plans) and each.is_measured)
        deployment = next(known, None) or self.deployer(problem, monitor, measures=True).deploy(plans, SearchLimits(0))
        if cause := why_not_runnable(problem):
            return Start(deployment, None, problem=f"The program could not be run, since {cause}.")
        if deployment.notices:
            return Start(deployment, None, problem=deployment.notices[0].message)
        monitor.report(Progress("Running in ExecuTorch"))
        with Executorch() as runtime:
            result = runtime.run(
                replace(run_of(problem, self.shipped_model(shipment)), feeds=(FEED,)), monitor, LONG_TIMEOUT
            )
        if isinstance(result, Failure):
            return Start(deployment, None, problem=f"ExecuTorch could not run the program here: {result.message}.")
        scope = "" if deployment.is_measured else " The runtime's own structures are not measured."
        note = f"It ran every method in {deployment.needed:,} bytes.{scope}"
        return Start(deployment, f"{result.release} on this machine", "fits", notes=(note,))

    def rewrite_costs(self, problem: Problem, graph: Graph) -> RewriteCosts:
        return ExecutorchCosts(graph, graph.entry, lowering_of(problem))

    def saved_plan_notices(self, problem: Problem, options: TargetOptions) -> Iterable[Notice]:
        return lacking_in_saved_plan("whatever the program's delegates allocate", options)
