"""What a target is, and the choices that it can be given."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple, Self

from tensorplan._support.errors import ExportError
from tensorplan._support.progress import Monitor
from tensorplan.graph import Graph
from tensorplan.problem.deployment import Deployment, SearchLimits
from tensorplan.problem.device import Device
from tensorplan.problem.layout import StorageType
from tensorplan.problem.notices import Notice
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import DEFAULT_PRECISION
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.values import Kernels


@dataclass(frozen=True)
class TargetOptions:
    """The arguments of `load` that only some targets heed. `Target.options` says which."""

    device: Device | None = None
    precision: str = DEFAULT_PRECISION
    storage: StorageType | None = None
    whole_graph: bool = False
    overlap: bool = False
    overhead: int | None = None  # the user's own figure for what the runtime needs beside the plan
    mcu: str | None = None
    kernels: str | None = None
    board: str | None = None
    tail_budget: int | None = None
    flash: int | None = None

    def given(self) -> set[str]:
        """Return the names of those that differ from their defaults."""
        return {each.name for each in fields(self) if getattr(self, each.name) != each.default}


class Deployer:
    """Works out a problem's Deployment. This one is for runtimes whose other memory does not depend on the plan.

    It is made before the strategies run, so that one that measures can start its runtime in the meantime.
    """

    search_share = 0.0  # of the time limit, to be kept back for `deploy`

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Stop whatever was started, which here is nothing."""

    def deploy(self, plans: Mapping[str, Plan], limits: SearchLimits, suffix: str = "") -> Deployment:
        """Return what would ship for these plans. `suffix` is that of the file that will be exported, if one will."""
        return Deployment.of(plans, self._problem.beside)

    def deploy_as_is(self, plans: Mapping[str, Plan]) -> Deployment:
        """Return what the unchanged file gets, given its own plans or the stock runtime's."""
        return self.deploy(plans, SearchLimits(0))


class Start(NamedTuple):
    """How a model fared in the target's own runtime."""

    deployment: Deployment  # the memory that it was given, or took
    runtime: str | None  # None if it could not be tried
    verdict: Literal["fits", "does-not-fit", "invalid-plan", "unknown"] = "unknown"
    problem: str | None = None
    is_emulated: bool = False
    notes: tuple[str, ...] = ()


class Target(ABC):
    """One runtime's view of a model. The attributes are public, and the methods are the library's own.

    A subclass imports its lowering only when it is called, so that listing the targets stays fast.
    """

    name: str  # as `load` and the command line take it
    title: str  # for a menu
    place: str = ""  # where its models run, for someone who does not know the runtime by name
    runtime: str = "The stock runtime"  # as the subject of a sentence
    options: frozenset[str] = frozenset()  # those arguments of `load` that only some targets heed
    implied_by: frozenset[str] = frozenset()  # those of them that make it the default target
    choices: Mapping[str, tuple[str, ...]] = MappingProxyType({})  # the values of those that are one of a few names
    exports: Mapping[str, str] = MappingProxyType({})  # by suffix, the title of each file that only it can write
    stock_modes: Mapping[str, str] = MappingProxyType({})  # by the name of a stock plan, how that allocates
    corrects_shapes: bool = True  # the runtime works out every shape itself, and does not rely on those in the file
    replay_caveat: str | None = None  # what an OpenCL replay of its plans does not show
    measures_rewrites: bool = False  # much of its memory is estimated, so only a gain that was measured counts

    @abstractmethod
    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        """Return the records that the runtime would allocate, with its own planner and the memory beside them."""

    def deployer(self, problem: Problem, monitor: Monitor, *, is_judged: bool = False) -> Deployer:
        """`is_judged` says that a verdict is asked for, which is worth a slow measurement."""
        return Deployer(problem)

    def export(
        self, problem: Problem, plans: Mapping[str, Plan], path: Path, monitor: Monitor
    ) -> tuple[Mapping[Path, bytes], tuple[str, ...]]:
        """Return the files of one of the `exports`, and what the user should know about it."""
        raise ExportError(f"the {self.name} target has no such export.")

    def can_start(self, problem: Problem, plans: Mapping[str, Plan]) -> bool:
        """Say whether these plans are to be proven by `start`, and not by a replay on an OpenCL device."""
        return False

    def start(self, problem: Problem, plans: Mapping[str, Plan], monitor: Monitor) -> Start:
        raise NotImplementedError

    def rewrite_costs(self, problem: Problem) -> RewriteCosts:
        """Return what splitting the operators of the problem's model would cost."""
        assert problem.model is not None
        return RewriteCosts(problem.model.graph.main)

    def for_fitting(self, options: TargetOptions) -> TargetOptions:
        """Return the options with whatever else `fit` may safely turn on."""
        return options

    def own_kernels(self, graphs: Sequence[Graph]) -> Kernels | None:
        """Return the target's own runtime, set up to run these graphs, if it is here and is not LiteRT."""
        return None

    def added_operators(self, original: Graph, rewritten: Problem) -> tuple[str, ...]:
        """Return what an application must register beside its present operators, as the calls that do so."""
        return ()

    def for_table(self, plan: Plan) -> Plan:
        """Return the plan as a CSV file should hold it."""
        return plan

    def saved_plan_notices(self, problem: Problem, options: TargetOptions) -> Iterable[Notice]:
        """Say what a plan that was saved for this target lacks, when it is opened without its model."""
        return ()
