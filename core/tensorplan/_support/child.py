"""Ask native code through a fresh interpreter, so that its crash or hang harms nothing else.

This is a subprocess and not `multiprocessing`, which would run the caller's own script again in the child.
Requests and answers are pickles on its standard input and output. Before an answer it may send `Progress`.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread
from typing import IO, Any, Self

from tensorplan._support.errors import TensorPlanError
from tensorplan._support.progress import Monitor, Progress, ProgressCallback

DEFAULT_TIMEOUT = 60.0

PYTHON_MODULE = (sys.executable, "-P", "-m")
_POLL_SECONDS = 0.02
_MOST_LOG_BYTES = 1000
_ENDED = object()


class ChildError(Exception):
    """The child died or fell silent. The message follows a subject: "crashed while starting (Segmentation fault)"."""

    def __init__(self, message: str, has_hung: bool) -> None:
        super().__init__(message)
        self.has_hung = has_hung


class Conversation:
    """A process that answers requests. It starts at once, so it loads while the caller works."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self._log = TemporaryFile()  # noqa: SIM115 - closed with the child
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **(environment or {})},
            start_new_session=True,
        )
        self._requests: SimpleQueue[object] = SimpleQueue()
        self._messages: SimpleQueue[object] = SimpleQueue()
        self._courier = Thread(target=self._exchange, daemon=True)
        self._courier.start()

    def _write(self, pipe: IO[bytes], request: Any) -> None:
        raise NotImplementedError

    def _read(self, pipe: IO[bytes]) -> object:
        """Return a `Progress`, an error to raise, or the answer. Raise EOFError if the process is gone."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ask(self, request: object, timeout: float, monitor: Monitor) -> Any:
        """Send a request and return the answer, or raise the child's own TensorPlanError.

        The child counts as hung after `timeout` seconds without a message.
        """
        self._requests.put(request)
        activity, heard_at = "", time.monotonic()
        while True:
            monitor.raise_if_cancelled()
            try:
                message = self._messages.get(timeout=_POLL_SECONDS)
            except Empty:
                if time.monotonic() - heard_at > timeout:
                    raise ChildError(
                        f"hung{activity}: it was silent for {timeout:g} s, and was stopped", True
                    ) from None
                continue
            if message is _ENDED:
                raise ChildError(f"crashed{activity} ({self._cause_of_death()})", False)
            if isinstance(message, TensorPlanError):
                raise message
            if not isinstance(message, Progress):
                return message
            monitor.report(Progress(message.message[0].upper() + message.message[1:], message.fraction))
            activity, heard_at = f" while {message.message}", time.monotonic()

    def close(self) -> None:
        if self._process.poll() is None and hasattr(os, "killpg"):
            with suppress(ProcessLookupError, PermissionError):  # it has just ended; macOS then raises the second
                os.killpg(self._process.pid, signal.SIGKILL)  # with a linker or anything else that it started
        self._process.kill()
        self._requests.put(_ENDED)
        self._courier.join()
        with suppress(OSError), self._log, self._process:  # leaving these closes the pipes and reaps the process
            pass

    def _exchange(self) -> None:
        """Pass requests and answers through the pipes. This runs in a thread, since both pipes can block."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        with suppress(EOFError, OSError, pickle.UnpicklingError):  # the child is gone; the waiting side says how
            for request in iter(self._requests.get, _ENDED):
                self._write(requests, request)
                while isinstance(message := self._read(answers), Progress):
                    self._messages.put(message)
                self._messages.put(message)
        self._messages.put(_ENDED)

    def wait_for_its_end(self) -> int:
        """Return its exit status, or 0 if it runs on."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        return self._process.returncode or 0

    def last_words(self) -> str:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _MOST_LOG_BYTES, 0))
        return "".join(self._log.read().decode(errors="replace").strip().splitlines()[-1:]).strip()

    def _cause_of_death(self) -> str:
        status = self.wait_for_its_end()
        cause = (status < 0 and signal.strsignal(-status)) or f"exit status {status}"
        return "; ".join(filter(None, (cause, self.last_words())))


class Child(Conversation):
    """A child process that runs `module`, which calls `serve`."""

    def __init__(self, module: str, environment: Mapping[str, str] | None = None) -> None:
        super().__init__([*PYTHON_MODULE, module], environment)

    def _write(self, pipe: IO[bytes], request: Any) -> None:
        _send(pipe, request)

    def _read(self, pipe: IO[bytes]) -> object:
        return pickle.load(pipe)


def serve(answer: Callable[[Any, ProgressCallback], object]) -> None:
    """Answer requests in the child. It ends when its standard input closes, and so never outlives its parent."""
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # native code prints, which must not garble the answers
    # On Windows, a library can hang in loading while a thread waits on descriptor 0.
    incoming = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    requests: SimpleQueue[object] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(incoming))
        finally:
            os._exit(1)

    Thread(target=listen, daemon=True).start()
    try:
        while True:
            try:
                _send(channel, answer(requests.get(), lambda progress: _send(channel, progress)))
            except TensorPlanError as error:
                _send(channel, error)
    except Exception as error:  # a plain exit would wait for the listener's hold on standard input
        os.write(2, f"{error!r}\n".encode(errors="replace"))
        os._exit(1)


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
