"""What a target is: facts that users and front ends may read, and a backend that does the library's work."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self

from tensorplan._support.errors import ExportError
from tensorplan._support.progress import Monitor
from tensorplan.graph import Graph
from tensorplan.graph.model import Model, as_bytes
from tensorplan.problem.deployment import Deployment, Deployments, SearchLimits
from tensorplan.problem.layout import StorageType
from tensorplan.problem.notices import Notice
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import DEFAULT_PRECISION
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.protocol import Checked
from tensorplan.runtimes.runtime import KernelSet
from tensorplan.targets.options import Option, TargetOptions, Tuning


class Target:
    """One runtime's view of a model."""

    name: str  # as `load` and the command line take it
    title: str  # for a menu
    place: str = ""  # where its models run, for someone who does not know the runtime by name
    runtime: str = "The stock runtime"  # as the subject of a sentence
    formats: tuple[str, ...] = (".tflite", ".onnx")  # the suffixes of the models that it takes
    converts: tuple[str, ...] = (".onnx",)  # those of them that its runtime takes only after a converter
    storage_types: tuple[StorageType, ...] = tuple(StorageType)  # that it can be given, if it heeds "storage"
    default_precision: str = DEFAULT_PRECISION
    plan_entries: tuple[str, ...] = ()  # the names of the metadata in which a model carries a plan for it
    own_options: tuple[Option[Any], ...] = ()  # the arguments of `load` that are its own
    runtime_options: tuple[Option[Any], ...] = ()
    tunings: tuple[Tuning, ...] = ()
    exports: Mapping[str, str] = MappingProxyType({})  # by suffix, the title of each file that only it can write
    stock_modes: Mapping[str, str] = MappingProxyType({})  # by the name of a stock plan, how that allocates
    corrects_shapes: bool = True  # the runtime works out every shape itself, and does not rely on those in the file
    replay_caveat: str | None = None  # what an OpenCL replay of its plans does not show
    measures_rewrites: bool = False  # much of its memory is estimated, so only a gain that was measured counts
    _heeds: tuple[str, ...] = ()  # of "device", "precision" and "storage", which record files have too
    _backend: str  # "module:class". It is given by name, so that listing the targets stays fast

    @property
    def options(self) -> frozenset[str]:
        """The names of those arguments of `load` that only some targets heed, as far as this one does."""
        return frozenset((*self._heeds, *(option.name for option in self.own_options)))

    @property
    def implied_by(self) -> frozenset[str]:
        """Those of them that make it the default target."""
        return frozenset(option.name for option in self.own_options if option.implies_target)

    @property
    def choices(self) -> Mapping[str, tuple[str, ...]]:
        """The values of those that are one of a few names."""
        return {option.name: tuple(option.choices()) for option in self.own_options if option.kind == "name"}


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


class Shipment(NamedTuple):
    """Plans that are to be exported or started."""

    problem: Problem
    plans: Mapping[str, Plan]
    deployments: Deployments | None  # those that were judged, perhaps of other plans


class Start(NamedTuple):
    """How a model fared in the target's own runtime."""

    deployment: Deployment  # the memory that it was given, or took
    runtime: str | None  # None if it could not be tried
    verdict: Literal["fits", "does-not-fit", "invalid-plan", "unknown"] = "unknown"
    problem: str | None = None
    is_emulated: bool = False
    notes: tuple[str, ...] = ()


class Backend(ABC):
    """What the library asks of a target."""

    starts_after_replay = False  # `start` adds to the proof of an OpenCL replay

    @abstractmethod
    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        """Return the records that the runtime would allocate, with its own planner and the memory beside them."""

    def lower_model(self, model: Model, options: TargetOptions, monitor: Monitor) -> Problem:
        """The same, for a target that needs more of the model than its graph."""
        return self.lower(model.graph, options)

    def deployer(self, problem: Problem, monitor: Monitor, *, measures: bool = False) -> Deployer:
        """`measures` asks for the real runtime's figures, which take a while."""
        return Deployer(problem)

    def export(self, shipment: Shipment, path: Path, monitor: Monitor) -> tuple[Mapping[Path, bytes], tuple[str, ...]]:
        """Return the files of one of the target's `exports`, and what the user should know about it."""
        raise ExportError("the target has no such export.")

    def compare_values(self, problem: Problem, written: bytes, monitor: Monitor) -> Checked:
        """Run an exported file beside the original, if `export` leaves that to be done. Raises if they differ."""
        return Checked(None, ())

    def shipped_model(self, shipment: Shipment) -> bytes:
        """Return the model's file as it would be written, with the plan if it can hold one."""
        assert shipment.problem._model is not None
        return as_bytes(shipment.problem._model.content)

    def can_start(self, shipment: Shipment) -> bool:
        """Say whether these plans are to be proven by `start`, and not by a replay on an OpenCL device."""
        return False

    def start(self, shipment: Shipment, monitor: Monitor) -> Start:
        raise NotImplementedError

    def rewrite_costs(self, problem: Problem, graph: Graph) -> RewriteCosts:
        """Return what splitting the operators would cost. The problem is that of this graph."""
        return RewriteCosts(graph.main)

    def for_fitting(self, options: TargetOptions) -> Mapping[Option[Any], Any]:
        """Return whatever else `fit` may safely turn on."""
        return {}

    def own_kernels(self, graphs: Sequence[Graph]) -> KernelSet | None:
        """Return the target's own runtime, set up to run these graphs, if it is here and is not the format's."""
        return None

    def second_opinion(self, original: Model, written: Model, monitor: Monitor) -> Checked:
        """Check a rewritten model on a device that rounds in its own way. Raises if it computes other values there."""
        return Checked(None, ())

    def time_ratio(self, original: Problem, rewritten: Problem, monitor: Monitor) -> float | None:
        """Return the time of an inference over the original's, if this machine runs them as the target does."""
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


def backend_of(target: Target) -> Backend:
    backend: Backend = resolve_name(target._backend)()
    return backend
