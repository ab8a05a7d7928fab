"""A target is one runtime's view of a graph: which tensors exist, how big they are, and when they are alive."""

from collections.abc import Callable

from tensorplan.graph import Graph
from tensorplan.problem import Problem
from tensorplan.targets.arena import arena
from tensorplan.targets.gpu.target import gpu
from tensorplan.targets.litert import litert
from tensorplan.targets.micro.target import micro
from tensorplan.targets.request import Request

TARGETS: dict[str, Callable[[Graph, Request], Problem]] = {"arena": arena, "gpu": gpu, "micro": micro, "litert": litert}
