"""What a model says that it was made for. It then opens for that, unless the user chooses otherwise."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tensorplan.device.profiles import profile_paths
from tensorplan.graph import Graph
from tensorplan.problem.layout import FLOAT_OF_PRECISION, StorageType
from tensorplan.rewrites.builder import new_storage
from tensorplan.targets import TARGETS, find_target

_ENTRY, _FORMAT, _SCHEMA = "tensorplan-fit", "tensorplan-fit", 1


class MadeFor(NamedTuple):
    target: str
    precision: str | None = None
    storage: str | None = None
    device: str | None = None  # a profile's id


def made_for(graph: Graph) -> MadeFor | None:
    """The note is only a default, so one that is damaged or from a later release is passed over."""
    for target in TARGETS.values():
        if any(name in target.plan_entries for name, _ in graph.metadata):
            return MadeFor(target.name)
    for entry in graph.metadata_entries(_ENTRY)[-1:]:
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            note = json.loads(entry)
            found = MadeFor(*(note[name] for name in MadeFor._fields))
            is_known = found.precision in (None, *FLOAT_OF_PRECISION) and found.storage in (None, *StorageType)
            if note["schema"] == _SCHEMA and is_known and graph.dialect.value in TARGETS[found.target].formats:
                return found._replace(device=found.device if found.device in profile_paths() else None)
    return None


def with_note(graph: Graph, note: MadeFor) -> Graph:
    """The default target needs no note, and nor does one that writes its plan into the model."""
    entries = [(name, storage) for name, storage in graph.metadata if name != _ENTRY]
    if note.target != find_target().name and not TARGETS[note.target].plan_entries:
        note = note._replace(device=note.device if note.device in profile_paths() else None)
        text = json.dumps({"format": _FORMAT, "schema": _SCHEMA, **note._asdict()})
        entries.append((_ENTRY, new_storage(text.encode())))
    return replace(graph, metadata=tuple(entries))
