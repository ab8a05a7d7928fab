"""What grew between two versions of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal

from tensorplan._support.presentable import Presentable
from tensorplan._support.progress import ProgressCallback
from tensorplan._support.units import counted, given_bytes
from tensorplan.api.arguments import checked
from tensorplan.api.compare import compare
from tensorplan.api.load import load
from tensorplan.formats.sources import Source
from tensorplan.planning.comparison import Answer, Comparison
from tensorplan.planning.matching import Pair, TensorTraits, matched, matched_tasks, traits_of
from tensorplan.planning.verdict import doubts_about
from tensorplan.strategies.clock import DEFAULT_TIME_LIMIT


@dataclass(frozen=True)
class TensorChange:
    """A tensor that was added, removed or resized. It takes 0 bytes in the version that lacks it."""

    change: Literal["added", "removed", "resized"]
    name: str  # in the new version, unless it was removed
    name_before: str | None
    nbytes_before: int
    nbytes: int
    shape_before: tuple[int, ...] | None  # None in a record file too
    shape: tuple[int, ...] | None
    label: str = ""  # the short form of `name`

    @property
    def growth(self) -> int:
        return self.nbytes - self.nbytes_before


@dataclass(frozen=True, repr=False)
class Diff(Presentable):
    before: Comparison = field(repr=False)
    after: Comparison = field(repr=False)
    tensors: tuple[TensorChange, ...] = field(repr=False)  # the largest change first
    verdict: Answer | None  # on the growth, and on the new version's own limits; None if there are no limits
    problems: tuple[str, ...]  # the reasons for a verdict other than "fits"
    # The tasks of the old and the new version at which the same tensor is born. Both ascend.
    matched_tasks: tuple[tuple[int, int], ...] = field(default=(), repr=False)

    @property
    def needed_before(self) -> int:
        return self.before.needed

    @property
    def needed(self) -> int:
        return self.after.needed

    @property
    def growth(self) -> int:
        """Negative if the new version needs less."""
        return self.needed - self.needed_before


@checked()
def diff(
    old: Source | Comparison,
    new: Source | Comparison,
    *,
    max_growth: int | str | None = None,
    budget: int | str | None = None,
    time_limit: float | None = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    threads: int | None = None,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
    **options: Any,
) -> Diff:
    """Plan two versions of a model or a record file for one target, and tell what changed.

    Args:
        old, new: a file or a model as `load` takes it, or a comparison that was made already.
        max_growth: the bytes by which the need may grow. With more, the verdict is "does-not-fit".
        budget: as for `compare`. Only the new version has to be within it.
        time_limit: for each version.
        options: any other arguments of `load`, such as `target`, `as_is` and `member`. They hold for both files.
    """
    budget, max_growth = given_bytes(budget), given_bytes(max_growth)

    def planned(version: Source | Comparison) -> Comparison:
        if isinstance(version, Comparison):
            return version
        problem = load(version, cancel=cancel, **options)
        search: dict[str, Any] = {"time_limit": time_limit, "seed": seed, "threads": threads}
        # Both get the budget, so that both are measured or neither is. An earlier result makes the search go past it.
        result = compare(problem, budget=budget, progress=progress, cancel=cancel, **search)
        is_cut_short = budget is not None and result.budget_answer == "fits" and _slack(result)
        return compare(result, budget=budget, progress=progress, cancel=cancel, **search) if is_cut_short else result

    after = planned(new)
    if after.problem._model and not options.get("target"):
        options["target"] = after.problem.target
    before = planned(old)
    was, now = traits_of(before.problem), traits_of(after.problem)
    pairs = matched(was, now)
    changes = sorted(_changes(was, now, pairs), key=lambda change: -abs(change.growth))
    return Diff(before, after, tuple(changes), *_verdict(before, after, max_growth), matched_tasks(was, now, pairs))


def _changes(old: Sequence[TensorTraits], new: Sequence[TensorTraits], pairs: Sequence[Pair]) -> Iterator[TensorChange]:
    origins = {place: origin for origin, place in pairs}
    for place, tensor in enumerate(new):
        if place not in origins:
            yield TensorChange("added", tensor.name, None, 0, tensor.nbytes, None, tensor.shape, tensor.label)
        elif (was := old[origins[place]]).nbytes != tensor.nbytes:
            yield TensorChange(
                "resized", tensor.name, was.name, was.nbytes, tensor.nbytes, was.shape, tensor.shape, tensor.label
            )
    yield from (_removed(old[place]) for place in sorted(set(range(len(old))) - set(origins.values())))


def _removed(tensor: TensorTraits) -> TensorChange:
    return TensorChange("removed", tensor.name, tensor.name, tensor.nbytes, 0, tensor.shape, None, tensor.label)


def _verdict(before: Comparison, after: Comparison, max_growth: int | None) -> tuple[Answer | None, tuple[str, ...]]:
    if max_growth is None or after.verdict == "cannot-run":
        return after.verdict, after.problems
    growth = after.needed - before.needed
    doubts = [doubt.message for version in (after, before) for doubt in doubts_about(version.problem)]
    if growth - _slack(after) <= max_growth < growth:
        doubts.append("The new plan is not proven optimal, and a better one could be within the limit. Search longer.")
    if growth > max_growth and not doubts:
        excess = f"It grew by {counted(growth, 'byte')}, {growth - max_growth:,} more than is allowed."
        return "does-not-fit", (excess, *after.problems)
    if after.verdict in ("does-not-fit", "unknown"):
        return after.verdict, after.problems
    return "unknown" if doubts else "fits", tuple(dict.fromkeys(doubts))


def _slack(version: Comparison) -> int:
    """Return the most that a longer search could still save."""
    is_searched = version.deployable == version.plans and not version.problem.as_is
    return version.total - version.lower_bound if is_searched else 0
