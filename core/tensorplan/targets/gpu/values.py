"""The delegate's own graph: values, which are the tensors that are not weights, and the nodes between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from typing import NamedTuple

from tensorplan.problem.layout import Layout, Shape


class RefusalError(Exception):
    """The delegate fails on an operator that it had accepted, and so takes nothing. Never leaves the target."""


class ValueKind(Enum):
    INTERMEDIATE = auto()  # these get usage records
    VARIABLE = auto()
    CONSTANT = auto()
    ZEROS = auto()  # a constant, all zero
    DENSIFIED = auto()  # a constant, from sparse weights


@dataclass(eq=False)
class Value:
    id: int  # records are in this order, which decides ties in the strategies
    shape: Shape
    element: str | None = None  # None is the float of the precision
    source: int | None = None  # the model's tensor
    purpose: str = ""  # of a value that the model lacks...
    operator: int | None = None  # ...and the operator that it was added for
    kind: ValueKind = ValueKind.INTERMEDIATE
    is_quantised: bool = False
    is_declared_output: bool = False
    producer: "Node | None" = field(default=None, repr=False)
    readers: "list[Node]" = field(default_factory=list, repr=False)  # one entry for each operand slot
    layout: Layout | None = None
    fallback: str = ""  # why it has not the storage that was asked for

    @property
    def is_constant(self) -> bool:
        return self.kind not in (ValueKind.INTERMEDIATE, ValueKind.VARIABLE)

    @property
    def is_input(self) -> bool:
        return self.producer is None and not self.is_constant

    @property
    def is_output(self) -> bool:
        return self.is_declared_output or not self.readers

    @property
    def only_reader(self) -> "Node | None":
        """The node that alone needs this value, so that the value can vanish into it."""
        return self.readers[0] if len(self.readers) == 1 and not self.is_declared_output else None


class Operand(Enum):
    """The constant side of a binary operator."""

    SCALAR = auto()
    PER_CHANNEL = auto()
    TENSOR = auto()


class Window(NamedTuple):
    """The window of a convolution or a pooling. Pairs are height and width."""

    size: tuple[int, ...] = (1, 1)
    stride: tuple[int, ...] = (1, 1)
    dilation: tuple[int, ...] = (1, 1)
    is_padded: bool = False
    groups: int = 1


class Padding(NamedTuple):
    before: Shape
    after: Shape


@dataclass(eq=False)
class Node:
    """A node, or later a task. Its kind is one of the model's operators, or COPY, ROUND or OPAQUE."""

    kind: str
    inputs: list[Value]
    outputs: list[Value]
    operators: list[int]  # the model's operators whose work it does, its own first
    constant: Operand | None = None
    window: Window = field(default_factory=Window)
    padding: Padding | None = None  # only where it pads with zeros
    axes: str = ""  # of "bhwc": those reduced or joined; for a slice, those with a stride
    step: str = ""  # where a node became several tasks, which of them this is

    def take_operators(self, removed: "Node") -> None:
        """Add the operators of a removed node. The longer list is kept, so that a chain takes linear time."""
        shorter, longer = sorted((removed.operators, self.operators), key=len)
        own_first = 0 if longer is self.operators else len(longer)
        longer += shorter
        longer[0], longer[own_first] = longer[own_first], longer[0]
        self.operators = longer


class ValueGraph:
    """Nodes in the order in which they run. It keeps each value's `producer` and `readers` true."""

    def __init__(self) -> None:
        self._nodes: dict[Node, None] = {}
        self.ids: Iterator[int] = count()

    def __iter__(self) -> Iterator[Node]:
        """Nodes may be removed meanwhile, and are then passed over."""
        return (node for node in list(self._nodes) if node in self._nodes)

    def __contains__(self, node: Node) -> bool:
        return node in self._nodes

    @property
    def values(self) -> list[Value]:
        in_use = {value for node in self._nodes for value in node.inputs + node.outputs}
        return sorted(in_use, key=lambda value: value.id)

    def append(self, node: Node) -> Node:
        self._nodes[node] = None
        self._connect(node)
        return node

    def remove(self, node: Node) -> None:
        del self._nodes[node]
        self._disconnect(node)

    def move_to_end(self, node: Node) -> None:
        self._nodes[node] = self._nodes.pop(node)

    def rewire(self, node: Node, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        self._disconnect(node)
        node.inputs, node.outputs = list(inputs), list(outputs)
        self._connect(node)

    def merge(self, node: Node, *others: Node, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        """Remove the others, and let `node` do their work in its own place."""
        for other in others:
            self.remove(other)
            node.take_operators(other)
        self.rewire(node, inputs, outputs)

    def link(self, node: Node, reader: Node) -> None:
        """Merge the reader of a node's first output into it. The node's inputs, which can be many, stay connected."""
        self.remove(reader)
        node.take_operators(reader)
        node.inputs += reader.inputs[1:]
        node.outputs[0].producer, node.outputs = None, reader.outputs + node.outputs[1:]
        for value in reader.inputs[1:]:
            value.readers.append(node)
        for value in node.outputs:
            value.producer = node

    def redirect(self, old: Value, new: Value) -> None:
        """Make whatever read `old` read `new`."""
        for reader in dict.fromkeys(old.readers):
            reader.inputs = [new if value is old else value for value in reader.inputs]
        new.readers += old.readers
        old.readers = []

    @staticmethod
    def _connect(node: Node) -> None:
        for value in node.inputs:
            value.readers.append(node)
        for value in node.outputs:
            value.producer = node

    @staticmethod
    def _disconnect(node: Node) -> None:
        for value in node.inputs:
            value.readers.remove(node)
        for value in node.outputs:
            value.producer = None
