"""The commands, code and sample files in the manual work as they are written, and print what it shows."""

import lzma
import re
import shlex
import shutil
from pathlib import Path

import onnx
import pytest

import tensorplan as tp
from micro_models import Net, small_cnn
from onnx_models import DURATIONS, denoiser, parse
from pte_programs import chain, save
from shared_data import SHARED
from tensorplan_app.cli.main import main
from tensorplan_resources import EXAMPLES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PUBLIC_MODELS = {
    "vww.tflite": "corpus/tflite/mlperf_vww_int8.tflite",
    "deeplab.tflite": "corpus/tflite/deeplabv3_mnv2_dm05_uint8.tflite",
    "whisper_encoder.tflite": "cases/split/whisper_tiny_encoder.tflite.xz",
    "llama.pte": "cases/executorch/llama_port.pte",
    "conds.pte": "cases/executorch/twoconds_port.pte",
}
# An output follows its command's block, and may leave lines out.
EXAMPLE = re.compile(r"```(sh|python)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)

pytestmark = pytest.mark.usefixtures("one_litert", "one_onnxruntime")


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def convolutions(path, *depths):
    net = Net("int8")
    x = y = net.value([1, 32, 32, 3], "image")
    for depth in depths:
        y = net.windowed("CONV_2D", y, depth=depth)
    net.save(path, [x], [y])


def write_the_readers_files(text):
    """A clone without the public models gets small stand-ins."""
    shutil.copy(EXAMPLES[0], "model.tflite")
    shutil.copy(ROOT / "tests/core/device/clinfo.txt", "phone.txt")
    convolutions(Path("old.tflite"), 8, 16, 16)
    convolutions(Path("new.tflite"), 8, 16, 24)
    Path("records.csv").write_text(blocks(ROOT / "docs/guides/own-runtime.md", "csv")[0])
    onnx.save(denoiser(), "denoise.onnx")
    onnx.save(parse(DURATIONS), "voice.onnx")
    onnx.save(parse("main (float[n, 3, h, w] x) => (y) { y = Relu(x) }"), "detector.onnx")
    for name in (name for name in PUBLIC_MODELS if name in text):
        if SHARED.is_dir():
            content = (SHARED / PUBLIC_MODELS[name]).read_bytes()
            Path(name).write_bytes(lzma.decompress(content) if PUBLIC_MODELS[name].endswith(".xz") else content)
        elif name.endswith(".pte"):
            save(Path(name), chain())
        else:
            small_cnn(Path(name))


def run(line, capsys):
    """Return the exit status, and the lines that were printed."""
    arguments = shlex.split(line, comments=True)[1:]
    with pytest.raises(SystemExit) as ending:
        main(arguments)
    opens_the_window = Path(arguments[0]).is_file()
    return ending.value.code - 2 * opens_the_window, capsys.readouterr().out.splitlines()


def comparable(lines, is_measured):
    """Measured figures depend on the processor, so there only the words must be the same."""
    if is_measured:
        lines = (re.sub(r"^The figures are for.*|, in .* time\b|[\d,.]+( [KM]?i?B)?|─", "", line) for line in lines)
    return [words for line in lines if (words := line.split())]


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tensorplan_app.common.qt_support.obstacle", lambda: "This test has no screen.")
    write_the_readers_files(text_of(page))
    for language, code, shown in EXAMPLE.findall(text_of(page)):
        if language == "python":
            exec(code, {})
        for line in (line for line in code.splitlines() if language == "sh" and line.startswith("tensorplan")):
            status, printed = run(line, capsys)
            assert status in ((0, 1) if shown else (0,)), line
        if shown and SHARED.is_dir():
            is_measured = any("measured on this host" in line for line in printed)
            remaining = iter(comparable(printed, is_measured))
            for words in comparable(shown.splitlines(), is_measured):
                assert words in remaining, "\n".join([f"The manual has: {' '.join(words)}", *printed])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_output_follows_a_command(page):
    assert blocks(page, "text") == [shown for _, _, shown in EXAMPLE.findall(text_of(page)) if shown]


@pytest.mark.parametrize("language", ["csv", "json"])
def test_sample_files_open(language, write):
    samples = [sample for page in PAGES for sample in blocks(page, language)]
    assert {tp.compare(tp.load(write(sample, f"sample.{language}"))).total for sample in samples} == {40}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall("^#+ (.*)", text_of(target), re.MULTILINE) if anchor else [""]
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor
