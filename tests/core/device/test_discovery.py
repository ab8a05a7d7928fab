import ctypes
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

import tensorplan as tp
from tensorplan.device.agent import pocl
from tensorplan.device.discovery import best_first


def device(device_id, name, kind, gibibytes, shared):
    memory = {"global_bytes": gibibytes * 2**30, "max_alloc_bytes": 2**30, "shares_host_memory": shared}
    return tp.Device(id=device_id, name=name, type=kind, **memory)


CPU = device("0:0", "Intel Core", "cpu", 64, shared=True)
INTEGRATED = device("1:0", "Intel Iris", "gpu", 32, shared=True)
DISCRETE = device("2:0", "GeForce", "gpu", 4, shared=False)


def test_a_real_gpu_is_preferred():
    assert best_first([CPU, INTEGRATED, DISCRETE]) == [DISCRETE, INTEGRATED, CPU]


@pytest.mark.parametrize(("name", "chosen"), [(None, DISCRETE), ("0:0", CPU), ("iris", INTEGRATED)])
def test_choosing(name, chosen):
    assert tp.find_device(name, among=[DISCRETE, INTEGRATED, CPU]) == chosen


@pytest.mark.parametrize(("name", "complaint"), [("intel", "Several devices match"), ("mali", "No device matches")])
def test_an_unclear_name_lists_the_choices(name, complaint):
    with pytest.raises(tp.InputError, match=rf"{complaint}.*1:0 \(Intel Iris\)"):
        tp.find_device(name, among=[DISCRETE, INTEGRATED, CPU])


def test_no_device_says_what_to_install():
    with pytest.raises(tp.DeviceError, match="pocl-opencl-icd"):
        tp.find_device(among=[])


def test_any_other_pocl_comes_before_the_bundled_one():
    bundled = replace(CPU, platform="Portable Computing Language", driver="3.0-rc2")
    newer, simulator = replace(bundled, driver="7.1", global_bytes=2**31), replace(CPU, global_bytes=2**30)
    assert best_first([bundled, newer]) == [newer, bundled]
    assert best_first([simulator, bundled]) == [bundled, simulator]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/cpuinfo")
@pytest.mark.parametrize(("feature", "named"), [("fpu", b"haswell"), ("a feature that none has", b"generic")])
def test_the_name_that_pocl_is_given_outlives_the_call(monkeypatch, feature, named):
    monkeypatch.setattr(pocl, "_PROCESSORS", {feature: b"haswell"})
    guess, structure = ctypes.create_string_buffer(b"generic"), (ctypes.c_void_p * 100)()
    structure[80] = ctypes.addressof(guess)
    version = "OpenCL 3.0 PoCL HSTR: pthread-x86_64-unknown-linux-gnu-generic"
    handle = SimpleNamespace(version=version, driver_version="3.0-rc2", int_ptr=ctypes.addressof(structure))
    pocl.name_unknown_processor(handle)
    litter = [bytes([byte] * 7) for byte in range(256)]  # these would take the place of a freed name
    assert (ctypes.string_at(structure[80]), len(litter)) == (named, 256)
