"""What the window remembers between runs: its layout, its appearance, recent files, and other machines."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

import tensorplan as tp
from tensorplan._support.files import replacing
from tensorplan_app.common.settings import Settings

_FORMAT, _SCHEMA = "tensorplan-window", 5
_MOST_RECENT = 9
_TYPES = {
    "geometry": str,
    "docks": str,
    "panels": list,
    "target": str,
    "board": str,
    "appearance": str,
    "recent": list,
    "hosts": list,
}


class Preferences:
    """The file is read afresh for every use, so that two windows do not undo each other's changes."""

    def __init__(self) -> None:
        self.path = user_config_path("tensorplan", appauthor=False) / "window.json"
        self.complaint: str | None = None  # for the user, once
        self._is_newer = False
        self._read()

    def get(self, key: str) -> str:
        return str(self._read().get(key, ""))

    def set(self, **values: Any) -> None:
        document = self._read() | values | {"format": _FORMAT, "schema": _SCHEMA}
        if not self._is_newer:
            # A read-only home loses only the memory of this run.
            with suppress(tp.ExportError), replacing(self.path, make_folder=True) as file:
                json.dump(document, file, indent=1)

    def recent(self) -> dict[Path, Settings]:
        """Return the recent files with their settings, the latest first."""
        return {Path(entry["path"]): _settings(entry["settings"]) for entry in self._read().get("recent", ())}

    def remember(self, path: Path, settings: Settings) -> None:
        if isinstance(settings.device, tp.Device):
            settings = replace(settings, device=_name_to_find(settings.device))
        entries = list(({path.absolute(): settings} | self.recent() | {path.absolute(): settings}).items())
        self.set(recent=[{"path": str(each), "settings": _stored(own)} for each, own in entries[:_MOST_RECENT]])

    def panels(self) -> list[str]:
        return list(map(str, self._read().get("panels", ())))

    def hosts(self) -> list[str]:
        """Return the machines that were verified on, the latest first."""
        return list(map(str, self._read().get("hosts", ())))

    def remember_host(self, address: str) -> None:
        self.set(hosts=list(dict.fromkeys([address, *self.hosts()]))[:_MOST_RECENT])

    def _read(self) -> dict[str, Any]:
        try:
            document: dict[str, Any] = json.loads(self.path.read_bytes())
            self._is_newer = document["schema"] > _SCHEMA
            if self._is_newer:
                version = f"its format version is {document['schema']}, and this release reads {_SCHEMA}"
                self.complaint = f"{self.path} is left as it is: {version}. Upgrade tensorplan to use it."
                return {}
            if not all(isinstance(document.get(key, wanted()), wanted) for key, wanted in _TYPES.items()):
                raise TypeError
            for entry in document.get("recent", ()):
                Path(entry["path"]), _settings(entry["settings"])
                if document["schema"] < 5 and entry["settings"].get("precision") == "fp32":  # it stood for no choice
                    entry["settings"]["precision"] = None
        except OSError:
            return {}
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            aside = self.path.with_suffix(".damaged")
            self.complaint = f"{self.path} was damaged, so the window starts afresh. It is kept as {aside.name}."
            with suppress(OSError):
                self.path.replace(aside)
            return {}
        return document


def _name_to_find(device: tp.Device) -> str | None:
    """A live device's place among this machine's can change, and its name cannot."""
    return device.name if device.is_live and "://" not in (device.id or "") else device.id


def _stored(settings: Settings) -> dict[str, Any]:
    return settings.values | {"sample": settings.sample and str(settings.sample.absolute())}


def _settings(stored: dict[str, Any]) -> Settings:
    known = Settings().values
    values = {name: value for name, value in stored.items() if name in known}
    values["storage"] = tp.StorageType(values["storage"]) if values.get("storage") else None
    values["sample"] = Path(values["sample"]) if values.get("sample") else None
    return Settings().changed(**values)
