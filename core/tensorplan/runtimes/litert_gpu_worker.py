"""The child process that holds CompiledModel with its GPU accelerator.

It goes through LiteRT's C API, since the Python one has neither the choice of storage nor the memory's figure.
"""

import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import ai_edge_litert
import numpy as np
from numpy.typing import NDArray

from tensorplan.graph.model import as_bytes
from tensorplan.runtimes.feeds import Port
from tensorplan.runtimes.protocol import Cause, Failure, GpuUse, Outputs, Run
from tensorplan.runtimes.serving import Session, serve_runs

_FOLDER = Path(ai_edge_litert.__file__).parent
_LIBRARY = {"darwin": "libLiteRt.dylib", "win32": "libLiteRt.dll"}.get(sys.platform, "libLiteRt.so")
# From the headers in litert/c.
_RUNTIME_LIBRARY_DIR, _STRING = 22, 8
_CPU_AND_GPU = 3
_READ, _WRITE = 0, 1
_PRECISIONS, _BUFFER, _DEFAULT_STORAGE = {"fp16": 1, "fp32": 2}, 1, 0
_TENSOR_TYPE_BYTES = 256  # more than a LiteRtRankedTensorType takes
_KEEP = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: None)  # as the destructor of what Python owns

# The accelerator says these things only in its log.
_ADAPTER = re.compile(r"Selected adapter: (.*?)(?: \(LLVM.*\))?, arch=.*backend=(\w+), adapterType=(.*)")
_LEFT = re.compile(r"(?:the remaining|and all) (\d+) operations will run on the CPU")
_REFUSED = re.compile(r"^(?:ERROR: )?([A-Z][A-Z_0-9]+|CUSTOM \S+): ", re.MULTILINE)
_ERROR = re.compile(r"^(?:ERROR: |E\d{4} )(?:.*?\] )?(?!Following operations)(.+)", re.MULTILINE)
_NOT_THE_MODEL = {
    "for this GPU": Cause.NO_MEMORY,
    "unresolved custom op": Cause.NO_KERNEL,
    "TensorFlow op": Cause.NO_KERNEL,
}
_LONGEST_MESSAGE = 300


class _Value(ctypes.Union):
    _fields_ = (("number", c_int64), ("text", c_char_p))


class _Any(ctypes.Structure):
    _fields_ = (("kind", c_int), ("value", _Value))


class _EnvironmentOption(ctypes.Structure):
    _fields_ = (("tag", c_int), ("any", _Any))


class _Metric(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("any", _Any))


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(_FOLDER / _LIBRARY))


def _call(name: str, *arguments: Any) -> None:
    if status := _library()[f"LiteRt{name}"](*arguments):
        raise RuntimeError(f"LiteRt{name} gave the status {status}")


def _got(name: str, *arguments: Any, kind: Any = c_void_p) -> Any:
    """Call a function that puts its result into its last argument."""
    result = kind()
    _call(name, *arguments, byref(result))
    return result


class CompiledSession(Session):
    """Its options are `precision` and `in_buffers`."""

    release = f"LiteRT {ai_edge_litert.__version__}"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._owned, self._log, self._cause = ExitStack(), "", Cause.REFUSED

    def load(self) -> None:
        run = self._run
        folder = _EnvironmentOption(_RUNTIME_LIBRARY_DIR, _Any(_STRING, _Value(text=os.fsencode(_FOLDER))))
        storage = _BUFFER if run.options["in_buffers"] else _DEFAULT_STORAGE
        # LiteRT keeps pointers to both of these.
        self._content = as_bytes(run.model)
        self._settings = (
            f"precision = {_PRECISIONS[run.options['precision']]}\nbuffer_storage_type = {storage}".encode()
        )
        with self._logged():
            self._environment = environment = self._made("Environment", 1, byref(folder))
            model = self._made("Model", environment, self._content, c_size_t(len(self._content)), by="ModelFromBuffer")
            options = self._made("Options")
            _call("SetOptionsHardwareAccelerators", options, _CPU_AND_GPU)
            _call("AddOpaqueOptions", options, _got("CreateOpaqueOptions", b"gpu_options", self._settings, _KEEP))
            self._compiled = self._made("CompiledModel", environment, model, options)
            self._cause = Cause.FAILED
            if run.feeds:
                self._bind(model)

    def _bind(self, model: c_void_p) -> None:
        """Make the buffers of the entry's signature. Its order need not be the subgraph's."""
        entry = _got("GetModelSubgraph", model, c_size_t(self._run.entry)).value
        for number in range(_got("GetNumModelSignatures", model, kind=c_size_t).value):
            signature = _got("GetModelSignature", model, c_size_t(number))
            if _got("GetSignatureSubgraph", signature).value == entry:
                self._signature = c_size_t(number)
                self._inputs, self._outputs = (dict(self._buffers(signature, side)) for side in ("Input", "Output"))
                return
        raise ValueError("it runs only subgraphs that have a signature")

    def _buffers(self, signature: c_void_p, side: str) -> Iterator[tuple[int, c_void_p]]:
        for place in map(c_size_t, range(_got(f"GetNumSignature{side}s", signature, kind=c_size_t).value)):
            tensor = _got(f"GetSignature{side}TensorByIndex", signature, place)
            tensor_type = _got("GetRankedTensorType", tensor, kind=c_int64 * (_TENSOR_TYPE_BYTES // 8))
            needs = _got(f"GetCompiledModel{side}BufferRequirements", self._compiled, self._signature, place)
            by = "ManagedTensorBufferFromRequirements"
            buffer = self._made("TensorBuffer", self._environment, tensor_type, needs, by=by)
            yield _got("GetTensorIndex", tensor, kind=c_uint32).value, buffer

    def infer(self, inputs: Sequence[NDArray[Any]]) -> None:
        with self._logged():
            for port, values in zip(self._run.inputs, inputs, strict=True):
                with _locked(self._inputs, port, _WRITE) as mapped:
                    mapped[...] = values
            sides = (self._inputs, self._outputs)
            lists = (part for own in sides for part in (c_size_t(len(own)), (c_void_p * len(own))(*own.values())))
            _call("RunCompiledModel", self._compiled, self._signature, *lists)

    def outputs(self) -> Outputs:
        results = []
        for port in self._run.outputs:
            with self._logged(), _locked(self._outputs, port, _READ) as mapped:
                results.append(mapped.copy())
        return results

    def measured(self, steps: Sequence[Callable[[], None]]) -> GpuUse:
        for step in steps:
            step()
        adapter = _ADAPTER.search(self._log)
        if adapter is None or adapter[2] == "Null":  # Dawn's stand-in, which computes nothing
            raise ValueError("it found no GPU")
        metrics = self._made("Metrics")
        _call("CompiledModelStartMetricsCollection", self._compiled, 1)
        _call("CompiledModelStopMetricsCollection", self._compiled, metrics)
        count = _got("GetNumMetrics", metrics, kind=c_int).value
        found = (_got("GetMetric", metrics, place, kind=_Metric) for place in range(count))
        nbytes = {metric.name: metric.any.value.number for metric in found}.get(b"gpu_intermediate_memory_bytes", 0)
        left, refused = _LEFT.search(self._log), set(_REFUSED.findall(self._log)) - {"ERROR", "INFO", "WARNING"}
        return GpuUse(adapter[1], "CPU" in adapter[3], nbytes, int(left[1]) if left else 0, tuple(sorted(refused)))

    def failure(self, error: Exception) -> Failure:
        said = _ERROR.search(self._log) if isinstance(error, RuntimeError) else None
        cause = next((cause for words, cause in _NOT_THE_MODEL.items() if words in self._log), self._cause)
        return Failure(cause, (said[1] if said else str(error))[:_LONGEST_MESSAGE].rstrip(". "))

    def close(self) -> None:
        self._owned.close()

    def _made(self, thing: str, *arguments: Any, by: str = "") -> Any:
        handle = _got(f"Create{by or thing}", *arguments)
        self._owned.callback(_library()[f"LiteRtDestroy{thing}"], handle)
        return handle

    @contextmanager
    def _logged(self) -> Iterator[None]:
        with tempfile.TemporaryFile() as file:
            usual = os.dup(2)
            os.dup2(file.fileno(), 2)
            try:
                yield
            finally:
                os.dup2(usual, 2)
                os.close(usual)
                file.seek(0)
                self._log += file.read().decode(errors="replace")


@contextmanager
def _locked(buffers: dict[int, c_void_p], port: Port, mode: int) -> Iterator[NDArray[Any]]:
    if (buffer := buffers.get(port.tensor)) is None:
        raise ValueError(f"{port.name!r} is not in the signature")
    nbytes, address = _got("GetTensorBufferPackedSize", buffer, kind=c_size_t).value, c_void_p()
    _call("LockTensorBuffer", buffer, byref(address), mode)
    try:
        yield np.ndarray(port.shape, port.dtype, (ctypes.c_char * nbytes).from_address(address.value or 0))
    finally:
        _call("UnlockTensorBuffer", buffer)


if __name__ == "__main__":
    serve_runs(CompiledSession)
