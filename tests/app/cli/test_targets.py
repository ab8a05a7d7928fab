"""The command line on each target, on shapes, and on devices."""

import subprocess
import sys
from html.parser import HTMLParser
from importlib.util import find_spec
from xml.etree import ElementTree

import onnx
import pytest
from onnx import helper

import tensorplan as tp
from gpu_models import Net
from shared_data import SHARED
from tensorplan.targets.micro.planned_file import with_plan
from tensorplan_app.common.qt_support import missing_libraries
from tensorplan_resources import EXAMPLES


@pytest.fixture
def partly_delegated(tmp_path):
    net = Net(tmp_path, x=[1, 7, 7, 10]).conv("x", "a", 4).op("ABS", ["a"], "b").op("FlexErf", ["b"], "y")
    return net.write()


@pytest.fixture
def open_model(tmp_path):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 4]) for name in "xy")
    onnx.save(
        helper.make_model(helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y])),
        tmp_path / "m.onnx",
    )
    return tmp_path / "m.onnx"


def test_a_device_means_the_gpu_target(run, partly_delegated):
    document = run("compare", partly_delegated, "--device", "adreno-650", "--precision", "fp16", "--json").json
    assert (document["target"], document["runtime_total"], document["fits"]) == ("gpu", 1408 + 512, None)
    delegation = document["delegation"]
    assert (delegation["delegated"], delegation["operators"], delegation["on_cpu"][0]["kind"]) == (
        "part",
        [0, 1],
        "FlexErf",
    )
    assert [(each["fate"], each["logical_bytes"], each["padded_bytes"]) for each in delegation["tensors"][:2]] == [
        ("kept", 980, 1344),
        ("fused", None, None),
    ]
    assert (document["flex"][0]["name"], document["flex"][0]["extra_bytes"]) == ("b", 784)


def test_the_report_says_what_is_covered(run, partly_delegated):
    result = run("compare", partly_delegated, "--device", "adreno-650", "--tensors")
    for words in (
        "Operators on the CPU",
        "Handed to TensorFlow",
        "into task 0",
        "FlexErf runs in TensorFlow",
    ):
        assert words in result.out
    assert "only a part of this model, 2 of 3 operators" in result.err


@pytest.mark.parametrize(
    ("options", "strategy"), [([], "delegate/parent"), (["--strategy", "objects/naive"], "objects/naive")]
)
def test_verify_takes_the_delegates_plan_unless_told_otherwise(run, tmp_path, options, strategy):
    model = Net(tmp_path, x=[1, 7, 7, 10]).conv("x", "a", 4).op("L2_NORMALIZATION", ["a"], "y").write()
    verdict = run("verify", model, "--device", "adreno-650", "--precision", "fp16", "--json", *options).json
    assert (verdict["verdict"], verdict["emulated"], verdict["strategies"]) == ("fits", True, {"buffers": strategy})
    assert "only a part" in verdict["notes"][0]


@pytest.mark.parametrize("option", [["--whole-graph"], ["--storage", "buffer"], ["--overlap"], ["--input", "3x4"]])
def test_an_option_that_cannot_apply_is_refused(run, option):
    result = run("compare", EXAMPLES[0], *option)
    assert (result.status, result.err.startswith("Error: ")) == (2, True)


def test_devices_are_saved_imported_and_shown(run, tmp_path):
    assert "--device mine" in run("devices", "--save", "mine").out
    listing = run("devices", "--json").json
    assert {"mine", "adreno-650"} <= {each["id"] for each in listing["profiles"]}
    assert "(assumed)" in run("devices", "--device", "mali-g610").out
    tp.save_profile(tp.Device(name="My Phone", global_bytes=9, max_alloc_bytes=9), tmp_path / "phone.json")
    assert run("devices", "--import", tmp_path / "phone.json", "--json").json["profile"]["id"] == "my-phone"
    assert run("compare", EXAMPLES[2], "--device", "my-phone", "--time-limit", "0").status == 1


@pytest.mark.parametrize(("budget", "answer", "words"), [(1, "cannot-fit", "No plan can fit"), (10**9, "fits", "")])
def test_a_budget_is_answered(run, budget, answer, words):
    document = run("compare", EXAMPLES[2], "--budget", budget, "--json").json
    assert (document["budget_answer"], words in "".join(document["problems"])) == (answer, True)


def test_a_budget_in_reach_is_not_called_impossible(run):
    bound = run("compare", EXAMPLES[2], "--time-limit", "0", "--json").json["lower_bound"]
    comparison = tp.compare(tp.load(EXAMPLES[2]), strategies=["objects/naive"], budget=bound)
    assert (comparison.budget_answer, "may exist" in comparison.problems[0]) == ("not-found", True)


def test_a_model_is_planned_checked_and_smaller_with_overlap(run, tmp_path):
    totals = []
    for options in ([], ["--overlap"]):
        assert run("plan", EXAMPLES[0], "-o", tmp_path / "planned.tflite", *options).status == 0
        audit = run("check", tmp_path / "planned.tflite", "--json")
        assert (audit.status, audit.json["valid"]) == (0, True)
        totals.append(audit.json["total"])
    assert totals[1] < totals[0]
    assert "no plan to check" in run("check", EXAMPLES[0]).err


def test_a_wrong_plan_in_a_model_exits_1(run, tmp_path):
    model = Net(tmp_path, x=[1, 8]).op("SOFTMAX", ["x"], "y").write()
    for offsets, cause in (([0, 0], "both alive"), ([0, 40], "multiple of 16"), ([0], "model has 2")):
        (tmp_path / "bad.tflite").write_bytes(with_plan(model.read_bytes(), offsets))
        for command in ("check", "verify"):
            result = run(command, tmp_path / "bad.tflite")
            assert (result.status, cause in result.out) == (1, True)


@pytest.mark.parametrize(("target", "words"), [("micro", "needs an arena of"), ("litert", "LiteRT allocates")])
def test_the_cpu_runtimes_in_words(run, target, words):
    assert words in run("compare", EXAMPLES[0], "--target", target).out


@pytest.mark.shared
@pytest.mark.skipif(not find_spec("tflite_micro"), reason="needs tflite-micro")
def test_the_readmes_result(run, tmp_path):
    result = run(
        "plan", SHARED / "corpus/tflite/mlperf_vww_int8.tflite", "--overlap", "-o", tmp_path / "planned.tflite"
    )
    assert "The head is 36,896 bytes (stock 73,728), and the whole arena 66,848 (stock 103,680)" in result.err


def test_an_open_dimension_is_asked_for(run, open_model):
    result = run("compare", open_model)
    assert (result.status, "--input x=1x4" in result.err) == (2, True)
    assert run("compare", open_model, "--input", "x=3x4", "--json").json["total"] == 96


def test_a_sweep(run, open_model, tmp_path):
    arguments = ("sweep", open_model, "--along", "batch", "--values", "1:100")
    result = run(*arguments, "--budget", "1000", "-o", tmp_path / "sweep.svg")
    assert (result.status, result.out.splitlines()[0]) == (0, "The largest value that fits is 31.")
    assert "31" in list(ElementTree.parse(tmp_path / "sweep.svg").getroot().itertext())
    assert run(*arguments, "--budget", "1").status == 1
    assert run("sweep", open_model, "--along", "x:0", "--values", "2,5", "--json").json["points"][1]["total"] == 160
    assert run(*arguments[:-1], "many").status == 2


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


def test_a_report_needs_nothing_else_and_keeps_names_as_text(run, write, tmp_path):
    records = write('id,first,last,size,pool\n<script>\x01</script>,0,9,64,<i>\nb,0,0,8,<img src="x">\n', "<b>.csv")
    assert run("plan", records, "-o", tmp_path / "report.html", "--budget", "1").status == 1
    page = Page((tmp_path / "report.html").read_text())
    assert {"svg", "table"} <= page.tags
    assert not page.tags & {"script", "img", "i", "src", "href", "link"}
    assert "<b>.csv does not fit in 1 byte" in page.text


@pytest.mark.skipif(missing_libraries() is not None, reason="needs Qt's system libraries")
@pytest.mark.usefixtures("run")
def test_a_png_needs_no_screen(tmp_path):
    command = [sys.executable, "-m", "tensorplan_app", "plan", EXAMPLES[1], "--strategy", "objects/naive"]
    subprocess.run([*command, "-o", tmp_path / "plan.png"], check=True, capture_output=True)
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
