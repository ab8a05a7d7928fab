"""What a runtime is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tensorplan.graph import Graph, Subgraph
from tensorplan.graph.model import Content
from tensorplan.runtimes.feeds import Feed, Pattern, Port

Outputs = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class Run:
    """Open a model at the shapes of `inputs`, and run it once for each feed. The answer is a Result or a Failure."""

    model: Content = field(repr=False)
    entry: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...] = ()  # those to send back
    feeds: tuple[Feed | Pattern, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # the runtime's own
    measures: bool = False  # its memory
    shapes: Mapping[int, int] = field(default_factory=dict)  # by subgraph, how many tensors' shapes to send back

    @classmethod
    def of(cls, model: Content, graph: Graph, *, with_outputs: bool = False, **others: Any) -> "Run":
        main = graph.main
        outputs = _ports(main, main.outputs) if with_outputs else ()
        return cls(model, graph.entry, _ports(main, main.inputs), outputs, **others)


def _ports(subgraph: Subgraph, indices: Sequence[int]) -> tuple[Port, ...]:
    ports = []
    for index in indices:
        tensor = subgraph.tensors[index]
        zero_points = tensor.quantisation.zero_points if tensor.quantisation else ()
        ports.append(Port(index, subgraph.labels[index], tensor.shape, tensor.dtype, int(next(iter(zero_points), 0))))
    return tuple(ports)


class Heap(NamedTuple):
    """What a runtime took from malloc, from loading on."""

    peak: int
    held: int  # after the last inference


class ArenaUse(NamedTuple):
    """What a runtime took from the one block that it was given."""

    least: int  # with which it starts
    head: int
    tail: int


class Result(NamedTuple):
    release: str  # the runtime's name and version
    outputs: Sequence[Outputs]  # for each feed
    seconds: float  # of the last inference
    memory: Heap | ArenaUse | None
    shapes: Mapping[int, Sequence[tuple[int, ...]]]


class Cause(Enum):
    UNREADABLE = auto()  # no application could open the file
    REFUSED = auto()  # nor prepare it at these shapes
    NO_KERNEL = auto()  # it needs an operator that an application could register
    FAILED = auto()  # perhaps only on the made-up inputs, or on this machine
    NO_MEMORY = auto()  # on this machine
    CRASHED = auto()  # or it hung


class Failure(NamedTuple):
    cause: Cause
    message: str  # a clause without a full stop

    @property
    def is_refusal(self) -> bool:
        """Whether the model cannot run in any application."""
        return self.cause in (Cause.UNREADABLE, Cause.REFUSED)


NO_MEMORY = Failure(Cause.NO_MEMORY, "this machine has too little free memory")
