"""A model that Vela has compiled for the Ethos-U. Its tensors lie inside the NPU's scratch, and cannot be moved."""

from contextlib import suppress
from typing import NamedTuple

from tensorplan._support.errors import InputError
from tensorplan._support.units import counted
from tensorplan.formats.tflite import offline_plan
from tensorplan.graph import Graph
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.problem.notices import NextStep, Notice, Topic


class Usage(NamedTuple):
    name: str
    info: TensorInfo
    nbytes: int
    first: int
    last: int


def with_npu_block(graph: Graph, usages: list[Usage]) -> tuple[list[Usage], list[Notice]]:
    """Return the usages with one in place of all that Vela has placed, and what the user should know of that."""
    if not graph.is_for_npu:
        return usages, []
    offsets = _vela_offsets(graph, usages)
    if not offsets:
        cause = "The model has no readable plan from Vela, so tensors inside the NPU's scratch are counted twice."
        return usages, [Notice(f"{cause} Compile it again.", topic=Topic.UNCERTAIN)]
    placed = [usages[place] for place in offsets]
    nbytes = max(offset + usages[place].nbytes for place, offset in offsets.items())
    first, last = min(usage.first for usage in placed), max(usage.last for usage in placed)
    block = Usage("Vela's plan", TensorInfo((nbytes,), "uint8", nbytes, None, ()), nbytes, first, last)
    notice = Notice(
        f"Vela has fixed the places of {counted(len(placed), 'tensor')}, which count as one. "
        "For the whole arena, plan the model for TFLite Micro",
        NextStep("target"),
        ".",
    )
    return [block, *(each for place, each in enumerate(usages) if place not in offsets)], [notice]


def _vela_offsets(graph: Graph, usages: list[Usage]) -> dict[int, int]:
    """Return the offsets that the file fixes, by the place among the usages."""
    plan = None
    with suppress(InputError):
        plan = offline_plan.decode(graph)
    bases = offline_plan.subgraph_bases(graph)
    ids = (usage.info.id for usage in usages)
    offsets = {place: plan[bases[at.subgraph] + at.place] for place, at in enumerate(ids) if plan and at}
    return {place: offset for place, offset in offsets.items() if offset != offline_plan.RUNTIME_DECIDES}
