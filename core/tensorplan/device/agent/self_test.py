"""Try a kind of memory on a tiny scale, before anything is concluded from it."""

from __future__ import annotations

from contextlib import suppress

import pyopencl as cl

from tensorplan.device.agent.kernels import FailedCommandError, Kernels, Surface
from tensorplan.device.agent.memory import Kind, Memory

_SAMPLE_BYTES = 200  # whole chunks, and a part of one


def fault(kind: Kind, memory: Memory, kernels: Kernels) -> str | None:
    """Return what goes wrong. Two tensors must keep their patterns, and a planted overlap must be caught."""
    try:
        one, other, intruder = _samples(kind, memory)
        for tag, surface in enumerate((one, other), start=1):
            kernels.launch(surface, 0, tag)
        for planted in (False, True):
            if planted:
                kernels.launch(intruder, 0, 3)
            kernels.launch(one, 0, 1, check_for=0)
            kernels.launch(other, 0, 2, check_for=1)
            damaged, checked, expected = kernels.evidence()
            if checked != expected:
                return f"its kernels checked {checked} of {expected} bytes"
            if damaged != [1] * planted:
                return "a planted overlap was not caught" if planted and not damaged else "what was written was lost"
    except (cl.Error, FailedCommandError) as error:
        _forget(kernels)
        return str(error).splitlines()[0][:200]
    finally:
        memory.release()
    return None


def _forget(kernels: Kernels) -> None:
    """Clear what a failed trial has left, so that it does not count against the next."""
    with suppress(cl.Error, FailedCommandError):
        kernels.evidence()


def _samples(kind: Kind, memory: Memory) -> tuple[Surface, ...]:
    """Return two tensors, and a third that lies on the second. Where there are offsets, none is zero."""
    image = kind.image
    if image:
        extent = [min(size, 3) for size in image.extent]
        image = image._replace(extent=extent)
        if not image.in_buffer:
            one, other = memory.texture(image), memory.texture(image)
            return one, other, other._replace(start=other.end - 1)
    nbytes = image.nbytes if image else _SAMPLE_BYTES
    if not kind.in_sub_buffer and image:
        first, second = memory.buffer(nbytes), memory.buffer(nbytes)
        return tuple(memory.view(surface, None, nbytes, image) for surface in (first, second, second))
    pitch = -(-nbytes // memory.alignment) * memory.alignment
    whole = memory.buffer(3 * pitch)
    if not kind.in_sub_buffer:
        last = 2 * pitch + nbytes
        return tuple(
            whole._replace(start=start, end=end) for start, end in ((1, nbytes), (2 * pitch, last), (last - 1, last))
        )
    return tuple(memory.view(whole, place * pitch, nbytes, image) for place in (1, 2, 2))
