"""A device profile as JSON: the fields of Device, and a format version."""

import json
from dataclasses import MISSING, asdict, fields
from typing import Any, Literal, get_args, get_origin

from tensorplan._support.errors import InputError
from tensorplan._support.integers import MAX_VALUE
from tensorplan.problem.device import Device
from tensorplan.problem.layout import StorageType

_FORMAT, _SCHEMA = "tensorplan-device", 1
_FIELDS = {field.name: field for field in fields(Device) if field.name not in ("id", "is_live")}
_ADVICE = "Correct it, or save the profile again with `tensorplan devices`."
_EXPECTED = {int: "a whole number, 0 or more", bool: "true or false", str: "text"}


def to_json(device: Device) -> str:
    """Write a profile with one field on each line, since people edit these."""
    document = {"format": _FORMAT, "schema": _SCHEMA} | {k: v for k, v in asdict(device).items() if k in _FIELDS}
    lines = (f"  {json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}" for name, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def from_json(text: str) -> Device:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid JSON: {error}. {_ADVICE}") from None
    if not isinstance(document, dict) or document.pop("format", None) != _FORMAT:
        raise InputError(f'this is not a device profile: it lacks "format": "{_FORMAT}". {_ADVICE}')
    if (schema := document.pop("schema", None)) != _SCHEMA:
        advice = "Upgrade tensorplan." if isinstance(schema, int) and schema > _SCHEMA else _ADVICE
        raise InputError(f"its format version is {schema!r}, and this release reads {_SCHEMA}. {advice}")
    for name in sorted(document.keys() - _FIELDS):
        raise InputError(f"there is no field {name!r}. The fields are: {', '.join(_FIELDS)}.")
    for name, field in _FIELDS.items():
        if field.default is MISSING and name not in document:
            raise InputError(f"the field {name!r} is missing. {_ADVICE}")
    device = Device(**{name: _typed(name, value, _FIELDS[name].type) for name, value in document.items()})
    if device.base_alignment < 1:
        raise InputError(f"the field 'base_alignment' must be 1 or more. {_ADVICE}")
    return device


def _typed(name: str, value: Any, wanted: Any) -> Any:
    choices = get_args(wanted)
    if isinstance(value, float) and value.is_integer():  # people type 2e9
        value = int(value)
    elif isinstance(value, str) and wanted is not str and get_origin(wanted) is not tuple:
        value = value.strip().lower()
    if get_origin(wanted) is tuple:
        if isinstance(value, list) and (choices[-1] is ... or len(value) == len(choices)):
            return tuple(_typed(name, item, choices[0]) for item in value)
        expected = "a list" if choices[-1] is ... else f"a list of {len(choices)} numbers"
    elif get_origin(wanted) is Literal:
        if value in choices:
            return value
        expected = " or ".join(choices)
    elif StorageType in choices:
        return None if value is None else StorageType(value)
    elif type(value) is wanted and (wanted is not int or 0 <= value <= MAX_VALUE):
        return value
    else:
        expected = _EXPECTED[wanted]
    raise InputError(f"the field {name!r} must be {expected}, not {json.dumps(value)[:40]}. {_ADVICE}")
