"""Results that take the bytes of an operand that dies where they are born."""

from collections.abc import Iterator

from tensorplan.formats.pte.dataflow import results_of
from tensorplan.formats.pte.graph import TracedMethod
from tensorplan.graph.operators.executorch import IN_PLACE_SLOTS
from tensorplan.targets.executorch.lifetimes import Lifetimes


def candidates(traced: TracedMethod, place: int, *, overlap: bool) -> Iterator[tuple[int, int]]:
    """Yield an instruction's result with each operand whose bytes the kernel can work in, if nothing needs them later.

    The one that the file has chosen comes first. Without `overlap` it is the only one.
    """
    method, flow = traced.method, traced.flow
    instruction = method.instructions[place]
    slots, results = IN_PLACE_SLOTS.get(instruction.name, ()), results_of(method, instruction)[:1]
    result = method.tensors.get(results[0]) if slots and results else None
    if result is None or result.address is None or flow.owners[results[0]] != results[0] or not result.nbytes:
        return
    suits: dict[int, bool] = {}  # one buffer can be several of the arguments
    for slot, value in enumerate(instruction.arguments[:-1]):
        if value != results[0] and (operand := method.tensors.get(value)) and value in flow.owners:
            is_alike = operand[:3] == result[:3]  # in type, shape and order
            suits[flow.owners[value]] = suits.get(flow.owners[value], True) and is_alike and slot in slots
    found: list[int] = []
    for buffer in (buffer for buffer, is_suited in suits.items() if is_suited and buffer not in flow.kept):
        if (address := method.tensors[buffer].address) == result.address:
            found.insert(0, buffer)
        elif overlap and address and address.arena == result.address.arena:
            found.append(buffer)
    yield from ((results[0], buffer) for buffer in found if method.tensors[buffer].nbytes == result.nbytes)


def takeovers(lifetimes: Lifetimes, *, overlap: bool) -> dict[int, int]:
    """Return by buffer the one whose bytes it takes."""
    taken, spans, flow = dict[int, int](), lifetimes.spans, lifetimes.traced.flow
    for step, place in enumerate(lifetimes.order):
        for result, operand in candidates(lifetimes.traced, place, overlap=overlap):
            if spans[operand].last == step == spans[result].first and result not in flow.state:
                taken.setdefault(result, operand)
    return taken
