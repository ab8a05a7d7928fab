"""The library at a prompt and in a notebook."""

import json
import pickle
import subprocess
import sys
from xml.etree.ElementTree import fromstring

import onnx
import pandas as pd
import pytest

import tensorplan as tp
from limits import BRIEF
from micro_models import Net, small_cnn
from onnx_models import denoiser
from tensorplan_app.cli.main import main
from tensorplan_resources import EXAMPLES

pytestmark = pytest.mark.usefixtures("one_litert")


@pytest.fixture
def model(tmp_path):
    return small_cnn(tmp_path / "model.tflite")


def test_a_model_may_be_bytes_or_a_proto(model):
    assert tp.compare(tp.load(model.read_bytes())).needed == tp.compare(tp.load(model)).needed
    proto = denoiser((1, 3, 8, 8))
    problem = pickle.loads(pickle.dumps(tp.load(proto)))
    assert problem.model_suffix == tp.load(problem.source).model_suffix == ".onnx"
    assert tp.diff(proto.SerializeToString(), denoiser((1, 3, 8, 16))).growth == tp.compare(problem).needed


@pytest.mark.parametrize(("content", "words"), [(b"", "empty"), (b"GGUF....", "GGUF"), (b"hello", "not an ONNX model")])
def test_other_bytes_are_named(content, words):
    with pytest.raises(tp.InputError, match=words):
        tp.load(content)


@pytest.mark.usefixtures("one_onnxruntime")
def test_a_fit_gives_its_models_bytes():
    result = tp.fit(denoiser((1, 3, 400, 32)), budget="600kB")
    content = result.to_bytes()
    assert "Slice" in [node.op_type for node in onnx.load_from_string(content).graph.node]
    assert tp.compare(tp.load(content), budget="600kB").fits
    assert repr(result).startswith("<Fit: from 1.71 MiB to ")
    assert result.tables()["steps"]["kind"] == ["stripes"]
    assert "<svg" in result._repr_html_()


def test_remedies_work_on_bytes_and_come_one_by_one(model):
    seen, comparison = [], tp.compare(tp.load(model.read_bytes(), target="gpu"))
    found = tp.remedies(comparison, time_limit=BRIEF, on_remedy=seen.append)
    assert found == seen
    halved = next(remedy for remedy in found if remedy.name == "fp16")
    assert halved.needed == tp.compare(tp.load(model, target="gpu", **halved.settings)).needed


def test_the_dict_is_the_command_lines_json(model, capsys):
    with pytest.raises(SystemExit):
        main(["compare", str(model), "--mcu", "cortex-m4", "--budget", "1MiB", "--json"])
    printed, own = (
        json.loads(capsys.readouterr().out),
        tp.compare(tp.load(model, mcu="cortex-m4"), budget="1MiB").to_dict(),
    )
    for fields in (printed, own):
        for plan in fields["pools"][0]["plans"]:
            del plan["seconds"]
    assert own == printed


def test_tables_are_columns_for_pandas(model):
    comparison = tp.compare(tp.load(model))
    frames = {name: pd.DataFrame(columns) for name, columns in comparison.tables().items()}
    assert frames["parts"]["bytes"].sum() == comparison.needed
    assert frames["strategies"]["total"].min() == comparison.total
    assert len(frames["tensors"]) == len(comparison.problem.pools[0].records)


def test_every_result_is_one_line_and_shows_itself(model):
    comparison = tp.compare(tp.load(EXAMPLES[0]), budget="1.5MB")
    assert repr(comparison).startswith("<Comparison: mobilenet_like.tflite fits in 1.5 MB")
    sweep = tp.sweep(EXAMPLES[0], [("image", 0)], [1], budget="1GB")
    for result in (comparison, tp.diff(model, comparison), sweep, tp.verify(comparison, budget="1KiB")):
        assert "\n" not in repr(result)
        assert len(repr(result)) < 150
        assert result._repr_html_().startswith("<div")
        assert result.to_dict()["schema"] == 1
    assert len(repr(comparison.problem)) < 100


def test_names_stay_text_in_a_notebook(tmp_path):
    net = Net()
    x = net.value([1, 4, 2, 2], "<script>x")
    page = tp.compare(tp.load(net.save(tmp_path / "<b>.tflite", [x], [net.windowed("CONV_2D", x)])))._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>.tflite" not in page


def test_pictures_and_the_report_need_no_qt(model, tmp_path):
    program = (
        "import sys, tensorplan as tp; result = tp.compare(tp.load(sys.argv[1])); result._repr_html_();"
        "tp.export(result, 'a.svg'); tp.export(result, 'a.html'); assert 'PySide6' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, model], cwd=tmp_path, check=True)
    assert fromstring((tmp_path / "a.svg").read_text()).tag.endswith("svg")
    assert "model.tflite" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: tp.load("m.tflite", targt="gpu"), "no argument 'targt'. Did you mean `target`"),
        (lambda: tp.fit("m.tflite", bord="x"), "Did you mean `board`"),
        (lambda: tp.load("m.tflite", align=16), "Did you mean `alignment`"),
        (lambda: tp.load("m.tflite", budget=1), "Give it to `compare`"),
        (lambda: tp.compare(tp.Records([1], [0], [0]), mcu="x"), "Give it to `load`"),
        (lambda: tp.compare("m.tflite"), "takes a Problem, as `load` returns it"),
        (lambda: tp.load(None), "`path` takes a path, a model's bytes or an onnx.ModelProto, not NoneType"),
        (lambda: tp.load("m.tflite", inputs={"x": 3}), "takes shapes by name"),
        (lambda: tp.fit("m.tflite", budget=[1]), 'or text such as "4MiB", not list'),
        (lambda: tp.fit("m.tflite", budget="4 Megs"), "is not a size"),
        (lambda: tp.compare(tp.Records([1], [0], [0]), strategies="offsets/search"), "a list of names"),
    ],
)
def test_a_slip_in_a_call_names_the_right_argument(call, words):
    with pytest.raises(tp.InputError, match=words):
        call()
