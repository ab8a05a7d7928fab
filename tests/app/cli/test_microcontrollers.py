"""From a board to the files of a firmware project, on an install without the tflite-micro package."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from micro_models import Net, needs_runtime, outputs, small_cnn
from micro_operators import one_operator
from model_files import read_tflite
from tensorplan.formats.tflite import offline_plan
from tensorplan.runtimes.runtime import Micro
from tensorplan.targets.micro import planned_file

M4 = ("--mcu", "cortex-m4")


@pytest.fixture(autouse=True)
def no_runtime(monkeypatch):
    monkeypatch.setattr(Micro, "is_installed", lambda: False)


@pytest.fixture
def model(tmp_path):
    return small_cnn(tmp_path / "model.tflite")


def test_a_core_implies_the_target_and_has_its_scratch_on_the_timeline(run, model):
    result = run("compare", model, "--mcu", "Cortex-M7", "--tensors", "--json").json
    assert (result["target"], result["mcu"], result["kernels"]) == ("micro", "cortex-m4", "optimised")
    assert [each["bytes"] for each in result["tensors"] if "im2col" in each["name"]] == [112]
    assert run("compare", model, *M4, "--kernels", "reference", "--json").json["needed"] < result["needed"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--mcu", "z80"], "Choose from: cortex-m0"),
        (["--board", "nano33"], "Did you mean nano-33-ble"),
        (["--board", "pico", *M4], "has a cortex-m0"),
        (["--kernels", "optimised"], "Name its core"),
        (["--target", "litert", *M4], "a choice of the micro target"),
    ],
)
def test_a_wrong_choice_is_named(run, model, options, complaint):
    result = run("compare", model, *options)
    assert (result.status, complaint in result.err) == (2, True)


def test_a_board_gives_the_core_the_budget_and_the_flash(run, model):
    result = run("compare", model, "--board", "Arduino Nano 33 BLE", "--json")
    assert (result.json["verdict"], result.json["needed"] + result.json["headroom"]) == ("fits", 261_632)
    assert [each["limit"] for each in result.json["beside"] if each["name"] == "model file"] == [983_040]
    assert "its own share" in result.err
    assert run("compare", model, "--board", "nano-33-ble", "--budget", "1KiB").status == 1
    assert "nano-33-ble" in run("devices").out
    assert all(tp.load(model, board=each.id).budget == each.ram and each.ram_source for each in tp.boards())


def test_what_is_too_much_for_this_host_is_tried_on_a_core(run, model):
    budget = run("compare", model, *M4, "--kernels", "reference", "--json").json["needed"]
    result = run("compare", model, "--target", "micro", "--budget", budget, "--json").json
    assert ("on this 64-bit host" in result["problems"][0], result["remedies"][-1]["needed"]) == (True, budget)


def test_flash_judges_the_file_that_is_written(run, model, tmp_path):
    output = tmp_path / "out.tflite"
    run("plan", model, *M4, "-o", output)
    size = output.stat().st_size
    assert [run("plan", model, *M4, "--flash", room, "-o", output).status for room in (size, size - 1)] == [0, 1]
    assert run("compare", model, *M4, "--flash", model.stat().st_size, "--as-is").status == 0


def test_the_tail_can_have_an_arena_of_its_own(run, model):
    split = run("compare", model, *M4, "--tail-budget", "4KiB", "--json").json
    (tail,) = (each["bytes"] for each in split["beside"] if each["name"] == "persistent tail")
    assert (split["verdict"], split["needed"]) == ("fits", split["total"])
    limits = [(split["total"], tail), (split["total"] - 1, tail), (split["total"], tail - 1)]
    statuses = [run("compare", model, *M4, "--budget", head, "--tail-budget", rest).status for head, rest in limits]
    assert statuses == [0, 1, 1]


def test_a_plan_is_checked_against_the_kernels_that_will_run_it(run, tmp_path):
    net = Net("int8")
    x = net.value([1, 32, 32, 4])
    model = net.save(tmp_path / "model.tflite", [x], [net.windowed("CONV_2D", x, depth=4)])
    reference, helium = tmp_path / "reference.tflite", tmp_path / "helium.tflite"
    run("plan", model, "--overlap", "-o", reference)
    planned = run("plan", model, "--overlap", "--mcu", "cortex-m55", "-o", helium, "--json").json
    assert run("check", reference).status == 0
    own = run("check", helium, "--json").json
    assert (own["valid"], own["mcu"], own["needed"]) == (True, "cortex-m55", planned["needed"])
    for path in (reference, helium):
        unsafe = run("check", path, "--mcu", "esp32")
        assert (unsafe.status, "That is operator 0 (CONV_2D)" in unsafe.out) == (1, True)
        assert run("compare", path, "--mcu", "esp32", "--as-is", "--budget", "1MiB").status == 1


def test_a_file_without_a_note_is_checked_too(run, tmp_path):
    """Release 1 wrote none. Without Helium, a pointwise convolution reads its input once for each pair of channels."""
    net = Net("int8")
    x = net.value([1, 8, 8, 4])
    y = net.windowed("CONV_2D", x, window=(1, 1), depth=4)
    net.carry([16, -1, -1, 0])
    path = net.save(tmp_path / "old.tflite", [x], [y])
    unsafe = run("check", path, *M4)
    assert (run("check", path).status, unsafe.status, "operator 0 (CONV_2D)" in unsafe.out) == (0, 1, True)


def test_the_sample_of_the_second_format_names_its_core():
    problem = tp.load(Path(__file__).parents[2] / "release/samples/planned_v2.tflite", target="micro")
    assert (problem.choices["mcu"], tp.check(problem.given["arena"])) == ("cortex-m55", [])


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_source_does_not_replace_a_header_of_the_users(run, model, write, tmp_path):
    header = write("int mine;", "net.h")
    assert run("plan", model, "-o", tmp_path / "net.cc").status == 2
    assert (header.read_text(), (tmp_path / "net.cc").exists()) == ("int mine;", False)


def test_a_header_is_judged_by_the_arena_that_it_states(run, model, tmp_path):
    arguments = ("plan", model, "--align", "256", "-o", tmp_path / "m.h", "--json")
    needed = run(*arguments).json["needed"]
    assert (needed % 256, f"ARENA_BYTES {needed}UL" in (tmp_path / "m.h").read_text()) == (0, True)
    assert run(*arguments, "--budget", needed - 1).status == 1


@pytest.mark.parametrize(("kind", "status"), [("FlexErf", 1), ("TILE", 1), ("MyOperator", 0)])
def test_a_missing_kernel_is_a_refusal_and_a_custom_one_an_assumption(run, tmp_path, kind, status):
    net = Net()
    x = net.value([4])
    source, output = net.save(tmp_path / "m.tflite", [x], [net.layer(kind, [x])]), tmp_path / "out.tflite"
    result = run("plan", source, "--budget", "64KiB", "-o", output)
    assert (result.status, output.exists(), kind in (result.out if status else result.err)) == (
        status,
        not status,
        True,
    )


@needs_runtime
def test_a_resized_model_is_exported_at_that_size(run, tmp_path):
    def convolution(name, size):
        net = Net()
        x = net.value([1, size, size, 3], "image")
        return net.save(tmp_path / name, [x], [net.windowed("CONV_2D", net.layer("RELU", [x]), depth=2)])

    result = run("plan", convolution("small.tflite", 4), "--input", "image=1x9x9x3", "-o", tmp_path / "out.tflite")
    assert result.status == 0
    assert outputs((tmp_path / "out.tflite").read_bytes()) == outputs(convolution("large.tflite", 9).read_bytes())


@pytest.mark.parametrize("kind", ["GATHER", "GATHER_ND", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "L2_POOL_2D"])
def test_a_kernel_that_sets_its_own_shape_is_planned_at_that_shape(tmp_path, kind):
    honest = one_operator(tmp_path / "honest.tflite", kind, "float32", seed=9)
    net = Net()
    net.model = schema.ModelT.InitFromPackedBuf(honest.read_bytes())
    net.graph = net.model.subgraphs[0]
    output = net.graph.tensors[net.graph.outputs[0]]
    output.shape = np.ones_like(output.shape)
    stale = net.save(tmp_path / "stale.tflite", net.graph.inputs, net.graph.outputs)
    sizes = [tp.load(path, target="micro").pools[0].records.nbytes.tolist() for path in (honest, stale)]
    assert (sizes[0] == sizes[1], sizes[0][-1] > 16) == (True, True)


def test_the_entry_at_which_the_runtime_looks_up_another_subgraphs_variable_stays_open(run, tmp_path):
    net = Net()
    x, flag = net.value([640], "x"), net.value([], "flag", "bool")
    y = net.layer("IF", [flag, net.layer("RELU", [x])], [640], schema.IfOptionsT(1, 1))
    net.subgraph("branch")
    state, argument = net.tensor("state", [640], isVariable=True), net.value([640])
    net.graph.inputs, net.graph.outputs = [argument], [net.add(argument, state)]
    net.graph = net.model.subgraphs[0]
    source, output = net.save(tmp_path / "m.tflite", [x, flag], [y]), tmp_path / "out.tflite"
    run("plan", source, "--overlap", "--align", 32, "-o", output)  # which rules out the stock layout
    written = read_tflite(output)
    (entry,), offsets = offline_plan.variable_lookups(written), offline_plan.decode(written)
    assert (offsets[entry], max(offsets) > 0, run("check", output).status) == (-1, True, 0)
    assert "fixes the offsets" not in run("check", output).err

    offsets = [4096 if index == state else -1 for index in range(offline_plan.tensor_count(read_tflite(source)))]
    output.write_bytes(planned_file.with_plan(source.read_bytes(), offsets))
    crashing = run("check", output)
    assert (crashing.status, "'state'" in crashing.out) == (1, True)
    assert run("compare", output, "--target", "micro", "--as-is", "--json").json["verdict"] == "cannot-run"


def test_too_little_flash_is_called_that(run, model):
    result = run("compare", model, "--board", "pico-2", "--flash", "1KiB")
    assert (result.status, "does not fit in flash on the Raspberry Pi Pico 2" in result.out) == (1, True)
    assert "more than the 1,024 of flash" in result.out
