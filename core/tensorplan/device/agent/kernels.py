"""The kernels that write and check patterns, and the evidence that they really ran."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from tensorplan.device.agent.protocol import Image

_CHUNK_BYTES = 64  # as in buffers.cl
_GROUP_SIZE = 64  # fixed, because PoCL compiles a kernel again for every group size
# A launch is sized to take about this long: short of a GPU's watchdog, and of counting as hung on a slow simulator.
_SECONDS_PER_LAUNCH = 0.5
_LEAST_GROUPS, _MOST_GROUPS, _MOST_PENDING = 16, 2**15, 256
_IMAGE_MACROS = {"image-buffer": "IMAGE_BUFFER", "texture-3d": "IMAGE_3D", "texture-array": "IMAGE_ARRAY"}


class FailedCommandError(Exception):
    """The driver ended a command without running it. Waiting for such a command raises nothing."""

    def __init__(self, code: int) -> None:
        super().__init__(f"a kernel was aborted with status {code}")
        self.code = code


class Surface(NamedTuple):
    """A range of a buffer's bytes; or of the pixels of `image`, counted row by row from the memory's corner."""

    memory: cl.MemoryObject
    start: int
    end: int
    image: Image | None = None

    @property
    def nbytes(self) -> int:
        return (self.end - self.start) * (self.image.pixel_bytes if self.image else 1)


class Evidence(NamedTuple):
    damaged: list[int]  # the flags of the checks that failed
    checked: int  # the bytes that the checking kernels counted, modulo 2³²
    expected: int  # those that they were given, likewise


class Kernels:
    """`is_wide` has them count addresses in 64 bits, which not every device can."""

    def __init__(self, queue: cl.CommandQueue, sources: Mapping[str, str], flag_count: int, *, is_wide: bool) -> None:
        self._queue, self._sources, self._is_wide = queue, sources, is_wide
        self._group = min(_GROUP_SIZE, queue.device.max_work_group_size, queue.device.max_work_item_sizes[0])
        self._zeros: list[Any] = [np.zeros(flag_count, np.uint8), np.zeros(_MOST_GROUPS, np.uint32)]
        self._results = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=zeros) for zeros in self._zeros]
        self._built: dict[tuple[str, ...], tuple[cl.Kernel, cl.Kernel, int]] = {}
        self._pending: list[cl.Event] = []
        self._expected = self._queued_groups = 0
        self._most_groups, self._last_wait = _LEAST_GROUPS, time.monotonic()

    def slices(self, surface: Surface) -> Iterator[Surface]:
        """Yield parts that one launch can cover."""
        per_group, start = self._program(surface.image)[2] * (1 if surface.image else _CHUNK_BYTES), surface.start
        while start < surface.end:
            end = min(start + (self._most_groups - 1) * per_group, surface.end)
            yield surface._replace(start=start, end=end)
            start = end

    @property
    def is_due(self) -> bool:
        """Whether so much is queued that it is time to wait and report."""
        return self._queued_groups >= self._most_groups or len(self._pending) >= _MOST_PENDING

    def launch(self, surface: Surface, salt: int, tag: int, check_for: int | None = None) -> None:
        """Write the pattern, or check it on behalf of a flag."""
        arguments: list[Any] = [surface.memory, surface.start, surface.end, salt, tag]
        if surface.image:
            items = surface.end - surface.start
            arguments += [*(*surface.image.extent, 1)[:2], surface.image.channels, surface.image.pixel_bytes]
        else:
            items = -(-surface.end // _CHUNK_BYTES) - surface.start // _CHUNK_BYTES
        write, check, group = self._program(surface.image)
        sizes = (-(-items // group) * group,), (group,)
        self._queued_groups += sizes[0][0] // group
        if check_for is None:
            self._pending.append(write(self._queue, *sizes, *arguments))
        else:
            self._pending.append(check(self._queue, *sizes, *arguments, check_for, *self._results))
            self._expected += surface.nbytes

    def wait(self) -> None:
        """Wait for all commands, and raise unless each has completed."""
        events, self._pending = self._pending, []
        self._queue.finish()
        self._adapt()
        for event in events:
            if event.command_execution_status > 0:  # Rusticl ends `finish` before it has marked every command
                event.wait()
            if (status := event.command_execution_status) != cl.command_execution_status.COMPLETE:
                raise FailedCommandError(status)

    def _adapt(self) -> None:
        seconds, self._last_wait = time.monotonic() - self._last_wait, time.monotonic()
        if 2 * self._queued_groups >= self._most_groups or seconds > _SECONDS_PER_LAUNCH:
            in_time = int(self._queued_groups * _SECONDS_PER_LAUNCH / max(seconds, 1e-6))
            self._most_groups = max(_LEAST_GROUPS, min(in_time, 8 * self._most_groups, _MOST_GROUPS))
        self._queued_groups = 0

    def evidence(self) -> Evidence:
        """Return what the checks have found since this was last called."""
        flags, counts = (np.zeros_like(zeros) for zeros in self._zeros)
        expected, self._expected = self._expected, 0
        for found, zeros, buffer in zip((flags, counts), self._zeros, self._results):
            self._pending += cl.enqueue_copy(self._queue, found, buffer), cl.enqueue_copy(self._queue, buffer, zeros)
        self.wait()
        return Evidence(np.flatnonzero(flags).tolist(), int(counts.sum(dtype=np.uint64)) % 2**32, expected % 2**32)

    def _program(self, image: Image | None) -> tuple[cl.Kernel, cl.Kernel, int]:
        macros: tuple[str, ...] = ()
        if image:
            channels = "FLOATS" if image.element.startswith("float") else "INTEGERS"
            macros = _IMAGE_MACROS.get(image.storage, "IMAGE_2D"), channels
        if macros not in self._built:
            self._built[macros] = self._build(macros)
        return self._built[macros]

    def _build(self, macros: tuple[str, ...]) -> tuple[cl.Kernel, cl.Kernel, int]:
        source = self._sources["evidence.cl"] + self._sources["images.cl" if macros else "buffers.cl"]
        index = "ulong" if self._is_wide else "uint"
        options = [f"-D{macro}" for macro in (*macros, f"Index={index}", f"GROUP_SIZE={self._group}")]
        built = cl.Program(self._queue.context, source).build(options)
        write, check = cl.Kernel(built, "write_pattern"), cl.Kernel(built, "check_pattern")
        shared = [None, *[np.uint64 if self._is_wide else np.uint32] * 2, *[np.uint32] * (6 if macros else 2)]
        write.set_scalar_arg_dtypes(shared)
        check.set_scalar_arg_dtypes([*shared, np.uint32, None, None])
        query = cl.kernel_work_group_info.WORK_GROUP_SIZE
        limits: list[Any] = [kernel.get_work_group_info(query, self._queue.device) for kernel in (write, check)]
        return write, check, min(self._group, *limits)
