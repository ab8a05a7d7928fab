"""Ask the driver through a fresh interpreter, so that its crash or hang harms nothing else.

This is a subprocess and not `multiprocessing`, which would run the caller's own script again in the child.
"""

import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread
from typing import IO, Any

from tensorplan.device.messages import ListDevices, Replay
from tensorplan.errors import DeviceError
from tensorplan.progress import Progress, Watcher

DEFAULT_TIMEOUT = 60.0

_POLL_SECONDS = 0.05
_ENDED = object()


def ask_child(request: ListDevices | Replay, timeout: float, watcher: Watcher) -> Any:
    """The child's answer. It counts as hung after `timeout` seconds without a word."""
    command = [sys.executable, "-P", "-m", "tensorplan.device.worker"]
    with TemporaryFile() as log:
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        messages: SimpleQueue[object] = SimpleQueue()
        courier = Thread(target=_exchange, args=(child, request, messages), daemon=True)
        courier.start()
        try:
            return _await_answer(child, messages, log, timeout, watcher)
        finally:
            child.kill()
            courier.join()
            child.communicate()  # closes the pipes and reaps the process


def _exchange(child: subprocess.Popen[bytes], request: object, messages: SimpleQueue[object]) -> None:
    assert child.stdin is not None
    assert child.stdout is not None
    with suppress(EOFError, OSError, pickle.UnpicklingError):  # the child is gone; the waiting side says how
        pickle.dump(request, child.stdin)
        child.stdin.flush()
        while True:
            messages.put(pickle.load(child.stdout))
    messages.put(_ENDED)


def _await_answer(
    child: subprocess.Popen[bytes], messages: SimpleQueue[object], log: IO[bytes], timeout: float, watcher: Watcher
) -> object:
    activity, heard_at = "starting", time.monotonic()
    while True:
        watcher.raise_if_cancelled()
        try:
            message = messages.get(timeout=_POLL_SECONDS)
        except Empty:
            if time.monotonic() - heard_at > timeout:
                silence = f"it was silent for {timeout:g} s, and was stopped"
                raise DeviceError(f"The OpenCL driver hung while {activity}: {silence}.") from None
            continue
        if message is _ENDED:
            raise DeviceError(f"The OpenCL driver crashed while {activity} ({_cause_of_death(child, log)}).")
        if isinstance(message, DeviceError):
            raise message
        if not isinstance(message, Progress):
            return message
        activity = message.message
        watcher.report(Progress(activity[0].upper() + activity[1:], message.fraction))
        heard_at = time.monotonic()


def _cause_of_death(child: subprocess.Popen[bytes], log: IO[bytes]) -> str:
    with suppress(subprocess.TimeoutExpired):
        child.wait(timeout=5)
    status = child.returncode or 0
    cause = (status < 0 and signal.strsignal(-status)) or f"exit status {status}"
    log.seek(0)
    last_words = log.read().decode(errors="replace").strip().splitlines()[-1:]
    return "; ".join([cause, *last_words])
