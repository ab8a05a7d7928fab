"""Open a file as a Problem: choose its reader and, for a model, the target."""

import os
from collections.abc import Mapping
from dataclasses import replace
from threading import Event
from typing import Any

from tensorplan._support.progress import Monitor
from tensorplan.api.arguments import checked, declares_load_options
from tensorplan.engine.loader import USUAL_PRECISION, Loader
from tensorplan.formats.sources import Source, path_of
from tensorplan.graph.inputs import Shapes
from tensorplan.problem.device import Device
from tensorplan.problem.layout import StorageType
from tensorplan.problem.problem import Problem

_NOT_CHOICES = ("path", "inputs", "subgraph", "cancel", "others")


@checked()
@declares_load_options
def load(
    path: Source,
    *,
    target: str | None = None,
    device: Device | str | None = None,
    precision: str | None = USUAL_PRECISION,
    storage: StorageType | str | None = None,
    whole_graph: bool = False,
    overlap: bool = False,
    overhead: int | str | None = None,
    mcu: str | None = None,
    kernels: str | None = None,
    board: str | None = None,
    tail_budget: int | str | None = None,
    flash: int | str | None = None,
    alignment: int | None = None,
    keep_offsets: bool = False,
    as_is: bool = False,
    count_weights: bool = False,
    inputs: Shapes | None = None,
    dim: Mapping[str, int] | None = None,
    subgraph: str | int | None = None,
    member: str | None = None,
    runtime_options: Mapping[str, object] | None = None,
    sample: str | os.PathLike[str] | None = None,
    cancel: Event | None = None,
    **others: Any,
) -> Problem:
    """Read a model, also from a bundle or a C file; a record file; a compiler's dump; or a saved plan.

    Args:
        path: a file, a model's bytes, or an `onnx.ModelProto`.
        target: whose view of a model to plan: "arena" by default, and "gpu" if there is a device.
            A model that was planned or rewritten for a target opens for that one.
        device: a Device, or a name for `find_device`. `compare` and `verify` then judge by its limits.
        precision: "fp32" or "fp16", for a GPU, and for files of extents or shapes that do not state it. If it is
            left out or None, it is fp16 for the litert-gpu target.
        storage: for a GPU, in place of the runtime's choice. In a file of extents or shapes it holds
            for every record, with no fallback.
        whole_graph: for a GPU, plan as if it took every operator.
        overlap: for the micro target, let an operator's output overlap input that it has finished reading.
        overhead: for the micro target or a record file, the bytes needed beside the planned tensors, if you know.
        mcu: a 32-bit core, such as "cortex-m4". This and the next four imply the micro target. Without it, the
            figures are for the core that the file was planned for, or else for this host.
        kernels: "optimised", which is a core's default, or "reference".
        board: the `id` of one of `boards()`. It gives the core, and the default budget and flash.
        tail_budget: the bytes of a second arena, which then holds the persistent tail.
        flash: the bytes that the model's file may take.
        alignment: what every offset must be a multiple of, beside the target's and the device's alignment.
        keep_offsets: pin the offsets of a plan in the file, instead of trying to beat it.
        as_is: have the verdict judge the unchanged file, with the stock runtime's plan or the one that it carries.
        count_weights: have the verdict count the weights, where the target does not already.
        inputs: the shapes of a model's inputs, by name.
        dim: the values of named dimensions, which hold for every input.
        subgraph: the signature or subgraph to plan, by a name from `Problem.subgraphs` or by index.
        member: which model of a bundle, or which array of a C file, by a name from `Problem.members`.
        runtime_options: how the runtime is built or set up, by the names in the target's `runtime_options`.
        sample: an .npz file of real inputs, by name. They settle open shapes, and sizes that depend on data. Where
            `inputs` or `dim` give other shapes, they are cut short or repeated.
        cancel: stops the work on a model's shapes.
        others: any further `own_options` that a target declares.

    Raises:
        MissingShapeError: an ONNX model has an open dimension that neither `inputs` nor `dim` gives.
        MemberError: the file holds several models, and `member` does not name one.
    """
    choices = {name: value for name, value in locals().items() if name not in _NOT_CHOICES}
    source, arguments = path_of(path), {**choices, **others}
    problem = Loader.of(source, **arguments).file(source, inputs or {}, subgraph, Monitor(cancel=cancel))
    given = {name: value for name, value in arguments.items() if value is not None and value is not USUAL_PRECISION}
    return replace(problem, _arguments=given | {"inputs": inputs or {}, "subgraph": subgraph})
