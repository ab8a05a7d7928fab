"""Commit a script's memory on a device, and replay its steps."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyopencl as cl

from tensorplan.device.agent import pocl, self_test
from tensorplan.device.agent.kernels import FailedCommandError, Kernels, Surface
from tensorplan.device.agent.listing import handles
from tensorplan.device.agent.memory import Kind, Memory
from tensorplan.device.agent.protocol import TAG_BITS, AgentError, Block, Image, Step, Tensor

_MOST_NARROW_BYTES = 2**31  # that 32-bit addresses are used for
_OUT_OF_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.INVALID_BUFFER_SIZE,
)
_BUFFERS = Kind(None, in_sub_buffer=False)


def replay(request: dict[str, Any], send: Callable[..., None]) -> dict[str, Any]:
    handle = dict(handles()).get(request["device"])
    if handle is None or handle.name.strip() != request["name"]:
        raise AgentError(f"{request['name']} is no longer there. List the devices again.")
    pocl.name_unknown_processor(handle)
    run = _Replay(handle, request, send)
    try:
        return run.run()
    except (cl.Error, FailedCommandError) as error:
        raise AgentError(f"{run.failure(error)} Try another device, or a newer driver.") from None


class _Replay:
    """Each block has a pattern of its own, which exposes a driver that gives two blocks the same memory."""

    def __init__(self, handle: cl.Device, request: dict[str, Any], send: Callable[..., None]) -> None:
        self._handle, self._request, self._send, self._name = handle, request, send, request["name"]
        self._images = [Image(*fields) for fields in request["images"]]
        self._blocks = [Block(*fields) for fields in request["blocks"]]
        self._tensors = [Tensor(*fields) for fields in request["tensors"]]
        self._faults: dict[str, str | None] = dict(request["avoid"])  # by the name of a kind
        self._made: Counter[tuple[str | None, str]] = Counter()  # tensors, by obstacle and storage type
        self._committed = sum(block.nbytes for block in self._blocks)
        self._work = max(1, 2 * (self._committed + request["rounds"] * sum(tensor.nbytes for tensor in self._tensors)))
        self._activity = ""
        self._work_done = self._bytes_queued = self._bytes_written = 0

    def failure(self, error: Exception) -> str:
        return f"{self._name} failed while {self._activity}: {str(error).splitlines()[0]}."

    def run(self) -> dict[str, Any]:
        self._start()
        try:
            wholes = self._commit()
        except (cl.Error, FailedCommandError) as error:
            if not self._comes_from_size(error):
                raise
            return {"bytes_written": self._bytes_written, "out_of_memory": self.failure(error)}
        self._evidence(allows_damage=False)
        self._play(wholes)
        made = [[obstacle, storage, count] for (obstacle, storage), count in self._made.items()]
        return {"damaged": self._evidence(allows_damage=True), "bytes_written": self._bytes_written, "made": made}

    def _start(self) -> None:
        """Build the kernels, and try every kind of memory. Drivers finish compiling at the first launch."""
        self._require_support()
        self._announce("building the kernels")
        context = cl.Context([self._handle])
        queue = cl.CommandQueue(context)  # in order, so that overlapping writes are defined
        is_wide = any(block.nbytes > _MOST_NARROW_BYTES for block in self._blocks)
        self._kernels = Kernels(queue, self._request["kernels"], len(self._tensors) + 2, is_wide=is_wide)
        self._memory = Memory(context)
        if fault := self_test.fault(_BUFFERS, self._memory, self._kernels):
            raise AgentError(f"{self._name} fails a simple test, so it can prove nothing: {fault}. Try another device.")
        kinds = [self._kind_of(tensor) for tensor in self._tensors if tensor.storage and tensor.nbytes]
        for name, kind in {kind.name: kind for kind in kinds if not (kind.image and kind.image.obstacle)}.items():
            if name not in self._faults and name != _BUFFERS.name:
                self._announce(f"testing {name}", testing=name)
                lack = self._memory.lack(kind)
                fault = None if lack else self_test.fault(kind, self._memory, self._kernels)
                self._faults[name] = lack or (fault and f"{name} fail a test: {fault}")

    def _require_support(self) -> None:
        handle, is_cpu = self._handle, self._handle.type & cl.device_type.CPU
        if is_cpu and handle.platform.name == "Portable Computing Language" and not shutil.which("ld"):
            raise AgentError("The PoCL driver needs the linker `ld`, which is not on PATH. Install binutils.")
        has_long = handle.profile == "FULL_PROFILE" or "cles_khr_int64" in handle.extensions
        if not has_long and any(block.nbytes > _MOST_NARROW_BYTES for block in self._blocks):
            raise AgentError(f"{self._name} has no 64-bit integers, so a buffer above 2 GiB cannot be checked.")
        free = self._request["free_bytes"] or _free_bytes()
        if self._request["shares_host_memory"] and free and self._committed > free:
            raise AgentError(
                f"The plan needs {self._committed:,} bytes, but {self._name} shares its machine's memory, of which "
                f"{free:,} are free. Close other programs and try again."
            )

    def _comes_from_size(self, error: Exception) -> bool:
        """Drivers give the same errors for other faults. Those persist once the plan's memory is released."""
        if getattr(error, "code", None) not in _OUT_OF_MEMORY:
            return False
        with suppress(cl.Error, FailedCommandError):
            self._kernels.evidence()
        self._memory.release()
        kinds = [Kind(self._images[block.texture], False) for block in self._blocks if block.texture is not None]
        usable = {kind.name: kind for kind in (_BUFFERS, *kinds) if not self._obstacle(kind)}
        return not any(self_test.fault(kind, self._memory, self._kernels) for kind in usable.values())

    def _kind_of(self, tensor: Tensor) -> Kind:
        block = self._blocks[tensor.block]
        place = tensor.image if block.texture is None else block.texture
        return Kind(None if place is None else self._images[place], block.is_divided)

    def _obstacle(self, kind: Kind) -> str | None:
        return (kind.image and kind.image.obstacle) or self._faults.get(kind.name)

    def _commit(self) -> dict[int, Surface]:
        """Allocate every block, write it and read it back. Drivers put allocation off until first use."""
        wholes = {}
        for number, block in enumerate(self._blocks):
            if block.nbytes:
                activity = f"allocating {block.name}"
                self._announce(activity)
                image = None if block.texture is None else self._images[block.texture]
                is_texture = image and not self._obstacle(Kind(image, in_sub_buffer=False))
                wholes[number] = (
                    self._memory.texture(image) if image and is_texture else self._memory.buffer(block.nbytes)
                )
                self._cover(wholes[number], number, activity, check_for=None)
        for number, whole in wholes.items():
            self._cover(whole, number, f"reading back {self._blocks[number].name}", check_for=0)
        return wholes

    def _place(self, tensor: Tensor, whole: Surface) -> Surface:
        """Return the tensor's part of its block, in its own storage type if the driver can be trusted with that."""
        surface, kind = Surface(whole.memory, tensor.start, tensor.start + tensor.nbytes), self._kind_of(tensor)
        if tensor.storage is None:
            return surface
        image = None if tensor.image is None else self._images[tensor.image]
        obstacle = self._obstacle(kind)
        if not obstacle and tensor.start % self._memory.alignment:
            obstacle = "sub-buffers are aligned differently"
        if not obstacle and image and whole.image:
            surface = Surface(whole.memory, 0, image.pixels, image)
        elif not obstacle:
            try:
                surface = self._memory.view(whole, tensor.start if kind.in_sub_buffer else None, tensor.nbytes, image)
            except cl.Error as error:
                obstacle = f"the driver refuses the view ({error})"
        self._made[obstacle, tensor.storage] += 1
        return surface

    def _play(self, wholes: dict[int, Surface]) -> None:
        self._announce("making the tensors' views")
        surfaces = {at: self._place(each, wholes[each.block]) for at, each in enumerate(self._tensors) if each.nbytes}
        steps, is_first = list(map(Step, *self._request["steps"])), True
        for shift in range(0, self._request["rounds"] * TAG_BITS, TAG_BITS):
            for step in steps:
                tensor = self._tensors[step.tensor]
                for part in self._kernels.slices(surfaces[step.tensor]):
                    if is_first or self._kernels.is_due:
                        self._wait()
                        self._announce(f"replaying from task {step.task}")
                        is_first = False
                    tag = (tensor.tag >> shift) % 2**TAG_BITS
                    self._launch(part, tensor.block, tag, None if step.is_write else step.tensor)
        self._wait()

    def _evidence(self, *, allows_damage: bool) -> list[int]:
        damaged, checked, expected = self._kernels.evidence()
        if checked != expected:
            raise AgentError(f"{self._name} did not check every byte that it was told to. Try another device.")
        if damaged and not allows_damage:
            raise AgentError(f"{self._name} did not keep the bytes written to it. Try another device.")
        return damaged

    def _cover(self, whole: Surface, salt: int, activity: str, check_for: int | None) -> None:
        for part in self._kernels.slices(whole):
            self._announce(activity)
            self._launch(part, salt, 0, check_for)
            self._wait()

    def _launch(self, part: Surface, salt: int, tag: int, check_for: int | None) -> None:
        self._kernels.launch(part, salt, tag, check_for)
        self._bytes_queued += part.nbytes if check_for is None else 0
        self._work_done += part.nbytes

    def _wait(self) -> None:
        self._kernels.wait()
        self._bytes_written = self._bytes_queued

    def _announce(self, activity: str, testing: str | None = None) -> None:
        """Say what comes next, so that a crash or a hang can be blamed on it."""
        self._activity = activity
        self._send(progress=activity, fraction=self._work_done / self._work, testing=testing)


def _free_bytes() -> int | None:
    with suppress(OSError):
        if found := re.search(r"MemAvailable: *(\d+) kB", Path("/proc/meminfo").read_text()):
            return int(found[1]) * 1024
    return None
