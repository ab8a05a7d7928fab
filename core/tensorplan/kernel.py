"""How hot loops are compiled. Importing this module imports numba, which takes half a second."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import event
from numba.core.types import unliteral

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Kernels never allocate: their state is numpy arrays made by the caller. That lets them do without numba's
# reference counting (`_nrt`), which otherwise costs more than the work in small helper functions.
# The other two options leave out steps of the compiler that nothing here needs.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile a function that Python calls, and keep the machine code on disk."""
    return cast("Callable[_Arguments, _Result]", numba.njit(cache=True, **_OPTIONS)(function))


def helper(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile a function that only kernels call. It becomes part of them."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    compiled = numba.njit(**options)(function)
    # numba would compile it again for each constant that it is called with, and each loop variable that starts at 0.
    for_types = compiled.get_call_template
    compiled.get_call_template = lambda types, keywords: for_types(tuple(map(unliteral, types)), keywords)
    return cast("Callable[_Arguments, _Result]", compiled)


class _CompileListener(event.Listener):
    def __init__(self, notify: Callable[[], None]) -> None:
        self._notify = notify

    def on_start(self, event: event.Event) -> None:
        self._notify()

    def on_end(self, event: event.Event) -> None:
        """Only the start is news."""


@contextmanager
def when_compiling(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever a kernel must be compiled because it is not on disk yet."""
    with event.install_listener("numba:compile", _CompileListener(notify)):
        yield
