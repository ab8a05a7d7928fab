"""The real driver's process is killed, frozen or starved, and the caller is unharmed."""

import shutil
import signal
import subprocess
import sys
from threading import Event

import psutil
import pytest

import tensorplan as tp
from generators import from_rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and memory limits")

# Long enough that the replay cannot end before the fault arrives.
LONG_PLAN = tp.OffsetPlan(from_rows([(2**26, task, task) for task in range(2000)]), [0] * 2000)


@pytest.fixture(autouse=True)
def no_process_is_left():
    yield
    assert not psutil.Process().children(recursive=True)


@pytest.fixture(scope="module")
def pocl():
    found = [device for device in tp.devices() if device.platform == "Portable Computing Language"]
    return found[0] if found else pytest.skip("needs the PoCL driver")


def when(activity, act):
    """A progress callback that acts on the child process."""

    def watch(progress):
        if progress.message.startswith(activity):
            for child in psutil.Process().children():
                act(child)

    return watch


def test_a_crash_is_neither_fits_nor_does_not_fit():
    verdict = tp.verify(LONG_PLAN, progress=when("Replaying", lambda child: child.send_signal(signal.SIGSEGV)))
    assert verdict.verdict == "unknown"
    assert verdict.problems[0].startswith("The OpenCL driver crashed while replaying from task")
    assert "Segmentation fault" in verdict.problems[0]


def test_a_hang_is_ended():
    verdict = tp.verify(LONG_PLAN, timeout=5, progress=when("Building", psutil.Process.suspend))
    assert verdict.verdict == "unknown"
    assert verdict.problems[0].startswith("The OpenCL driver hung while")


def test_cancel():
    cancel = Event()
    with pytest.raises(tp.CancelledError):
        tp.verify(LONG_PLAN, progress=when("Replaying", lambda _: cancel.set()), cancel=cancel)


def test_running_out_of_memory_is_does_not_fit(pocl):
    def starve(child):
        limit = child.memory_info().vms + 300 * 2**20
        child.rlimit(psutil.RLIMIT_AS, (limit, psutil.RLIM_INFINITY))

    plan = tp.plan(from_rows([(2**27, 0, 0)] * 12), "objects/naive")
    verdict = tp.verify(plan, device=pocl, progress=when("Allocating object 0 ", starve))
    assert (verdict.verdict, verdict.stage) == ("does-not-fit", "commit")
    assert verdict.problems[0].startswith("Out of memory")


def test_a_missing_linker_names_its_package(pocl, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    verdict = tp.verify(LONG_PLAN, device=pocl)
    assert verdict.verdict == "unknown"
    assert "Install binutils" in verdict.problems[0]


def test_pocl_needs_no_c_compiler(pocl, monkeypatch, write, tmp_path):
    """The linker is kept from every library folder but ours, as on a machine with binutils alone."""
    only_ours = 'for each; do shift; case $each in -L*link_stubs|-[!L]*|[!-]*) set -- "$@" "$each";; esac; done'
    write(f'#!/bin/sh\n{only_ours}\n: > {tmp_path}/linked\nexec {shutil.which("ld")} -nostdlib "$@"\n', "ld").chmod(
        0o755
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert tp.verify(tp.OffsetPlan(from_rows([(100, 0, 0)]), [0]), device=pocl).verdict == "fits"
    assert (tmp_path / "linked").exists()


def test_a_script_without_a_main_guard_runs_once(write):
    script = "import tensorplan as tp\nprint('started')\nprint(len(tp.devices()) > 0)"
    assert subprocess.check_output([sys.executable, write(script, "script.py")], text=True) == "started\nTrue\n"
