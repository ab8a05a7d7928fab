"""Describe what programs can depend on: the library's names, the command line's flags and the JSON fields.

A release keeps its description in tests/release. To write one: `python tests/release_surface.py OUT.json`.
"""

import contextlib
import enum
import inspect
import io
import json
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import typer.main

import tensorplan as tp
from tensorplan_app.cli import main as command_line
from tensorplan_resources import EXAMPLES

SAMPLES = Path(__file__).parent / "release/samples"


def parameters(function):
    """In order, each as its name, its kind, and its default or None if it is required."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls") and not each.name.startswith("_")
    ]


def members(cls):
    """The parameters of each method, and None for each attribute."""
    found = {}
    for base in (base for base in cls.__mro__ if base.__module__.startswith("tensorplan")):
        found |= dict.fromkeys(name for name in vars(base).get("__annotations__", ()) if name not in found)
        for name, member in vars(base).items():
            if isinstance(member, property | cached_property):
                found.setdefault(name, None)
            elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
                found.setdefault(name, parameters(getattr(cls, name)))
    return {name: found[name] for name in sorted(found) if not name.startswith("_") or name == "__len__"}


def describe(value):
    if inspect.isfunction(value):
        return {"parameters": parameters(value)}
    if not inspect.isclass(value):
        return {}
    if issubclass(value, enum.Enum):
        return {"values": {each.name: each.value for each in value}}
    bases = [base.__name__ for base in value.__mro__[1:-1] if base.__name__ in (*tp.__all__, "ValueError", "Exception")]
    constructor = {"parameters": parameters(value.__init__)} if inspect.isfunction(value.__init__) else {}
    return {"bases": bases, **constructor, "members": members(value)}


def library():
    return {name: describe(getattr(tp, name)) for name in tp.__all__}


def flags():
    """By command, whether each flag takes a value."""
    group = typer.main.get_command(command_line._parser())
    return {
        name: {flag: not each.is_flag for each in command.params for flag in each.opts if flag.startswith("-")}
        for name, command in {"tensorplan": group, **group.commands}.items()
    }


def _field_paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _field_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            yield f"{path}.{name}"
            yield from _field_paths(item, f"{path}.{name}")


def json_commands(folder):
    """Between them, these print every field that --json has."""
    model, records = EXAMPLES[0], SAMPLES / "records_v1.json"
    return {
        "compare": ["compare", SAMPLES / "flex.tflite", "--device", "adreno-650", "--budget", "1"],
        "plan": ["plan", records, "-o", folder / "plan.json"],
        "check": ["check", SAMPLES / "plan_v1.csv"],
        "verify": ["verify", records, "--budget", "1"],
        "sweep": ["sweep", model, "--along", "image:0", "--values", "1"],
        "compare on a board": ["compare", model, "--board", "nano-33-ble", "--as-is", "--tensors"],
        "check a model": ["check", SAMPLES / "planned_v2.tflite"],
        "fit": ["fit", model, "-o", folder / "fitted.tflite", "--budget", "100KiB", "--time-limit", "0.1"],
        "diff": ["diff", records, SAMPLES / "records_v2.json", "--max-growth", "0"],
        "devices": ["devices"],
        "devices --save": ["devices", "--device", "generic", "--save", folder / "profile.json"],
    }


def json_fields(arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        command_line.main([*map(str, arguments), "--json"])
    return sorted(set(_field_paths(json.loads(output.getvalue()))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        printed = {name: json_fields(arguments) for name, arguments in json_commands(Path(scratch)).items()}
    sections = {"library": library(), "flags": flags(), "json": printed}
    bodies = (
        f'"{title}": {{\n' + ",\n".join(f" {json.dumps(name)}: {json.dumps(each)}" for name, each in section.items())
        for title, section in sections.items()
    )
    Path(sys.argv[1]).write_text("{" + "\n},\n".join(bodies) + "\n}}\n")
