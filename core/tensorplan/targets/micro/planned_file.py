"""Write a plan into a model, with a note of the kernels that it was made for, which the runtime ignores."""

import json
from typing import Any, NamedTuple

from tensorplan._support.errors import InputError
from tensorplan.formats.tflite.offline_plan import ENTRY_NAME, Offsets, encode
from tensorplan.graph import Graph
from tensorplan.targets.micro.cores import CURRENT, KERNELS, MCUS, RELEASES

_NOTE_NAME, _NOTE_FORMAT = "tensorplan", "tensorplan-model"
# A model of version 1 has no note, and was planned for the reference kernels. Version 2 has only `mcu` and `kernels`.
_NOTE_SCHEMA = 3


class PlannedFor(NamedTuple):
    mcu: str | None  # None is a host
    kernels: str
    release: str = CURRENT
    after_vela: bool | None = None  # None if the note does not say


def with_plan(
    original: bytes, offsets: Offsets | None, planned_for: PlannedFor | None = None, resized: Graph | None = None
) -> bytes:
    """Return the model with this plan in place of any that it had, and with the shapes of `resized`."""
    from tensorplan.formats.tflite.writer import rewritten, set_metadata, set_shapes  # the schema is slow to import

    def write_entries(model: Any) -> None:
        if resized is not None:
            set_shapes(model, resized)
        if offsets is not None:
            set_metadata(model, ENTRY_NAME, encode(offsets, len(model.subgraphs)))
        if planned_for is not None:
            note = {"format": _NOTE_FORMAT, "schema": _NOTE_SCHEMA, **planned_for._asdict()}
            set_metadata(model, _NOTE_NAME, json.dumps(note).encode())

    return rewritten(original, write_entries)


def read_note(graph: Graph) -> PlannedFor | None:
    if not (entries := graph.metadata_entries(_NOTE_NAME)):
        return None
    try:
        note = json.loads(entries[-1])
        found = PlannedFor(note.get("mcu"), note.get("kernels"), note.get("release", CURRENT), note.get("after_vela"))
        is_newer = note["schema"] > _NOTE_SCHEMA or found.release not in RELEASES
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise InputError("The file's note of the kernels that it was planned for is damaged.") from None
    if is_newer or found.mcu not in (None, *MCUS) or found.kernels not in KERNELS:
        raise InputError("The file was planned for kernels that only a later release of tensorplan knows.")
    return found
