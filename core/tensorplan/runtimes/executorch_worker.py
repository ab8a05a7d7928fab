"""The child process that holds ExecuTorch's runtime."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.metadata import distribution
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorplan.graph.model import MappedFile, as_bytes
from tensorplan.runtimes.executorch import Call, TensorArgument
from tensorplan.runtimes.protocol import Cause, Failure, Outputs, Run
from tensorplan.runtimes.serving import Session, serve_runs

_LACKS_A_PART = ("not found", "is not registered", "not available")
_LONGEST_MESSAGE = 300

# Kernels that register themselves as they load. Those of the modules need torch.
_QUANTISED_KERNELS = "executorch/lib/libexecutorch_kernels_quantized.so"
_MODULES = {
    "llama": "executorch.extension.llm.custom_ops.custom_ops",
    "quantized_decomposed": "executorch.kernels.quantized",
}

_wheel = distribution("executorch")
_needs_torch = find_spec("executorch.extension.pybindings._C") is None  # as releases before 1.6 do
_bindings = import_module(f"executorch.extension.pybindings.{'portable_lib' if _needs_torch else '_C'}")
with suppress(OSError):
    ctypes.CDLL(str(_wheel.locate_file(_QUANTISED_KERNELS)))


class ExecutorchSession(Session):
    release = f"ExecuTorch {_wheel.version}"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._methods: list[tuple[Call, Any]] = []
        self._programs: list[Any] = []
        self._results: list[Any] = []
        present = {name.partition("::")[0] for name in _bindings._get_operator_names()}
        for library in _MODULES.keys() & run.options["libraries"] - present:
            with suppress(Exception):  # whatever the cause, loading the program then names the kernel that is missing
                import_module(_MODULES[library])

    def load(self) -> None:
        model, data = self._run.model, {"data_path": path} if (path := self._run.options["data"]) else {}
        for calls in self._run.options["calls"]:
            if isinstance(model, MappedFile):
                program = _bindings._load_program(str(model.path), **data)
            else:
                self._content = as_bytes(model)  # the program only points into it
                program = _bindings._load_program_from_buffer(self._content, **data)
            self._programs.append(program)
            self._methods += ((call, program.load_method(call.method)) for call in calls)

    def infer(self, inputs: Sequence[NDArray[Any]]) -> None:
        waiting, self._results = iter(inputs), []
        for call, method in self._methods:
            arguments = [_argument(argument, waiting) for argument in call.arguments]
            # Copies are needed only to be sent back, and would count as the runtime's memory.
            self._results += method.call(arguments, bool(self._run.outputs))

    def outputs(self) -> Outputs:
        return list(map(_array, self._results)) if self._run.outputs else []

    def failure(self, error: Exception) -> Failure:
        message = "; ".join(list(dict.fromkeys(" ".join(str(error).split()).split("; ")))[:2])
        cause = Cause.NO_KERNEL if any(words in message for words in _LACKS_A_PART) else Cause.FAILED
        return Failure(cause, message[:_LONGEST_MESSAGE].replace(".;", ";").rstrip("."))


def _argument(argument: object, waiting: Iterator[NDArray[Any]]) -> object:
    if not isinstance(argument, TensorArgument):
        return argument
    values, order = next(waiting), argument.dim_order
    if order != tuple(sorted(order)):
        values = np.ascontiguousarray(values.transpose(order)).transpose(np.argsort(order))
    return import_module("torch").from_numpy(values) if _needs_torch else values


def _array(result: Any) -> NDArray[Any]:
    """A method may also return numbers, text and nothing."""
    return np.asarray(result if hasattr(result, "shape") else repr(result)).copy()


if __name__ == "__main__":
    serve_runs(ExecutorchSession)
