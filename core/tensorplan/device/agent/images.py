"""OpenCL images."""

from __future__ import annotations

from functools import lru_cache

import pyopencl as cl

from tensorplan.device.agent.protocol import Image

_TYPES = {
    "image-buffer": "IMAGE1D_BUFFER",
    "single-texture-2d": "IMAGE2D",
    "texture-2d": "IMAGE2D",
    "texture-3d": "IMAGE3D",
    "texture-array": "IMAGE2D_ARRAY",
}
_ORDERS = {1: cl.channel_order.R, 2: cl.channel_order.RG, 3: cl.channel_order.RGB, 4: cl.channel_order.RGBA}
# Integers are replayed unsigned, which takes the same bytes.
_CHANNEL_TYPES = {
    "float32": cl.channel_type.FLOAT,
    "float16": cl.channel_type.HALF_FLOAT,
    "bool": cl.channel_type.UNSIGNED_INT8,
    **dict.fromkeys(("int16", "uint16"), cl.channel_type.UNSIGNED_INT16),
    **dict.fromkeys(("int32", "uint32"), cl.channel_type.UNSIGNED_INT32),
}


def supported_channels(context: cl.Context) -> list[int]:
    """Return the pixels that a 2D image can have in both precisions."""
    offered, floats = _formats(context, "IMAGE2D"), (cl.channel_type.FLOAT, cl.channel_type.HALF_FLOAT)
    return [
        count for count, order in _ORDERS.items() if all((order, image_format) in offered for image_format in floats)
    ]


@lru_cache(maxsize=None)
def _formats(context: cl.Context, image_type: str) -> set[tuple[int, int]]:
    formats = cl.get_supported_image_formats(context, cl.mem_flags.READ_WRITE, getattr(cl.mem_object_type, image_type))
    return {(image_format.channel_order, image_format.channel_data_type) for image_format in formats}


def lack(context: cl.Context, image: Image) -> str | None:
    """Return what the driver says that it lacks for this kind of image."""
    if image.row_pitch is not None and not hasattr(cl, "create_image"):
        return "2D images over buffers need PyOpenCL 2024.3 or newer"
    if image.storage == "texture-3d" and "cl_khr_3d_image_writes" not in context.devices[0].extensions:
        return "kernels cannot write 3D images"
    if (_ORDERS.get(image.channels), _CHANNEL_TYPES.get(image.element)) not in _formats(context, _TYPES[image.storage]):
        return f"there are no images of {image.channels} {image.element} a pixel"
    return None


def create(context: cl.Context, flags: cl.mem_flags, image: Image, over: cl.Buffer | None = None) -> cl.Image:
    pixel = cl.ImageFormat(_ORDERS[image.channels], _CHANNEL_TYPES[image.element])
    if image.row_pitch is None:
        make = getattr(cl, "create_image", cl.Image)
        return make(
            context, flags, pixel, shape=tuple(image.extent), is_array=image.storage == "texture-array", buffer=over
        )
    description = cl.ImageDescriptor()  # the shorter way refuses a 2D image over a buffer
    description.image_type, description.shape = cl.mem_object_type.IMAGE2D, (image.extent[0], image.extent[1], 1)
    description.pitches, description.buffer = (image.row_pitch * image.pixel_bytes, 0), over
    return cl.Image(context, flags, pixel, desc=description)
