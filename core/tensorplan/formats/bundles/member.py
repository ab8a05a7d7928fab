"""A model inside another file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tensorplan._support.errors import InputError
from tensorplan.graph.model import Content

C_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".c", ".cc", ".cpp", ".cxx", ".ino", ".inc")


class Member(NamedTuple):
    name: str
    suffix: str  # that of its format
    read: Callable[[], Content]  # only the chosen member is read, so the others cost nothing and may be damaged


@contextmanager
def naming_member(name: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if name is None:
            raise
        raise InputError(f"{name!r}: {error}") from None
