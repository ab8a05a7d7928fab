"""A target is one runtime's view of a graph: which tensors exist, how big they are, and when they are alive.

A new target is a folder with a subclass of `Target`, and a row here. The front ends list whatever is here.
"""

from collections.abc import Collection, Mapping

from tensorplan._support.errors import InputError
from tensorplan.targets.arena import ArenaTarget
from tensorplan.targets.base import Target
from tensorplan.targets.executorch import ExecutorchTarget
from tensorplan.targets.gpu import GpuTarget
from tensorplan.targets.litert import LitertTarget
from tensorplan.targets.litert_gpu import LitertGpuTarget
from tensorplan.targets.micro import MicroTarget
from tensorplan.targets.onnxruntime import OnnxruntimeTarget
from tensorplan.targets.xnnpack import XnnpackTarget

TARGETS: Mapping[str, Target] = {
    target.name: target
    for target in (
        ArenaTarget(),
        GpuTarget(),
        LitertGpuTarget(),
        MicroTarget(),
        LitertTarget(),
        XnnpackTarget(),
        OnnxruntimeTarget(),
        ExecutorchTarget(),
    )
}


def find_target(
    name: str | None = None, *, device: object = None, options: Collection[str] = (), suffix: str | None = None
) -> Target:
    """Return the target of this name, or the default for a device and for the names of the `options` that are given.

    That is the target that one of those implies, or else the GPU delegate if there is a device, or else plain bytes.
    If that one takes no model with this `suffix`, it is the first that does.
    """
    if not name:
        implied = (target for target in TARGETS.values() if not target.implied_by.isdisjoint(options))
        usual = next(implied, TARGETS[ArenaTarget.name if device is None else GpuTarget.name])
        return next((target for target in (usual, *TARGETS.values()) if suffix in target.formats), usual)
    if name not in TARGETS:
        raise InputError(f"There is no target {name!r}. Choose from: {', '.join(TARGETS)}.")
    return TARGETS[name]


def target_of(name: str) -> Target:
    """Return a problem's target. A saved plan may name one that this release lacks, and is then plain bytes."""
    return TARGETS.get(name) or find_target()
