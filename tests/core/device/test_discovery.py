import pytest

import tensorplan as tp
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
