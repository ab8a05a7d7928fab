"""Tensors and operators, with no trace of the file format."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorplan.graph.ids import OperatorId, TensorId
from tensorplan.graph.inputs import ModelInput
from tensorplan.graph.sample import Sample
from tensorplan.graph.sparsity import Sparsity
from tensorplan.graph.tensor_info import TensorInfo, Use

NPU_OPERATOR = "ethos-u"

# How exporters name the keys and values that a language model carries from one token to the next.
_CACHE_NAME = re.compile(
    r"(past|present)[._]?(key|value|\d)|kv_?(cache|slice)|(?<![a-z])(k|v|key|value)_cache|cache_[kv](?![a-z])", re.I
)


class Dialect(Enum):
    """Whose names and conventions the operators have. The value is the suffix of its files."""

    TFLITE = ".tflite"  # images are NHWC
    ONNX = ".onnx"  # images are NCHW
    EXECUTORCH = ".pte"


class Role(Enum):
    RUNTIME = auto()  # computed, or fed in: these are planned
    CONSTANT = auto()
    VARIABLE = auto()  # keeps its value between runs, in storage of its own
    DYNAMIC = auto()  # only a run can tell its size: a string, resource or variant, or a shape that depends on data
    OUTER = auto()  # a calling subgraph's tensor, which the calling operator reads and so keeps alive


@dataclass(frozen=True)
class Storage:
    """A constant's data. Tensors that share their data have equal Storage."""

    key: str
    nbytes: int
    data: NDArray[np.uint8] | None = field(default=None, compare=False, repr=False)  # None if in another file
    offset: int | None = None  # where it starts in the model's file
    is_appended: bool = False  # it lies after the flatbuffer, as in models above 2 GiB
    is_new: bool = False  # a rewrite made it, so the file does not have it yet


@dataclass(frozen=True, eq=False)
class Quantisation:
    """A stored q means scale × (q - zero point). With several scales, there is one for each place along `axis`."""

    scales: NDArray[Any]
    zero_points: NDArray[Any]
    axis: int


class OpenSize(NamedTuple):
    """The size of an axis that changes with the inputs' shapes."""

    formula: str  # which axes of equal size share; empty for a part of an axis
    dimensions: frozenset[str]  # of the inputs, on which it depends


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
    origin: TensorId | None = None  # after a rewrite: the file's tensor that this is, or is a part of
    is_sampled: bool = False  # its size depends on data, and `shape` is what it was for the graph's sample
    open_sizes: tuple[OpenSize | None, ...] = ()  # for each axis, if a rewrite could keep any open

    def open_size(self, axis: int) -> OpenSize | None:
        return self.open_sizes[axis] if self.open_sizes else None

    @property
    def is_resizable(self) -> bool:
        return bool(self.open_axes)

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def is_quantised_per_axis(self) -> bool:
        return self.quantisation is not None and len(self.quantisation.scales) != 1

    def means_the_same_as(self, other: "Tensor") -> bool:
        """Say whether a stored number stands for the same value in both."""
        ours, theirs = self.quantisation, other.quantisation
        if ours is None or theirs is None:
            return ours is theirs and self.dtype == other.dtype
        is_scaled_alike = np.array_equal(ours.scales, theirs.scales)
        return self.dtype == other.dtype and is_scaled_alike and np.array_equal(ours.zero_points, theirs.zero_points)

    def values(self) -> NDArray[Any] | None:
        """Return a constant's dense elements, not dequantised. None if they are in another file, packed, or text."""
        if self.storage is None or self.storage.data is None or self.dtype not in np.sctypeDict:
            return None
        dtype = np.dtype(self.dtype).newbyteorder("<")
        stored = np.frombuffer(self.storage.data, dtype, count=self.storage.nbytes // dtype.itemsize)
        if self.sparsity is not None:
            return self.sparsity.densify(self.shape, stored)
        return stored[: self.elements].reshape(self.shape) if stored.size >= self.elements else None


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
    custom_options: bytes = field(default=b"", repr=False)  # as the file has them, unless they are large
    origin: OperatorId | None = None  # after a rewrite: the file's operator that this is, or does a part of
    name: str = ""  # if the format has one
    scope: tuple[str, ...] = ()  # the modules that it lies in, outermost first, if the format states them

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
    def output_set(self) -> frozenset[int]:
        """The outputs, for look-ups in a model that has many."""
        return frozenset(self.outputs)

    @cached_property
    def writers(self) -> Mapping[int, int]:
        """By tensor, the operator that writes it."""
        return {index: place for place, operator in enumerate(self.operators) for index in operator.writes}

    def renumbered(self, order: Sequence[int]) -> "Subgraph":
        """Return it with these of its tensors, in this order. They must include all that it uses."""
        places: dict[int | None, int] = {index: place for place, index in enumerate(order)}
        operators = (
            replace(
                operator,
                inputs=tuple(map(places.get, operator.inputs)),
                outputs=tuple(map(places.get, operator.outputs)),
                intermediates=tuple(places[index] for index in operator.intermediates),
                varying=tuple(places[index] for index in operator.varying),
            )
            for operator in self.operators
        )
        inputs, outputs = (tuple(places[index] for index in ends) for ends in (self.inputs, self.outputs))
        return Subgraph(self.name, tuple(self.tensors[index] for index in order), tuple(operators), inputs, outputs)


@dataclass(frozen=True)
class Graph:
    subgraphs: tuple[Subgraph, ...]
    signatures: Mapping[str, int] = field(default_factory=dict)  # each one's subgraph, by its key
    metadata: tuple[tuple[str, Storage | None], ...] = ()  # named data that the model carries, in its order
    entry: int = 0  # the subgraph to plan
    inputs: tuple[ModelInput, ...] = ()  # of that subgraph
    given_inputs: frozenset[str] = frozenset()  # those whose shapes the user gave
    is_resized: bool = False  # a tensor has another shape than the one stored in the file
    unresolved: str | None = None  # why shapes that the file only stands in for could not be worked out
    dialect: Dialect = Dialect.TFLITE
    # Pairs of the file's operators that must run in this order. None if the file has some that cannot be read.
    control_edges: tuple[tuple[OperatorId, OperatorId], ...] | None = ()
    native: object = field(default=None, repr=False, compare=False)  # what else its format tells a target of its own
    sample: Sample | None = None  # real inputs, at the shapes of `inputs`
    folder: Path | None = None  # the model's, if it has weights in other files
    data_files: tuple[Path, ...] = ()  # those files
    unchanged: Subgraph | None = None  # the main one as the rewrites got it, if the format's writer needs that

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[self.entry]

    def with_main(self, main: Subgraph) -> "Graph":
        return replace(self, subgraphs=(*self.subgraphs[: self.entry], main, *self.subgraphs[self.entry + 1 :]))

    def metadata_entries(self, name: str) -> list[bytes]:
        stored = (storage for key, storage in self.metadata if key == name)
        return [b"" if storage is None or storage.data is None else storage.data.tobytes() for storage in stored]

    def with_origins(self) -> "Graph":
        """Return a file's graph with each tensor and operator marked as its own origin, ready to be rewritten."""
        subgraphs = []
        for number, subgraph in enumerate(self.subgraphs):
            tensors = (replace(tensor, origin=TensorId(number, at)) for at, tensor in enumerate(subgraph.tensors))
            operators = (replace(each, origin=OperatorId(number, at)) for at, each in enumerate(subgraph.operators))
            subgraphs.append(replace(subgraph, tensors=tuple(tensors), operators=tuple(operators)))
        return replace(self, subgraphs=tuple(subgraphs))

    @property
    def is_tflite(self) -> bool:
        """Whether TFLite's runtimes take it as it is, with no converter between."""
        return self.dialect is Dialect.TFLITE

    @property
    def is_for_npu(self) -> bool:
        """Whether Vela has compiled it for Arm's Ethos-U."""
        return any(operator.kind == NPU_OPERATOR for subgraph in self.subgraphs for operator in subgraph.operators)

    def use_of(self, tensor_id: TensorId | None) -> Use:
        return "KV cache" if tensor_id in self._kv_cache else "tensor"

    @cached_property
    def _kv_cache(self) -> frozenset[TensorId]:
        """The inputs that are named like a cache, and the outputs that are named or shaped like one of them."""
        tensors = self.main.tensors
        inputs = [index for index in self.main.inputs if _CACHE_NAME.search(tensors[index].name)]
        shapes = {(tensors[index].shape, tensors[index].dtype) for index in inputs}
        outputs = (
            index
            for index in self.main.outputs
            if _CACHE_NAME.search(tensors[index].name) or (tensors[index].shape, tensors[index].dtype) in shapes
        )
        return frozenset(TensorId(self.entry, index) for index in (*inputs, *outputs))

    def info(self, tensor_id: TensorId, tasks: Sequence[int]) -> TensorInfo:
        """Describe a tensor. `tasks` has the task of each operator of its subgraph, or is empty if that never runs."""
        subgraph, index = self.subgraphs[tensor_id.subgraph], tensor_id.place
        tensor, writer = subgraph.tensors[index], subgraph.writers.get(index)
        producer = tasks[writer] if tasks and writer is not None else None
        consumers = tuple(tasks[place] for place in subgraph.readers[index] if tasks)
        return TensorInfo(
            tensor.shape, tensor.dtype, tensor.nbytes or 0, producer, consumers, tensor_id, self.use_of(tensor_id)
        )

    @cached_property
    def subgraph_names(self) -> tuple[str, ...]:
        """What to call each subgraph: its signature's key if it has one, and never what another is called."""
        keys = {index: key for key, index in self.signatures.items()}
        names = [keys.get(index) or subgraph.name for index, subgraph in enumerate(self.subgraphs)]
        counts = Counter(names)
        return tuple(name if counts[name] == 1 else f"{name}#{index}" for index, name in enumerate(names))

    @cached_property
    def storages(self) -> frozenset[Storage]:
        """The data of all constants, each once however many tensors share it."""
        return frozenset(tensor.storage for subgraph in self.subgraphs for tensor in subgraph.tensors if tensor.storage)

    @property
    def stored_bytes(self) -> int:
        return sum(storage.nbytes for storage in self.storages)
