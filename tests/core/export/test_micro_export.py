import shutil
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from micro_models import Net, branching, decoder, needs_runtime, outputs, real_head, search, small_cnn
from model_files import read_tflite
from shared_data import SHARED, read_json
from tensorplan.formats.tflite import offline_plan
from tensorplan.graph import Role
from tensorplan.runtimes.runtime import Micro
from tensorplan.targets.micro.planned_file import with_plan
from tensorplan.targets.micro.schedule import Schedule


@pytest.fixture
def no_runtime(monkeypatch):
    monkeypatch.setattr(Micro, "is_installed", lambda: False)


def export_best(source, path, **choices):
    problem = tp.load(source, target="micro", **choices)
    plan = search(problem.pools[0].records)
    return plan, " ".join(tp.export(plan, path, problem=problem))


@needs_runtime
@pytest.mark.parametrize("build", [small_cnn, branching])
def test_an_export_runs_in_its_planned_head_with_the_same_outputs(tmp_path, capfd, build):
    source, path = build(tmp_path / "model.tflite"), tmp_path / "out.tflite"
    plan, notices = export_best(source, path, overlap=True)
    assert real_head(path.read_bytes(), capfd) == plan.total < real_head(source.read_bytes(), capfd)
    assert outputs(path.read_bytes()) == outputs(source.read_bytes())
    assert f"The head is {plan.total:,} bytes" in notices


@needs_runtime
@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "overlap", "most"),
    [
        ("mlperf_vww_int8", False, 55_296),
        ("mlperf_vww_int8", True, 36_896),
        ("person_detect", True, 36_896),
        ("mlperf_resnet_int8", True, 33_312),
        ("mlperf_kws_int8", True, 10_048),
        ("micro_speech", True, 4_176),
    ],
)
def test_the_published_heads(tmp_path, capfd, no_runtime, name, overlap, most):
    source, path = SHARED / f"corpus/tflite/{name}.tflite", tmp_path / "out.tflite"
    plan, _ = export_best(source, path, overlap=overlap)
    assert plan.optimal
    assert real_head(path.read_bytes(), capfd) <= most
    assert outputs(path.read_bytes(), 4) == outputs(source.read_bytes(), 4)


@needs_runtime
@pytest.mark.shared
@pytest.mark.parametrize("overlap", [False, True])
def test_no_public_model_gets_a_larger_head(tmp_path, capfd, monkeypatch, overlap):
    for name, truth in read_json("corpus/truth.json")["models"].items():
        if stock := truth.get("tflite_micro", {}).get("head_bytes"):
            source, path = SHARED / "corpus" / name, tmp_path / "out.tflite"
            # Trying an export takes a process, so it is left to the models whose kernels ask for scratch.
            has_scratch = any(each in name for each in ("keyword", "preprocessor"))
            monkeypatch.setattr(Micro, "is_installed", lambda tried=has_scratch: tried)
            export_best(source, path, overlap=overlap)
            assert real_head(path.read_bytes(), capfd) <= stock, name
            if overlap and stock < 10**6:
                assert outputs(path.read_bytes()) == outputs(source.read_bytes()), name


@needs_runtime
def test_a_plan_that_makes_the_head_larger_gives_way_to_the_stock_layout(tmp_path, capfd):
    source, path = small_cnn(tmp_path / "model.tflite"), tmp_path / "out.tflite"
    problem = tp.load(source, target="micro")
    notices = tp.export(tp.plan(problem.pools[0].records, "objects/naive"), path, problem=problem)
    assert "written with the stock layout" in notices[0]
    assert real_head(path.read_bytes(), capfd) == real_head(source.read_bytes(), capfd)


@needs_runtime
@pytest.mark.parametrize("is_installed", [False, True])
def test_the_verdict_the_model_and_the_header_all_leave_room_for_scratch(tmp_path, capfd, monkeypatch, is_installed):
    monkeypatch.setattr(Micro, "is_installed", lambda: is_installed)
    source, path = decoder(tmp_path / "model.tflite"), tmp_path / "out.tflite"
    comparison = tp.compare(tp.load(source, target="micro", overlap=True), budget=60_000)
    for each in (path, path.with_suffix(".h")):
        tp.export(comparison.plans, each, problem=comparison.problem)
    assert (comparison.fits, comparison.total, real_head(path.read_bytes(), capfd)) == (True, 48_384, 48_384)
    assert outputs(path.read_bytes()) == outputs(source.read_bytes())
    assert f"ARENA_BYTES {comparison.total + comparison.problem.held_bytes}UL" in path.with_suffix(".h").read_text()


def test_the_lower_bound_counts_the_scratch(tmp_path, no_runtime):
    problem = tp.load(decoder(tmp_path / "model.tflite"), target="micro", overlap=True)
    comparison = tp.compare(problem, budget=45_000)
    assert (comparison.lower_bound, comparison.budget_answer) == (48_384, "cannot-fit")


@needs_runtime
def test_an_alignment_outranks_a_smaller_stock_layout(tmp_path):
    net = Net("int8")
    x = net.value([8])
    source = net.save(tmp_path / "model.tflite", [x], [net.layer("RELU", [x])])
    export_best(source, tmp_path / "out.tflite", alignment=256)
    assert sorted(offline_plan.decode(read_tflite(tmp_path / "out.tflite"))) == [0, 256]


@needs_runtime
def test_a_chosen_strategy_replaces_a_smaller_plan_in_the_file(tmp_path, capfd):
    source, once, twice = small_cnn(tmp_path / "model.tflite"), tmp_path / "once.tflite", tmp_path / "twice.tflite"
    export_best(source, once, overlap=True)
    comparison = tp.compare(tp.load(once, target="micro"), strategies=["runtime"])
    tp.export(comparison.plans, twice, problem=comparison.problem)
    assert real_head(twice.read_bytes(), capfd) == real_head(source.read_bytes(), capfd)


@needs_runtime
def test_a_plan_that_changes_the_outputs_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(Schedule, "distance", lambda *_: 0)
    with pytest.raises(tp.InvalidPlanError, match=r"out\.tflite: .*outputs differ"):
        export_best(small_cnn(tmp_path / "model.tflite"), tmp_path / "out.tflite", overlap=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model.tflite"]


def test_buffers_are_aligned_and_metadata_and_an_archive_survive(tmp_path, no_runtime):
    net = Net("int8")
    x = net.value([1, 5, 5, 3])
    y = net.windowed("CONV_2D", net.windowed("CONV_2D", x, depth=3), depth=1)
    net.carry([0])
    net.carry([7, 8], name="other")
    net.carry([1, 2])
    source, path = net.save(tmp_path / "model.tflite", [x], [y]), tmp_path / "out.tflite"
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    assert "was not run" in export_best(source, path)[1]
    before, after = read_tflite(source), read_tflite(path)
    assert [name for name, _ in after.metadata] == ["other", "OfflineMemoryAllocation", "tensorplan"]
    old = [before.metadata[1][1], *(tensor.storage for tensor in before.main.tensors if tensor.storage)]
    new = [after.metadata[0][1], *(tensor.storage for tensor in after.main.tensors if tensor.storage)]
    assert [each.data.tobytes() for each in new] == [each.data.tobytes() for each in old]
    assert {each.offset % 16 for each in new} == {0} != {each.offset % 16 for each in old}
    with zipfile.ZipFile(path) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("second", [False, True])
def test_an_export_can_be_checked_and_planned_again(tmp_path, no_runtime, first, second):
    once, twice = tmp_path / "once.tflite", tmp_path / "twice.tflite"
    plan, _ = export_best(small_cnn(tmp_path / "model.tflite"), once, overlap=first)
    problem = tp.load(once, target="micro", overlap=second)
    assert (problem.given["arena"].total, tp.check(problem.given["arena"])) == (plan.total, [])
    assert (problem.pools[0].records.pinned == -1).all()
    comparison = tp.compare(problem)
    assert {outcome.status for outcome in comparison.pools[0].outcomes} == {"ok"}
    for each in (comparison.pools[0].best, comparison.pools[0].runtime, problem.given["arena"]):
        tp.export(each, twice, problem=problem)
        assert tp.load(twice, target="micro").given["arena"].total == each.total
    assert (export_best(once, twice, overlap=second)[0].total < plan.total) == (second and not first)
    kept = tp.load(once, target="micro", keep_offsets=True)
    assert tp.compare(kept).pools[0].best.offsets.tolist() == kept.given["arena"].offsets.tolist()


@pytest.mark.shared
def test_a_real_vela_model_keeps_its_plan(tmp_path, no_runtime):
    source = SHARED / "corpus/tflite/person_detect_vela.tflite"
    assert export_best(source, tmp_path / "out.tflite", overlap=True)[0].total == 74_464
    assert offline_plan.decode(read_tflite(tmp_path / "out.tflite")) == offline_plan.decode(read_tflite(source))


def test_velas_offsets_are_kept(tmp_path, no_runtime):
    net = Net("int8")
    x, scratch, made = net.value([64], "x"), net.value([256], "scratch"), net.value([32], "made")
    net.operator("ethos-u", [scratch, x], [made])
    y = net.layer("RELU", [net.layer("SOFTMAX", [made])])
    net.carry([64, 0, 16, 288, -1])
    source, path = net.save(tmp_path / "model.tflite", [x], [y]), tmp_path / "out.tflite"
    comparison = tp.compare(tp.load(source, target="micro", overlap=True))
    assert (comparison.total, comparison.runtime_total) == (320, 320)
    tp.export(comparison.plans, path, problem=comparison.problem)
    assert offline_plan.decode(read_tflite(path)) == [64, 0, 16, 288, 0]


@pytest.mark.parametrize(("offset", "faults"), [(160, []), (128, ["'a' and 'b'"]), (163, ["'b'"])])
def test_the_cpus_tensors_inside_velas_scratch_are_checked(tmp_path, offset, faults):
    net = Net("int8")
    x, scratch, made = net.value([64], "x"), net.value([256], "scratch"), net.value([32], "made")
    net.operator("ethos-u", [scratch, x], [made])
    total = net.add(net.layer("RELU", [made], name="a"), net.layer("TANH", [made], name="b"))
    y = net.layer("ethos-u", [scratch, total])
    net.carry([0, 0, 32, 128, offset, 64, 64])
    found = tp.check(tp.load(net.save(tmp_path / "model.tflite", [x], [y]), target="micro").given["arena"])
    assert bool(found) == bool(faults)
    assert all(any(words in fault.message for fault in found) for words in faults)


@needs_runtime
@pytest.mark.shared
def test_a_plan_that_places_only_the_variables_lets_the_runtime_overwrite_them(tmp_path):
    source, broken, mended = (
        SHARED / "corpus/tflite/mnist_lstm_int8.tflite",
        tmp_path / "a.tflite",
        tmp_path / "b.tflite",
    )
    places = iter([0, 48])
    offsets = [next(places) if tensor.role is Role.VARIABLE else -1 for tensor in read_tflite(source).main.tensors]
    broken.write_bytes(with_plan(source.read_bytes(), offsets))
    assert tp.check(tp.load(broken, target="micro").given["arena"])
    export_best(broken, mended)
    assert outputs(mended.read_bytes(), 6) == outputs(source.read_bytes(), 6) != outputs(broken.read_bytes(), 6)


def test_weights_after_the_flatbuffer_move_into_it(tmp_path):
    net = Net()
    x, weights = net.value([4]), np.arange(4, dtype="f")
    y = net.add(x, net.constant("w", weights))
    net.model.buffers[-1] = schema.BufferT(offset=4096, size=16)
    source = net.save(tmp_path / "model.tflite", [x], [y])
    source.write_bytes(source.read_bytes().ljust(4096, b"\0") + weights.tobytes())
    export_best(source, tmp_path / "out.tflite")
    assert read_tflite(tmp_path / "out.tflite").main.tensors[1].values().tolist() == weights.tolist()


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_header_compiles_whatever_the_tensors_are_called(tmp_path):
    names = ['*/ "quoted" \\', "??/\n#error", "größe\x017", "int"]
    net = Net()
    x = y = net.value([8], names[0])
    for name in names[1:]:
        y = net.reshape(y, [8], name=name)
    export_best(net.save(tmp_path / "model.tflite", [x], [y]), tmp_path / "1 plan.h", overlap=True, overhead=1600)
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "1 plan.h"\nint main(void) {\n'
        "const struct tensorplan_1_plan_tensor *t = tensorplan_1_plan_tensors;\n"
        'for (; t->name; t++) printf("%s@%lu|", t->name, t->offset);\n'
        'printf("%lu %lu", TENSORPLAN_1_PLAN_HEAD_BYTES, TENSORPLAN_1_PLAN_ARENA_BYTES); return 0; }\n'
    )
    subprocess.run(
        ["cc", "-std=c89", "-pedantic", "-Wall", "-Werror", "main.c", "-o", "main"], cwd=tmp_path, check=True
    )
    printed = subprocess.run([tmp_path / "main"], capture_output=True, check=True).stdout.decode()
    assert printed == "".join(f"{name}@0|" for name in names) + "32 1632"


def test_refusals_write_nothing(tmp_path, no_runtime):
    source = small_cnn(tmp_path / "model.tflite")
    problem = tp.load(source, target="micro")
    plan, original = search(problem.pools[0].records), source.read_bytes()
    shrunk = tp.OffsetPlan(replace(plan.records, sizes=plan.records.sizes * 0), plan.offsets * 0)
    other = branching(tmp_path / "other.tflite")
    for plans, name, origin, complaint in [
        (plan, "model.tflite", problem, "this is the input file"),
        (plan, "out.tflite", tp.load(source), "--target micro"),
        (plan, "out.cc", None, "--target micro"),
        (plan, "out.tflite", replace(problem, source=tmp_path / "model.onnx"), r"only into a \.tflite model"),
        (plan, "out.tflite", replace(problem, source=other), "not for the tensors in other.tflite"),
        (plan, "out.h", tp.load(other, target="micro"), "no place for the tensor 'x'"),
        (shrunk, "out.tflite", problem, "invalid for this model"),
    ]:
        with pytest.raises(tp.TensorPlanError, match=complaint):
            tp.export(plans, tmp_path / name, problem=origin)
    assert (sorted(tmp_path.iterdir()), source.read_bytes()) == ([source, other], original)


def test_json_keeps_the_permitted_overlaps_and_csv_says_that_it_cannot(tmp_path):
    source = small_cnn(tmp_path / "model.tflite")
    plan, notices = export_best(source, tmp_path / "plan.json", overlap=True)
    reopened = tp.load(tmp_path / "plan.json").given["arena"]
    assert (reopened.offsets.tolist(), tp.check(reopened), notices) == (plan.offsets.tolist(), [], "")
    overlap, rest = tp.load(tmp_path / "plan.json").warnings
    assert ("kernels that it was planned for" in overlap, "persistent tail" in rest) == (True, True)
    assert "CSV cannot say" in export_best(source, tmp_path / "plan.csv", overlap=True)[1]
