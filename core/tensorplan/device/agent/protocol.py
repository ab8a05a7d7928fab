"""Messages are JSON objects, one to a line. They are plain data, so neither side can make the other run code.

A request has a "task": "list" or "replay". It is followed by any number of "progress" messages, and then by one
"answer" or "error".
"""

from __future__ import annotations

import io
import json
from typing import Any, NamedTuple

VERSION = 1
BUNDLED_POCL = "3.0-rc2"  # the version of the driver that is installed with tensorplan
MARK = b"tensorplan "  # begins each line, since a login script may print others

TEXTS = ("NAME", "VENDOR", "TYPE", "DRIVER_VERSION", "OPENCL_C_VERSION", "EXTENSIONS", "PLATFORM_NAME")
NUMBERS = (
    "GLOBAL_MEM_SIZE",
    "MAX_MEM_ALLOC_SIZE",
    "MEM_BASE_ADDR_ALIGN",
    "MAX_COMPUTE_UNITS",
    "HOST_UNIFIED_MEMORY",
    "IMAGE2D_MAX_WIDTH",
    "IMAGE2D_MAX_HEIGHT",
    "IMAGE3D_MAX_WIDTH",
    "IMAGE3D_MAX_HEIGHT",
    "IMAGE3D_MAX_DEPTH",
    "IMAGE_MAX_ARRAY_SIZE",
    "IMAGE_MAX_BUFFER_SIZE",
    "IMAGE_PITCH_ALIGNMENT",
    "IMAGE_BASE_ADDRESS_ALIGNMENT",
)
TAG_BITS = 8


class AgentError(Exception):
    """Why there is no answer. The message is for the user."""


class Image(NamedTuple):
    storage: str  # a value of StorageType
    extent: list[int]
    element: str
    channels: int
    row_pitch: int | None
    pixel_bytes: int
    obstacle: str | None  # why the device cannot make it, as far as its listing shows

    @property
    def in_buffer(self) -> bool:
        return len(self.extent) == 1 or self.row_pitch is not None

    @property
    def pixels(self) -> int:
        width, height, depth = (*self.extent, 1, 1)[:3]
        return width * height * depth

    @property
    def nbytes(self) -> int:
        return self.pixels // self.extent[0] * (self.row_pitch or self.extent[0]) * self.pixel_bytes


class Block(NamedTuple):
    """One allocation."""

    name: str
    nbytes: int
    texture: int | None = None  # a place in the list of images; or else it is a buffer
    is_divided: bool = False  # its tensors lie at offsets, as sub-buffers


class Tensor(NamedTuple):
    block: int
    start: int
    nbytes: int
    storage: str | None  # or else it is plain bytes, which need no view
    image: int | None
    tag: int


class Step(NamedTuple):
    """A request has a list for each field."""

    task: int
    is_write: bool
    tensor: int


def encode(message: dict[str, Any]) -> bytes:
    text = io.StringIO()  # `dumps` would hold up every other thread, such as a window's, until a large plan is done
    json.dump({"version": VERSION, **message}, text, separators=(",", ":"))
    return MARK + text.getvalue().encode() + b"\n"


def decode(line: bytes) -> dict[str, Any]:
    message = json.loads(line[line.index(MARK) + len(MARK) :])
    if not isinstance(message, dict) or message.get("version") != VERSION:
        raise ValueError("a message of another version")
    return message
