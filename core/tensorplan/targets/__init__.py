"""A target is one runtime's view of a graph: which tensors exist, how big they are, and when they are alive."""

from collections.abc import Callable
from pkgutil import resolve_name

from tensorplan.graph import Graph
from tensorplan.problem import Problem
from tensorplan.targets.request import Request

# By name, so that a run imports only the one that it uses.
TARGETS = {
    "arena": "tensorplan.targets.arena:arena",
    "gpu": "tensorplan.targets.gpu.target:gpu",
    "micro": "tensorplan.targets.micro.target:micro",
    "litert": "tensorplan.targets.litert:litert",
}


def find_target(name: str) -> Callable[[Graph, Request], Problem]:
    return resolve_name(TARGETS[name])  # type: ignore[no-any-return]
