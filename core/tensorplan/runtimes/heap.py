"""Follow every allocation that native code makes, to find the heap's highest point.

A sample between two calls misses what a call takes and gives back. memray sees each malloc, and needs no compiler.
"""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Any

import memray

from tensorplan._support.integers import round_up
from tensorplan.runtimes.protocol import Heap

# A mapping is a model's file, a library or Python's own.
_MAPPINGS = (memray.AllocatorType.MMAP, memray.AllocatorType.MUNMAP)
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
    for record in records:
        if record.allocator in _MAPPINGS:
            continue
        held -= chunks.pop(record.address, 0)
        if record.allocator != memray.AllocatorType.FREE:
            chunks[record.address] = max(round_up(record.size + _HEADER, _GRANULE), _SMALLEST_CHUNK)
            held += chunks[record.address]
            peak = max(peak, held)
    return Heap(peak, held)
