"""Buffers, images and views on a device."""

from __future__ import annotations

from typing import NamedTuple, cast

import pyopencl as cl

from tensorplan.device.agent import images
from tensorplan.device.agent.kernels import Surface
from tensorplan.device.agent.listing import version_of
from tensorplan.device.agent.protocol import Image


class Kind(NamedTuple):
    """A way to hold a tensor, which a driver gets right or wrong as a whole."""

    image: Image | None  # a sample; None is a buffer
    in_sub_buffer: bool

    @property
    def name(self) -> str:
        if self.image is None:
            return "sub-buffers" if self.in_sub_buffer else "buffers"
        place = " over sub-buffers" if self.in_sub_buffer else " over buffers" if self.image.in_buffer else ""
        return f"{self.image.storage} images of {self.image.channels} {self.image.element} a pixel{place}"


class Memory:
    def __init__(self, context: cl.Context) -> None:
        self._context, self._handle = context, context.devices[0]
        self.alignment = self._handle.mem_base_addr_align // 8 or 1  # the query counts bits
        # With this flag a CPU driver fails cleanly when memory runs out. On a GPU it could pick host memory.
        on_host = cl.mem_flags.ALLOC_HOST_PTR if self._handle.type & cl.device_type.CPU else 0
        self._flags = cast("cl.mem_flags", cl.mem_flags.READ_WRITE | on_host)
        self._held: list[cl.MemoryObject] = []  # a view must not outlive its buffer

    def lack(self, kind: Kind) -> str | None:
        """Return what the driver does not offer for this kind, so that it is not even tried."""
        needed = (1, 2) if kind.image else (1, 1) if kind.in_sub_buffer else (1, 0)
        if version_of(self._handle) < needed:
            return f"{'images' if kind.image else 'sub-buffers'} need OpenCL {needed[0]}.{needed[1]}"
        return images.lack(self._context, kind.image) if kind.image else None

    def buffer(self, nbytes: int) -> Surface:
        return Surface(self._hold(cl.Buffer(self._context, self._flags, nbytes)), 0, nbytes)

    def texture(self, image: Image) -> Surface:
        return Surface(self._hold(images.create(self._context, self._flags, image)), 0, image.pixels, image)

    def view(self, whole: Surface, start: int | None, nbytes: int, image: Image | None) -> Surface:
        """Return a buffer or an image that lies in a buffer. With a `start`, it does so through a sub-buffer."""
        buffer = cast("cl.Buffer", whole.memory)
        if start is not None:
            buffer = cast("cl.Buffer", self._hold(buffer.get_sub_region(start, nbytes)))
        if image is None:
            return Surface(buffer, 0, nbytes)
        return Surface(
            self._hold(images.create(self._context, cl.mem_flags.READ_WRITE, image, buffer)), 0, image.pixels, image
        )

    def release(self) -> None:
        while self._held:
            self._held.pop().release()

    def _hold(self, memory: cl.MemoryObject) -> cl.MemoryObject:
        self._held.append(memory)
        return memory
