"""A program written against a release works with this code: nothing that it could use has gone or changed."""

import json
from importlib.metadata import version
from pathlib import Path

import pytest

import release_surface
import tensorplan as tp

RELEASES = [json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("surface_*.json"))]
# Their release's own source marked these as not public.
WITHDRAWN = {
    "Problem": {"gauge", "measuring", "model", "task_operators", "lowering", "deployment", "deployment_as_is"},
    "Fit": {"trials"},
    "Rewrite": {"candidate", "is_final"},
    "Target": {
        *("added_operators", "can_start", "compare_values", "deployer", "export", "for_fitting", "for_table"),
        *("lower", "rewrite_costs", "saved_plan_notices", "start"),
    },
}


def released(section):
    return pytest.mark.parametrize(
        ("name", "promised"),
        [pytest.param(name, each, id=name) for release in RELEASES for name, each in release[section].items()],
    )


def positional(parameters):
    return [name for name, kind, _ in parameters if kind == "POSITIONAL_OR_KEYWORD"]


def assert_takes_the_same_calls(before, now):
    defaults = {name: default for name, _, default in now}
    gathering = {name for name, kind, _ in now if kind.startswith("VAR_")}
    assert positional(now)[: len(positional(before))] == positional(before)
    for name, _, default in before:
        assert name in defaults
        assert default in (None, defaults.pop(name)), f"the default of {name} has changed"
    assert all(defaults[name] is not None for name in defaults.keys() - gathering), "a new argument needs a default"


@released("library")
def test_a_public_name_keeps_its_arguments_and_attributes(name, promised):
    assert name in tp.__all__
    now, withdrawn = release_surface.describe(getattr(tp, name)), WITHDRAWN.get(name, set())
    kept = [each for each in promised.get("parameters", ()) if each[0] not in withdrawn]
    assert_takes_the_same_calls(kept, now.get("parameters", ()))
    assert set(promised.get("bases", ())) <= set(now.get("bases", ()))
    assert promised.get("values", {}).items() <= now.get("values", {}).items()
    for member in promised.get("members", {}).keys() - withdrawn:
        parameters = promised["members"][member]
        assert (now["members"][member] is None) == (parameters is None), f"{member} changed between method and value"
        assert_takes_the_same_calls(parameters or (), now["members"][member] or ())


def test_constants_and_the_attributes_of_errors():
    assert tp.DEFAULT_TIME_LIMIT == 3.0
    assert {".tflite", ".onnx", ".csv", ".tsv", ".txt", ".json"} <= set(tp.FILE_SUFFIXES)
    missing = tp.MissingShapeError("why", [])
    assert (missing.message, missing.inputs) == ("why", ())
    for error in (tp.UnsupportedStrategyError("why", "name"), tp.TimeLimitError("why", "name")):
        assert (error.reason, error.strategy) == ("why", "name")


@released("flags")
def test_a_command_keeps_its_flags(name, promised):
    assert promised.items() <= release_surface.flags()[name].items()


@released("json")
def test_a_command_keeps_its_json_fields(name, promised, tmp_path):
    assert set(promised) <= set(release_surface.json_fields(release_surface.json_commands(tmp_path)[name]))


def test_the_version_counts_the_releases():
    assert version("tensorplan").startswith(f"0.{len(RELEASES)}.")
