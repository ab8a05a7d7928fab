"""Ask the agent that holds the OpenCL driver, in a child process or on another machine."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib.resources import files
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeVar

from platformdirs import user_cache_path

from tensorplan._support.child import PYTHON_MODULE, ChildError, Conversation
from tensorplan._support.errors import DeviceError
from tensorplan._support.files import is_writable
from tensorplan._support.progress import Monitor, Progress
from tensorplan.device.agent.protocol import MARK, decode, encode
from tensorplan.device.ssh import Host

_Answer = TypeVar("_Answer")
_AGENT = "tensorplan.device.agent"
_MOST_LINE_BYTES, _MOST_STRAY_LINES, _MOST_TEXT = 2**24, 1000, 500
_SSH_FAILED, _NOT_FOUND = 255, 127
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class SelfTestCrashError(DeviceError):
    """The driver crashed on one kind of memory, and may well work without it."""

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message)
        self.kind = kind


def ask_driver(
    request: dict[str, Any], read: Callable[[Any], _Answer], host: Host | None, timeout: float, monitor: Monitor
) -> _Answer:
    """Return the answer as `read` gives it. Whatever is wrong with its form becomes a DeviceError."""
    with ExitStack() as stack:
        if host is None:
            environment = _environment(stack.enter_context(TemporaryDirectory()))
            agent = stack.enter_context(_Agent([*PYTHON_MODULE, _AGENT], environment))
        else:
            monitor.report(Progress(f"Connecting to {host}"))
            agent, request = stack.enter_context(_connect(host)), request | _sources()
        try:
            (answer,) = agent.ask(request, timeout, monitor)
        except ChildError as error:
            raise _failure(agent, error, host) from None
        except DeviceError as error:
            raise DeviceError(f"{host}: {error}" if host else str(error)) from None
        if host is not None:
            agent.wait_for_its_end()  # it cleans up after its answer
    try:
        return read(answer)
    except _MALFORMED:
        raise DeviceError(_unreadable(host)) from None


class _Agent(Conversation):
    def __init__(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self.has_spoken = False
        self.testing: str | None = None
        super().__init__(command, environment)

    def _write(self, pipe: IO[bytes], request: Any) -> None:
        pipe.write(encode(request))
        pipe.flush()

    def _read(self, pipe: IO[bytes]) -> object:
        for _ in range(_MOST_STRAY_LINES):
            if not (line := pipe.readline(_MOST_LINE_BYTES)):
                raise EOFError
            if MARK + b"{" in line:
                break
        try:
            return self._understood(decode(line))
        except _MALFORMED:
            return DeviceError(_unreadable(None))

    def _understood(self, message: dict[str, Any]) -> object:
        self.has_spoken = True
        if "progress" in message:
            self.testing = str(message["testing"]) if message["testing"] else None
            return Progress(
                str(message["progress"])[:_MOST_TEXT] or "working", min(1, max(0, float(message["fraction"])))
            )
        return DeviceError(str(message["error"])[:_MOST_TEXT]) if "error" in message else (message["answer"],)


def _unreadable(host: Host | None) -> str:
    cause = "The answer cannot be read. Check that `python3` there is an ordinary Python 3.8 or newer."
    return f"{host}: {cause}" if host else cause


def _connect(host: Host) -> _Agent:
    try:
        return _Agent(host.command())
    except OSError as error:
        raise DeviceError(f"The program ssh cannot be started ({error.strerror}). Install OpenSSH's client.") from None


def _failure(agent: _Agent, error: ChildError, host: Host | None) -> DeviceError:
    status = None if error.has_hung else agent.wait_for_its_end()
    if host is not None:
        login, words = shlex.join(["ssh", *host.arguments]).replace(" -- ", " "), agent.last_words().rstrip(".")
        if error.has_hung:
            return DeviceError(f"{host} {error}. Check that `{login} clinfo` ends, and try again.")
        if status == _SSH_FAILED and agent.has_spoken:
            return DeviceError(
                f"The connection to {host} was lost ({words or 'it closed'}). Check the network, and try again."
            )
        if status == _SSH_FAILED:
            return DeviceError(f"{host} cannot be reached ({words}). Make `{login}` work with a key and no question.")
        if status == _NOT_FOUND:
            return DeviceError(f"{host} has no python3. Install it there, with PyOpenCL.")
        if not agent.has_spoken:
            advice = f"Check that `{login} python3 -V` shows 3.8 or newer, and that `clinfo` works there."
            return DeviceError(f"{host} gave no answer ({words or 'it closed'}). {advice}")
    message = f"The OpenCL driver{f' of {host}' if host else ''} {error}."
    return SelfTestCrashError(message, agent.testing) if agent.testing and not error.has_hung else DeviceError(message)


def _sources() -> dict[str, object]:
    texts = {
        source.name: source.read_text("utf-8") for source in files(_AGENT).iterdir() if source.name.endswith(".py")
    }
    modules = {f"{_AGENT}.{name.removesuffix('.py')}": text for name, text in texts.items()}
    return {"start": texts["bootstrap.py"], "sources": modules}


def _environment(spare_cache: str) -> dict[str, str]:
    # PoCL links kernels with -lgcc, -lgcc_s and -lc, and aborts on a machine without a C compiler's files.
    # Our kernels need nothing from them, so empty stand-ins will do. The linker looks here after the system.
    folders = os.environ.get("LIBRARY_PATH"), str(files("tensorplan_resources") / "link_stubs")
    environment = {"LIBRARY_PATH": os.pathsep.join(filter(None, folders)), "PYOPENCL_NO_CACHE": "1"}
    if not is_writable(user_cache_path("pocl")):  # it aborts without a cache too
        environment["XDG_CACHE_HOME"] = spare_cache
    return environment
