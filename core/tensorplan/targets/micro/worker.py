"""The child process that runs models in the real TFLite Micro. It is run as a script, and needs none of tensorplan.

It reads one line of JSON: the models' files, an arena size that is ample, and how many random inputs to try. It
answers with one line for each model, in order, so that a crash loses only the models from that one on.
"""

import hashlib
import json
import os
import re
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from tflite_micro import runtime

_STEP = 16
_SECONDS_OF_INPUTS = 1.0  # a slow model gets fewer inputs


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    job = json.loads(sys.stdin.readline() or "null")
    for path in job["models"] if job else ():
        with TemporaryFile() as log:
            os.dup2(log.fileno(), 2)  # where the runtime prints its figures and its complaints
            try:
                answer = _try(Path(path).read_bytes(), job, log)
            except (RuntimeError, ValueError, MemoryError) as error:
                answer = {"error": (_printed(log).strip() or str(error)).splitlines()[0]}
        answers.write(json.dumps(answer) + "\n")
        answers.flush()


def _try(model: bytes, job: dict[str, Any], log: IO[bytes]) -> dict[str, object]:
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=job["arena"])
    interpreter.print_allocations()
    sizes = {part: int(size) for part, size in re.findall(r"Arena allocation (\w+) (\d+) bytes", _printed(log))}
    outputs: list[str] = []
    started = time.monotonic()
    while len(outputs) < job["runs"]:
        outputs.append(_run(interpreter, job, seed=len(outputs)))
        if time.monotonic() - started > _SECONDS_OF_INPUTS:
            break
    arena = _least_arena(model, sizes["head"] + sizes["tail"], job["arena"])
    return {"head": sizes["head"], "tail": sizes["tail"], "arena": arena, "outputs": outputs}


def _printed(log: IO[bytes]) -> str:
    log.seek(0)
    return log.read().decode(errors="replace")


def _run(interpreter: Any, job: dict[str, Any], seed: int) -> str:
    """A digest of the outputs for one random input."""
    random = np.random.default_rng(seed)
    for index in range(job["inputs"]):
        details = interpreter.get_input_details(index)
        dtype, shape = np.dtype(details["dtype"]), tuple(details["shape"])
        values: Any
        if dtype.kind == "f":
            values = random.standard_normal(shape)
        elif dtype.kind in "iu" and dtype.itemsize <= 2:
            values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True)
        else:
            values = random.integers(0, 2, shape)  # wider numbers tend to be indices and counts
        interpreter.set_input(np.asarray(values, dtype), index)
    interpreter.invoke()
    outputs = (np.asarray(interpreter.get_output(index)).tobytes() for index in range(job["outputs"]))
    return hashlib.sha256(b"".join(outputs)).hexdigest()


def _least_arena(model: bytes, in_use: int, ample: int) -> int:
    """While it starts, the runtime keeps its planner's tables in the head, and they can be larger than the tensors."""
    if not hasattr(os, "fork") or _starts(model, in_use):
        return in_use
    too_little, enough = 0, 256  # steps beyond what is in use
    while in_use + enough * _STEP < ample and not _starts(model, in_use + enough * _STEP):
        too_little, enough = enough, 2 * enough
    while enough - too_little > 1:
        middle = (too_little + enough) // 2
        too_little, enough = (too_little, middle) if _starts(model, in_use + middle * _STEP) else (middle, enough)
    return in_use + enough * _STEP


def _starts(model: bytes, arena: int) -> bool:
    """In a process of its own, because some kernels crash when the arena runs out."""
    if (process := os.fork()) == 0:
        status = 1
        try:
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            runtime.Interpreter.from_bytes(model, arena_size=arena)
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(process, 0)[1] == 0


if __name__ == "__main__":
    main()
