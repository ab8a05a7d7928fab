"""CompiledModel's real GPU accelerator, and how near its values are to the CPU's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.progress import Monitor
from tensorplan.runtimes.feeds import Feed, Port
from tensorplan.runtimes.protocol import Failure, GpuUse, Result, Run
from tensorplan.runtimes.runtime import LONG_TIMEOUT, Litert, Runtime

NO_DEVICE = (
    "CompiledModel's real accelerator finds no Vulkan device here. Install your GPU's Vulkan driver. With no GPU, "
    "install Vulkan's loader and a recent lavapipe, such as conda-forge's mesa-lavapipe, and name its ICD file in "
    "VK_ICD_FILENAMES."
)
_FEEDS = (Feed(-1, 1), Feed(0.05, 1))  # the second suits logarithms and roots


class CompiledGpu(Runtime):
    name = "CompiledModel"
    _module = "tensorplan.runtimes.litert_gpu_worker"


class Trial(NamedTuple):
    """What the accelerator made of a model."""

    release: str
    use: GpuUse
    error: float | None  # the largest among the outputs, as a share of their size. None if they were not compared
    output: str = ""  # the one that has it, or else why they were not compared


@cache
def accelerator() -> GpuUse | None:
    """Return what it says of the device that it would use. Only it can tell, since it refuses some Vulkan devices."""
    run = Run(_smallest_model(), 0, (), options={"precision": "fp32", "in_buffers": True}, measures=True)
    with CompiledGpu() as runtime:
        answer = runtime.run(run, Monitor())
    return answer.memory if isinstance(answer, Result) and isinstance(answer.memory, GpuUse) else None


def tried(
    run: Run, precision: str, monitor: Monitor, *, in_buffers: bool = False, runs: bool = True
) -> Trial | Failure:
    """Compile a model for the GPU and, if it `runs`, compare its outputs with those of LiteRT on the CPU."""
    feeds, expected = _on_the_cpu(run, monitor) if runs else ((), "")
    options = {"precision": precision, "in_buffers": in_buffers}
    with CompiledGpu() as runtime:
        answer = runtime.run(replace(run, feeds=feeds, options=options, measures=True), monitor, LONG_TIMEOUT)
    if isinstance(answer, Failure):
        return answer
    assert isinstance(answer.memory, GpuUse)
    if isinstance(expected, str):
        return Trial(answer.release, answer.memory, None, expected)
    return Trial(answer.release, answer.memory, *max(_errors(run.outputs, expected, answer.outputs[0])))


def _on_the_cpu(run: Run, monitor: Monitor) -> tuple[tuple[Feed, ...], Sequence[NDArray[Any]] | str]:
    """Return inputs for which the outputs are finite, and those outputs; or else why there are none."""
    cause = "it has no outputs"
    with Litert() as litert:
        options = litert.all_kernels(is_large=True)[0].options
        for feed in _FEEDS if run.outputs else ():
            answer = litert.run(replace(run, feeds=(feed,), options=options), monitor, LONG_TIMEOUT)
            if isinstance(answer, Failure):
                cause = f"it did not run on the CPU ({answer.message})"
            elif not all(values.dtype.kind != "f" or np.isfinite(values).all() for values in answer.outputs[0]):
                cause = "its outputs on the CPU are not finite for the made-up inputs"
            elif all(values.size > 1 and (values == values.flat[0]).all() for values in answer.outputs[0]):
                cause = "its outputs on the CPU are the same throughout for the made-up inputs"
            else:
                return (feed,), answer.outputs[0]
    return (), cause


def _errors(
    ports: Sequence[Port], expected: Sequence[NDArray[Any]], found: Sequence[NDArray[Any]]
) -> Iterator[tuple[float, str]]:
    """Yield each output's root-mean-square error over its size, or for indices and flags the share that differ."""
    for port, right, own in zip(ports, expected, found, strict=True):
        if not right.size or right.shape != own.shape:
            error = float(right.shape != own.shape)
        elif right.dtype.kind == "f" or (right.dtype.kind in "iu" and right.dtype.itemsize <= 2):
            gaps = np.abs(own.astype(np.float64) - right)
            gaps = gaps if right.dtype.kind == "f" else np.maximum(gaps - 1, 0)  # either may round up
            size = np.linalg.norm(right.astype(np.float64) - port.zero_point) or np.sqrt(right.size)
            error = float(np.nan_to_num(np.linalg.norm(gaps) / size, nan=np.inf, posinf=np.inf))
        else:
            error = float(np.mean(own != right))
        yield error, port.name[-80:]


def _smallest_model() -> bytes:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    tensors = [schema.TensorT(shape=[1, 4], name=name) for name in "xy"]
    subgraph = schema.SubGraphT(tensors, [0], [1], [schema.OperatorT(inputs=[0], outputs=[1])])
    code = schema.OperatorCodeT(schema.BuiltinOperator.RELU, builtinCode=schema.BuiltinOperator.RELU)
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(3, [code], [subgraph], buffers=[schema.BufferT()]).Pack(builder), b"TFL3")
    return bytes(builder.Output())
