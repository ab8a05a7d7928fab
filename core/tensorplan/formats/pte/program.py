"""What a .pte file says, as far as memory is concerned. The names are those of ExecuTorch's schema/program.fbs."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from tensorplan.graph import Storage

XNNPACK = "XnnpackBackend"

Scalar = int | float | bool | str | None


class Address(NamedTuple):
    arena: int  # from 1
    offset: int


class Allocation(NamedTuple):
    """Where a tensor's address is stored in the file."""

    pointer: int  # the tensor's field that points at the table
    low: int | None  # the offset's two halves. A half that is 0 is left out
    high: int | None


class TensorValue(NamedTuple):
    dtype: str
    shape: tuple[int, ...]  # the largest, if it is dynamic
    dim_order: tuple[int, ...]
    nbytes: int
    address: Address | None  # None for a constant, and for memory that the caller or a view supplies
    allocation: Allocation | None
    name: str  # only state and external constants have one
    data: Storage | None  # a constant's data, or the initial data of state
    is_unbounded: bool  # so `shape` is only an example


class Kind(Enum):
    KERNEL = auto()
    DELEGATE = auto()
    MOVE = auto()  # its arguments are the source and the target
    JUMP = auto()  # if its argument is false
    FREE = auto()
    UNKNOWN = auto()


class Instruction(NamedTuple):
    kind: Kind
    name: str  # "aten::add.out", or a delegate's backend
    arguments: tuple[int, ...]  # indices of values
    destination: int = 0  # of a jump
    results: int | None = None  # how many of a delegate's last arguments it writes, if its blob tells


@dataclass(frozen=True)
class Method:
    """Values go by their indices."""

    name: str
    tensors: Mapping[int, TensorValue]
    lists: Mapping[int, tuple[int, ...]]  # the members of those that hold other values
    scalars: Mapping[int, Scalar]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    instructions: tuple[Instruction, ...]
    arenas: tuple[int, ...]  # their sizes, with entry 0 unused
    arenas_at: int  # where that vector's elements lie in the file
    ordered_at: tuple[int, ...]  # likewise for each vector that has an entry for each instruction

    def members(self, values: tuple[int, ...]) -> list[int]:
        """Return the values, with each list replaced by its members."""
        return [member for value in values for member in self.lists.get(value, (value,))]


@dataclass(frozen=True)
class Program:
    methods: tuple[Method, ...]
    end: int  # of the FlatBuffer
    has_header: bool  # which holds that size, and the start of the segments
    segments_start: int  # 0 if there are none
    segment_offsets: tuple[int, ...]
    delegate_bytes: int  # the delegates' blobs, and the named data that they read
    has_external_data: bool  # in a .ptd file
    unknown: tuple[str, ...]  # the fields, types and instructions that this reader does not know
