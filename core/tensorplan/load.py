"""Open a file as a Problem: choose its reader and, for a model, the target."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from threading import Event

from tensorplan.device.allocations import stored_as
from tensorplan.device.discovery import find_device
from tensorplan.errors import InputError
from tensorplan.files import reading
from tensorplan.inputs import Shapes
from tensorplan.layout import StorageType
from tensorplan.plans import OffsetPlan
from tensorplan.problem import DEFAULT_TARGET, Pool, Problem, counted_part
from tensorplan.profile import Device
from tensorplan.progress import Watcher
from tensorplan.readers.json_file import read_json
from tensorplan.readers.model_file import MODEL_SUFFIXES, ModelFile
from tensorplan.readers.plausible import MAX_TEXT_BYTES, require_plausible
from tensorplan.readers.record_csv import read_record_csv
from tensorplan.records import DEFAULT_PRECISION, SizeKind, aligned, require_precision
from tensorplan.targets import TARGETS, find_target
from tensorplan.targets.request import Request

_BESIDE = {"gpu": "the weights", "micro": "the kernels' scratch and the persistent tail"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
FILE_SUFFIXES = (".tflite", *_TABLE_SUFFIXES, ".json", ".onnx")


def load(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    device: Device | str | None = None,
    precision: str = DEFAULT_PRECISION,
    storage: StorageType | str | None = None,
    whole_graph: bool = False,
    overlap: bool = False,
    overhead: int | None = None,
    alignment: int | None = None,
    keep_offsets: bool = False,
    inputs: Shapes | None = None,
    subgraph: str | int | None = None,
    cancel: Event | None = None,
) -> Problem:
    """Read a .tflite or .onnx model, a record file or a saved plan.

    Args:
        target: whose view of a model to plan: "arena" by default, or "gpu" if there is a device.
        device: a Device, or a name for `find_device`. `compare` and `verify` then judge by its limits.
        precision: "fp32" or "fp16", for the gpu target, and for files of extents or shapes that do not state it.
        storage: for the gpu target, in place of the delegate's choice. In a file of extents or shapes it holds
            for every record, with no fallback.
        whole_graph: for the gpu target, plan as if the delegate took every operator.
        overlap: for the micro target, let an operator's output overlap input that it has finished reading.
        overhead: for the micro target or a record file, the bytes needed beside the planned tensors, if you know.
        alignment: what every offset must be a multiple of, beside the target's and the device's alignment.
        keep_offsets: pin the offsets of a plan in the file, instead of trying to beat it.
        inputs: the shapes of a model's inputs, by name.
        subgraph: the signature or subgraph to plan, by a name from `Problem.subgraphs` or by index.
        cancel: stops the work on a model's shapes.

    Raises:
        MissingShapeError: an ONNX model has an open dimension that `inputs` does not give.
    """
    source, target = Path(path), target or (DEFAULT_TARGET if device is None else "gpu")
    if target not in TARGETS:
        raise InputError(f"There is no target {target!r}. Choose from: {', '.join(TARGETS)}.")
    require_precision(precision)
    if overhead is not None and overhead < 0:
        raise InputError(f"The overhead must be 0 bytes or more, not {overhead:,}.")
    device = find_device(device) if isinstance(device, str) else device
    request = Request(
        device, precision, StorageType(storage) if storage else None, whole_graph, overlap, overhead, source
    )
    if source.suffix.lower() in MODEL_SUFFIXES:
        _require_suitable(request, target)
        with ExitStack() as stack:  # a sweep hands in a model that is open already
            model = path if isinstance(path, ModelFile) else stack.enter_context(ModelFile(source, subgraph))
            graph = model.graph_at(inputs or {}, Watcher(cancel=cancel))
        with reading(source):
            problem = replace(find_target(target)(graph, request), inputs=graph.inputs, subgraphs=graph.subgraph_names)
        if device is not None and target in ("micro", "litert"):
            device = replace(device, base_alignment=1)  # their arenas are not cut into sub-buffers
    elif inputs or subgraph is not None:
        raise InputError(f"{source}: only a model has input shapes and subgraphs. Leave them out.")
    else:
        with reading(source):
            problem = _with_choices(_in_storage(_read_records(source, precision), request.storage), request)
    with reading(source):
        pools = tuple(_aligned_for(device, _constrained(pool, alignment, keep_offsets)) for pool in problem.pools)
    return replace(problem, pools=pools, source=source, device=device)


def _require_suitable(request: Request, target: str) -> None:
    if target != "gpu" and (request.storage or request.whole_graph):
        cause = "a storage type and the whole graph are choices of the gpu target. Name it, or a device."
        raise InputError(f"{request.source}: {cause}")
    if target != "micro" and (request.overlap or request.overhead is not None):
        raise InputError(f"{request.source}: overlap and an overhead are choices of the micro target. Name it.")


def _read_records(path: Path, precision: str) -> Problem:
    suffix = path.suffix.lower()
    if suffix not in FILE_SUFFIXES:
        raise InputError(f"its name does not tell its format. Open a file that ends in {', '.join(FILE_SUFFIXES)}.")
    require_plausible(path, MAX_TEXT_BYTES)
    return read_record_csv(path, precision) if suffix in _TABLE_SUFFIXES else read_json(path, precision)


def _in_storage(problem: Problem, storage: StorageType | None) -> Problem:
    if storage is None:
        return problem
    if all(pool.records.kind is SizeKind.BYTES for pool in problem.pools):
        remark = f"Sizes in bytes have no extent, so {storage} does not apply to them."
        return replace(problem, warnings=(*problem.warnings, remark)) if storage != StorageType.BUFFER else problem
    return replace(problem, pools=tuple(pool.with_records(stored_as(pool.records, storage)) for pool in problem.pools))


def _with_choices(problem: Problem, request: Request) -> Problem:
    """Of the choices that are meant for models, a record file can honour only the overhead."""
    if request.overlap or request.whole_graph:
        remark = "A record file has no operators, so overlap and the whole graph do not apply to it."
        problem = replace(problem, warnings=(*problem.warnings, remark))
    if any(len(pool.records.overlaps) for pool in problem.pools) and problem.target == "micro":
        problem = replace(problem, warnings=(*problem.warnings, "Its overlaps hold for the reference kernels only."))
    if request.overhead is None and problem.target in _BESIDE:
        remark = f"A saved plan leaves out {_BESIDE[problem.target]}. Open the model, or give an overhead (--overhead)."
        return replace(problem, warnings=(*problem.warnings, remark))
    if not request.overhead:
        return problem
    return replace(problem, beside=(counted_part("overhead", request.overhead, "as stated"),))


def _constrained(pool: Pool, alignment: int | None, keep_offsets: bool) -> Pool:
    records = pool.records if alignment is None else aligned(pool.records, alignment)
    if keep_offsets and isinstance(pool.given, OffsetPlan):
        own = pool.given.records if alignment is None else aligned(pool.given.records, alignment)
        records = replace(own, pinned=pool.given.offsets)
        pool = replace(pool, tensors=pool.tensors if len(pool.tensors) == len(records) else ())
    return pool.with_records(records)


def _aligned_for(device: Device | None, pool: Pool) -> Pool:
    """The file's own plan keeps its records: if it is misaligned it breaks a limit, and is not invalid."""
    if device is None or pool.records.kind is not SizeKind.BYTES:
        return pool
    return replace(pool, records=aligned(pool.records, device.base_alignment), as_read=pool.own_records)
