"""Devices that are not on this machine: the profiles that ship, those that the user saved, and files."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tensorplan._support.errors import ExportError, InputError
from tensorplan._support.files import reading, replacing
from tensorplan.device.profile_file import from_json, to_json
from tensorplan.problem.device import Device
from tensorplan_resources import DEVICE_PROFILES

_MAX_FILE_BYTES = 16 * 2**20
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")


def profiles(*, on_error: Callable[[InputError], None] | None = None) -> list[Device]:
    """Return the shipped profiles and the user's. A damaged one raises, or is passed to `on_error` if that is given."""
    found = []
    for name, path in profile_paths().items():
        try:
            found.append(read_profile(path, name))
        except InputError as error:
            if on_error is None:
                raise
            on_error(error)
    return found


def profile_paths() -> dict[str, Path]:
    """Return each profile's file by name. The user's own wins, should a later release ship one of the same name."""
    return {path.stem.lower(): path for folder in (DEVICE_PROFILES, _saved()) for path in sorted(folder.glob("*.json"))}


def generic_profile() -> Device:
    return read_profile(DEVICE_PROFILES / "generic.json", "generic")


def read_profile(path: Path, name: str) -> Device:
    return replace(read_devices(path)[0], id=name)


def read_devices(path: str | os.PathLike[str]) -> list[Device]:
    """Return the device in a profile file, or those in the saved output of `clinfo` or `clinfo --raw`, GPUs first."""
    from tensorplan.device.clinfo import parse_clinfo

    path = Path(path)
    with reading(path):
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError("it is too large for a device profile or a clinfo listing. Check the path.")
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            return [from_json(text)]
        return sorted(parse_clinfo(text, f"clinfo listing {path.name}"), key=lambda device: device.type != "gpu")


def save_profile(device: Device, name: str | os.PathLike[str] | None = None) -> Path:
    """Save a device's limits under a name that `find_device` then knows, or in a file whose name ends in .json.

    By default the name is made from the device's. No file is replaced by a different one.
    """
    name = os.fspath(name) if name else "-".join(re.findall(r"[a-z0-9]+", device.name.lower()))[:64]
    path = Path(name) if name.lower().endswith(".json") else _path_for_name(name.lower())
    text = to_json(replace(device, source=device.source or "queried from the live device"))
    with replacing(path, make_folder=path.parent == _saved()) as file:
        if path.exists() and path.read_bytes() != text.encode():
            raise ExportError(f"{path}: there is such a file already. Choose another name, or delete it.")
        file.write(text)
    return path


def _path_for_name(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a profile. Use letters, digits and hyphens, or a path ending in .json.")
    if (DEVICE_PROFILES / f"{name}.json").exists():
        raise InputError(f"tensorplan ships a profile called {name!r}. Choose another name.")
    return _saved() / f"{name}.json"


def _saved() -> Path:
    from platformdirs import user_config_path  # most commands name no device

    return user_config_path("tensorplan", appauthor=False) / "devices"
