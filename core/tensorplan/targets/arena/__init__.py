"""The `arena` target: plain bytes, for a runtime of the user's own."""

from tensorplan.targets.base import Target


class ArenaTarget(Target):
    name = "arena"
    title = "Arena"
    place = "A runtime of my own"
    converts = ()
    _heeds = ("device",)
    _backend = "tensorplan.targets.arena.lowering:ArenaBackend"
