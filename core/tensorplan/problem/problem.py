"""What a file comes down to: pools of records, and the memory that stands beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tensorplan._support.units import counted
from tensorplan.graph.ids import OperatorId
from tensorplan.graph.inputs import ModelInput
from tensorplan.graph.model import Model
from tensorplan.problem.delegation import Delegation, Handover
from tensorplan.problem.deployment import Certainty, OtherMemory, counted_bytes, with_weights_counted
from tensorplan.problem.device import Device
from tensorplan.problem.modules import Module, module_tree, record_labels
from tensorplan.problem.notices import Finding, Notice, no_effect
from tensorplan.problem.outline import Outline
from tensorplan.problem.plans import Plan
from tensorplan.problem.pool import Pool

DEFAULT_TARGET = "arena"


@dataclass(frozen=True, repr=False)
class Problem:
    """A model as one runtime sees it, or the records of a record file. It is a plain value that can be pickled."""

    pools: tuple[Pool, ...]  # none if a delegate takes nothing
    target: str = DEFAULT_TARGET
    source: Path | None = None
    task_names: tuple[str, ...] = field(default=(), repr=False)  # from a model: each task's operator
    lifetimes: str | None = None  # from a record file: the convention that was read
    beside: tuple[OtherMemory, ...] = ()
    warnings: tuple[str, ...] = ()
    device: Device | None = None  # the one that it was loaded for
    delegation: Delegation | None = None  # for a runtime that hands operators to a delegate
    handovers: tuple[Handover, ...] = ()
    inputs: tuple[ModelInput, ...] = ()  # from a model
    subgraphs: tuple[str, ...] = ()  # from a model: the names of the signatures and subgraphs that can be planned
    faults: tuple[str, ...] = ()  # what is wrong with the plan in the file, which is not `given` if it cannot be read
    _: KW_ONLY
    obstacles: tuple[Finding, ...] = ()  # why the runtime cannot run the model, whatever the memory
    unchecked: str | None = field(default=None, repr=False)  # why the plan in the file cannot be audited in full
    certainty: Certainty = "exact"  # of the records
    as_is: bool = False  # the unchanged file is to be judged
    count_weights: bool = False
    is_from_fit: bool = field(default=False, repr=False)  # set by `fit`, whose verdict then speaks of rewrites
    # The arguments of `load`, such as the target, that the model says it was planned or rewritten for.
    made_for: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    budget: int | None = None  # the default for a verdict, from a board
    basis: str | None = None  # what the figures hold for, where the target alone does not say
    choices: Mapping[str, str] = field(default_factory=dict, compare=False)  # the target's named options, as in effect
    device_file: Path | None = field(default=None, repr=False)  # where the device's profile was read from
    _model: Model | None = field(default=None, repr=False, compare=False)
    _task_operators: tuple[tuple[OperatorId, ...], ...] = field(default=(), repr=False)  # whose work each task does
    _lowering: object = field(default=None, repr=False, compare=False)  # the target's own, for its later steps
    _arguments: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)  # that `load` was given

    def __repr__(self) -> str:
        tensors = counted(sum(len(pool.records) for pool in self.pools), "tensor")
        return f"<Problem: {tensors}{f' of {self.source.name!r}' if self.source else ''}, for {self.target}>"

    @cached_property
    def outline(self) -> Outline | None:
        """The model's operators and tensors. None for a record file."""
        return Outline(self._model.graph, self._task_operators) if self._model else None

    @cached_property
    def labels(self) -> Mapping[str, Sequence[str]]:
        """By pool, a short name for each record. In a model, no two are the same."""
        return record_labels(self.pools, self.outline)

    @cached_property
    def modules(self) -> Module | None:
        """The peak and the weights by the model's own modules, as a tree. None for a record file."""
        return module_tree(self.pools, self.outline) if self.outline else None

    @property
    def notices(self) -> tuple[Notice, ...]:
        """The warnings, each with its topic and next step."""
        return tuple(notice if isinstance(notice, Notice) else Notice(notice) for notice in self.warnings)

    @property
    def member(self) -> str | None:
        """The name of the model that was read from a bundle or a C file."""
        return self._model.member if self._model else None

    @property
    def members(self) -> tuple[str, ...]:
        """The names of all the models in a bundle or a C file."""
        return self._model.members if self._model else ()

    @property
    def model_suffix(self) -> str | None:
        """The model's own format, such as ".tflite", whatever file holds it. None if there is no model."""
        return self._model.suffix if self._model else None

    @property
    def input_files(self) -> tuple[Path, ...]:
        """The files that the problem was read from, which no export may replace."""
        return (*filter(None, (self.source, self.device_file)), *(self._model.other_files if self._model else ()))

    @property
    def held_bytes(self) -> int:
        """The bytes that a verdict counts beside the plans."""
        return counted_bytes(self.beside)

    @property
    def given(self) -> Mapping[str, Plan]:
        """The plans that the file carries, by pool; none unless every pool has one."""
        plans = {pool.name: pool.given for pool in self.pools if pool.given is not None}
        return plans if len(plans) == len(self.pools) else {}


def with_notices(problem: Problem, *notices: Notice) -> Problem:
    return replace(problem, warnings=(*problem.warnings, *notices))


def with_judging(problem: Problem, *, as_is: bool, count_weights: bool) -> Problem:
    """Return the problem with these choices of what to judge, or with a notice where one has no effect."""
    if as_is and not problem.as_is:
        if problem.pools and not problem.given and not any(pool.runtime for pool in problem.pools):
            reason = "there is no runtime and no plan in the file, so the best plan is judged"
            problem = with_notices(problem, no_effect("Judging the file as it is", "as_is", reason))
        problem = replace(problem, as_is=True)
    if count_weights and not problem.count_weights:
        if not any(part.weights for part in problem.beside):
            reason = "there are none, or the target counts them already"
            problem = with_notices(problem, no_effect("Counting the weights", "count_weights", reason))
        problem = replace(problem, count_weights=True, beside=with_weights_counted(problem.beside))
    return problem
