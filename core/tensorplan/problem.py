"""What a file comes down to: pools of records, and the memory that stands beside them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from tensorplan.delegation import Delegation, Handover
from tensorplan.inputs import ModelInput
from tensorplan.plans import Plan
from tensorplan.profile import Device
from tensorplan.records import Records
from tensorplan.tensor_info import TensorInfo

DEFAULT_TARGET = "arena"

# Makes a stock runtime's plan of the records, given a way to run the strategies by name.
RuntimePlanner = Callable[[Records, Callable[[str], Plan]], Plan]


@dataclass(frozen=True)
class Pool:
    """Records that are planned together."""

    name: str
    records: Records
    given: Plan | None = None  # the plan that the file carries; not yet checked
    details: tuple[str, ...] = field(default=(), repr=False)  # from a model: each record's type and shape
    runtime: RuntimePlanner | None = field(default=None, repr=False)
    tensors: tuple[TensorInfo, ...] = field(default=(), repr=False)  # from a model: one for each record
    pads_objects: bool = True  # False where each object is an allocation of its own, so only offsets are aligned

    def with_records(self, records: Records) -> "Pool":
        return replace(self, records=records, given=self.given and replace(self.given, records=records))


@dataclass(frozen=True)
class OtherMemory:
    """Memory that the model needs and no plan covers."""

    name: str
    nbytes: int | None
    certainty: Literal["exact", "estimated", "unknown"]
    held: tuple[tuple[str, int], ...] = field(default=(), repr=False)  # its allocations, if the verdict counts it


@dataclass(frozen=True)
class Problem:
    """A model as one runtime sees it, or the records of a record file."""

    pools: tuple[Pool, ...]  # none if a delegate takes nothing
    target: str = DEFAULT_TARGET
    source: Path | None = None
    task_names: tuple[str, ...] = field(default=(), repr=False)  # from a model: each task's operator
    lifetimes: str | None = None  # from a record file: the convention that was read
    beside: tuple[OtherMemory, ...] = ()
    warnings: tuple[str, ...] = ()
    device: Device | None = None  # the one that it was loaded for
    delegation: Delegation | None = None  # for the gpu target
    handovers: tuple[Handover, ...] = ()
    inputs: tuple[ModelInput, ...] = ()  # from a model
    subgraphs: tuple[str, ...] = ()  # from a model: the names of the signatures and subgraphs that can be planned

    @property
    def given(self) -> Mapping[str, Plan]:
        """The plans that the file carries, by pool; none unless every pool has one."""
        plans = {pool.name: pool.given for pool in self.pools if pool.given is not None}
        return plans if len(plans) == len(self.pools) else {}
