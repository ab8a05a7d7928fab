"""What a runtime is asked, and what it answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tensorplan.graph import Graph, Subgraph
from tensorplan.graph.model import Content
from tensorplan.graph.sample import Sample
from tensorplan.runtimes.feeds import Feed, Pattern, Port

Outputs = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class Run:
    """Open a model at the shapes of `inputs`, and run it once for each feed. The answer is a Result or a Failure."""

    model: Content = field(repr=False)
    entry: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...] = ()  # those to send back
    feeds: tuple[Feed | Pattern | Sample, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # the runtime's own
    measures: bool = False  # its memory
    shapes: Mapping[int, int] = field(default_factory=dict)  # by subgraph, how many tensors' shapes to send back
    profiles: bool = False  # the graph that it makes of the model
    times: bool = False  # repeat the last inference, to find its usual time
    folder: Path | None = None  # where the weights lie that the model only names

    @classmethod
    def of(cls, model: Content, graph: Graph, *, with_outputs: bool = False, **others: Any) -> "Run":
        main = graph.main
        outputs = _ports(main, main.outputs) if with_outputs else ()
        return cls(model, graph.entry, _ports(main, main.inputs), outputs, folder=graph.folder, **others)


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
    steps: tuple["Heap", ...] = ()  # the same for loading, and for each inference


class ArenaUse(NamedTuple):
    """What a runtime took from the one block that it was given."""

    least: int  # with which it starts
    head: int
    tail: int


class GpuUse(NamedTuple):
    """What a runtime put on a GPU."""

    device: str
    is_software: bool  # the device is the processor
    nbytes: int  # of the intermediate tensors
    on_cpu: int  # the operators that it left
    refused: tuple[str, ...]  # the kinds of operator for whose sake it did


class ProfiledTensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


class ProfiledNode(NamedTuple):
    kind: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    options: Mapping[str, Any]
    temporaries: int  # the bytes that its kernel was seen to take and give back


class Profile(NamedTuple):
    """The graph that a runtime made of a model, as it ran."""

    nodes: tuple[ProfiledNode, ...]
    tensors: Mapping[str, ProfiledTensor]  # what the nodes wrote, also those in bodies
    inferred: Mapping[str, tuple[int | str, ...] | None]  # the shapes as it knew them before the run


class Result(NamedTuple):
    release: str  # the runtime's name and version
    outputs: Sequence[Outputs]  # for each feed
    seconds: float  # of the last inference, or of the fastest that was only timed
    memory: Heap | ArenaUse | GpuUse | None
    shapes: Mapping[int, Sequence[tuple[int, ...]]]
    profile: Profile | None = None


class Checked(NamedTuple):
    """How a written model was compared with the original."""

    runtimes: str | None  # those in which the values were seen to agree
    remarks: tuple[str, ...]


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
