"""The `micro` target: TFLite Micro's arena, and the offline plan that changes its layout.

The arena has a head, which holds the tensors and the kernels' scratch buffers, and a persistent tail.

options, cores, kernels/        the cores and boards that can be named, and what each kernel takes there
support, shapes, schedule       what cannot run; the shapes that kernels set; the lifetimes of tensors and scratch
repeats                         shorter lifetimes for a subgraph that is called many times
head, pool, lowering, notices   the records of the head, with the file's plan and the stock runtime's
arena_size                      the least arena that starts
arrangements, deployment        the layouts that could ship for a plan, and the choice among them
host_runtime                    the real runtime on this host, which confirms a verdict and runs an export
start                           the proof: a start in that runtime, in the arena that was judged
numbering                       the order of tensors in which every copy of the runtime reads a plan alike
planned_file                    the plan, and the kernels that it is for, as the model's metadata
rewrite_costs, instructions     what `fit` needs to know
model_, header_, source_export  the files that are written, with `c_text` and `self_test`
"""

from types import MappingProxyType

from tensorplan.targets.base import Target
from tensorplan.targets.micro.options import ALL, HEADER, MODEL, RELEASE


class MicroTarget(Target):
    name = "micro"
    title = "TFLite Micro"
    place = "A microcontroller"
    runtime = "Stock TFLite Micro"
    plan_entries = ("OfflineMemoryAllocation",)
    own_options, runtime_options = ALL, (RELEASE,)
    exports = MappingProxyType(
        {MODEL: "Model with the Plan", HEADER: "C Header", ".cc": "C++ for Firmware", ".cpp": "C++ for Arduino"}
    )
    corrects_shapes = False
    replay_caveat = (
        "This shows that the plan is sound, and not that a microcontroller starts with it. Verify the model."
    )
    _backend = "tensorplan.targets.micro.backend:MicroBackend"
