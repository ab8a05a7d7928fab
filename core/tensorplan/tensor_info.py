"""What a model says of the tensor behind a record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TensorInfo:
    shape: tuple[int, ...]
    dtype: str
    logical_bytes: int  # without any padding
    producer: int | None  # a task; None for an input
    consumers: tuple[int, ...]
