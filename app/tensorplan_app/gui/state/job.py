"""Long work off the GUI thread."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal

import tensorplan as tp

_Value = TypeVar("_Value")
_Failure = Callable[[tp.TensorPlanError], None]
_THREAD_NAME = "tensorplan job"


def wait_for_jobs() -> None:
    """A stopped job runs on to its next checkpoint, and must get there before the interpreter shuts down."""
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join()


class Job(QObject):
    """Runs once, in a thread. Its callbacks arrive on the GUI thread, and never after `stop`."""

    _posted = Signal(object)

    def __init__(self, on_progress: Callable[[tp.Progress], None]) -> None:
        super().__init__()
        self.cancel = threading.Event()
        self._on_progress = on_progress
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(self, work: Callable[["Job"], _Value], done: Callable[[_Value], None], failed: _Failure) -> None:
        threading.Thread(target=self._run, args=(work, self.relay(done), self.relay(failed)), name=_THREAD_NAME).start()

    def report(self, progress: tp.Progress) -> None:
        self.relay(self._on_progress)(progress)

    def stop(self) -> None:
        self.cancel.set()

    def relay(self, callback: Callable[[_Value], None]) -> Callable[[_Value], None]:
        """The callback, safe to call from any thread."""

        def post(value: _Value) -> None:
            if not self.cancel.is_set():
                self._posted.emit(partial(callback, value))

        return post

    def _deliver(self, call: Callable[[], None]) -> None:
        if not self.cancel.is_set():
            call()

    def _run(self, work: Callable[["Job"], _Value], done: Callable[[_Value], None], failed: _Failure) -> None:
        try:
            done(work(self))
        except tp.TensorPlanError as error:
            failed(error.with_traceback(None))
        except Exception as error:  # a bug must not leave the window waiting for ever
            logging.getLogger(__name__).exception("A background job failed")
            failed(
                tp.TensorPlanError(f"tensorplan failed with {error!r}. This is a bug; standard error has the details.")
            )
