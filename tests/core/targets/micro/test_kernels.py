"""The arena is worked out to the byte, for this host's runtime and for the recorded builds on Cortex-M cores."""

import pytest

import tensorplan as tp
from micro_models import needs_runtime
from micro_operators import kinds, one_operator
from shared_data import SHARED, read_json
from tensorplan._support.progress import Monitor
from tensorplan.graph import Operator
from tensorplan.runtimes.runtime import Micro
from tensorplan.targets.micro.arena_size import ArenaSize
from tensorplan.targets.micro.host_runtime import measured_arena
from tensorplan.targets.micro.kernels import HOST_BUILD
from tensorplan_resources import MICRO_TABLES

TYPES = ("float32", "int8", "int16", "int32", "uint8", "bool")
WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def stock(path, **options):
    return tp.compare(tp.load(path, target="micro", **options), strategies=["runtime"])


def worked_out(problem):
    return problem._lowering.size(problem._lowering.head.stock_offsets)


@pytest.fixture(scope="module")
def runtime():
    with Micro() as running:
        yield running


@needs_runtime
@pytest.mark.parametrize("kind", kinds())
def test_every_operator_against_the_real_runtime(tmp_path, runtime, kind):
    weights = [("int8", "int4"), *[("int8", "int8")] * 3] if kind in WEIGHTED else []
    accepted = 0
    for seed, (dtype, weight_type) in enumerate([*((each, None) for each in TYPES), *weights]):
        path = one_operator(tmp_path / "model.tflite", kind, dtype, seed, weight_type or _converted(kind))
        problem = tp.load(path, target="micro")
        if not problem.obstacles:
            real = measured_arena(runtime, path.read_bytes(), problem._model.graph, Monitor())
            if isinstance(real, ArenaSize):  # an operator that takes any type may still refuse these operands
                size, accepted = worked_out(problem), accepted + 1
                assert (size.head, size.tail) == real[1:3], dtype
                # A tiny model can start with less, if its kernel's buffers overwrite nothing that matters.
                assert 0 <= size.total - real.total <= (64 if size.total < 2048 else 0), dtype
    assert accepted


def _converted(kind):
    return {"QUANTIZE": "int8", "CAST": "float32"}.get(kind)


def test_every_builtin_kernel_has_a_recipe():
    table = (MICRO_TABLES / "reference.toml").read_text().partition("[builtin]")[2].partition("[custom]")[0]
    listed = {line.split()[0] for line in table.splitlines() if " = " in line}
    assert listed - set(kinds()) == {"ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE"}  # these come with VAR_HANDLE
    assert HOST_BUILD.library.kernel(Operator("CONV_2D", (), ())).resolver == "AddConv2D"


@pytest.mark.shared
def test_the_recorded_arenas_of_whole_models():
    for name, builds in read_json("golden/cortex-m.json")["models"].items():
        for build, real in builds.items():
            mcu, kernels = build.split()
            problem = tp.load(SHARED / name, mcu=mcu, kernels=kernels)
            if "error" not in real:
                assert worked_out(problem)[:3] == (real["least_arena"], real["head"], real["tail"]), (name, build)
            is_assumed = "vela" in name or "posenet" in name  # firmware can register their custom operators
            assert bool(problem.obstacles) == ("error" in real and not is_assumed), (name, build)


@pytest.mark.shared
def test_the_recorded_layers_and_their_safe_distances():
    for name, cores in read_json("golden/layers.json")["models"].items():
        for mcu, real in cores.items():
            problem = tp.load(SHARED / "golden/layers" / name, mcu=mcu)
            schedule = problem._lowering.schedule
            distance = schedule.distance(schedule.steps[0], 0)
            distance = distance and distance + -distance % 16
            assert (worked_out(problem).total, distance) == (real["least_arena"], real["safe_distance"]), (name, mcu)
            assert distance is None or real["corrupts_at"] is None or distance > real["corrupts_at"]


@pytest.mark.shared
@pytest.mark.parametrize(
    ("model", "on_m4", "on_m55", "stock_on_s3"),
    [("vww", 55_296, 41_328, 95_456), ("resnet", 33_872, 33_872, 104_896), ("kws", 16_000, 13_744, 28_688)],
)
def test_the_heads_that_were_reached_on_the_cores(model, on_m4, on_m55, stock_on_s3):
    path = SHARED / f"corpus/tflite/mlperf_{model}_int8.tflite"
    plans = [tp.compare(tp.load(path, mcu=mcu, overlap=True)) for mcu in ("cortex-m4", "cortex-m55")]
    assert [(each.total, each.deployment.planned_bytes) for each in plans] == [(on_m4, on_m4), (on_m55, on_m55)]
    assert stock(path, mcu="esp32-s3").runtime_total == stock_on_s3


@pytest.mark.parametrize("mcu", ["cortex-m0", "esp32", "esp32-s3"])
def test_kernels_whose_order_was_only_read_get_no_overlap(tmp_path, mcu):
    problem = tp.load(one_operator(tmp_path / "m.tflite", "MAX_POOL_2D", "int8"), mcu=mcu, overlap=True)
    assert (len(problem.pools[0].records.overlaps), "no effect" in problem.warnings[0]) == (0, True)


@pytest.mark.parametrize("mcu", [None, "cortex-m4"])
@pytest.mark.parametrize(
    ("kind", "dtype", "weights", "cause"),
    [
        ("FULLY_CONNECTED", "float32", "int8", "is hybrid"),
        ("CONV_2D", "uint8", "uint8", "has uint8/uint8 operands"),
        ("DEQUANTIZE", "float16", None, "has fp16 weights"),
        ("ADD", "int64", None, "has int64 as its input 0"),
    ],
)
def test_a_type_that_the_kernels_lack_cannot_run(tmp_path, mcu, kind, dtype, weights, cause):
    comparison = stock(one_operator(tmp_path / "m.tflite", kind, dtype, weights=weights), mcu=mcu)
    assert (comparison.verdict, comparison.fits) == ("cannot-run", None)
    assert comparison.problems[0].startswith(f"{kind} (operator 0) {cause}")
    with pytest.raises(tp.ExportError, match=cause):
        tp.export(comparison.plans, tmp_path / "out.tflite", problem=comparison.problem)
