"""The results of `compare`."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Literal

from tensorplan._support.presentable import Presentable
from tensorplan.planning.account import Peak, parts_of, peak_of
from tensorplan.problem.deployment import Deployment, Deployments, OtherMemory
from tensorplan.problem.device import Device
from tensorplan.problem.notices import Finding
from tensorplan.problem.plans import ObjectPlan, Plan
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import SizeKind

Answer = Literal["fits", "does-not-fit", "cannot-run", "unknown"]
BudgetAnswer = Literal["fits", "cannot-fit", "not-found"]


@dataclass(frozen=True)
class Outcome:
    """What one strategy did with one pool."""

    pool: str
    strategy: str
    status: Literal["ok", "skipped", "unsafe"]
    plan: Plan | None = None  # an unsafe plan is kept, to be looked at
    seconds: float | None = None
    reason: str | None = None  # why it was skipped or is unsafe, or why a valid plan cannot be used
    is_runtime: bool = False  # the stock runtime's own plan
    is_search: bool = False  # more time could improve it, unless it is optimal
    applies: bool = True  # False if the strategy cannot take such records at all

    @cached_property
    def sort_key(self) -> tuple[int, ...]:
        """The order of the results: usable plans first, and the smallest first.

        Ties go to offsets, then to a search.
        """
        total = 0 if self.plan is None else self.plan.total
        rank = ("ok", "unsafe", "skipped").index(self.status)
        ties = self.is_runtime, isinstance(self.plan, ObjectPlan), not self.is_search
        return rank, self.reason is not None, total, *ties


@dataclass(frozen=True)
class PoolComparison:
    pool: Pool
    outcomes: tuple[Outcome, ...] = field(repr=False)
    peak_live: int
    runtime: Plan | None = None  # the stock runtime's own plan

    @property
    def naive_total(self) -> int:
        return self.pool.records.naive_total

    @cached_property
    def best(self) -> Plan:
        """The smallest valid plan that can be allocated. `compare` raises if there is none."""
        plan = min(self.outcomes, key=lambda outcome: outcome.sort_key).plan
        assert plan is not None
        return plan

    @property
    def deployable(self) -> Plan:
        return self.best if self.runtime is None or self.pool.takes_any_plan else self.runtime


@dataclass(frozen=True, repr=False)
class Comparison(Presentable):
    problem: Problem
    pools: tuple[PoolComparison, ...]
    fits: bool | None = None  # None without a budget or a device, and where the verdict is "unknown"
    findings: tuple[Finding, ...] = ()  # the reasons for a verdict other than "fits"
    budget_answer: BudgetAnswer | None = None  # of the best plans: within it, proven never to be, or neither in time
    _: KW_ONLY
    verdict: Answer | None = None  # None without a budget or a device, unless the model cannot run
    budget: int | None = None
    device: Device | None = field(default=None, repr=False)  # the one that it was judged for
    is_repeatable: bool = True  # False if a time limit cut a search short, so that another run may differ
    _deployments: Deployments | None = field(default=None, repr=False, compare=False)  # None while the searches run

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(finding.message for finding in self.findings)

    @property
    def plans(self) -> Mapping[str, Plan]:
        """The best plan of each pool, as `verify` and `export` take them."""
        return {pool.pool.name: pool.best for pool in self.pools}

    @property
    def total(self) -> int:
        return sum(plan.total for plan in self.plans.values())

    @property
    def lower_bound(self) -> int:
        """The bytes that no plans go below, whether of offsets or of shared objects."""
        return sum(min(_bounds(pool)) for pool in self.pools)

    @property
    def runtime_total(self) -> int | None:
        """What the target's stock runtime would take, if it has one."""
        totals = [pool.runtime.total for pool in self.pools if pool.runtime]
        return sum(totals) if totals else None

    @property
    def deployable(self) -> Mapping[str, Plan]:
        """The plans that the verdict judges.

        They are the runtime's own where it takes no other, and otherwise the best. With `as_is`, they are the ones
        that the unchanged file gets.
        """
        return (self.problem.as_is and self.plans_as_is) or {pool.pool.name: pool.deployable for pool in self.pools}

    @property
    def plans_as_is(self) -> Mapping[str, Plan]:
        """The plans that the unchanged file gets: its own, or the stock runtime's. Empty if there are none."""
        stock = {pool.pool.name: pool.runtime for pool in self.pools if pool.runtime}
        return self.problem.given or (stock if len(stock) == len(self.pools) else {})

    @cached_property
    def deployment(self) -> Deployment:
        """What the verdict judges. While the searches run, it has the target's first estimate beside the plans."""
        known = self._deployments and self._deployments.to_judge(self.problem.as_is)
        return known if known and known.is_of(self.deployable) else Deployment.of(self.deployable, self.problem.beside)

    @property
    def planned_bytes(self) -> int:
        """The part of `needed` that is planned. It is less than the plans' total if a `substitute` ships."""
        return self.deployment.planned_bytes

    @property
    def substitute(self) -> str | None:
        """The layout that ships in place of the plans, such as "the stock layout", if one does."""
        return self.deployment.substitute

    @property
    def needed(self) -> int:
        """All the bytes that the verdict counts: the deployable plans and the parts beside them."""
        return self.deployment.needed

    @property
    def needed_as_is(self) -> int | None:
        """The same for the unchanged file. None if there is neither a runtime nor a plan in the file."""
        as_is = self._deployments and self._deployments.as_is
        return as_is.needed if as_is else None

    @property
    def headroom(self) -> int | None:
        """What is left of the budget or of the device's memory, whichever is less. Negative if it is too little."""
        memory = self.device.global_bytes if self.device else None
        limits = [limit for limit in (self.budget, memory) if limit is not None]
        return min(limits) - self.needed if limits else None

    @cached_property
    def parts(self) -> tuple[OtherMemory, ...]:
        """What `needed` is made of, each part with its certainty."""
        return parts_of(self.problem, self.deployment)

    @cached_property
    def peak(self) -> Peak | None:
        """The task with the most bytes alive, over all pools. None if nothing is planned."""
        return peak_of(self.problem)


def _bounds(pool: PoolComparison) -> Iterator[int]:
    """Yield the best proven bound for shared objects, and for offsets where the sizes are bytes."""
    plans = [outcome.plan for outcome in pool.outcomes if outcome.plan and outcome.status == "ok"]
    objects = [plan.lower_bound for plan in plans if isinstance(plan, ObjectPlan)]
    offsets = [plan.lower_bound for plan in plans if not isinstance(plan, ObjectPlan)]
    if objects:
        yield max(objects)
    if pool.pool.records.kind is SizeKind.BYTES:
        yield max(offsets, default=0 if len(pool.pool.records.overlaps) else pool.peak_live)
