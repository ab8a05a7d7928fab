"""The least arena that starts, worked out by making the runtime's requests in its order.

Upstream: MicroInterpreter::AllocateTensors, and MicroAllocator.
"""

from collections.abc import Iterable
from typing import NamedTuple

from tensorplan._support.integers import round_up
from tensorplan.formats.tflite.offline_plan import RUNTIME_DECIDES, Offsets
from tensorplan.graph import Role, Tensor
from tensorplan.graph.variables import handles
from tensorplan.problem.deployment import Certainty
from tensorplan.targets.micro.head import runtime_placement
from tensorplan.targets.micro.kernels.abi import Abi, int_array
from tensorplan.targets.micro.kernels.call import ALIGNMENT, WORD, Call
from tensorplan.targets.micro.kernels.library import KernelMemory
from tensorplan.targets.micro.schedule import Schedule, arena_bytes

_SPARE_REQUESTS = 12  # the table of scratch requests always has room for one more operator's
_PLANNER_BYTES_PER_BUFFER = 40


class ArenaSize(NamedTuple):
    total: int  # the least with which the runtime starts; without the tail, if that has an arena of its own
    head: int  # the tensors and the kernels' scratch
    tail: int
    certainty: Certainty


class _Tail:
    """The tail grows downwards: by a request, and then up to that request's alignment."""

    nbytes = 0

    def take(self, sizes: Iterable[int], alignment: int) -> None:
        for size in sizes:
            self.nbytes = round_up(self.nbytes + size, alignment)


def arena_size(schedule: Schedule, offsets: Offsets, *, is_split: bool = False, fillers: int = 0) -> ArenaSize:
    """Return the arena for an offline plan. `is_split` gives the tail a second arena."""
    placement = runtime_placement(schedule, offsets)
    head = max((offset + usage.nbytes for usage, offset in placement.items()), default=0)
    abi, tail = schedule.build.abi, _Tail()
    _create(schedule, tail, is_split, fillers)
    # While it starts, the runtime uses the head for other things. These are its sizes, each with the tail at the time.
    moments = _prepare(schedule, tail)
    moments.append(_plan(schedule, tail, offsets, sum(not usage.is_scratch for usage in placement), fillers))
    _describe_inputs_and_outputs(schedule, tail)
    revisited = (memory.revisited for memory in schedule.memory.values())
    moments.append((head + max((_described(tensors, abi) for tensors in revisited), default=0), tail.nbytes))
    total = max(in_head if is_split else in_head + in_tail for in_head, in_tail in moments)
    is_exact = schedule.build.was_observed and schedule.graph.is_tflite
    return ArenaSize(round_up(total, ALIGNMENT), head, tail.nbytes, "exact" if is_exact else "estimated")


def variable_count(schedule: Schedule) -> int:
    return len({name for subgraph in schedule.graph.subgraphs for name in handles(subgraph).values()})


def _create(schedule: Schedule, tail: _Tail, is_split: bool, fillers: int) -> None:
    abi, subgraphs = schedule.build.abi, [schedule.graph.subgraphs[number] for number in schedule.subgraphs]
    tail.take(abi.split_allocators if is_split else abi.allocators, abi.pointer)
    if count := variable_count(schedule):
        tail.take((abi.variables, abi.variable * count), ALIGNMENT)
    tail.take((2 * abi.pointer, abi.subgraph * len(subgraphs)), abi.pointer)  # the parser's allocator; the subgraphs
    tail.take(
        (abi.eval_tensor * len(subgraph.tensors) + abi.node * len(subgraph.operators) for subgraph in subgraphs),
        abi.pointer,
    )
    tail.take([abi.eval_tensor * fillers], abi.pointer)
    for nbytes, alignment in (memory.options for memory in schedule.memory.values()):
        tail.take([nbytes], alignment)
    tail.take((nbytes for memory in schedule.memory.values() for nbytes in memory.state), ALIGNMENT)


def _prepare(schedule: Schedule, tail: _Tail) -> list[tuple[int, int]]:
    """Prepare each kernel, which meanwhile holds descriptions of its operands in the head."""
    abi, moments, requests = schedule.build.abi, list[tuple[int, int]](), 0
    names = [handles(subgraph) for subgraph in schedule.graph.subgraphs]
    assigned = set()
    for at, memory in schedule.memory.items():
        call = schedule.calls[at]
        before = tail.nbytes
        tail.take(memory.persistent, ALIGNMENT)
        if call.operator.kind == "ASSIGN_VARIABLE" and call.operator.reads:  # the first assignment gives it its bytes
            name = names[at.subgraph].get(call.operator.reads[0])
            tail.take(map(arena_bytes, call.operands("i1") if name and name not in assigned else ()), ALIGNMENT)
            assigned.add(name)
        head = abi.scratch_request * (requests + _SPARE_REQUESTS) + _described(memory.inspected, abi)
        moments += (head, before), (head - _spent_bytes(call, memory), tail.nbytes)
        requests += len(memory.scratch)
    return moments


def _spent_bytes(call: Call, memory: KernelMemory) -> int:
    """Return how far a kernel's buffers may reach into the head's descriptions, which the runtime does not prevent.

    All but the convolutions and the concatenation take them last, when the last operand's axis and zero points will not
    be read again.
    """
    if "CONV" in call.operator.kind or call.operator.kind == "CONCATENATION" or not memory.inspected:
        return 0
    return sum(call.abi.pointer + zero_points for zero_points in _description(memory.inspected[-1], call.abi)[2:])


def _plan(schedule: Schedule, tail: _Tail, offsets: Offsets, placed_tensors: int, fillers: int) -> tuple[int, int]:
    """Give the scratch its handles and the variables their bytes. The planner's tables are then in the head."""
    abi, subgraphs = schedule.build.abi, [schedule.graph.subgraphs[number] for number in schedule.subgraphs]
    scratch = sum(len(memory.scratch) for memory in schedule.memory.values())
    tail.take([abi.pointer * scratch] if scratch else (), abi.pointer)
    for subgraph in subgraphs:
        variables = (each for index, each in enumerate(subgraph.tensors) if offsets[index] == RUNTIME_DECIDES)
        tail.take((arena_bytes(tensor) for tensor in variables if tensor.role is Role.VARIABLE), ALIGNMENT)
    tables = (
        abi.scratch_request * (scratch + _SPARE_REQUESTS)
        + abi.pointer * len(subgraphs)
        + abi.allocation_info * (scratch + fillers + sum(len(subgraph.tensors) for subgraph in subgraphs))
    )
    buffers = _PLANNER_BYTES_PER_BUFFER * (placed_tensors + scratch)
    return round_up(tables, ALIGNMENT) + buffers, round_up(tail.nbytes, ALIGNMENT)


def _describe_inputs_and_outputs(schedule: Schedule, tail: _Tail) -> None:
    abi, main = schedule.build.abi, schedule.graph.main
    for indices in (main.inputs, main.outputs):
        tail.take([abi.pointer * len(indices)], ALIGNMENT)
        for sizes in (_description(main.tensors[index], abi) for index in indices):
            tail.take(sizes[:2], abi.pointer)
            tail.take(sizes[2:], WORD)


def _described(tensors: Iterable[Tensor], abi: Abi) -> int:
    nbytes = 0
    for tensor in tensors:
        nbytes = round_up(nbytes, abi.pointer) + sum(_description(tensor, abi))
    return nbytes


def _description(tensor: Tensor, abi: Abi) -> tuple[int, ...]:
    """Return the bytes of a TfLiteTensor and, if it is quantised, of its parameters and its zero points."""
    if tensor.quantisation is None or not len(tensor.quantisation.zero_points):
        return (abi.tensor,)
    return abi.tensor, abi.quantisation, int_array(len(tensor.quantisation.scales))
