"""The choices that a target may heed."""

from dataclasses import dataclass
from pathlib import Path

from tensorplan.layout import StorageType
from tensorplan.profile import Device
from tensorplan.records import DEFAULT_PRECISION


@dataclass(frozen=True)
class Request:
    device: Device | None = None
    precision: str = DEFAULT_PRECISION
    storage: StorageType | None = None
    whole_graph: bool = False
    overlap: bool = False
    overhead: int | None = None  # the user's own figure for what the runtime needs beside the plan
    source: Path | None = None  # the model's file, for a target that measures it in the real runtime
