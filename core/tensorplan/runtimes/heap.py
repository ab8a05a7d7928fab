"""Follow every allocation that native code makes, to find the heap's highest point.

A sample between two calls misses what a call takes and gives back. memray sees each malloc, and needs no compiler.
"""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Any

import memray

from tensorplan.runtimes.protocol import Heap

# A mapping is a model's file, a library or Python's own.
_MAPPINGS = frozenset(map(int, (memray.AllocatorType.MMAP, memray.AllocatorType.MUNMAP)))
_FREE = int(memray.AllocatorType.FREE)
_HEADER, _GRANULE, _SMALLEST_CHUNK = 8, 16, 32  # of glibc's malloc on a 64-bit machine


def measured(steps: Iterable[Callable[[], None]]) -> Heap:
    with ExitStack() as traces:
        paths = [_traced(step, traces.enter_context(TemporaryFile())) for step in steps]
        chunks: dict[int, int] = {}
        each = tuple(_replayed(memray.FileReader(path).get_allocation_records(), chunks) for path in paths)
    return Heap(max(step.peak for step in each), each[-1].held, each)


def _traced(step: Callable[[], None], trace: IO[bytes]) -> str:
    path = f"/proc/self/fd/{trace.fileno()}"  # it has no name, so a crash leaves nothing behind
    with memray.Tracker(destination=memray.FileDestination(path, overwrite=True, compress_on_exit=False)):
        sys.setprofile(None)  # following Python's frames would itself allocate
        step()
    return path


def _replayed(records: Iterable[Any], chunks: dict[int, int]) -> Heap:
    """`chunks` has the size of all that is allocated, by address, and is kept up to date."""
    held = peak = sum(chunks.values())
    for record in records:  # there can be millions, so this calls as little as it can
        if (allocator := record.allocator) == _FREE:
            held -= chunks.pop(record.address, 0)
        elif allocator not in _MAPPINGS:
            address, size = record.address, (record.size + _HEADER + _GRANULE - 1) // _GRANULE * _GRANULE
            size = size if size > _SMALLEST_CHUNK else _SMALLEST_CHUNK
            held += size - chunks.get(address, 0)
            chunks[address], peak = size, held if held > peak else peak
    return Heap(peak, held)
