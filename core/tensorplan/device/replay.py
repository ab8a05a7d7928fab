"""Have a live device replay plans, and read what it found."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from typing import Any

from tensorplan._support.errors import DeviceError
from tensorplan._support.host import free_bytes
from tensorplan._support.progress import Monitor
from tensorplan._support.units import exact_bytes
from tensorplan.device.agent import protocol
from tensorplan.device.driver import SelfTestCrashError, ask_driver
from tensorplan.device.script import ReplayTensor, Script, write_script
from tensorplan.device.ssh import split_address
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.device import Device
from tensorplan.problem.layout import Layout, StorageType
from tensorplan.problem.plans import Plan

_MOST_RESTARTS = 8


@dataclass(frozen=True)
class Replayed:
    bytes_written: int
    damaged: list[ReplayTensor] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what was an image, and what could not be
    out_of_memory: str | None = None


def replay(
    device: Device, plans: Mapping[str, Plan], beside: Sequence[OtherMemory], timeout: float, monitor: Monitor
) -> Replayed:
    """A kind of memory that crashes the driver is replayed as bytes, in a fresh process."""
    (host, device_id), script = split_address(device.id), monitor.wait_for(partial(write_script, plans, beside))
    request = _request(device, script) | {"device": device_id}
    request["free_bytes"] = None if host else free_bytes()
    avoided: dict[str, str] = {}
    while True:
        try:
            return ask_driver(request | {"avoid": avoided}, partial(_read, device, script), host, timeout, monitor)
        except SelfTestCrashError as crash:
            if len(avoided) == _MOST_RESTARTS or crash.kind in avoided:
                raise DeviceError(str(crash)) from None
            avoided[crash.kind] = f"{crash.kind} crash the driver"


def _request(device: Device, script: Script) -> dict[str, Any]:
    layouts = (*(block.texture for block in script.blocks), *(tensor.layout for tensor in script.tensors))
    images = [layout for layout in dict.fromkeys(layouts) if layout and layout.is_image and layout.nbytes]
    places: dict[Layout | None, int] = {layout: place for place, layout in enumerate(images)}
    kernels = files("tensorplan_resources") / "kernels"
    return {
        "task": "replay",
        "name": device.name,
        "shares_host_memory": device.shares_host_memory,
        "kernels": {source.name: source.read_text("utf-8") for source in kernels.iterdir()},
        "rounds": script.rounds,
        "images": [_image(device, layout) for layout in images],
        "blocks": [
            protocol.Block(
                f"{block.name}, {exact_bytes(block.nbytes)}", block.nbytes, places.get(block.texture), block.is_divided
            )
            for block in script.blocks
        ],
        "tensors": [
            protocol.Tensor(
                each.block,
                each.start,
                each.nbytes,
                each.layout.storage if each.layout else None,
                places.get(each.layout),
                tag,
            )
            for each, tag in zip(script.tensors, script.tags, strict=True)
        ],
        "steps": script.steps,
    }


def _image(device: Device, layout: Layout) -> protocol.Image:
    pixel = layout.element, layout.channels, layout.row_pitch, layout.pixel_bytes
    return protocol.Image(layout.storage, list(layout.extent), *pixel, _obstacle(device, layout))


def _obstacle(device: Device, layout: Layout) -> str | None:
    is_old_pocl = device.platform == "Portable Computing Language" and device.driver.startswith("3.")
    if layout.storage is StorageType.IMAGE_BUFFER and is_old_pocl:  # the self-test would find out, but slowly
        return "a kernel that writes a 1D image over a buffer crashes the driver"
    if not any(device.image2d_max):
        return "there are no images"
    if layout.row_pitch is not None and not device.has_2d_images_in_buffers:
        return "there are no 2D images over buffers"
    if layout.row_pitch is not None and layout.row_pitch % device.image_pitch_alignment:
        return "rows are padded differently"
    objection = next(device.image_objections(layout), None)
    return "the limits on images are lower" if objection and "limit" in objection else objection


def _read(device: Device, script: Script, answer: Any) -> Replayed:
    written = int(answer["bytes_written"])
    if "out_of_memory" in answer:
        return Replayed(written, out_of_memory=f"Out of memory: {answer['out_of_memory']}")
    return Replayed(
        written, [script.tensors[place] for place in answer["damaged"]], list(_notes(device, answer["made"]))
    )


def _notes(device: Device, made: Any) -> Iterator[str]:
    counts = defaultdict(list)
    for obstacle, storage, count in made:
        counts[obstacle].append(f"{count:,} {storage}")
    for obstacle, tensors in counts.items():
        if obstacle is None:
            yield f"Tensors in their own storage type: {', '.join(tensors)}."
        else:
            yield f"Tensors replayed as their padded bytes: {', '.join(tensors)}. On {device.name}, {obstacle}."
