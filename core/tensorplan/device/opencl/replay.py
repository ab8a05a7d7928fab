"""Everything that touches the OpenCL driver. It runs in the child process only."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from typing import Literal, TypeVar

import numpy as np
import psutil
import pyopencl as cl

from tensorplan.device.limits import Device
from tensorplan.device.messages import Replayed
from tensorplan.device.script import TAG_BITS, Script
from tensorplan.errors import DeviceError
from tensorplan.progress import Progress
from tensorplan.units import exact_bytes

_Item = TypeVar("_Item")

_CHUNK_BYTES = 64  # as in replay.cl
_GROUP_SIZE = 64  # fixed, because PoCL compiles a kernel again for every group size
_SLICE_BYTES = 256 * 2**20  # the most in one launch, which keeps it short of a GPU's watchdog
_STEPS_PER_REPORT = 256
_OUT_OF_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.INVALID_BUFFER_SIZE,
)


def live_devices() -> dict[Device, cl.Device]:
    return {
        _describe(device, f"{platform_index}:{index}"): device
        for platform_index, platform in enumerate(_listed(cl.get_platforms))
        for index, device in enumerate(_listed(platform.get_devices))
    }


def _listed(query: Callable[[], Sequence[_Item]]) -> Sequence[_Item]:
    """OpenCL raises for an empty list or a query that it has dropped. Neither may hide other devices."""
    try:
        return query()
    except cl.Error:
        return []


def _describe(device: cl.Device, device_id: str) -> Device:
    kind: Literal["gpu", "accelerator", "cpu"] = "accelerator"
    if device.type & cl.device_type.CPU:  # first, as simulators claim every type
        kind = "cpu"
    elif device.type & cl.device_type.GPU:
        kind = "gpu"
    return Device(
        id=device_id,
        name=device.name.strip(),
        type=kind,
        platform=device.platform.name.strip(),
        driver=device.driver_version.strip(),
        global_bytes=device.global_mem_size,
        max_alloc_bytes=device.max_mem_alloc_size,
        shares_host_memory=kind == "cpu" or any(_listed(lambda: [device.host_unified_memory])),
    )


def replay(device: Device, script: Script, report: Callable[[Progress], None]) -> Replayed:
    """Commit the script's buffers and replay its steps. `report` hears what is about to be touched."""
    handle = next((each for known, each in live_devices().items() if known.id == device.id), None)
    if handle is None:
        raise DeviceError(f"{device.name} is no longer there. List the devices again.")
    _require_host_support(device, sum(script.buffer_bytes))
    run = _Replay(handle, script, report)
    try:
        run.build()
        run.commit()
        damaged = run.play()
    except cl.Error as error:
        failure = f"{device.name} failed while {run.activity}: {error}."
        if run.has_built and getattr(error, "code", None) in _OUT_OF_MEMORY:
            return Replayed(run.bytes_written, out_of_memory=f"Out of memory: {failure}")
        raise DeviceError(failure) from None
    return Replayed(run.bytes_written, damaged)


def _require_host_support(device: Device, total: int) -> None:
    if device.type == "cpu" and device.platform == "Portable Computing Language" and not shutil.which("ld"):
        raise DeviceError("The PoCL driver needs the linker `ld`, which is not on PATH. Install binutils.")
    if device.shares_host_memory and total > (free := psutil.virtual_memory().available):
        raise DeviceError(
            f"The plan needs {exact_bytes(total)}, but {device.name} shares this machine's memory, of which "
            f"{exact_bytes(free)} are free. Close other programs and try again."
        )


class _Replay:
    def __init__(self, device: cl.Device, script: Script, report: Callable[[Progress], None]) -> None:
        self._device, self._script, self._report = device, script, report
        self._buffers: dict[int, cl.Buffer] = {}
        self._bytes_queued = self._work_done = 0
        replayed = sum(step.end - step.start for step in script.steps)
        self._work = max(1, 2 * sum(script.buffer_bytes) + script.rounds * replayed)
        self.activity, self.has_built, self.bytes_written = "", False, 0

    def build(self) -> None:
        self._announce("building the kernels")
        self._context = cl.Context([self._device])
        self._queue = cl.CommandQueue(self._context)  # in order, so that overlapping writes are defined
        source = files("tensorplan_resources").joinpath("kernels", "replay.cl").read_text(encoding="utf-8")
        program = cl.Program(self._context, source).build()
        self._write, self._check = cl.Kernel(program, "write_pattern"), cl.Kernel(program, "check_pattern")
        span_and_pattern = [None, np.uint64, np.uint64, np.uint32, np.uint32]
        self._write.set_scalar_arg_dtypes(span_and_pattern)
        self._check.set_scalar_arg_dtypes([*span_and_pattern, None, np.uint32])
        self._group = min(_GROUP_SIZE, self._device.max_work_group_size)
        self._flags = np.zeros(len(self._script.tensors) + 1, np.uint8)  # the last is for the commit
        self._damaged = cl.Buffer(self._context, cl.mem_flags.COPY_HOST_PTR, hostbuf=self._flags)
        # Drivers finish compiling at the first launch. Let that happen while memory is still plentiful.
        self._write(self._queue, (self._group,), (self._group,), self._damaged, 0, 0, 0, 0)
        self._check(self._queue, (self._group,), (self._group,), self._damaged, 0, 0, 0, 0, self._damaged, 0)
        self._wait()
        self.has_built = True

    def commit(self) -> None:
        """Drivers put allocation off until first use, so only writing every byte proves anything."""
        # With this flag a CPU driver fails cleanly when memory runs out. On a GPU it could pick host memory.
        is_cpu = self._device.type & cl.device_type.CPU
        flags = cl.mem_flags.READ_WRITE | (cl.mem_flags.ALLOC_HOST_PTR if is_cpu else 0)
        for buffer, nbytes in enumerate(self._script.buffer_bytes):
            for start, end in _slices(0, nbytes):
                self._announce(f"allocating buffer {buffer} of {exact_bytes(nbytes)}")
                if start == 0:
                    self._buffers[buffer] = cl.Buffer(self._context, flags, nbytes)
                self._launch(buffer, start, end, tag=0)
                self._wait()
        for buffer in self._buffers:
            for start, end in _slices(0, self._script.buffer_bytes[buffer]):
                self._announce(f"reading back buffer {buffer}")
                self._launch(buffer, start, end, tag=0, check_for=len(self._script.tensors))
                self._wait()

    def play(self) -> list[int]:
        """The tensors that did not read back as they were written."""
        script, next_report = self._script, 0
        for shift in range(0, script.rounds * TAG_BITS, TAG_BITS):
            for number, step in enumerate(script.steps):
                tag = (script.tags[step.tensor] >> shift) % 2**TAG_BITS
                for start, end in _slices(step.start, step.end):
                    if self._work_done >= next_report or number % _STEPS_PER_REPORT == 0:
                        self._wait()
                        self._announce(f"replaying from task {step.task}")
                        next_report = self._work_done + _SLICE_BYTES
                    self._launch(step.buffer, start, end, tag, None if step.is_write else step.tensor)
        cl.enqueue_copy(self._queue, self._flags, self._damaged)
        self._wait()
        if self._flags[-1]:
            raise DeviceError(f"{self._device.name} did not keep the bytes written to it. Try another device.")
        return np.flatnonzero(self._flags).tolist()

    def _launch(self, buffer: int, start: int, end: int, tag: int, check_for: int | None = None) -> None:
        chunks = -(-end // _CHUNK_BYTES) - start // _CHUNK_BYTES
        sizes = (-(-chunks // self._group) * self._group,), (self._group,)
        # The buffer salts the pattern, so that a driver that gives two buffers one memory is found out.
        arguments = self._buffers[buffer], start, end, buffer, tag
        if check_for is None:
            self._write(self._queue, *sizes, *arguments)
            self._bytes_queued += end - start
        else:
            self._check(self._queue, *sizes, *arguments, self._damaged, check_for)
        self._work_done += end - start

    def _wait(self) -> None:
        self._queue.finish()
        self.bytes_written = self._bytes_queued

    def _announce(self, activity: str) -> None:
        self.activity = activity
        self._report(Progress(activity, self._work_done / self._work))


def _slices(start: int, end: int) -> Iterator[tuple[int, int]]:
    return ((at, min(at + _SLICE_BYTES, end)) for at in range(start, end, _SLICE_BYTES))
