"""Tell whether a model that Vela has compiled still has the offsets that its commands for the NPU rely on.

Vela keeps a plan that it finds in a model, and then writes none of its own.
"""

from contextlib import suppress

from tensorplan._support.errors import InputError
from tensorplan.formats.tflite import offline_plan
from tensorplan.graph import Graph, Role
from tensorplan.problem.notices import Notice, Topic
from tensorplan.targets.micro.planned_file import read_note

STALE_PLAN = Notice(
    "The file had a plan before Vela compiled it, so the offsets that the NPU works with are lost. "
    "No new plan can mend that: compile the original, unplanned model with Vela.",
    topic=Topic.FAULT,
)


def has_stale_plan(graph: Graph) -> bool:
    if not graph.is_for_npu:
        return False
    try:
        offsets = offline_plan.decode(graph)
    except InputError:
        return True
    note = None
    with suppress(InputError):  # it is reported elsewhere
        note = read_note(graph)
    if offsets is None or note is None:
        return False
    if note.after_vela is not None:
        return not note.after_vela
    # An older note does not say. Even with the right count, a stale plan hardly leaves just the constants out.
    tensors = (tensor for subgraph in graph.subgraphs for tensor in subgraph.tensors)
    return any(
        tensor.role is Role.CONSTANT and offset != offline_plan.RUNTIME_DECIDES
        for tensor, offset in zip(tensors, offsets, strict=True)
    )
