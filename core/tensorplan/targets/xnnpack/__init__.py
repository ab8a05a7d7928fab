"""The `xnnpack` target: LiteRT on the CPU as applications get it by default, with the XNNPACK delegate.

support      which operators the delegate takes
workspace    the tensors inside the delegate, after its fusions
packing      its copies of the weights, and its tables of pointers

Upstream is google/XNNPACK at commit 75db3c093b, and tflite/delegates/xnnpack in LiteRT at f67457790c9c. Tile sizes
depend on the processor, so the figures are estimates until they are measured.
"""

from tensorplan.graph import Graph
from tensorplan.problem.problem import Problem
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.base import TargetOptions
from tensorplan.targets.interpreter.target import InterpreterTarget


class XnnpackTarget(InterpreterTarget):
    name = "xnnpack"
    title = "LiteRT with XNNPACK"
    place = "A phone's CPU"
    runtime = "LiteRT with XNNPACK"
    kernels = Litert.XNNPACK

    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        from tensorplan.targets.xnnpack.lowering import to_problem

        return to_problem(graph)
