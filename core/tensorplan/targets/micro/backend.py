"""What the library asks of the `micro` target."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tensorplan._support.progress import Monitor
from tensorplan.graph import Graph
from tensorplan.graph.model import Model
from tensorplan.problem.notices import Notice, Topic
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.runtime import KernelSet, Micro
from tensorplan.targets.base import Backend, Deployer, Shipment, Start
from tensorplan.targets.conversion import lowered_as_converted
from tensorplan.targets.micro.deployment import MicroDeployer
from tensorplan.targets.micro.header_export import planned_header
from tensorplan.targets.micro.host_runtime import host_kernels
from tensorplan.targets.micro.lowering import lowering_of, to_problem
from tensorplan.targets.micro.model_export import planned_model
from tensorplan.targets.micro.options import BOARD, HEADER, KERNELS, MCU, MODEL
from tensorplan.targets.micro.rewrite_costs import MicroCosts
from tensorplan.targets.micro.source_export import planned_source
from tensorplan.targets.micro.start import start
from tensorplan.targets.model_notices import lacking_in_saved_plan
from tensorplan.targets.options import OVERLAP, Option, TargetOptions


class MicroBackend(Backend):
    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        return to_problem(graph, options)

    def lower_model(self, model: Model, options: TargetOptions, monitor: Monitor) -> Problem:
        return lowered_as_converted(model.graph, partial(self.lower, options=options))

    def deployer(self, problem: Problem, monitor: Monitor, *, measures: bool = False) -> Deployer:
        return MicroDeployer(problem, monitor, measures=measures) if problem._lowering else Deployer(problem)

    def export(self, shipment: Shipment, path: Path, monitor: Monitor) -> tuple[Mapping[Path, bytes], tuple[str, ...]]:
        if path.suffix.lower() == MODEL:
            content, _, notices, _ = planned_model(shipment, MODEL, monitor)
        elif path.suffix.lower() == HEADER:
            content, notices = planned_header(shipment, path.stem, monitor)
        else:
            return planned_source(shipment, path, monitor)
        return {path: content}, notices

    def shipped_model(self, shipment: Shipment) -> bytes:
        content, problem = super().shipped_model(shipment), shipment.problem
        if problem.obstacles or not lowering_of(problem).schedule.is_deployable:
            return content
        with MicroDeployer(problem, Monitor()) as deployer:
            return lowering_of(problem).model(content, deployer.for_export(shipment, MODEL).layouts[0].choice.offsets)

    def can_start(self, shipment: Shipment) -> bool:
        return shipment.problem._lowering is not None

    def start(self, shipment: Shipment, monitor: Monitor) -> Start:
        return start(shipment, monitor)

    def rewrite_costs(self, problem: Problem, graph: Graph) -> RewriteCosts:
        return MicroCosts(lowering_of(problem))

    def for_fitting(self, options: TargetOptions) -> Mapping[Option[Any], Any]:
        """Overlap is safe once the kernels are known."""
        return {OVERLAP: True} if any(options[option] for option in (MCU, KERNELS, BOARD)) else {}

    def own_kernels(self, graphs: Sequence[Graph]) -> KernelSet | None:
        return host_kernels(Micro(), graphs) if Micro.is_installed() and graphs[0].entry == 0 else None

    def added_operators(self, original: Graph, rewritten: Problem) -> tuple[str, ...]:
        schedule = lowering_of(rewritten).schedule
        before, after = (schedule.build.library.resolver_methods(graph) for graph in (original, schedule.graph))
        return tuple(method for method in after if method not in before)

    def saved_plan_notices(self, problem: Problem, options: TargetOptions) -> Iterator[Notice]:
        if any(len(pool.records.overlaps) for pool in problem.pools):
            yield Notice("Its overlaps hold only for the kernels that it was planned for.", topic=Topic.DANGER)
        yield from lacking_in_saved_plan("the persistent tail, and any scratch that it does not list", options)
