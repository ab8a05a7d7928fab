"""What the user should know about the plan, the model and the core."""

from collections.abc import Iterator

from tensorplan._support.units import counted
from tensorplan.check import check
from tensorplan.formats.tflite.offline_plan import MAX_HEAD
from tensorplan.graph import Role
from tensorplan.problem.bounds import peak_breadth
from tensorplan.problem.notices import NextStep, Notice, Topic, no_effect
from tensorplan.targets import model_notices
from tensorplan.targets.flex import is_flex
from tensorplan.targets.micro.cores import CURRENT, Board
from tensorplan.targets.micro.kernels import Build
from tensorplan.targets.micro.numbering import is_portable
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import Schedule
from tensorplan.targets.options import OVERHEAD, OVERLAP, TargetOptions

NOT_PORTABLE = (
    "The Arduino library and Edge Impulse's SDK misread this file's plan for several subgraphs, and compute wrong "
    "values. Write the plan again, which numbers the tensors for them too."
)


def about_the_plan(schedule: Schedule, head: HeadPool, options: TargetOptions) -> Iterator[Notice]:
    pool = head.pool
    if pool.given and (faults := check(pool.given)):
        fault = faults[0]
        where = "" if fault.task is None else f", first at task {fault.task} ({schedule.task_names[fault.task]})"
        yield Notice(f"The file's plan is unsafe on {schedule.build.title}{where}.", topic=Topic.DANGER)
    is_misread = head.carried and not schedule.graph.is_for_npu and not is_portable(schedule.stored, head.carried)
    if is_misread and schedule.build.library.has_subgraph_bases:  # otherwise it is a fault
        yield Notice(NOT_PORTABLE, topic=Topic.DANGER)
    if head.pins:
        yield Notice(f"The file's plan fixes the offsets of {counted(len(head.pins), 'tensor')}, and they are kept.")
    if head.inherits_overlap:
        yield Notice(
            "The file's plan lets outputs overlap their inputs, so overlap stays on. To drop it, plan the original."
        )
    if options[OVERLAP] and not schedule.graph.is_tflite:
        cause = "the safe distances are known only for the operators of a .tflite model"
        yield Notice(f"No tensors overlap: {cause}.", topic=Topic.IGNORED)
    elif options[OVERLAP] and not head.can_share:
        yield no_effect("Overlap", "overlap", "none of these kernels is known to be safe with it")
    elif head.overlap:
        yield Notice(schedule.build.library.overlap_caveat, topic=Topic.DANGER)
    if peak_breadth(pool.records) > MAX_HEAD:
        limit = "TFLite Micro counts in 32 bits, so it cannot run a model whose tensors need 2 GiB or more."
        yield Notice(limit, topic=Topic.DANGER)
    if schedule.graph.entry != 0:
        name = schedule.graph.main.name
        yield Notice(f"TFLite Micro starts from the first subgraph. This plan holds if that is {name!r}.")


def about_the_model(schedule: Schedule, options: TargetOptions) -> Iterator[Notice]:
    graph = schedule.graph
    if graph.is_tflite:
        yield from _custom_operators(schedule, options)
    library = schedule.build.library
    if forgetful := next(filter(library.forgets_state, schedule.calls.values()), None):
        yield Notice(f"In {library.title}, {forgetful.operator.kind} keeps no state from one inference to the next.")
    called = {step.subgraph for step in schedule.steps}
    if idle := [at.subgraph for at, memory in schedule.memory.items() if memory.scratch and at.subgraph not in called]:
        yield Notice(
            f"Nothing calls the subgraph {graph.subgraph_names[idle[0]]!r}, whose kernels ask for scratch. "
            "TFLite Micro can crash on that as it starts. Convert the model with one signature.",
            topic=Topic.DANGER,
        )
    tensors = (tensor for number in schedule.subgraphs for tensor in graph.subgraphs[number].tensors)
    unsized = [tensor.name for tensor in tensors if tensor.role is Role.DYNAMIC and tensor.dtype != "resource"]
    yield from model_notices.conversion_notice(graph, "TFLite Micro")
    yield from model_notices.left_out(unsized)
    yield from model_notices.model_warnings(graph, follows_calls=True)


def about_the_core(build: Build, board: Board | None) -> Iterator[Notice]:
    if board:
        yield Notice(
            f"The firmware needs its own share of the {board.name}'s RAM and flash, for its code, data and stacks. "
            "Give what is left for the arena as a budget",
            NextStep("budget"),
            ".",
        )
    if board and build.release != CURRENT:
        yield Notice(
            f"This board is taken to run {build.library.title}. "
            "For today's TFLite Micro, set the runtime option release=current."
        )
    if not build.was_observed:
        yield model_notices.incomplete(
            f"The rules for the {build.mcu} were read from the source ({build.library.upstream}), "
            "and have not run on one."
        )


def _custom_operators(schedule: Schedule, options: TargetOptions) -> Iterator[Notice]:
    operators = (call.operator for call in schedule.calls.values())
    if kinds := list(
        dict.fromkeys(operator.kind for operator in operators if operator.is_custom and not is_flex(operator))
    ):
        subject = f"{counted(len(kinds), 'custom operator')}, such as" if kinds[1:] else "the custom operator"
        yield Notice(f"The firmware is assumed to register {subject} {kinds[0]!r}.")
    if (unknown := [kind for kind in schedule.unknown_operators if kind in kinds]) and options[OVERHEAD] is None:
        yield model_notices.incomplete(
            f"{unknown[0]!r} is assumed to need no memory beside its tensors. If it does, give an overhead",
            NextStep("overhead"),
            ".",
        )
