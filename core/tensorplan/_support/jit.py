"""Hot loops, which run as plain Python until they have enough work to be worth compiling.

Loading numba takes as long as a small problem does in all, and compiling takes seconds. Both ways of running use the
same source and give the same results. The time that compiled code would have saved is counted as `warm_up_seconds`,
which time limits leave out, so a first run gets as far as any other.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from threading import RLock
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

if TYPE_CHECKING:
    from tensorplan._support.compiler import MachineCode

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MOST_RECORDS_INTERPRETED = 2000
# Both count for all kernels together. Interpret until that has taken as long as loading or compiling would.
_SECONDS_BEFORE_LOADING, _SECONDS_BEFORE_COMPILING = 0.5, 1.5
_NEGLIGIBLE_SECONDS = 0.05  # a kernel that has taken no more is never worth compiling


class Mode(Enum):
    AS_NEEDED = auto()
    INTERPRETED = auto()
    COMPILED = auto()


class _WarmUp:
    """The time that this process has spent interpreting, loading and compiling. One thread does so at a time."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._reading = (0.0, math.inf)  # the seconds so far, and since when more are being added

    def seconds(self) -> float:
        seconds, since = self._reading
        return seconds + max(time.perf_counter() - since, 0)

    @contextmanager
    def counting(self) -> Iterator[None]:
        with self._lock:
            self._reading = (self.seconds(), time.perf_counter())
            try:
                yield
            finally:
                self._reading = (self.seconds(), math.inf)


_warm_up = _WarmUp()
_helpers: set[FunctionType] = set()
_listeners: list[Callable[[], None]] = []
_modes = [Mode.AS_NEEDED]


class Kernel:
    def __init__(self, function: FunctionType) -> None:
        self._function = function
        self._code: MachineCode | None = None
        self._is_on_disk = False
        self._seconds_interpreted = 0.0
        self.is_loaded = False

    def __call__(self, *arguments: Any) -> Any:
        if not self.is_loaded or _modes[-1] is Mode.INTERPRETED:
            with _warm_up.counting():
                if _modes[-1] is Mode.INTERPRETED or not self._load_if_worthwhile(arguments):
                    return self._interpret(arguments)
        assert self._code is not None
        return self._code.run(*arguments)

    def _interpret(self, arguments: tuple[Any, ...]) -> Any:
        started = time.perf_counter()
        result = self._function(*map(_as_python, arguments))
        self._seconds_interpreted += time.perf_counter() - started
        return result

    def _load_if_worthwhile(self, arguments: tuple[Any, ...]) -> bool:
        is_needed = (
            _modes[-1] is Mode.COMPILED
            or _record_count(arguments) > _MOST_RECORDS_INTERPRETED
            or (self._seconds_interpreted > _NEGLIGIBLE_SECONDS and _warm_up.seconds() > _SECONDS_BEFORE_COMPILING)
        )
        if self._code is None and (is_needed or _warm_up.seconds() > _SECONDS_BEFORE_LOADING):
            from tensorplan._support.compiler import MachineCode

            self._code = MachineCode(self._function, _helpers)
            self._is_on_disk = self._code.is_on_disk(arguments)
        if self._code is not None and not self.is_loaded and (is_needed or self._is_on_disk):
            for notify in [] if self._is_on_disk else _listeners.copy():
                notify()
            self._code.load(arguments)
            self.is_loaded = True
        return self.is_loaded


def kernel(function: _Function) -> _Function:
    """Mark a hot loop that Python calls. Its first array must have an entry for each record, to show its work."""
    return cast("_Function", Kernel(cast("FunctionType", function)))


def helper(function: _Function) -> _Function:
    """Mark a function that only kernels call. It is compiled as a part of them."""
    _helpers.add(cast("FunctionType", function))
    return function


def warm_up_seconds() -> float:
    return _warm_up.seconds()


@contextmanager
def running(mode: Mode) -> Iterator[None]:
    """Run all kernels in one way, whatever their work."""
    _modes.append(mode)
    try:
        yield
    finally:
        _modes.remove(mode)


@contextmanager
def when_compiling(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever a kernel must be compiled because it is not on disk yet."""
    _listeners.append(notify)
    try:
        yield
    finally:
        _listeners.remove(notify)


def _as_python(argument: Any) -> Any:
    """Return the argument with its arrays as memory views, whose plain numbers are much faster than numpy's."""
    if isinstance(argument, tuple):
        return type(argument)(*map(_as_python, argument))
    if isinstance(argument, np.ndarray):
        return argument.data
    return argument.item() if isinstance(argument, np.generic) else argument


def _record_count(arguments: tuple[Any, ...]) -> int:
    fields = (field for argument in arguments for field in (argument if isinstance(argument, tuple) else [argument]))
    return next((len(field) for field in fields if isinstance(field, np.ndarray)), 0)
