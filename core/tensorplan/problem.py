"""What a file comes down to: pools of records, and the memory that stands beside them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tensorplan.plans import Plan
from tensorplan.records import Records

DEFAULT_TARGET = "arena"


@dataclass(frozen=True)
class Pool:
    """Records that are planned together."""

    name: str
    records: Records
    given: Plan | None = None  # the plan that the file carries; not yet checked
    details: tuple[str, ...] = field(default=(), repr=False)  # from a model: each record's type and shape


@dataclass(frozen=True)
class OtherMemory:
    """Memory that the model needs and no plan covers."""

    name: str
    nbytes: int | None
    certainty: Literal["exact", "estimated", "unknown"]


@dataclass(frozen=True)
class Problem:
    """A model as one runtime sees it, or the records of a record file."""

    pools: tuple[Pool, ...]
    target: str = DEFAULT_TARGET
    source: Path | None = None
    task_names: tuple[str, ...] = field(default=(), repr=False)  # from a model: each task's operator
    lifetimes: str | None = None  # from a record file: the convention that was read
    beside: tuple[OtherMemory, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def given(self) -> Mapping[str, Plan]:
        """The plans that the file carries, by pool; none unless every pool has one."""
        plans = {pool.name: pool.given for pool in self.pools if pool.given is not None}
        return plans if len(plans) == len(self.pools) else {}
