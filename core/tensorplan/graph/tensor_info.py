"""What a model says of the tensor behind a record."""

from dataclasses import dataclass, field
from typing import Literal

from tensorplan.graph.ids import TensorId

Use = Literal["tensor", "KV cache", "mutable state", "kernel temporary"]


@dataclass(frozen=True)
class TensorInfo:
    shape: tuple[int, ...]
    dtype: str
    logical_bytes: int  # without any padding
    producer: int | None  # the task that writes it; None for an input
    consumers: tuple[int, ...]  # the tasks that read it
    id: TensorId | None = field(default=None, compare=False)  # None if the runtime adds it to the model's tensors
    use: Use = field(default="tensor", compare=False)

    @classmethod
    def of_temporary(cls, nbytes: int, task: int) -> "TensorInfo":
        return cls((nbytes,), "uint8", nbytes, task, (task,), use="kernel temporary")
