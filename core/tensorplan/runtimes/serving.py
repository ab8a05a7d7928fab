"""Answer runs in a child process, for any runtime."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from numpy.typing import NDArray

from tensorplan._support.child import serve
from tensorplan._support.host import memory_capped
from tensorplan.runtimes.protocol import (
    NO_MEMORY,
    ArenaUse,
    Cause,
    Failure,
    GpuUse,
    Heap,
    Outputs,
    Profile,
    Result,
    Run,
)

_OWN_BYTES = 32 << 20  # for the libraries and the threads that a run brings
_SECONDS_TO_TIME, _MOST_TIMINGS = 0.1, 10


class Session(ABC):
    """One model in one runtime."""

    release: str
    errors: tuple[type[Exception], ...] = (ValueError, RuntimeError, TypeError)  # those that the runtime raises

    def __init__(self, run: Run) -> None:
        self._run = run

    def prepare(self) -> None:  # noqa: B027 - few need it
        """Do what is done before an application ships, and so is not measured."""

    @abstractmethod
    def load(self) -> None:
        """Open the model, and prepare it at the run's input shapes."""

    @abstractmethod
    def infer(self, inputs: Sequence[NDArray[Any]]) -> None: ...

    @abstractmethod
    def outputs(self) -> Outputs: ...

    @abstractmethod
    def failure(self, error: Exception) -> Failure:
        """Say what an error from one of the other methods means."""

    def measured(self, steps: Sequence[Callable[[], None]]) -> Heap | ArenaUse | GpuUse:
        """Take the steps, and return the memory that the runtime took for them."""
        from tensorplan.runtimes import heap

        return heap.measured(steps)

    def shapes(self, subgraph: int, count: int) -> list[tuple[int, ...]]:
        raise NotImplementedError

    def profile(self) -> Profile:
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027 - few need it
        """Remove whatever files it made."""


def serve_runs(session_of: Callable[[Run], Session]) -> None:
    serve(lambda request, _report: _answer(session_of(request[0]), *request))


def _answer(session: Session, run: Run, most_bytes: int) -> Result | Failure:
    try:
        with memory_capped(most_bytes + _OWN_BYTES), closing(session):
            return _result(session, run)
    except MemoryError:
        return NO_MEMORY
    except OSError as error:
        return Failure(Cause.FAILED, str(error))
    except session.errors as error:
        return session.failure(error)


def _result(session: Session, run: Run) -> Result:
    inputs = [feed.values(run.inputs) for feed in run.feeds]  # the application's own, so made before measuring
    outputs, seconds = list[Outputs](), [0.0]

    def infer(values: Sequence[NDArray[Any]]) -> None:
        started = time.perf_counter()
        session.infer(values)
        seconds.append(time.perf_counter() - started)
        outputs.append(session.outputs())

    session.prepare()
    memory = None
    steps: list[Callable[[], None]] = [session.load, *(partial(infer, values) for values in inputs)]
    if run.measures:
        memory = session.measured(steps)
    else:
        for step in steps:
            step()
    if run.times:  # the runs so far have touched new memory, which is slow
        seconds.clear()
        while sum(seconds) < _SECONDS_TO_TIME and len(seconds) < _MOST_TIMINGS:
            infer(inputs[-1])
    shapes = {subgraph: session.shapes(subgraph, count) for subgraph, count in run.shapes.items()}
    usual = min(seconds) if run.times else seconds[-1]
    return Result(session.release, outputs, usual, memory, shapes, session.profile() if run.profiles else None)
