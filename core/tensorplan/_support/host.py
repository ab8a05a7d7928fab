"""This machine: its processor, and the memory that it has to spare."""

import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import numpy as np

_CPU_INFO = Path("/proc/cpuinfo")
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By controller, which version 2 leaves unnamed: the files with the limit and the use, and the use that can be freed.
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def processor() -> str:
    """Name it and its widest vectors. A runtime chooses its kernels by those, and sizes buffers by its caches."""
    found = " ".join(np.show_config(mode="dicts")["SIMD Extensions"].get("found", ()))
    vectors = (("AVX-512", ("X86_V4", "AVX512")), ("AVX2", ("X86_V3", "AVX2")), ("SVE", ("SVE",)))
    widest = next((f" with {name}" for name, marks in vectors if any(mark in found for mark in marks)), "")
    names = re.findall(r"model name\s*: (.+)", _CPU_INFO.read_text() if _CPU_INFO.exists() else "")
    return next(iter(names), platform.machine()) + widest


def free_bytes() -> int:
    """Return what a process may still take: the free memory, or less in a container or under `ulimit`."""
    import psutil  # few commands ask, and loading it slows all of them

    limits = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = {psutil.RLIMIT_AS: process.memory_info().vms, psutil.RLIMIT_DATA: process.memory_info().data}
        limits += (process.rlimit(kind)[0] - nbytes for kind, nbytes in used.items() if process.rlimit(kind)[0] >= 0)
        limits += _left_in_cgroups()
    return max(min(limits), 0)


def _left_in_cgroups() -> Iterator[int]:
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        groups = (PurePosixPath(own), *PurePosixPath(own).parents) if controller in _MEMORY_FILES else ()
        for folder in (_CGROUPS / controller / group.relative_to("/") for group in groups):
            limit, use, cache = _MEMORY_FILES[controller]
            with suppress(OSError, ValueError, KeyError):  # the group is hidden, or its limit is "max"
                figures = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int((folder / use).read_text()) + int(figures[cache])


@contextmanager
def memory_capped(most_bytes: int) -> Iterator[None]:
    """Make allocations fail once this process has taken so much more. Only Linux can do that."""
    import psutil

    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    before, hard = process.rlimit(psutil.RLIMIT_DATA)
    wanted = process.memory_info().data + most_bytes
    process.rlimit(psutil.RLIMIT_DATA, (wanted if before < 0 else min(wanted, before), hard))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, (before, hard))
