"""Which tensors share their bytes in a session. Upstream: PlannerImpl in core/framework/allocation_planner.cc."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorplan.graph import Operator, Role
from tensorplan.graph.operators import meaning_of
from tensorplan.problem.plans import OffsetPlan, Plan
from tensorplan.problem.records import Records
from tensorplan.targets.onnxruntime.optimised import Running

PATTERN_STRATEGY = "offsets/onnxruntime"

_IN_PLACE = frozenset(
    kind
    for kinds in ("Celu Clip Elu HardSigmoid LeakyRelu Relu Selu Sigmoid", "Softplus Softsign Tanh ThresholdedRelu")
    for kind in kinds.split()
)
_BLOCKED_CONVOLUTION, _ITS_SUM = "com.microsoft.nchwc.Conv", 3


@dataclass(eq=False)
class Usage:
    """A tensor with all that lie in its bytes, or without a `tensor` a kernel's temporaries."""

    tensor: int | None
    nbytes: int
    first: int
    last: int
    is_output: bool = False
    buffer: int = 0  # the number of the usage that allocates it

    @property
    def is_in_the_pattern(self) -> bool:
        return self.tensor is not None and not self.is_output


def usages_of(running: Running, *, reuses: bool) -> list[Usage]:
    """Return them in the order in which they are allocated. The inputs are the application's, and have none."""
    subgraph, usages, owners = running.subgraph, list[Usage](), dict[int, Usage | None]()
    for place, operator in enumerate(subgraph.operators):
        for index in operator.writes:
            tensor, is_output = subgraph.tensors[index], index in subgraph.output_set
            last = len(subgraph.operators) - 1 if is_output else max([place, *subgraph.readers[index]])
            source = None if is_output else _taken_over(running, operator, index, place, owners, reuses)
            if source is not None:
                owners[index] = owner = owners.get(source)
                if owner is not None:
                    owner.last = max(owner.last, last)
            elif tensor.role is Role.RUNTIME and tensor.nbytes:
                owners[index] = usage = Usage(index, tensor.nbytes, place, last, is_output, len(usages))
                usages.append(usage)
        if nbytes := running.temporaries[place]:
            usages.append(Usage(None, nbytes, place, place, buffer=len(usages)))
    if reuses:
        _reuse_buffers(running, usages)
    return usages


def writes_in_place(operator: Operator) -> bool:
    return operator.kind in _IN_PLACE or meaning_of(operator).is_softmax


def _taken_over(
    running: Running, operator: Operator, output: int, place: int, owners: dict[int, Usage | None], reuses: bool
) -> int | None:
    """Return the input in whose bytes the output lies."""
    if meaning_of(operator).is_view:
        return operator.inputs[0]
    slot = 0 if writes_in_place(operator) else _ITS_SUM if operator.kind == _BLOCKED_CONVOLUTION else None
    source = operator.inputs[slot] if reuses and slot is not None and slot < len(operator.inputs) else None
    if source is None or (owner := owners.get(source)) is None or owner.last > place or owner.is_output:
        return None
    shape = running.known_shapes.get(output)
    return source if shape is not None and shape == running.known_shapes.get(source) else None


def _reuse_buffers(running: Running, usages: Sequence[Usage]) -> None:
    """A tensor takes the last freed buffer of its shape, which stays allocated in between."""
    free, ending = defaultdict[Hashable, list[int]](list), defaultdict[int, list[tuple[Hashable, int]]](list)
    now = 0
    for usage in usages:
        for place in range(now, usage.first):
            for key, buffer in ending.pop(place, ()):
                free[key].append(buffer)
        now = usage.first
        if usage.tensor is not None and not usage.is_output and usage.tensor in running.known_shapes:
            key = running.known_shapes[usage.tensor], usage.nbytes
            usage.buffer = free[key].pop() if free[key] else usage.buffer
            ending[usage.last].append((key, usage.buffer))


class Buffer(NamedTuple):
    nbytes: int
    first: int
    last: int


def buffers_of(
    owners: Sequence[int], sizes: Sequence[int], firsts: Sequence[int], lasts: Sequence[int]
) -> dict[int, Buffer]:
    """Return by its number each buffer, which lasts from its first tensor through its last."""
    buffers: dict[int, Buffer] = {}
    for owner, own in zip(owners, map(Buffer, sizes, firsts, lasts), strict=True):
        known = buffers.get(owner, own)
        buffers[owner] = Buffer(max(known.nbytes, own.nbytes), known.first, max(known.last, own.last))
    return buffers


def in_pattern(buffers: Sequence[Buffer], alignment: int) -> Iterator[int]:
    """Yield each buffer's offset: the tightest gap at its birth. Upstream: MemPatternPlanner::TraceAllocation."""
    alive: list[tuple[int, int, int]] = []  # start, end and last task, by start
    for nbytes, first, last in buffers:
        alive = [block for block in alive if block[2] >= first]
        size, end, gaps = -(-nbytes // alignment) * alignment, 0, []
        for start, stop, _ in alive:
            gaps += [(start - end, end)] if start - end >= size else []
            end = stop
        offset = min(gaps, default=(0, end))[1]
        alive = sorted([*alive, (offset, offset + size, last)])
        yield offset


def own_plan(owners: Sequence[int], records: Records, _run: Callable[[str], Plan]) -> Plan:
    """Return the memory pattern of these records, of which each lies in the buffer that `owners` gives."""
    buffers = buffers_of(owners, records.nbytes.tolist(), records.first.tolist(), records.last.tolist())
    alignment = int(np.lcm.reduce(records.alignment, initial=1))
    offsets = dict(zip(buffers, in_pattern(list(buffers.values()), alignment), strict=True))
    return OffsetPlan(records, [offsets[owner] for owner in owners], strategy=PATTERN_STRATEGY)
