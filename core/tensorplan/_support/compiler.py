"""Machine code for kernels, from numba or from its cache on disk. Importing this module imports numba.

This module uses parts of numba that are not public. They are the same from 0.61 to 0.68, so try each new release.
"""

import hashlib
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.types import unliteral

# Kernels never allocate: their state is numpy arrays made by the caller. That lets them do without numba's
# reference counting (`_nrt`), which otherwise costs more than the work in small helper functions.
# The other two options leave out steps of the compiler that nothing here needs.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}
# Compiled code contains the helpers and constants that it uses, and the import rules keep those within these folders.
_SOURCE_FOLDERS = ("_support", "problem", "check", "strategies")
_PACKAGE = Path(__file__).parents[1]

_compiled_helpers: dict[FunctionType, Any] = {}


class MachineCode:
    """A kernel with the helpers that it calls. `load` makes it ready to `run`."""

    def __init__(self, function: FunctionType, helpers: Container[FunctionType]) -> None:
        linked = _linked(function, helpers)
        self.run: Any = numba.njit(**_OPTIONS)(linked)
        with suppress(RuntimeError):  # numba found no folder that it may write to
            self.run._cache = _Cache(linked)

    def is_on_disk(self, arguments: tuple[object, ...]) -> bool:
        kept = self.run._cache
        return isinstance(kept, _Cache) and kept.has(self._signature(arguments), self.run.targetctx)

    def load(self, arguments: tuple[object, ...]) -> None:
        """Read the code for such arguments from the cache, or else compile it."""
        self.run.compile(self._signature(arguments))

    def _signature(self, arguments: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(map(self.run.typeof_pyval, arguments))


def _linked(function: FunctionType, helpers: Container[FunctionType]) -> FunctionType:
    """Return a copy of the function that calls compiled helpers. The original stays plain Python."""
    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(called := names.get(name), FunctionType) and called in helpers:
            names[name] = _compiled_helper(called, helpers)
    # A bundle's code has relative file names, which would give each working directory a cache of its own.
    return FunctionType(function.__code__.replace(co_filename=names["__file__"]), names)


def _compiled_helper(function: FunctionType, helpers: Container[FunctionType]) -> Any:
    if function not in _compiled_helpers:
        options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
        compiled = _compiled_helpers[function] = numba.njit(**options)(_linked(function, helpers))
        # numba would compile it again for each constant argument, and each loop variable that starts at 0.
        for_types = compiled.get_call_template
        compiled.get_call_template = lambda types, keywords: for_types(tuple(map(unliteral, types)), keywords)
    return _compiled_helpers[function]


class _Cache(FunctionCache):
    """The cache only saves time, so a damaged or unwritable one must never stop a run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._folder = Path(function.__code__.co_filename).parent

    def has(self, signature: Any, context: Any) -> bool:
        with suppress(Exception):
            return self._index_key(signature, context.codegen()) in self._cache_file._load_index()
        return False

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, generator: Any) -> Any:
        """numba itself notices a change only in the kernel's own file."""
        return super()._index_key(signature, generator), _digest_of_sources(self._folder)


@cache
def _digest_of_sources(own_folder: Path) -> str:
    shared = (path for folder in _SOURCE_FOLDERS for path in (_PACKAGE / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(map(_digest_of, sorted({*shared, *own_folder.glob("*.py")})))).hexdigest()


@cache
def _digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
