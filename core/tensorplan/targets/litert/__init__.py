"""The `litert` target: LiteRT's interpreter on the CPU, with its built-in kernels and no delegate."""

from tensorplan.graph import Graph
from tensorplan.graph.calls import reachable
from tensorplan.problem.notices import NextStep, Notice
from tensorplan.problem.problem import Problem, with_notices
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.base import TargetOptions
from tensorplan.targets.interpreter.target import InterpreterTarget

_NOT_THE_DEFAULT = Notice(
    "These are LiteRT's built-in kernels, not XNNPACK. Applications get XNNPACK by default, which can take many times "
    "as much: choose the xnnpack target for that",
    NextStep("target"),
    ".",
)


class LitertTarget(InterpreterTarget):
    name = "litert"
    title = "LiteRT CPU"
    runtime = "LiteRT"
    kernels = Litert.BUILT_IN

    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        from tensorplan.targets.interpreter.arena import Arena
        from tensorplan.targets.interpreter.lowering import to_problem

        return with_notices(to_problem(graph, [Arena(graph, number) for number in reachable(graph)]), _NOT_THE_DEFAULT)
