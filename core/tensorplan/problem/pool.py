"""Records that are planned together, with the plans that the file and the stock runtime have for them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tensorplan._support.errors import InputError
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.problem.aliases import Inside, outermost
from tensorplan.problem.plans import OffsetPlan, Plan, offsets_end_to_end
from tensorplan.problem.records import Records, aligned, block_alignment

# Makes a stock runtime's plan of the records, given a way to run the strategies by name. Targets give one that can be
# pickled, so never a closure.
RuntimePlanner = Callable[[Records, Callable[[str], Plan]], Plan]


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
    # For a runtime that places some records itself: moves those to where it will, around the plan's others.
    settle: Callable[[Plan], Plan] | None = field(default=None, repr=False, kw_only=True)

    @property
    def own_records(self) -> Records:
        """The records as the file or the target has them, without the caller's alignment, pins and storage."""
        return self.records if self.as_read is None else self.as_read

    def with_records(self, records: Records) -> "Pool":
        return replace(self, records=records, given=self.given_for(records), as_read=self.own_records)

    def given_for(self, records: Records) -> Plan | None:
        """Return the file's plan, held to the constraints of these records."""
        if self.given is None or self.given.records is records:
            return self.given
        own = self.given.records
        # It keeps records of its own where it merges or overlaps tensors that the pool does not, or the reverse.
        is_of_same_tensors = own.names == records.names and own.first.tolist() == records.first.tolist()
        if is_of_same_tensors and len(own.overlaps) == len(records.overlaps):
            return replace(self.given, records=records)
        return replace(self.given, records=aligned(own, block_alignment(records)))

    def tensor_offsets(self, plan: Plan) -> list[int]:
        """Return where a plan puts each of the tensors `to_place`. Objects lie end to end."""
        offsets = plan.offsets if isinstance(plan, OffsetPlan) else offsets_end_to_end(plan)
        placed = dict(zip(plan.records.names or (), offsets.tolist(), strict=False))
        aliases = {
            tensor.name: Inside(*tensor.inside)
            for tensor in self.to_place
            if tensor.inside and tensor.name not in placed
        }
        placed |= {name: placed[host] + shift for name, (host, shift) in outermost(aliases).items() if host in placed}
        for tensor in self.to_place:
            if tensor.name not in placed:
                raise InputError(f"The plan has no place for the tensor {tensor.name!r}. Plan this model's records.")
        return [placed[tensor.name] for tensor in self.to_place]
