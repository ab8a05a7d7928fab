"""The terminal starts with the answer, and the exit status is true of the file that ships."""

import os
import re
import signal
import stat
import subprocess
import sys

import pytest

from gpu_models import Net as GpuNet
from micro_models import Net
from tensorplan_resources import EXAMPLES

RECORDS = "name,size,first,last\na,8,0,1\nb,8,1,2\n"


@pytest.fixture
def gappy(tmp_path):
    """The stock planner leaves a gap that is too small: its head is 28,672 bytes, and ours 20,480."""
    net = Net("int8")
    x = y = net.value([1, 64, 64, 3], "image")
    for depth in (2, 2, 3, 1):
        y = net.windowed("CONV_2D", y, depth=depth)
    return net.save(tmp_path / "model.tflite", [x], [y])


def test_where_only_the_exported_file_fits_the_headline_says_so(run, gappy, tmp_path):
    arguments = ("--target", "micro", "--budget", "24KiB")
    answer = run("compare", gappy, *arguments, "--json").json
    assert (answer["verdict"], answer["needed_as_is"] - answer["needed"]) == ("fits", 8192)
    assert answer["needed"] == sum(part["bytes"] for part in answer["parts"]) == 24 * 1024 - answer["headroom"]
    headline = run("compare", gappy, *arguments).out.splitlines()[0]
    assert f"only with the plan exported: {answer['needed']:,} bytes, against {answer['needed_as_is']:,}" in headline

    unchanged = run("compare", gappy, *arguments, "--as-is", "--json")
    assert (unchanged.status, unchanged.json["needed"]) == (1, answer["needed_as_is"])
    assert [(each["name"], each["fits"]) for each in unchanged.json["remedies"][:2]] == [
        ("export", True),
        ("overlap", True),
    ]
    run("plan", gappy, "-o", tmp_path / "out.tflite")
    exported = run("compare", tmp_path / "out.tflite", *arguments, "--as-is", "--json")
    assert (exported.status, exported.json["needed"]) == (0, answer["needed"])


@pytest.mark.parametrize("target", [["--target", "micro"], ["--device", "adreno-650"]])
def test_a_remedys_figure_is_what_its_option_gives(run, target):
    arguments = ("compare", EXAMPLES[0], *target, "--budget", "1KiB", "--json")
    remedy = next(each for each in run(*arguments).json["remedies"] if each["option"].startswith("--"))
    assert run(*arguments, *remedy["option"].split()).json["needed"] == remedy["needed"]


def test_the_answer_comes_first_and_a_refusal_is_short(run, gappy):
    lines = run("compare", gappy, "--target", "micro", "--budget", "16KiB").out.splitlines()
    assert lines[0] == "model.tflite does not fit in 16 KiB."
    assert len(re.findall(r"\d[\d,]* ", lines[1])) == 2
    openings = ("Needed", "The peak is at operator", "  Overlap", "Strategy")
    places = [next(row for row, line in enumerate(lines) if line.startswith(each)) for each in openings]
    assert places == sorted(places)


def test_the_summary_describes_the_model_that_was_written(run, gappy, tmp_path):
    arguments = ("plan", gappy, "--target", "micro", "--strategy", "objects/naive", "--budget", "32KiB", "-o")
    written = run(*arguments, tmp_path / "out.tflite", "--json")
    reread = run("compare", tmp_path / "out.tflite", "--target", "micro", "--as-is", "--json").json
    assert (written.status, written.json["total"], written.json["needed"]) == (0, 28672, reread["needed"])
    assert "the stock layout" in run(*arguments, tmp_path / "out.tflite").out


@pytest.mark.parametrize("target", ["arena", "gpu", "micro", "litert", "xnnpack"])
def test_every_target_lists_its_tensors_within_100_columns(run, tmp_path, target):
    name = "block/" * 40 + "conv"
    model = GpuNet(tmp_path, x=[1, 8, 8, 4]).conv("x", name, 4).conv(name, "y", 4).write()
    table = run("compare", model, "--target", target, "--tensors").out.partition("\nTensors\n")[2].partition("\n\n")[0]
    table = table or run("compare", model, "--target", target, "--tensors").out.partition("Tensors of")[2]
    assert ("conv" in table, max(map(len, table.splitlines())) <= 100) == (True, True)
    listed = run("compare", model, "--target", target, "--tensors", "--json").json["tensors"]
    assert name in [each["name"] for each in listed]


def test_control_codes_in_names_stay_text(run, write):
    path = write('name,size,first,last\n"\x1b]0;title\x07\u202e\x9b2J",8,0,0\n', "\x1b[31m.csv")
    for result in (run("compare", path, "--tensors"), run("diff", write(RECORDS), path), run("check", path)):
        assert not re.search("[\x1b\x07\u202e\x9b]", result.out + result.err)
        assert r"\x1b" in result.out + result.err


def test_diff_is_a_gate(run, write):
    old, new = write(RECORDS, "old.csv"), write(RECORDS.replace("b,8", "b,108"), "new.csv")
    result = run("diff", old, new, "--max-growth", "99", "--json")
    assert (result.status, result.json["needed_before"], result.json["needed"], result.json["growth"]) == (
        1,
        16,
        116,
        100,
    )
    assert [(each["change"], each["name"], each["bytes"]) for each in result.json["tensors"]] == [("resized", "b", 108)]
    passed = run("diff", old, new, "--max-growth", "100")
    assert (passed.status, passed.out.splitlines()[0]) == (0, "new.csv needs 100 bytes (625.0%) more than old.csv.")


def test_an_open_size_exits_with_3(run, tmp_path):
    net = Net()
    x = net.tensor("x", [1, 1], shapeSignature=[1, -1])
    path = net.save(tmp_path / "model.tflite", [x], [net.layer("RELU", [x])])
    result = run("compare", path, "--budget", "1KiB")
    assert (result.status, result.out.startswith("Could not tell"), "--input x=1x1" in result.out) == (3, True, True)
    assert run("compare", path, "--dim", "x").status == 2


def test_a_sweep_says_that_weights_are_not_counted(run, gappy):
    arguments = ("sweep", gappy, "--along", "image:0", "--values", "1,2")
    assert "Not counted: weights" in run(*arguments).out
    assert "Not counted: weights" not in run(*arguments, "--count-weights").out


def test_an_overwritten_file_keeps_its_permissions_and_the_profile_is_an_input(run, write, tmp_path):
    output, profile = write("old", "plan.json"), tmp_path / "profile.json"
    output.chmod(0o600)
    assert run("plan", write(RECORDS), "-o", output).status == 0
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    run("devices", "--device", "adreno-650", "--save", profile)
    saved = profile.read_bytes()
    assert (run("plan", write(RECORDS), "--device", profile, "-o", profile).status, profile.read_bytes()) == (2, saved)


def start(program, *arguments, **pipes):
    """Run the real entry point, after `program`."""
    script = f"import os, sys\n{program}\nfrom tensorplan_app.__main__ import run\nrun()"
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], stderr=subprocess.PIPE, **pipes, check=False
    )


def test_a_closed_pipe_leaves_the_exit_status_true(write):
    reader, writer = os.pipe()
    os.close(reader)
    result = start("", "compare", write(RECORDS), "--budget", "16", stdout=writer)
    os.close(writer)
    assert (result.returncode, b"Error" in result.stderr) == (0, False)


@pytest.mark.parametrize(
    ("number", "event", "subject"), [(signal.SIGINT, "import", "numpy"), (signal.SIGTERM, "os.chmod", ".tmp")]
)
def test_a_signal_leaves_no_traceback_and_no_temporary_file(write, tmp_path, number, event, subject):
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(lambda name, values: name == {event!r} and str(values[0]).endswith({subject!r})"
        f" and signal.raise_signal({int(number)}))"
    )
    output = write("old", "plan.json")
    result = start(program, "plan", write(RECORDS), "--strategy", "offsets/naive", "-o", output)
    assert (result.returncode, b"Traceback" in result.stderr) == (128 + number, False)
    assert (sorted(each.name for each in tmp_path.iterdir()), output.read_text()) == (
        ["plan.json", "records.csv"],
        "old",
    )
