"""All in which two GPU runtimes differ. The steps of `pipeline` are the same for both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tensorplan.graph import Graph
from tensorplan.targets.gpu.expand import Expansion
from tensorplan.targets.gpu.fusions import Fusion
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.parse import Parser
from tensorplan.targets.gpu.rewrites import Rule
from tensorplan.targets.gpu.support import Checks, Support
from tensorplan.targets.gpu.values import ValueGraph
from tensorplan.targets.options import TargetOptions


@dataclass(frozen=True, kw_only=True)
class Rules:
    runtime: str  # as the subject of a sentence
    support: Support
    faults: Checks  # of the operators that it takes
    warns_of_faults: bool  # they were seen in the real runtime
    obstacle: Callable[[Graph], str | None]  # why it takes nothing of a model, whatever the operators are
    takes_branches: bool  # the subgraphs of IF and WHILE are planned too
    parsers: Mapping[str, Parser]  # by operator
    rewrites: tuple[Rule, ...]  # in order
    fusions: tuple[Fusion, ...]
    expansions: Mapping[str, Callable[[Expansion], None]]  # by node
    link: Callable[[ValueGraph], None]
    gpu_for: Callable[[TargetOptions], GpuInfo]
    estimated: frozenset[str]  # the operators whose inner tensors were not compared with the real runtime's
