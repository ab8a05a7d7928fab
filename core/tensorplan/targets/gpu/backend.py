"""What the library asks of the `gpu` target."""

from collections.abc import Iterator
from dataclasses import replace

from tensorplan._support.progress import Monitor
from tensorplan.graph import Graph
from tensorplan.graph.model import Model
from tensorplan.problem.notices import Notice
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.protocol import Checked
from tensorplan.targets.base import Backend
from tensorplan.targets.gpu.delegate import DELEGATE
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.pipeline import to_problem
from tensorplan.targets.gpu.rewrite_costs import GpuCosts
from tensorplan.targets.model_notices import lacking_in_saved_plan
from tensorplan.targets.options import TargetOptions


class GpuBackend(Backend):
    rules = DELEGATE

    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        return to_problem(graph, options, self.rules)

    def rewrite_costs(self, problem: Problem, graph: Graph) -> RewriteCosts:
        assert problem.delegation is not None
        assert isinstance(problem._lowering, GpuInfo)
        return GpuCosts(graph.main, problem.delegation, self.rules, problem._lowering)

    def second_opinion(self, original: Model, written: Model, monitor: Monitor) -> Checked:
        from tensorplan.targets.gpu.proof import compare_on_the_gpu

        return compare_on_the_gpu(original, written, monitor)

    def for_table(self, plan: Plan) -> Plan:
        """A GPU's pools mix buffers with textures of several pixel sizes, and one table can hold them only as bytes."""
        return replace(plan, records=replace(plan.records, sizes=plan.records.nbytes, layouts=None))

    def saved_plan_notices(self, problem: Problem, options: TargetOptions) -> Iterator[Notice]:
        return lacking_in_saved_plan("the weights", options)
