"""The OpenCL devices of this machine."""

from threading import Event

from tensorplan.device.child import DEFAULT_TIMEOUT, ask_child
from tensorplan.device.limits import Device
from tensorplan.device.messages import ListDevices
from tensorplan.errors import DeviceError, InputError
from tensorplan.progress import Watcher

_PREFERENCE = ("gpu", "accelerator", "cpu")


def devices(*, timeout: float = DEFAULT_TIMEOUT, cancel: Event | None = None) -> list[Device]:
    """The live devices, best first. Raises DeviceError if a driver crashes or hangs."""
    return best_first(ask_child(ListDevices(), timeout, Watcher(cancel=cancel)))


def best_first(found: list[Device]) -> list[Device]:
    """GPUs before processors, then memory of its own before shared memory, then the most of it."""
    return sorted(found, key=lambda each: (_PREFERENCE.index(each.type), each.shares_host_memory, -each.global_bytes))


def find_device(name: str | None = None, *, timeout: float = DEFAULT_TIMEOUT, cancel: Event | None = None) -> Device:
    """The live device with this id or this in its name or platform; without a name, the best one."""
    return choose(devices(timeout=timeout, cancel=cancel), name)


def choose(found: list[Device], name: str | None) -> Device:
    if not found:
        raise DeviceError(
            "There is no OpenCL device. Install your GPU's OpenCL driver, or PoCL to run on the processor "
            "(pocl-opencl-icd on Debian and Ubuntu)."
        )
    if name is None:
        return found[0]
    wanted = name.casefold()
    exact = [each for each in found if wanted in (each.id, each.name.casefold())]
    matches = exact or [each for each in found if wanted in f"{each.name} {each.platform} {each.driver}".casefold()]
    if len({each.name for each in matches}) != 1:
        choices = ", ".join(f"{each.id} ({each.name})" for each in matches or found)
        raise InputError(
            f"{'Several devices match' if matches else 'No device matches'} {name!r}. Choose from: {choices}."
        )
    return matches[0]
