"""The child process that holds LiteRT's interpreter."""

from collections.abc import Sequence
from typing import Any

import ai_edge_litert
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from tensorplan.graph.model import MappedFile, as_bytes
from tensorplan.runtimes.protocol import NO_MEMORY, Cause, Failure, Outputs, Run
from tensorplan.runtimes.serving import Session, serve_runs

_LACKS_A_KERNEL = ("unresolved custom op", "Select TensorFlow op")
_MAY_BE_MEMORY = "xnnpack"  # it has the same words for a fault in the model and for a failed allocation
_LONGEST_MESSAGE = 400


class LitertSession(Session):
    release = f"LiteRT {ai_edge_litert.__version__}"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._cause = Cause.UNREADABLE  # of an error at this point

    def load(self) -> None:
        run = self._run
        is_mapped = isinstance(run.model, MappedFile)
        # It owns the model's bytes, so it must live as long as the native interpreter inside it.
        self._interpreter = Interpreter(
            model_path=str(run.model.path) if isinstance(run.model, MappedFile) else None,
            model_content=None if is_mapped else as_bytes(run.model),
            num_threads=run.options.get("threads", 1),
            experimental_op_resolver_type=OpResolverType[run.options["kernels"]],
        )
        self._cause = Cause.REFUSED
        for port in run.inputs:
            self._native.ResizeInputTensor(port.tensor, np.array(port.shape, np.int32), False, run.entry)
        try:
            self._native.AllocateTensors(run.entry)
        except RuntimeError as error:
            # An arena that cannot be had fails without a word, and only after every shape in it has been worked out.
            if str(error).strip() or run.feeds or len(run.shapes) != 1:
                raise
        self._cause = Cause.FAILED

    @property
    def _native(self) -> Any:
        """The public methods reach only the first subgraph, or else run a signature."""
        return self._interpreter._interpreter

    def infer(self, inputs: Sequence[NDArray[Any]]) -> None:
        for port, values in zip(self._run.inputs, inputs, strict=True):
            self._native.SetTensor(port.tensor, values, self._run.entry)
        self._native.Invoke(self._run.entry)

    def outputs(self) -> Outputs:
        return [self._native.GetTensor(port.tensor, self._run.entry) for port in self._run.outputs]

    def shapes(self, subgraph: int, count: int) -> list[tuple[int, ...]]:
        return [tuple(self._native.TensorSize(index, subgraph).tolist()) for index in range(count)]

    def failure(self, error: Exception) -> Failure:
        message = " ".join(str(error).split())[:_LONGEST_MESSAGE].rstrip(".")
        if not message:
            return NO_MEMORY
        if any(words in str(error) for words in _LACKS_A_KERNEL):
            return Failure(Cause.NO_KERNEL, message)
        return Failure(Cause.FAILED if _MAY_BE_MEMORY in message.lower() else self._cause, message)


if __name__ == "__main__":
    serve_runs(LitertSession)
