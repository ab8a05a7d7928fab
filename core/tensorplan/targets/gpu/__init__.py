"""The `gpu` target: what the TFLite GPU delegate's OpenCL backend allocates. `pipeline` runs these steps in order.

rules, delegate       all that another runtime does otherwise, and the delegate's own rules
support, partition    which operators the delegate takes
parse, lstm           operators to nodes, and tensors to values
rewrites              nodes merged and dropped
expand, fusions       nodes to tasks, with scratch values
link                  elementwise tasks merged into others
identity, gpu_info    which GPU it takes the device for, and each value's storage on the device
pools                 usage records, and the delegate's own plan of them
provenance            what became of each tensor
memory, host          the memory beside the plan, on the GPU and for the operators on the CPU
faults, notices       what it computes wrongly, and what else the user should know
rewrite_costs, proof  what `fit` needs to know, and its check on a real GPU

Each rule names the upstream file and function that it follows. Paths are below tflite/delegates/gpu in
google-ai-edge/LiteRT at commit f67457790c9c.
"""

from types import MappingProxyType

from tensorplan.targets.base import Target
from tensorplan.targets.options import Option

WHOLE_GRAPH = Option(
    "whole_graph",
    "switch",
    False,
    "Whole graph",
    "Plan as if the GPU took every operator.",
    noun="the whole graph",
    is_rare=True,
)


class GpuTarget(Target):
    name = "gpu"
    title = "GPU delegate"
    place = "A phone's GPU"
    runtime = "The delegate"
    own_options = (WHOLE_GRAPH,)
    stock_modes = MappingProxyType(
        {
            "delegate/arena": "one arena",
            "delegate/parent": "shared objects in one buffer",
            "delegate/separate": "separate shared buffers",
            "delegate/textures": "textures shared among equal shapes",
        }
    )
    _heeds = "device", "precision", "storage"
    _backend = "tensorplan.targets.gpu.backend:GpuBackend"
