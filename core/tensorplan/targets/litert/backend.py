"""What the library asks of the `litert` target."""

from tensorplan.graph import Graph
from tensorplan.graph.calls import reachable
from tensorplan.problem.notices import NextStep, Notice
from tensorplan.problem.problem import Problem, with_notices
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.interpreter.arena import Arena
from tensorplan.targets.interpreter.backend import InterpreterBackend
from tensorplan.targets.interpreter.lowering import to_problem
from tensorplan.targets.interpreter.target import Setup
from tensorplan.targets.litert import LitertTarget
from tensorplan.targets.options import TargetOptions

_NOT_THE_DEFAULT = Notice(
    "These are LiteRT's built-in kernels, not XNNPACK. Applications get XNNPACK by default, which can take many times "
    "as much: choose the xnnpack target for that",
    NextStep("target"),
    ".",
)


class LitertBackend(InterpreterBackend):
    kernels, runtime = Litert.BUILT_IN, LitertTarget.runtime

    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        arenas = [Arena(graph, number, Setup.of(options)) for number in reachable(graph)]
        return with_notices(to_problem(graph, arenas), _NOT_THE_DEFAULT)
