"""What happens to a model's operators and tensors on their way to a delegate."""

from dataclasses import dataclass, field
from typing import Literal

from tensorplan._support.units import counted
from tensorplan.problem.layout import Layout, StorageType
from tensorplan.problem.notices import NextStep, Notice, Topic


@dataclass(frozen=True)
class CpuOperator:
    """An operator that the GPU delegate leaves to the CPU."""

    index: int
    kind: str
    reason: str
    is_blocking: bool = False  # the GPU cannot run it; the others stay only because of such operators


@dataclass(frozen=True)
class TensorFate:
    """What became of one of the model's tensors, or where one that the model lacks came from."""

    name: str
    fate: Literal["kept", "fused", "scratch", "variable", "cpu"]
    note: str  # into what it was fused, by what it was added, or why it has another storage type than the default
    shape: tuple[int, ...]  # BHWC if it is on the GPU
    layout: Layout | None = None  # None unless it is on the GPU; its `nbytes` include all padding
    logical_bytes: int | None = None  # on the GPU, without padding
    pool: str | None = None
    record: int | None = None


@dataclass(frozen=True)
class Delegation:
    """The GPU delegate's share of the main subgraph."""

    operators: tuple[int, ...]  # those that it takes, in its order
    on_cpu: tuple[CpuOperator, ...]
    refusal: str | None  # why it takes nothing
    whole_graph: bool  # the plan is a what-if, which covers the operators on the CPU too
    precision: str  # in effect; a device may force fp32
    storage: StorageType  # the default, which a tensor leaves if it has few channels or breaks a limit
    tensors: tuple[TensorFate, ...] = field(repr=False)
    counts_cpu: bool = False  # the GPU shares the host's memory, so the operators on the CPU are counted too
    runtime: str = "The GPU delegate"  # as the subject of a sentence

    @property
    def coverage(self) -> Notice | None:
        """A sentence on what the plan covers, unless that is simply the whole model."""
        if self.refusal is not None:
            share = f"{self.runtime} takes none of this model: {self.refusal}."
        elif self.on_cpu:
            operators = counted(len(self.operators) + len(self.on_cpu), "operator")
            share = f"{self.runtime} takes only a part of this model, {len(self.operators):,} of {operators}."
        else:
            return None
        if self.whole_graph:
            return Notice(f"{share} This plan of the whole graph is a what-if.", topic=Topic.INCOMPLETE)
        if self.refusal is not None:
            step = NextStep("whole_graph")
            return Notice(f"{share} Plan the whole graph", step, " for a what-if.", topic=Topic.INCOMPLETE)
        if self.counts_cpu:
            return Notice(
                f"{share} The plan covers that part, and the rest is counted beside it.", topic=Topic.INCOMPLETE
            )
        return Notice(f"{share} The totals and the verdict cover that part alone.", topic=Topic.INCOMPLETE)


@dataclass(frozen=True)
class Handover:
    """A tensor that a Flex operator hands to TensorFlow."""

    name: str
    operator: int  # the first to read it
    copied: bool  # or else reused in place
    reason: str
    extra_bytes: int  # of host memory
    is_minimum: bool = False  # more may be needed, by an amount that only a run can tell
