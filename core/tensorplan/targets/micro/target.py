"""The steps in order, and what the user should know about the result."""

from collections.abc import Iterator
from dataclasses import replace
from mmap import ACCESS_READ, mmap
from pathlib import Path

from tensorplan.bounds import peak_breadth
from tensorplan.errors import InputError
from tensorplan.graph import Graph, Role
from tensorplan.problem import OtherMemory, Problem, counted_part
from tensorplan.targets import notices
from tensorplan.targets.micro import estimate, offline_plan, runtime
from tensorplan.targets.micro.gauge import ArenaGauge, estimated
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import Schedule
from tensorplan.targets.request import Request
from tensorplan.units import counted

_REFERENCE_KERNELS = (
    "Overlap holds for TFLite Micro's reference kernels. Optimised ones, such as CMSIS-NN, ESP-NN and Xtensa's, "
    "may work in another order and then compute wrong values."
)


def micro(graph: Graph, request: Request) -> Problem:
    schedule, head, faults = lower(graph, request.overlap)
    pool = head.pool
    outside = (OtherMemory("weights", graph.stored_bytes, "exact"),) if graph.stored_bytes else ()
    problem = Problem(
        (pool,),
        target="micro",
        task_names=tuple(schedule.task_names),
        warnings=(*faults, *_plan_warnings(schedule, head), *_size_warnings(schedule, request)),
        faults=faults,
    )
    if request.overhead is not None:
        return replace(problem, beside=(counted_part("overhead", request.overhead, "as stated"), *outside))
    source = request.source if request.source and is_as_in_file(schedule, request.source) else None
    return replace(
        problem,
        beside=(*estimated(schedule, peak_breadth(pool.records), estimate.scratch(schedule)), *outside),
        gauge=ArenaGauge(schedule, head, source, outside),
    )


def lower(graph: Graph, overlap: bool) -> tuple[Schedule, HeadPool, tuple[str, ...]]:
    """With what is wrong with the file's plan, if it cannot be read."""
    carried, faults = None, []
    try:
        carried = offline_plan.decode(graph) if graph.entry == 0 else None
    except InputError as error:
        faults.append(f"{error} Write a new plan into it.")
    schedule = Schedule(graph, carried)
    return schedule, HeadPool(schedule, carried, overlap and not graph.channels_first), tuple(faults)


def is_as_in_file(schedule: Schedule, source: Path) -> bool:
    """The runtime knows only the file: its first subgraph, at the shapes that are stored."""
    if not schedule.is_deployable or source.suffix.lower() != ".tflite":
        return False
    from ai_edge_litert import schema_py_generated as schema  # slow to import, unless the reader already has

    with source.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        stored, main = schema.Model.GetRootAs(content).Subgraphs(0), schedule.graph.main
        inputs = ((stored.Tensors(index), main.tensors[index].shape) for index in main.inputs)
        return all(tuple(map(tensor.Shape, range(tensor.ShapeLength()))) == shape for tensor, shape in inputs)


def _plan_warnings(schedule: Schedule, head: HeadPool) -> Iterator[str]:
    if head.pins:
        yield f"The file's plan fixes the offsets of {counted(len(head.pins), 'tensor')}, and they are kept."
    if head.inherits_overlap:
        yield "The file's plan lets outputs overlap their inputs, so overlap stays on. To drop it, plan the original."
    if head.overlap:
        yield _REFERENCE_KERNELS
    if peak_breadth(head.pool.records) > offline_plan.MAX_HEAD:
        yield "TFLite Micro counts in 32 bits, so it cannot run a model whose tensors need 2 GiB or more."
    if schedule.graph.entry != 0:
        yield f"TFLite Micro starts from the first subgraph. This plan holds if that is {schedule.graph.main.name!r}."


def _size_warnings(schedule: Schedule, request: Request) -> Iterator[str]:
    graph = schedule.graph
    if request.overhead is None and schedule.is_deployable and not runtime.is_installed():
        yield f"Scratch and tail are estimates. {runtime.INSTALL_ADVICE} to measure them, or give them (--overhead)."
    if request.overlap and graph.channels_first:
        yield "No tensors overlap: the safe distances are known only for the operators of a .tflite model."
    tensors = (tensor for number in schedule.subgraphs for tensor in graph.subgraphs[number].tensors)
    unsized = [tensor.name for tensor in tensors if tensor.role is Role.DYNAMIC and tensor.dtype != "resource"]
    yield from notices.cpu_runtime_warnings(graph, "TFLite Micro", unsized)
