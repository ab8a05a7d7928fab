"""Plan a problem, work out what would ship, and judge that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tensorplan._support.progress import Monitor
from tensorplan.planning.comparison import Comparison, Outcome
from tensorplan.planning.scheduler import schedule
from tensorplan.planning.verdict import judge
from tensorplan.problem.deployment import Deployments, SearchLimits
from tensorplan.problem.device import Device
from tensorplan.problem.problem import Problem
from tensorplan.strategies.options import SearchOptions
from tensorplan.targets import target_of
from tensorplan.targets.base import backend_of


@dataclass(frozen=True)
class Evaluation:
    """How problems are to be planned and judged."""

    limits: SearchLimits
    monitor: Monitor
    budget: int | None = None  # by default the problem's own, as the device is
    device: Device | None = None
    strategies: Sequence[str] | None = None
    suffix: str = ""  # of the file that will be exported
    measures: bool | None = None  # in the real runtime; by default if there is a verdict to give
    on_outcome: Callable[[Outcome], None] | None = None
    on_improvement: Callable[[Comparison], None] | None = None

    def of(self, problem: Problem, earlier: Comparison | None = None) -> Comparison:
        """With an earlier comparison of these records, the searches go on from its plans, and past the budget."""
        budget, device = problem.budget if self.budget is None else self.budget, self.device or problem.device
        options = SearchOptions(
            *self.limits, self.monitor, largest_allocation=device.max_alloc_bytes if device else None
        )
        if budget is not None and earlier is None and len(problem.pools) == 1 and problem.pools[0].runtime is None:
            options = replace(options, budget=budget - problem.held_bytes)

        def report(so_far: Comparison) -> None:
            if self.on_improvement is not None:
                self.on_improvement(judge(replace(so_far, budget=budget, device=device)))

        measures = budget is not None or device is not None if self.measures is None else self.measures
        with backend_of(target_of(problem.target)).deployer(problem, self.monitor, measures=measures) as deployer:
            for_pools, listener = options.without(deployer.search_share), self.on_improvement and report
            result = schedule(problem, self.strategies, for_pools, earlier, self.on_outcome, listener)
            best = {pool.pool.name: pool.deployable for pool in result.pools}
            planned = deployer.deploy(best, options.kept_back(deployer.search_share), self.suffix)
            as_is = deployer.deploy_as_is(result.plans_as_is) if result.plans_as_is or not result.pools else None
        deployments = Deployments(planned, as_is)
        is_repeatable = (
            planned.is_repeatable and not options.clock.has_cut and (earlier is None or earlier.is_repeatable)
        )
        return judge(
            replace(
                result,
                budget=budget,
                device=device,
                is_repeatable=is_repeatable,
                _deployments=deployments.with_weights_counted() if problem.count_weights else deployments,
            )
        )
