"""What the child process is asked, and what it answers. Before answering it may send `Progress`."""

from dataclasses import dataclass, field

from tensorplan.device.script import Script
from tensorplan.profile import Device


@dataclass(frozen=True)
class ListDevices:
    """Answered with a list of Device."""


@dataclass(frozen=True)
class Replay:
    """Answered with Replayed."""

    device: Device
    script: Script


@dataclass(frozen=True)
class Replayed:
    bytes_written: int
    damaged: list[int] = field(default_factory=list)  # places in `Script.tensors`
    notes: list[str] = field(default_factory=list)  # on what was an image, and what could not be
    out_of_memory: str | None = None
