"""Answer runs in a child process, for any runtime."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from tensorplan._support.child import serve
from tensorplan._support.host import memory_capped
from tensorplan.runtimes.protocol import NO_MEMORY, ArenaUse, Cause, Failure, Heap, Outputs, Result, Run

_OWN_BYTES = 32 << 20  # for the libraries and the threads that a run brings


class Session(ABC):
    """One model in one runtime."""

    release: str

    def __init__(self, run: Run) -> None:
        self._run = run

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

    def measured(self, work: Callable[[], None]) -> Heap | ArenaUse:
        """Do the work, and return the memory that the runtime took for it."""
        from tensorplan.runtimes import heap

        return heap.measured(work)

    def shapes(self, subgraph: int, count: int) -> list[tuple[int, ...]]:
        raise NotImplementedError


def serve_runs(session_of: Callable[[Run], Session]) -> None:
    serve(lambda request, _report: _answer(session_of(request[0]), *request))


def _answer(session: Session, run: Run, most_bytes: int) -> Result | Failure:
    try:
        with memory_capped(most_bytes + _OWN_BYTES):
            return _result(session, run)
    except MemoryError:
        return NO_MEMORY
    except OSError as error:
        return Failure(Cause.FAILED, str(error))
    except (ValueError, RuntimeError, TypeError) as error:
        return session.failure(error)


def _result(session: Session, run: Run) -> Result:
    inputs = [feed.values(run.inputs) for feed in run.feeds]  # the application's own, so made before measuring
    outputs, seconds = list[Outputs](), [0.0]

    def work() -> None:
        session.load()
        for values in inputs:
            started = time.perf_counter()
            session.infer(values)
            seconds.append(time.perf_counter() - started)
            outputs.append(session.outputs())

    memory = None
    if run.measures:
        memory = session.measured(work)
    else:
        work()
    shapes = {subgraph: session.shapes(subgraph, count) for subgraph, count in run.shapes.items()}
    return Result(session.release, outputs, seconds[-1], memory, shapes)
