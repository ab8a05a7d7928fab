"""The program, run as its user runs it, on a machine that lets it down."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import tensorplan as tp
from generators import many_records
from tensorplan._support.child import Child
from tensorplan.device import driver
from tensorplan_app.__main__ import _Pipe

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and limits")

RECORDS = "id,lower,upper,size\nin,0,2,32\nmid,1,3,8\nout,2,4,16\n"
# One small kernel, so that compiling it several times is quick.
KERNEL = """
from tensorplan._support.jit import Mode, kernel, running
double = kernel(lambda number: 2 * number)
with running(Mode.COMPILED):
    print(double(21), sum(double._code.run.stats.cache_hits.values()))
"""
DEPTH = """
import tensorplan as tp
from tensorplan.problem import depth
tp.positional_maxima(tp.Records([1] * 5000, range(5000), range(5000)))
print(sum(depth._add_all._code.run.stats.cache_hits.values()))
"""
COMMAND = [sys.executable, "-m", "tensorplan_app"]


def start(*command, **environment):
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.Popen(command, env=variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_no_opencl_platform(run, write, monkeypatch, tmp_path):
    """The real loader looks for drivers in two folders, and both are empty."""
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    program = f"import os, pyopencl, runpy, sys; os.environ['PYOPENCL_HOME'] = '{tmp_path}'"
    monkeypatch.setattr(
        driver,
        "PYTHON_MODULE",
        (sys.executable, "-c", f"{program}; runpy.run_module(sys.argv[1], run_name='__main__')"),
    )
    result = run("verify", write(RECORDS))
    assert (result.status, "There is no OpenCL device. Install" in result.out + result.err) == (3, True)


def test_a_disk_that_fills_up_keeps_the_old_plan(run, write, tmp_path):
    import resource

    source, old = write(RECORDS), write("the old plan", "plan.json")
    run("plan", source, "-o", tmp_path / "warm.json")
    before, limits = set(tmp_path.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, limits[1]))
    try:
        result = run("plan", source, "-o", old)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.status, "cannot be written" in result.err) == (2, True)
    assert (old.read_text(), set(tmp_path.iterdir())) == ("the old plan", before)


@pytest.mark.parametrize("name", ["plan.json", "plan.csv", "plan.svg", "plan.png", "plan.html"])
def test_a_folder_that_takes_no_file(run, write, name):
    result = run("plan", write(RECORDS), "-o", Path("/proc", name))
    assert (result.status, f"/proc/{name}: it cannot be written" in result.err) == (2, True)


def test_ctrl_c_ends_a_search_and_writes_nothing(run, tmp_path, request):
    def interrupt_the_search():
        while not any(each.name.startswith("tensorplan-search") for each in set(threading.enumerate()) - earlier):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    source, earlier = tmp_path / "hard.csv", set(threading.enumerate())
    tp.export(tp.plan(many_records(1500, seed=1, longest=600), "offsets/naive"), source)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    threading.Thread(target=interrupt_the_search, daemon=True).start()
    result = run("plan", source, "-o", tmp_path / "plan.csv", "--strategy", "offsets/search", "--time-limit", 600)
    assert (result.status, "Traceback" in result.err, list(tmp_path.iterdir())) == (130, False, [source])


def test_two_copies_share_a_cache_and_an_output(write, tmp_path):
    command = [*COMMAND, "plan", write(RECORDS), "-o", tmp_path / "plan.json", "--strategy", "objects/naive"]
    copies = [start(*command, NUMBA_CACHE_DIR=tmp_path / "cache") for _ in range(2)]
    assert [("Traceback" in copy.communicate()[1], copy.returncode) for copy in copies] == [(False, 0)] * 2
    assert tp.load(tmp_path / "plan.json").given["arena"].total == 56


def test_a_damaged_or_outdated_kernel_cache_is_compiled_again(write, tmp_path):
    def answer_and_hits():
        return start(sys.executable, script, NUMBA_CACHE_DIR=tmp_path / "cache").communicate()

    script = write(KERNEL, "double.py")
    assert answer_and_hits() == ("42 0\n", "")
    for pattern in ("*.nbi", "*.nbc"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(path.read_bytes()[:40])
        assert answer_and_hits() == ("42 0\n", "")
    assert answer_and_hits() == ("42 1\n", "")
    write("", "helpers.py")
    assert answer_and_hits() == ("42 0\n", "")


def test_a_change_in_another_folder_compiles_a_kernel_again(tmp_path):
    def hits():
        return start(sys.executable, "-c", DEPTH, PYTHONPATH=tmp_path, NUMBA_CACHE_DIR=tmp_path / "cache").communicate()

    package = shutil.copytree(
        Path(tp.__file__).parent, tmp_path / "tensorplan", ignore=shutil.ignore_patterns("__pycache__")
    )
    assert hits() == ("0\n", "")
    with (package / "strategies/shifting.py").open("a") as helpers:
        helpers.write("CHANGED = True\n")
    assert [hits(), hits()] == [("0\n", ""), ("1\n", "")]


def test_kernels_and_the_driver_work_with_nowhere_to_write(write):
    """A file stands where each folder should be, which stops root too."""
    script, blocked = write(KERNEL, "double.py"), write("", "__pycache__")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR"), blocked)
    assert start(sys.executable, script, **nowhere).communicate() == ("42 0\n", "")
    del nowhere["NUMBA_CACHE_DIR"]
    assert "Fits." in start(*COMMAND, "verify", write(RECORDS), **nowhere).communicate()[0]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("spaces.h", lambda: b"char a[] = {" + b" " * 400_000 + b"x,1,2,3,4,5,6,7,8};", "no array"),
        ("quotes.h", lambda: b'"' + b'\\"' * 400_000, "no array"),
        (
            "lists.json.gz",
            lambda: gzip.compress(b"[" + b"[]," * 1_000_000) + gzip.compress(b"[]," * 1_000_000) * 300,
            "empty",
        ),
    ],
)
def test_a_small_file_cannot_take_minutes_or_gibibytes(write, name, content, words):
    """The limits are on processor time and on data, so a busy machine does not fail this."""
    limited = ["sh", "-c", 'ulimit -t 20 && ulimit -d 600000 && exec "$@"', "sh"]
    process = start(*limited, *COMMAND, "compare", write(content(), name), OPENBLAS_NUM_THREADS=1)
    assert (words in process.communicate()[1], process.returncode) == (True, 2)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_full_standard_output_is_an_error(write, flags):
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run(
            [*COMMAND, "compare", write(RECORDS), *flags], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert "No space left" in ended.stderr


def test_a_closed_pipe_on_windows_is_no_error():
    """Windows gives EINVAL for it, as Linux does for a short write to an eventfd."""
    with _Pipe(os.eventfd(0), "w") as pipe:
        assert pipe.write(b"abc") == 3


def test_a_child_that_ends_just_before_it_is_killed(monkeypatch):
    def as_on_macos(*_arguments):
        raise PermissionError

    monkeypatch.setattr(os, "killpg", as_on_macos)
    with Child("tensorplan.runtimes.litert_worker") as child:
        pass
    assert child.wait_for_its_end() == -signal.SIGKILL
