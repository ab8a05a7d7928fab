"""The results of `compare`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from tensorplan.plans import ObjectPlan, Plan
from tensorplan.problem import Pool, Problem


@dataclass(frozen=True)
class Outcome:
    """What one strategy did with one pool."""

    pool: str
    strategy: str
    status: Literal["ok", "skipped", "unsafe"]
    plan: Plan | None = None  # an unsafe plan is kept, to be looked at
    seconds: float | None = None
    reason: str | None = None  # why it was skipped, or is unsafe

    @property
    def sort_key(self) -> tuple[int, int, bool]:
        """Valid plans first, smallest first, and on a tie one block before several objects."""
        total = 0 if self.plan is None else self.plan.total
        return ("ok", "unsafe", "skipped").index(self.status), total, isinstance(self.plan, ObjectPlan)


@dataclass(frozen=True)
class PoolComparison:
    pool: Pool
    outcomes: tuple[Outcome, ...]
    peak_live: int

    @property
    def naive_total(self) -> int:
        return self.pool.records.naive_total

    @property
    def best(self) -> Plan:
        """The smallest valid plan. `compare` raises if there is none."""
        plan = min(self.outcomes, key=lambda outcome: outcome.sort_key).plan
        assert plan is not None
        return plan


@dataclass(frozen=True)
class Comparison:
    problem: Problem
    pools: tuple[PoolComparison, ...]
    fits: bool | None = None  # by arithmetic; None without a budget or a device
    problems: tuple[str, ...] = ()  # each limit that the best plans break
    runtime_total: int | None = None  # what the target's stock runtime would take, if it has one

    @property
    def plans(self) -> Mapping[str, Plan]:
        """The best plan of each pool, as `verify` and `export` take them."""
        return {each.pool.name: each.best for each in self.pools}

    @property
    def total(self) -> int:
        return sum(plan.total for plan in self.plans.values())
