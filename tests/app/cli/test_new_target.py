import re
from pathlib import Path

import pytest

import tensorplan as tp
import tensorplan_app


def test_a_new_target_is_offered_and_compared(run, toy_model):
    assert "toy" in run("compare", "--help").out
    result = run("compare", toy_model, "--target", "toy")
    assert (result.status, "The toy runtime allocates 96 B, as one stack." in result.out) == (0, True)


def test_it_gets_the_options_that_it_names_and_refuses_the_others(run, toy_model):
    statuses = [run("compare", toy_model, "--target", "toy", "--budget", 100, "--overhead", n).status for n in (4, 5)]
    assert statuses == [0, 1]
    result = run("compare", toy_model, "--target", "toy", "--overlap")
    assert (result.status, "overlap is a choice of the micro or executorch target" in result.err) == (2, True)
    assert "or toy target" in run("compare", toy_model, "--overhead", 4).err


def test_its_own_options_are_listed_and_reach_it(run, toy_model):
    assert all(words in run("compare", "--help").out for words in ("--guard-band", "banks (toy)"))
    options = ("--guard-band", "1KiB", "--runtime-option", "Banks = 2")
    assert run("compare", toy_model, "--target", "toy", *options, "--json").json["needed"] == 2 * 96 + 2048
    assert "guard band is a choice of the toy target" in run("compare", toy_model, *options[:2]).err


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ("banks=none", "It takes a number from 1"),
        ("threads=2", "Choose from: banks"),
        ("banks", "not a key and a value"),
    ],
)
def test_a_wrong_runtime_option_is_explained(run, toy_model, pair, words):
    result = run("compare", toy_model, "--target", "toy", "--runtime-option", pair)
    assert (result.status, words in result.err) == (2, True)


def test_its_own_kind_of_file_chooses_it(run, toy_model, tmp_path):
    assert run("plan", toy_model, "-o", tmp_path / "memory.toy").status == 0
    assert (tmp_path / "memory.toy").read_text() == "ARENA = 64;"


def test_no_code_outside_a_targets_folder_tests_its_name():
    names = "|".join(tp.TARGETS)
    comparison = re.compile(rf"""target\S* (==|!=|in|not in) [(\[{{]?["']({names})["']""")
    sources = [path for package in (tp, tensorplan_app) for path in Path(package.__file__).parent.rglob("*.py")]
    assert comparison.search('if problem.target in ("gpu", "micro"):')
    assert [path.name for path in sources if comparison.search(path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("command", [[], ["compare"], ["devices"]])
def test_help_shows_flags_without_a_value(run, command):
    text = run(*command, "--help").out
    assert ("--help" in text, "bool" in text) == (True, False)
