"""Run models in the real TFLite Micro, in a child process, so that its crash or hang harms nothing else."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorplan.progress import Watcher
from tensorplan.records import round_up
from tensorplan.targets.micro.schedule import ALIGNMENT, Schedule

INSTALL_ADVICE = "Install the tflite-micro package"

_WORKER = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
_POLL_SECONDS = 0.02
_SPARE_BYTES = 16 << 20


@dataclass(frozen=True)
class Trial:
    """What the runtime did with one model, in bytes."""

    head: int
    tail: int
    arena: int  # the least with which it starts
    outputs: Sequence[str]  # a digest for each random input

    def agrees_with(self, other: "Trial") -> bool:
        return all(mine == theirs for mine, theirs in zip(self.outputs, other.outputs, strict=False))


def is_installed() -> bool:
    return find_spec("tflite_micro") is not None


class Child:
    """It loads the runtime while the caller does other work, and then takes one job."""

    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self._process, self._folder = process, folder

    def try_models(
        self, models: Sequence[bytes], schedule: Schedule, *, runs: int, timeout: float, watcher: Watcher
    ) -> list[Trial | str]:
        """For each variant of the scheduled model, its trial or why there is none."""
        paths = [self._folder / f"{number}.tflite" for number in range(len(models))]
        for path, model in zip(paths, models, strict=True):
            path.write_bytes(model)
        main = schedule.graph.main
        tensors = sum(tensor.nbytes or 0 for subgraph in schedule.graph.subgraphs for tensor in subgraph.tensors)
        job = {
            "models": list(map(str, paths)),
            "arena": round_up(2 * (tensors + len(models[0])), ALIGNMENT) + _SPARE_BYTES,
            "runs": runs,
            "inputs": len(main.inputs),
            "outputs": len(main.outputs),
        }
        failure = self._finish(json.dumps(job).encode(), timeout, watcher)
        answers: list[Trial | str] = []
        with suppress(ValueError):  # a line that the child did not finish
            for answer in map(json.loads, (self._folder / "answers").read_bytes().splitlines()):
                answers.append(answer["error"].rstrip(".") if "error" in answer else Trial(**answer))
        return answers + [failure] * (len(models) - len(answers))

    def _finish(self, job: bytes | None, timeout: float, watcher: Watcher) -> str:
        """Wait for the child, and say what became of any model that it did not answer for."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            watcher.raise_if_cancelled()
            try:
                self._process.communicate(job, timeout=_POLL_SECONDS)
            except subprocess.TimeoutExpired:
                job = None
            else:
                status = self._process.returncode
                return f"it crashed: {(status < 0 and signal.strsignal(-status)) or f'exit status {status}'}"
        return f"it gave no answer in {timeout:g} s"


@contextmanager
def started() -> Iterator[Child]:
    with TemporaryDirectory(prefix="tensorplan-") as folder, Path(folder, "answers").open("wb") as answers:
        process = subprocess.Popen(
            _WORKER,
            stdin=subprocess.PIPE,
            stdout=answers,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # it forks, so it should have no threads
            start_new_session=True,
        )
        try:
            yield Child(process, Path(folder))
        finally:
            if process.poll() is None and hasattr(os, "killpg"):
                os.killpg(process.pid, signal.SIGKILL)  # with any process that it forked
            with suppress(OSError), process:
                process.kill()
