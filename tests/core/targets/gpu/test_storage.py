"""Storage types, their padding and fallback, and the delegate's own plan."""

from dataclasses import replace

import pytest

import tensorplan as tp
from gpu_models import Net, tensors


def chain(tmp_path, *shapes):
    net = Net(tmp_path, t0=shapes[0])
    for number, shape in enumerate(shapes[1:]):
        net.op("TILE", [f"t{number}", [1] * 4], f"t{number + 1}", shape=shape)
    return net


def layout(tmp_path, shape, **options):
    return tensors(chain(tmp_path, shape, shape).load(**options))["t0"].layout


def profile(name, /, **changes):
    return replace(tp.find_device(name), **changes)


@pytest.mark.parametrize(
    ("storage", "channels", "extent", "nbytes"),
    [
        ("buffer", 10, (294,), 2352),
        ("image-buffer", 10, (294,), 2352),
        ("texture-2d", 10, (14, 21), 2352),
        ("texture-3d", 10, (14, 7, 3), 2352),
        ("texture-array", 10, (14, 7, 3), 2352),
        ("single-texture-2d", 2, (14, 7), 392),
    ],
)
def test_extents(tmp_path, storage, channels, extent, nbytes):
    for precision, factor in (("fp16", 1), ("fp32", 2)):
        found = layout(tmp_path, [2, 7, 7, channels], device="generic", storage=storage, precision=precision)
        assert (found.storage, found.extent, found.nbytes) == (storage, extent, nbytes * factor)


@pytest.mark.parametrize(
    ("shape", "precision", "on_adreno", "on_mali"),
    [
        ([1, 7, 7, 10], "fp16", 1344, 10752),
        ([1, 7, 7, 10], "fp32", 2688, 21504),
        ([1, 10, 10, 1], "fp16", 640, 1280),
        ([1, 224, 224, 3], "fp16", 344064, 344064),
    ],
)
def test_row_pitch(tmp_path, shape, precision, on_adreno, on_mali):
    devices = [profile(name, image_channels=(1, 2, 3, 4)) for name in ("adreno-650", "mali-g610")]
    assert [layout(tmp_path, shape, device=each, precision=precision).nbytes for each in devices] == [
        on_adreno,
        on_mali,
    ]


@pytest.mark.parametrize(
    ("device", "shape", "storage", "cause"),
    [
        ("adreno-650", [1, 1024, 8, 128], "image-buffer", "its height of 32768 is over the limit of 16384"),
        ("mali-g610", [1, 4096, 8, 128], "buffer", "its height of 131072 is over the limit of 65536"),
    ],
)
def test_a_broken_limit_falls_back_and_says_why(tmp_path, device, shape, storage, cause):
    problem = chain(tmp_path, shape, shape).load(device=device)
    assert (tensors(problem)["t0"].layout.storage, tensors(problem)["t0"].note) == (
        storage,
        f"not texture-2d, since {cause}",
    )
    assert cause in problem.warnings[0]
    assert tp.compare(problem).fits


def test_a_tensor_that_no_storage_can_hold_is_named(tmp_path):
    comparison = tp.compare(chain(tmp_path, [1, 1, 1, 4], [1, 8192, 8192, 4]).load(device="adreno-650"))
    assert comparison.fits is False
    assert [(each.message.split()[0], each.pool, each.record) for each in comparison.findings] == [
        ("'t1'", "buffers", 1)
    ]


@pytest.mark.parametrize(
    ("changes", "storage", "mode"),
    [
        ({}, "texture-2d", "arena"),
        ({"image_pitch_alignment": 0}, "texture-array", "textures"),
        (
            {
                "name": "QUALCOMM Adreno(TM)",
                "opencl_c_version": "OpenCL C 2.0 Adreno(TM) 540",
                "image_pitch_alignment": 0,
            },
            "texture-2d",
            "textures",
        ),
        ({"name": "Mali-G76", "vendor": "ARM"}, "texture-2d", "separate"),
        ({"name": "Mali-G710", "vendor": "ARM"}, "texture-2d", "arena"),
        ({"name": "PowerVR GE8320", "vendor": "", "driver": "1.13@5776728"}, "texture-2d", "separate"),
        ({"name": "PowerVR D-Series", "vendor": "", "driver": "24.2@6643903"}, "texture-2d", "arena"),
        ({"name": "gfx1030", "vendor": "Advanced Micro Devices, Inc."}, "image-buffer", "arena"),
        ({"name": "GeForce", "vendor": "NVIDIA Corporation"}, "image-buffer", "separate"),
        ({"name": "pthread-AMD EPYC", "vendor": "", "type": "cpu"}, "buffer", "arena"),
        ({"max_alloc_bytes": 1024}, "texture-2d", "separate"),
    ],
)
def test_vendor_defaults_and_the_delegates_mode(tmp_path, changes, storage, mode):
    problem = chain(tmp_path, *[[1, 8, 8, 4]] * 3).load(device=profile("adreno-650", **changes))
    assert (problem.delegation.storage, tp.compare(problem).pools[0].runtime.strategy) == (storage, f"delegate/{mode}")


def test_a_parent_buffer_pads_every_object(tmp_path):
    comparison = tp.compare(chain(tmp_path, *[[1, 1, 1, 4]] * 2).load())
    assert (comparison.pools[0].runtime.strategy, comparison.runtime_total, comparison.total) == (
        "delegate/parent",
        256,
        32,
    )


def test_the_delegate_shares_textures_only_among_equal_shapes(tmp_path):
    shapes = [[1, 4, 4, 8], [1, 2, 2, 4], [1, 4, 4, 7], [1, 2, 2, 4], [1, 1, 1, 1]]
    comparison = tp.compare(chain(tmp_path, *shapes).load(device="generic"))
    assert [each.pool.name for each in comparison.pools] == ["texture-2d", "single-texture-2d, 1 channel"]
    assert (comparison.runtime_total, comparison.total) == (2 * 512 + 64 + 4, 512 + 64 + 4)


def test_a_device_without_fp16_forces_fp32_with_a_warning(tmp_path):
    problem = chain(tmp_path, *[[1, 1, 1, 4]] * 2).load(device="nvidia-gtx-1650", precision="fp16")
    assert (problem.delegation.precision, problem.pools[0].records.sizes[0]) == ("fp32", 16)
    assert "cl_khr_fp16" in problem.warnings[0]


def test_the_verdict_judges_the_delegates_plan_with_the_weights(tmp_path):
    problem = Net(tmp_path, x=[1, 1, 1, 4]).conv("x", "y", 4).load()
    assert [tp.compare(problem, budget=budget).fits for budget in (256 + 63, 256 + 64)] == [False, True]
    verdict = tp.verify(tp.compare(problem))
    assert (verdict.verdict, verdict.emulated, verdict.bytes_written) == ("fits", True, 256 + 64 + 2 * 16)


def test_without_a_device_there_is_no_verdict(tmp_path):
    comparison = tp.compare(tp.load(chain(tmp_path, *[[1, 2, 2, 4]] * 2).write(), target="gpu"))
    assert (comparison.fits, comparison.runtime_total, comparison.problem.delegation.storage) == (
        None,
        128,
        "texture-2d",
    )


@pytest.mark.parametrize("suffix", [".json", ".csv"])
@pytest.mark.parametrize("device", ["generic", "adreno-650"])
def test_plans_of_every_pool_reopen(tmp_path, suffix, device):
    problem = chain(tmp_path, [1, 4, 4, 8], [1, 1, 1, 2], [1, 40000, 1, 4]).load(device=device, precision="fp16")
    plans = tp.compare(problem).deployable
    tp.export(plans, tmp_path / f"plan{suffix}", problem=problem)
    reopened = list(tp.load(tmp_path / f"plan{suffix}").given.values())
    assert [plan.records.nbytes.tolist() for plan in reopened] == [
        plan.records.nbytes.tolist() for plan in plans.values()
    ]
    if suffix == ".json":
        assert [(each.total, each.records.layouts) for each in reopened] == [
            (each.total, each.records.layouts) for each in plans.values()
        ]
