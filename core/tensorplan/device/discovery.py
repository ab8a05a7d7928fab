"""The OpenCL devices of this machine, and the device that a name stands for."""

import os
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from tensorplan._support.child import DEFAULT_TIMEOUT
from tensorplan._support.errors import DeviceError, InputError
from tensorplan._support.progress import Monitor
from tensorplan.device.agent.protocol import BUNDLED_POCL
from tensorplan.device.driver import ask_driver
from tensorplan.device.profiles import profile_paths, read_profile
from tensorplan.device.queries import describe
from tensorplan.device.ssh import Host, split_address
from tensorplan.problem.device import Device

_PREFERENCE = ("gpu", "accelerator", "cpu")
_POCL = "Portable Computing Language"


def devices(
    *, run_on: str | None = None, timeout: float = DEFAULT_TIMEOUT, cancel: Event | None = None
) -> list[Device]:
    """Return the live devices, best first. Raises DeviceError if a driver crashes or hangs, or a machine fails.

    Args:
        run_on: "ssh://[USER@]HOST[:PORT]" for another machine's, whose ids then begin with that. A device's name,
            alone or after such an address and a slash, leaves only that device.
    """
    host, name = split_address(run_on)
    found = best_first(ask_driver({"task": "list"}, partial(_described, host), host, timeout, Monitor(cancel=cancel)))
    return found if name is None else [_choose(found, name, [])]


def _described(host: Host | None, listing: Any) -> list[Device]:
    return [
        describe(
            answers,
            id=f"{host}/{place}" if host else str(place),
            is_live=True,
            image_channels=tuple(map(int, answers.get("CHANNELS", ()))),
        )
        for place, answers in listing.items()
    ]


def best_first(found: list[Device]) -> list[Device]:
    """Sort GPUs before processors, then those with memory of their own before the others, and then by size.

    The bundled PoCL is old and needs a workaround on new processors, so any other PoCL comes before it.
    """
    pocls = [device for device in found if device.platform == _POCL]
    passed_over = [device for device in pocls if device.driver == BUNDLED_POCL and len(pocls) > 1]

    def rank(device: Device) -> tuple[int, ...]:
        return _PREFERENCE.index(device.type), device in passed_over, device.shares_host_memory, -device.global_bytes

    return sorted(found, key=rank)


def find_device(
    name: str | None = None,
    *,
    among: list[Device] | None = None,
    run_on: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    cancel: Event | None = None,
) -> Device:
    """Return a profile by its name or file, or else a live device by its id or part of its name.

    The default is the best live device. With `among`, the device is chosen from that list instead. Live devices
    are those of `run_on`, as for `devices`, unless the name is itself such an address.
    """
    if among is not None:
        return _choose(among, name, [])
    if split_address(name)[0] is not None:
        return _choose(devices(run_on=name, timeout=timeout, cancel=cancel), None, [])
    known = profile_paths()
    if name and name.lower() in known:
        return read_profile(known[name.lower()], name.lower())
    if name and (name.lower().endswith((".json", ".txt")) or os.path.isfile(name)):  # noqa: PTH113 - never raises
        return read_profile(Path(name), name)
    return _choose(devices(run_on=run_on, timeout=timeout, cancel=cancel), name, list(known))


def profile_file_of(device: Device) -> Path | None:
    """Return the file that `find_device` read this device from, if it read one."""
    if device.is_live or not device.id:
        return None
    return profile_paths().get(device.id, Path(device.id))


def _choose(found: list[Device], name: str | None, profile_names: list[str]) -> Device:
    if name is None and not found:
        raise DeviceError(
            "There is no OpenCL device. Install your GPU's OpenCL driver, or PoCL to run on the processor "
            "(pocl-opencl-icd on Debian and Ubuntu)."
        )
    if name is None:
        return found[0]
    wanted = name.casefold()
    exact = [device for device in found if wanted in (split_address(device.id)[1], device.name.casefold())]
    matches = exact or [
        device for device in found if wanted in f"{device.name} {device.platform} {device.driver}".casefold()
    ]
    if len({device.name for device in matches}) == 1:
        return matches[0]
    choices = [f"{device.id} ({device.name})" if device.id else device.name for device in matches or found]
    if matches:
        raise InputError(f"Several devices match {name!r}. Choose from: {', '.join(choices)}.")
    raise InputError(f"No device matches {name!r}. Choose from: {', '.join(choices + profile_names)}.")
