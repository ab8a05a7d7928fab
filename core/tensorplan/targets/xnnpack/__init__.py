"""The `xnnpack` target: LiteRT on the CPU as applications get it by default, with the XNNPACK delegate.

support      which operators the delegate takes
workspace    the tensors inside the delegate, after its fusions
packing      its copies of the weights, and its tables of pointers
rewrite_costs   what `fit` needs to know

Upstream is google/XNNPACK at commit 75db3c093b, and tflite/delegates/xnnpack in LiteRT at f67457790c9c. Tile sizes
depend on the processor, so the figures are estimates until they are measured.
"""

from tensorplan.targets.interpreter.target import InterpreterTarget


class XnnpackTarget(InterpreterTarget):
    name = "xnnpack"
    title = "LiteRT with XNNPACK"
    place = "A phone's CPU"
    runtime = "LiteRT with XNNPACK"
    _backend = "tensorplan.targets.xnnpack.lowering:XnnpackBackend"
