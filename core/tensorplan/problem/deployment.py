"""What would ship: the plans, and every part of memory beside them."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from tensorplan.problem.notices import Finding, Notice
from tensorplan.problem.plans import Plan

Certainty = Literal["exact", "measured on this host", "as stated", "estimated", "unknown"]


@dataclass(frozen=True)
class OtherMemory:
    """Memory that the model needs and no plan covers."""

    name: str
    nbytes: int | None
    certainty: Certainty
    held: tuple[tuple[str, int], ...] = field(default=(), repr=False)  # its allocations, if the verdict counts it
    _: KW_ONLY
    is_avoidable: bool = field(default=False, repr=False, compare=False)  # another plan might have room for it
    error: tuple[int, int] = field(default=(0, 0), repr=False, compare=False)  # how much less or more it could be
    weights: tuple[tuple[str, int], ...] = field(default=(), repr=False, compare=False)  # `held`, if weights count
    limit: int | None = field(default=None, repr=False, compare=False)  # if it lies in another memory: the room there
    memory: str = field(default="", repr=False, compare=False)  # and what that memory is called
    advice: str = field(default="", repr=False, compare=False)  # what would make it smaller
    # An "overhead" stands for whatever a runtime takes beside the other parts, so a measurement replaces it.
    # "state" is what it keeps for each operator, apart from the tensors.
    kind: Literal["tensors", "overhead", "state", "other"] = field(default="other", repr=False, compare=False)


def counted_part(name: str, nbytes: int, certainty: Certainty, **details: Any) -> OtherMemory:
    """Return a part that the verdict counts, as one allocation."""
    return OtherMemory(name, nbytes, certainty, ((name, nbytes),) if nbytes else (), **details)


def with_weights_counted(parts: Iterable[OtherMemory]) -> tuple[OtherMemory, ...]:
    return tuple(replace(part, held=part.weights) if part.weights else part for part in parts)


def counted_bytes(parts: Iterable[OtherMemory]) -> int:
    return sum(part.nbytes or 0 for part in parts if part.held)


class SearchLimits(NamedTuple):
    """What the user allows the searches."""

    seconds: float | None
    seed: int = 0
    threads: int | None = None

    def share(self, share: float) -> "SearchLimits":
        return self._replace(seconds=self.seconds and self.seconds * share)


@dataclass(frozen=True, eq=False)
class Deployment:
    """The plans that would ship, and all memory beside them.

    The verdict, the front ends and the exports read the same one.
    """

    plans: Mapping[str, Plan]
    planned_bytes: int  # the plans' total, or less where the target ships a smaller layout in their place
    beside: tuple[OtherMemory, ...]
    notices: tuple[Notice, ...] = ()
    limits: SearchLimits | None = None  # those that it was worked out within
    obstacles: tuple[Finding, ...] = ()  # why the runtime would refuse this, beside `Problem.obstacles`
    substitute: str | None = None  # the layout that ships in place of the plans, such as "the stock layout"
    is_measured: bool = False  # the real runtime's figure has replaced an estimate
    basis: str | None = None  # what that figure holds for
    seconds: float | None = None  # of an inference, if that was timed as well
    is_repeatable: bool = True  # the clock cut no search for it short
    shared_bytes: int = 0  # of the plans' total, those that are counted once since several pools are one memory

    @classmethod
    def of(cls, plans: Mapping[str, Plan], beside: tuple[OtherMemory, ...]) -> "Deployment":
        """Return the deployment of plans that ship as they are, and change nothing beside them."""
        return Deployment(plans, sum(plan.total for plan in plans.values()), beside)

    @property
    def needed(self) -> int:
        return self.planned_bytes + counted_bytes(self.beside)

    @property
    def needed_range(self) -> tuple[int, int]:
        """The least and the most that could be needed, given how far off the estimates can be."""
        errors = [part.error for part in self.beside if part.held]
        return self.needed - sum(less for less, _ in errors), self.needed + sum(more for _, more in errors)

    def is_of(self, plans: Mapping[str, Plan]) -> bool:
        return list(plans.values()) == list(self.plans.values())

    def with_weights_counted(self) -> Self:
        return replace(self, beside=with_weights_counted(self.beside))


class Deployments(NamedTuple):
    planned: Deployment  # with the best plans that the runtime takes
    as_is: Deployment | None  # of the unchanged file; None if there is neither a runtime nor a plan in the file

    def to_judge(self, as_is: bool) -> Deployment:
        return self.as_is if as_is and self.as_is else self.planned

    def with_weights_counted(self) -> "Deployments":
        return Deployments(self.planned.with_weights_counted(), self.as_is and self.as_is.with_weights_counted())
