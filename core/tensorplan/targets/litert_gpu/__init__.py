"""The `litert-gpu` target: LiteRT's CompiledModel on the GPU. Its accelerator, ML Drift, grew out of the GPU delegate.

It runs the `gpu` target's steps, by other rules.

support               which operators it takes
parse                 operators that become other nodes than in the delegate
passes, fusions       nodes and tasks that it merges, beside those that the delegate does
expand                nodes that become other tasks
gpu_info              its two back ends: OpenCL for a named device, and else WebGPU
proof                 the real accelerator's word on a model

Upstream is ml_drift in google-ai-edge/ml-drift, and ml_drift_delegate in google-ai-edge/LiteRT at commit f67457790c9c.
Where the accelerator of ai-edge-litert 2.4.1 does otherwise, the rules follow that.
"""

from tensorplan.problem.layout import StorageType
from tensorplan.targets.gpu import GpuTarget


class LitertGpuTarget(GpuTarget):
    name = "litert-gpu"
    title = "CompiledModel on the GPU"
    place = "A phone's GPU, with CompiledModel"
    runtime = "CompiledModel"
    storage_types = (StorageType.TEXTURE_2D, StorageType.BUFFER)
    default_precision = "fp16"
    _backend = "tensorplan.targets.litert_gpu.backend:LitertGpuBackend"
