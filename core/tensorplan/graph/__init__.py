"""Tensors and operators, with no trace of the file format."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorplan.graph.sparsity import Sparsity
from tensorplan.inputs import ModelInput
from tensorplan.tensor_info import TensorInfo


class Role(Enum):
    RUNTIME = auto()  # computed, or fed in: these are planned
    CONSTANT = auto()
    VARIABLE = auto()  # keeps its value between runs, in storage of its own
    DYNAMIC = auto()  # only a run can tell its size: a string, resource or variant, or a shape that depends on data
    OUTER = auto()  # a calling subgraph's tensor, which the calling operator reads and so keeps alive


@dataclass(frozen=True)
class Storage:
    """A constant's data. Tensors that share it have equal values of this."""

    key: str
    nbytes: int
    data: NDArray[np.uint8] | None = field(default=None, compare=False, repr=False)  # mapped; None if in another file
    offset: int | None = None  # where it starts in the model's file


@dataclass(frozen=True, eq=False)
class Quantisation:
    """A stored q means scale × (q - zero point). With several scales, there is one for each place along `axis`."""

    scales: NDArray[Any]
    zero_points: NDArray[Any]
    axis: int


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]  # dense
    dtype: str  # "float32", "int8"...
    nbytes: int | None  # dense; None where the type has no fixed size
    role: Role
    storage: Storage | None = None  # a constant has none if the model computes it from other constants
    open_axes: tuple[int, ...] = ()  # `shape` is one choice for these dimensions, which the model leaves open
    quantisation: Quantisation | None = None
    sparsity: Sparsity | None = None

    @property
    def is_resizable(self) -> bool:
        return bool(self.open_axes)

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def values(self) -> NDArray[Any] | None:
        """A constant's dense elements, not dequantised. None if they are in another file, packed, or text."""
        if self.storage is None or self.storage.data is None or self.dtype not in np.sctypeDict:
            return None
        dtype = np.dtype(self.dtype).newbyteorder("<")
        stored = np.frombuffer(self.storage.data, dtype, count=self.storage.nbytes // dtype.itemsize)
        if self.sparsity is not None:
            return self.sparsity.densify(self.shape, stored)
        return stored[: self.elements].reshape(self.shape)


@dataclass(frozen=True)
class Operator:
    """Operands are indices into the subgraph's tensors. None is an optional operand left out."""

    kind: str  # "CONV_2D", or a custom operator's name
    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]
    options: Mapping[str, Any] = field(default_factory=dict)  # stride_w, padding ("SAME")...
    version: int = 1
    is_custom: bool = False
    calls: tuple[int, ...] = ()  # subgraphs: IF's then and else, WHILE's condition and body...
    intermediates: tuple[int, ...] = ()  # tensors that only its kernel sees
    varying: tuple[int, ...] = ()  # outputs whose shape depends on the branch taken or the number of rounds

    @property
    def reads(self) -> list[int]:
        return [index for index in self.inputs if index is not None]

    @property
    def writes(self) -> list[int]:
        return [index for index in self.outputs if index is not None]


@dataclass(frozen=True)
class Subgraph:
    name: str
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]  # in the order in which they run
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """What to call each tensor. Converters leave names empty or repeat them; the index tells those apart."""
        counts = Counter(tensor.name for tensor in self.tensors)
        return tuple(
            tensor.name if tensor.name and counts[tensor.name] == 1 else f"{tensor.name or 'tensor'}#{index}"
            for index, tensor in enumerate(self.tensors)
        )

    @cached_property
    def readers(self) -> tuple[list[int], ...]:
        """For each tensor, the operators that read it."""
        readers: tuple[list[int], ...] = tuple([] for _ in self.tensors)
        for place, operator in enumerate(self.operators):
            for index in set(operator.reads):
                readers[index].append(place)
        return readers

    @cached_property
    def writers(self) -> Mapping[int, int]:
        """By tensor, the operator that writes it."""
        return {index: place for place, operator in enumerate(self.operators) for index in operator.writes}

    def info(self, index: int, tasks: Sequence[int]) -> TensorInfo:
        """`tasks` has each operator's task, or none if the subgraph never runs."""
        tensor, writer = self.tensors[index], self.writers.get(index)
        producer = tasks[writer] if tasks and writer is not None else None
        consumers = tuple(tasks[place] for place in self.readers[index] if tasks)
        return TensorInfo(tensor.shape, tensor.dtype, tensor.nbytes or 0, producer, consumers)


@dataclass(frozen=True)
class Graph:
    subgraphs: tuple[Subgraph, ...]
    signatures: Mapping[str, int] = field(default_factory=dict)  # each one's subgraph, by its key
    metadata: tuple[tuple[str, Storage | None], ...] = ()  # named data that the model carries, in its order
    entry: int = 0  # the subgraph to plan
    inputs: tuple[ModelInput, ...] = ()  # of that subgraph
    given_inputs: frozenset[str] = frozenset()  # those whose shapes the user gave
    channels_first: bool = False  # images are NCHW, and operators have the names of a format other than TFLite

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[self.entry]

    @cached_property
    def subgraph_names(self) -> tuple[str, ...]:
        """What to call each subgraph: its signature's key if it has one, and never what another is called."""
        keys = {index: key for key, index in self.signatures.items()}
        names = [keys.get(index) or subgraph.name for index, subgraph in enumerate(self.subgraphs)]
        counts = Counter(names)
        return tuple(name if counts[name] == 1 else f"{name}#{index}" for index, name in enumerate(names))

    @property
    def stored_bytes(self) -> int:
        """Of all constants, counting shared data once."""
        storages = {tensor.storage for subgraph in self.subgraphs for tensor in subgraph.tensors}
        return sum(storage.nbytes for storage in storages if storage)
