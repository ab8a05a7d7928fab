"""What the library asks of the `litert-gpu` target."""

from tensorplan._support.progress import Monitor
from tensorplan.graph import Graph, Role
from tensorplan.targets.base import Shipment, Start
from tensorplan.targets.gpu import delegate
from tensorplan.targets.gpu.backend import GpuBackend
from tensorplan.targets.gpu.rules import Rules
from tensorplan.targets.litert_gpu import LitertGpuTarget, expand, fusions, gpu_info, kinds, parse, passes, support


def _obstacle(graph: Graph) -> str | None:
    """Upstream: UnpackTensor in litert/core/model/model_load.cc."""
    for subgraph in graph.subgraphs:
        for label, tensor in zip(subgraph.labels, subgraph.tensors, strict=True):
            if tensor.role is Role.VARIABLE:
                return f"it loads no model with a variable tensor, such as {label!r}"
    return delegate.obstacle(graph)


ML_DRIFT = Rules(
    runtime=LitertGpuTarget.runtime,
    support=support.SUPPORT,
    faults=support.FAULTS,
    warns_of_faults=True,
    obstacle=_obstacle,
    takes_branches=True,
    parsers=parse.PARSERS,
    rewrites=passes.REWRITES,
    fusions=fusions.FUSIONS,
    expansions=expand.EXPANSIONS,
    link=passes.link,
    gpu_for=gpu_info.gpu_for,
    estimated=kinds.OPAQUE | kinds.NORMS | {"LSTM", kinds.ATTENTION},
)


class LitertGpuBackend(GpuBackend):
    rules = ML_DRIFT
    starts_after_replay = True

    def start(self, shipment: Shipment, monitor: Monitor) -> Start:
        from tensorplan.targets.litert_gpu.proof import start

        return start(shipment, monitor)
