"""The child process that holds TFLite Micro."""

import os
import re
import resource
from collections.abc import Callable, Sequence
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from tflite_micro import runtime

from tensorplan._support.integers import round_up
from tensorplan.graph.model import as_bytes
from tensorplan.runtimes.protocol import ArenaUse, Cause, Failure, Outputs, Run
from tensorplan.runtimes.serving import Session, serve_runs

_STEP = 16
_REFUSAL = re.compile(r"\S+ \(number \d+\w?\) failed to prepare")


class MicroSession(Session):
    release = "TFLite Micro"

    def __init__(self, log: IO[bytes], run: Run) -> None:
        super().__init__(run)
        self._model, self._arena = as_bytes(run.model), run.options["arena"]
        self._log, self._log_start = log, log.seek(0, os.SEEK_END)

    def load(self) -> None:
        self._interpreter = runtime.Interpreter.from_bytes(self._model, arena_size=self._arena)

    def infer(self, inputs: Sequence[NDArray[Any]]) -> None:
        for position, values in enumerate(inputs):
            self._interpreter.set_input(values, position)
        self._interpreter.invoke()

    def outputs(self) -> Outputs:
        """Where a kernel has enlarged an output, the package copies only the stored size, and the rest is noise."""
        sizes = (np.prod(port.shape, dtype=int) for port in self._run.outputs)
        return [np.ravel(self._interpreter.get_output(position))[:size] for position, size in enumerate(sizes)]

    def measured(self, steps: Sequence[Callable[[], None]]) -> ArenaUse:
        for step in steps:
            step()
        self._interpreter.print_allocations()
        sizes = {part: int(size) for part, size in re.findall(r"Arena allocation (\w+) (\d+) bytes", self._printed())}
        del self._interpreter
        return ArenaUse(self._least_arena(round_up(sizes["head"] + sizes["tail"], _STEP)), sizes["head"], sizes["tail"])

    def failure(self, error: Exception) -> Failure:
        printed = self._printed()
        message = (printed.strip() or repr(error)).splitlines()[0].rstrip(".")
        refusal = _REFUSAL.search(printed)
        return Failure(Cause.REFUSED, f"{refusal[0]}: {message}") if refusal else Failure(Cause.FAILED, message)

    def _printed(self) -> str:
        self._log.seek(self._log_start)
        return self._log.read().decode(errors="replace")

    def _least_arena(self, in_use: int) -> int:
        """While it starts, the runtime keeps its planner's tables in the head. They can be larger than the tensors."""
        if self._starts(in_use):
            return in_use
        too_little, enough = 0, 256  # steps beyond what is in use
        while in_use + enough * _STEP < self._arena and not self._starts(in_use + enough * _STEP):
            too_little, enough = enough, 2 * enough
        while enough - too_little > 1:
            middle = (too_little + enough) // 2
            too_little, enough = (too_little, middle) if self._starts(in_use + middle * _STEP) else (middle, enough)
        return in_use + enough * _STEP

    def _starts(self, arena: int) -> bool:
        """Try an arena in a process of its own, because some kernels crash when the arena runs out."""
        if (process := os.fork()) == 0:
            status = 1
            try:
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                runtime.Interpreter.from_bytes(self._model, arena_size=arena)
                status = 0
            finally:
                os._exit(status)
        return os.waitpid(process, 0)[1] == 0


if __name__ == "__main__":
    with TemporaryFile(buffering=0) as printed:
        os.dup2(printed.fileno(), 2)  # where the runtime prints its figures and its complaints
        serve_runs(partial(MicroSession, printed))
