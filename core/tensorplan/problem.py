"""What a file comes down to: pools of records, and the memory that stands beside them."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from tensorplan.delegation import Delegation, Handover
from tensorplan.errors import InputError
from tensorplan.inputs import ModelInput
from tensorplan.plans import OffsetPlan, Plan, offsets_end_to_end
from tensorplan.profile import Device
from tensorplan.progress import Watcher
from tensorplan.records import Records, aligned, block_alignment
from tensorplan.tensor_info import TensorInfo

DEFAULT_TARGET = "arena"
SCRATCH = "kernel scratch"  # the one part beside a plan that another plan could do without

# Makes a stock runtime's plan of the records, given a way to run the strategies by name.
RuntimePlanner = Callable[[Records, Callable[[str], Plan]], Plan]
# Gives the problem with the memory that stands beside this plan, or, if the flag allows, beside the layout that would
# be deployed in its place because it needs less in all.
Measure = Callable[["Problem", Plan, bool], "Problem"]
Certainty = Literal["exact", "measured on this host", "as stated", "estimated", "unknown"]


@dataclass(frozen=True)
class ModelTensor:
    """A tensor that a deployed plan must give an offset."""

    name: str
    subgraph: int
    index: int
    nbytes: int
    inside: tuple[str, int] | None = None  # where it is if it has no record: so many bytes into another tensor


@dataclass(frozen=True)
class Pool:
    """Records that are planned together."""

    name: str
    records: Records
    given: Plan | None = None  # the plan that the file carries; not yet checked
    runtime: RuntimePlanner | None = field(default=None, repr=False)
    tensors: tuple[TensorInfo, ...] = field(default=(), repr=False)  # from a model: one for each record
    pads_objects: bool = True  # False where each object is an allocation of its own, so only offsets are aligned
    takes_any_plan: bool = False  # the runtime reads a plan from the model, so the best one can be deployed
    to_place: tuple[ModelTensor, ...] = field(default=(), repr=False)  # for such a runtime
    as_read: Records | None = field(default=None, repr=False)  # if the caller's choices have changed `records`

    @property
    def own_records(self) -> Records:
        """As the file or the target has them, without the caller's alignment, pins and storage."""
        return self.records if self.as_read is None else self.as_read

    def with_records(self, records: Records) -> "Pool":
        return replace(self, records=records, given=self.given_for(records), as_read=self.own_records)

    def given_for(self, records: Records) -> Plan | None:
        """The file's plan, held to the constraints of these records."""
        if self.given is None or self.given.records is records:
            return self.given
        own = self.given.records
        # It keeps records of its own where it merges or overlaps tensors that the pool does not, or the reverse.
        if len(own) == len(records) and own.names == records.names and len(own.overlaps) == len(records.overlaps):
            return replace(self.given, records=records)
        return replace(self.given, records=aligned(own, block_alignment(records)))

    def tensor_offsets(self, plan: Plan) -> list[int]:
        """Where a plan puts each of the tensors `to_place`. Objects lie end to end."""
        offsets = plan.offsets if isinstance(plan, OffsetPlan) else offsets_end_to_end(plan)
        placed = dict(zip(plan.records.names or (), offsets.tolist(), strict=False))
        hosts = {tensor.name: tensor.inside for tensor in self.to_place}

        def offset_of(name: str) -> int:
            shift = 0
            while name not in placed:
                if (inside := hosts[name]) is None:
                    raise InputError(f"The plan has no place for the tensor {name!r}. Plan this model's records.")
                name, shift = inside[0], shift + inside[1]
            return int(placed[name] + shift)

        return [offset_of(tensor.name) for tensor in self.to_place]


@dataclass(frozen=True)
class OtherMemory:
    """Memory that the model needs and no plan covers."""

    name: str
    nbytes: int | None
    certainty: Certainty
    held: tuple[tuple[str, int], ...] = field(default=(), repr=False)  # its allocations, if the verdict counts it


def counted_part(name: str, nbytes: int, certainty: Certainty) -> OtherMemory:
    return OtherMemory(name, nbytes, certainty, held=((name, nbytes),) if nbytes else ())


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
    faults: tuple[str, ...] = ()  # why the plan in the file cannot be read, and so is not `given`
    gauge: Callable[[Watcher], AbstractContextManager[Measure]] | None = field(default=None, repr=False)

    def measuring(self, watcher: Watcher) -> AbstractContextManager[Measure]:
        """Where `beside` depends on the plan. Enter this early, so that a runtime can load while plans are made."""
        return self.gauge(watcher) if self.gauge else nullcontext(lambda problem, _plan, _may_swap: problem)

    @property
    def held_bytes(self) -> int:
        """What a verdict counts beside the plans."""
        return sum(each.nbytes or 0 for each in self.beside if each.held)

    @property
    def given(self) -> Mapping[str, Plan]:
        """The plans that the file carries, by pool; none unless every pool has one."""
        plans = {pool.name: pool.given for pool in self.pools if pool.given is not None}
        return plans if len(plans) == len(self.pools) else {}
