"""Tensors that lie inside others, and so have no record of their own."""

from collections.abc import Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

_Key = TypeVar("_Key", bound=Hashable)


class Inside(NamedTuple, Generic[_Key]):
    """Where a tensor lies: `shift` bytes after the start of its host."""

    host: _Key
    shift: int = 0


class Extent(NamedTuple):
    nbytes: int
    first: int
    last: int


def outermost(aliases: Mapping[_Key, Inside[_Key]]) -> dict[_Key, Inside[_Key]]:
    """Return each alias's place in the host that lies in no other. A long chain is walked only once."""
    found: dict[_Key, Inside[_Key]] = {}
    for alias in aliases:
        chain = []
        while alias in aliases and alias not in found:
            chain.append(alias)
            alias = aliases[alias].host
        host, shift = found.get(alias, (alias, 0))
        for inner in reversed(chain):
            shift += aliases[inner].shift
            found[inner] = Inside(host, shift)
    return found


def merged(extents: Mapping[_Key, Extent], aliases: Mapping[_Key, Inside[_Key]]) -> dict[_Key, Extent]:
    """Return the extents of the hosts, each grown in bytes and in time to cover what lies inside it."""
    hosts = {key: extent for key, extent in extents.items() if key not in aliases}
    for alias, (host, shift) in outermost(aliases).items():
        inner, outer = extents[alias], hosts[host]
        hosts[host] = Extent(
            max(outer.nbytes, shift + inner.nbytes), min(outer.first, inner.first), max(outer.last, inner.last)
        )
    return hosts
