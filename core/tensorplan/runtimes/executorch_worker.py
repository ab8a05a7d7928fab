"""The child process that holds ExecuTorch's runtime."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.metadata import distribution
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorplan.graph.model import MappedFile, as_bytes
from tensorplan.runtimes.executorch import Call, TensorArgument
from tensorplan.runtimes.protocol import Cause, Failure, Outputs, Run
from tensorplan.runtimes.serving import Session, serve_runs

_LACKS_A_PART = ("not found", "is not registered", "not available")
_LONGEST_MESSAGE = 300

# The public module imports torch if that is there, which takes seconds and is not needed.
_bindings = import_module("executorch.extension.pybindings._C")
_wheel = distribution("executorch")
with suppress(OSError):  # these register themselves as they load, and only some builds have them
    ctypes.CDLL(str(_wheel.locate_file("executorch/lib/libexecutorch_kernels_quantized.so")))


class ExecutorchSession(Session):
    release = f"ExecuTorch {_wheel.version}"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._methods: list[tuple[Call, Any]] = []
        self._programs: list[Any] = []
        self._results: list[Any] = []

    def load(self) -> None:
        model, data = self._run.model, self._run.options.get("data")
        for calls in self._run.options["calls"]:
            if isinstance(model, MappedFile):
                program = _bindings._load_program(str(model.path), data_path=data)
            else:
                self._content = as_bytes(model)  # the program only points into it
                program = _bindings._load_program_from_buffer(self._content, data_path=data)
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
    if order == tuple(sorted(order)):
        return values
    return np.ascontiguousarray(values.transpose(order)).transpose(np.argsort(order))


def _array(result: Any) -> NDArray[Any]:
    """A method may also return numbers, text and nothing."""
    return np.array(result if hasattr(result, "shape") else repr(result))


if __name__ == "__main__":
    serve_runs(ExecutorchSession)
