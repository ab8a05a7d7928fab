"""The `tensorplan` process: how it starts, and how it ends when it is stopped or nobody reads its output."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
from typing import Any, TextIO

_SIGNALLED = 128  # a shell reports a signal as this plus its number
_STANDARD_ERROR = 2


def run() -> None:
    stops = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    for number in stops:
        signal.signal(number, _end_at_once)  # while modules load, there is nothing to clean up
    # Imports make many objects and no garbage. Searching them again and again was a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.stdout, sys.stderr = _outlasting_its_reader(sys.stdout), _outlasting_its_reader(sys.stderr)
    from tensorplan_app.cli.main import main

    for number in stops:
        signal.signal(number, _unwind)
    main()


def _end_at_once(number: int, _frame: object) -> None:
    os._exit(_SIGNALLED + number)


def _unwind(number: int, _frame: object) -> None:
    """Leave by an exception, so that temporary files and child processes are removed. A second signal does not wait."""
    signal.signal(number, _end_at_once)
    sys.unraisablehook = lambda _ignored: _end_at_once(number, None)  # native code has swallowed the exception
    sys.exit(_SIGNALLED + number)


class _Pipe(io.FileIO):
    _is_lost = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._is_lost else super().write(data)
        except OSError as error:
            self._is_lost = True
            has_no_reader = error.errno in (errno.EPIPE, errno.EINVAL)  # Windows gives the second
            if has_no_reader or self.fileno() == _STANDARD_ERROR:
                return len(data)
            from tensorplan import ExportError

            raise ExportError(f"The output cannot be written: {error.strerror}. Send it elsewhere.") from None


def _outlasting_its_reader(stream: TextIO) -> TextIO:
    """Return a stream that drops its text once the reader has gone, as `head` does. The exit status then stays true."""
    if not isinstance(stream, io.TextIOWrapper) or stream.isatty():
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=True)


if __name__ == "__main__":
    run()
