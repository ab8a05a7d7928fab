"""The metadata entry that holds an offline plan: a version, two counts, and an offset for every tensor."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from tensorplan._support.errors import InputError
from tensorplan._support.units import counted
from tensorplan.graph import Graph, Role

ENTRY_NAME = "OfflineMemoryAllocation"
RUNTIME_DECIDES = -1
MAX_HEAD = 2**31 - 1

Offsets = Sequence[int]  # for the tensors of all subgraphs, one subgraph after another

_WORD = np.dtype("<i4")
_VERSION = 0
_HEADER_WORDS = 3


def encode(offsets: Offsets, subgraphs: int) -> bytes:
    return np.array([_VERSION, subgraphs, len(offsets), *offsets], _WORD).tobytes()


def tensor_count(graph: Graph) -> int:
    return sum(len(subgraph.tensors) for subgraph in graph.subgraphs)


def subgraph_bases(graph: Graph) -> list[int]:
    """Return the entry of each subgraph's first tensor, and then the number of entries."""
    return [0, *accumulate(len(subgraph.tensors) for subgraph in graph.subgraphs)]


def variable_lookups(graph: Graph) -> dict[int, tuple[int, str]]:
    """Return the entries that the runtime reads by mistake, each with the entry and name of the variable that it means.

    To see whether a variable of any subgraph is in the plan, it takes its index in that subgraph as one in the plan.
    If it finds an offset there, the variable gets no memory. Upstream: MicroAllocator::AllocateVariables.
    """
    lookups, base = dict[int, tuple[int, str]](), 0
    for subgraph in graph.subgraphs:
        variables = (index for index, tensor in enumerate(subgraph.tensors) if base and tensor.role is Role.VARIABLE)
        lookups |= {index: (base + index, subgraph.labels[index]) for index in variables}
        base += len(subgraph.tensors)
    return lookups


def decode(graph: Graph) -> Offsets | None:
    """Return the plan that the runtime would use: the last one, though it refuses a model for a fault in any."""
    plans = [_offsets(data, graph) for data in graph.metadata_entries(ENTRY_NAME)]
    return plans[-1] if plans else None


def without_plan(graph: Graph) -> Graph:
    return replace(graph, metadata=tuple(entry for entry in graph.metadata if entry[0] != ENTRY_NAME))


def _offsets(data: bytes, graph: Graph) -> Offsets:
    words: list[int] = np.frombuffer(data, _WORD, count=len(data) // _WORD.itemsize).tolist()
    count = tensor_count(graph)
    if len(words) >= _HEADER_WORDS and (stated := words[_HEADER_WORDS - 1]) != count:
        raise InputError(f"The file's plan is for {counted(stated, 'tensor')}, but the model has {count:,}.")
    if len(words) < _HEADER_WORDS + count:
        has, needs = counted(len(data), "byte"), (_HEADER_WORDS + count) * _WORD.itemsize
        raise InputError(f"The file's plan is cut short: it has {has}, and {counted(count, 'tensor')} take {needs:,}.")
    offsets = words[_HEADER_WORDS:][:count]
    for number, offset in enumerate(offsets):
        if offset < RUNTIME_DECIDES:
            raise InputError(f"The file's plan puts tensor {number} at offset {offset:,}, which is outside the arena.")
    for entry, (own_entry, name) in variable_lookups(graph).items():
        if offsets[entry] != RUNTIME_DECIDES == offsets[own_entry]:
            raise InputError(
                f"The file's plan gives tensor {entry} an offset. TFLite Micro takes that for the place of the "
                f"variable {name!r} in another subgraph, which then gets no memory."
            )
    return offsets
