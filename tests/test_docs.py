"""The examples in the manual work as they are written."""

import re
from pathlib import Path

import pytest

import tensorplan as tp

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    found = re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("program", blocks("python-api.md", "python"), ids=["records", "file"])
def test_python_examples_pass_their_own_assertions(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(program, {})


@pytest.mark.parametrize("language", ["csv", "json"])
def test_sample_files_open(language, write):
    (sample,) = blocks("file-formats.md", language)
    assert tp.compare(tp.load(write(sample, f"sample.{language}"))).total == 40
