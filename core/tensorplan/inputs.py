"""A model's inputs, and the dimensions that it leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass

from tensorplan.errors import InputError


@dataclass(frozen=True)
class ModelInput:
    name: str
    dimensions: tuple[int | str, ...]  # as the model declares them; an open one is its name, or "?"
    shape: tuple[int, ...] | None  # as it is planned; None while a dimension is unknown


class MissingShapeError(InputError):
    """The model cannot be planned until its open dimensions are given."""

    def __init__(self, message: str, inputs: Sequence[ModelInput]) -> None:
        super().__init__(message, inputs)
        self.message = message
        self.inputs = tuple(inputs)  # all of the model's

    def __str__(self) -> str:
        return self.message
