"""Tensors and operators, with no trace of the file format."""

from dataclasses import dataclass
from enum import Enum, auto


class Role(Enum):
    RUNTIME = auto()  # computed, or fed in: these are planned
    CONSTANT = auto()
    VARIABLE = auto()  # keeps its value between runs, in storage of its own
    DYNAMIC = auto()  # a string, resource or variant, whose size only a run can tell


@dataclass(frozen=True)
class Storage:
    """A constant's data. Tensors that share it have equal values of this."""

    key: str
    nbytes: int


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: str  # "float32", "int8"...
    nbytes: int | None  # dense; None where the type has no fixed size
    role: Role
    storage: Storage | None = None
    is_resizable: bool = False  # `shape` is one choice for dimensions that the model leaves open


@dataclass(frozen=True)
class Operator:
    """Operands are indices into the subgraph's tensors. None is an optional operand left out."""

    kind: str  # "CONV_2D", or a custom operator's name
    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]


@dataclass(frozen=True)
class Subgraph:
    name: str
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]  # in the order in which they run
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class Graph:
    subgraphs: tuple[Subgraph, ...]

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]
