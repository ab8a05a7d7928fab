"""The `litert` target: LiteRT's interpreter on the CPU, with its built-in kernels and no delegate."""

from tensorplan.targets.interpreter.target import InterpreterTarget


class LitertTarget(InterpreterTarget):
    name = "litert"
    title = "LiteRT CPU"
    runtime = "LiteRT"
    _backend = "tensorplan.targets.litert.backend:LitertBackend"
