"""The commands, code and sample files in the manual work as they are written, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import onnx
import pytest
from onnx import helper

import tensorplan as tp
from micro_models import small_cnn
from pte_programs import chain, save
from tensorplan_app.cli.main import main
from tensorplan_resources import EXAMPLES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture
def the_readers_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES[0], "model.tflite")
    for name in ("vww.tflite", "old.tflite", "new.tflite", "mobilenet_v2.tflite", "whisper_encoder.tflite"):
        small_cnn(Path(name))
    save(Path("mobilenet_v2.pte"), chain())
    Path("records.csv").write_text(blocks(ROOT / "docs/record-files.md", "csv")[0])
    shutil.copy(ROOT / "tests/core/device/clinfo.txt", "phone.txt")
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", 3, "h", "w"]) for name in "xy")
    onnx.save(
        helper.make_model(helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y])), "detector.onnx"
    )


@pages_with("sh")
@pytest.mark.usefixtures("the_readers_files")
def test_commands(page, monkeypatch):
    monkeypatch.setattr("tensorplan_app.common.qt_support.obstacle", lambda: "This test has no screen.")
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "tensorplan":
            with pytest.raises(SystemExit) as ending:
                main(arguments)
            opens_the_window = Path(arguments[0]).is_file()
            assert ending.value.code == (2 if opens_the_window else 0), line


@pages_with("python")
@pytest.mark.usefixtures("the_readers_files")
def test_code(page):
    for program in blocks(page, "python"):
        exec(program, {})


@pytest.mark.parametrize("language", ["csv", "json"])
def test_sample_files_open(language, write):
    samples = [sample for page in PAGES for sample in blocks(page, language)]
    assert {tp.compare(tp.load(write(sample, f"sample.{language}"))).total for sample in samples} == {40}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor
