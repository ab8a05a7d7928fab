"""Take it away, and prove it."""

import json
from xml.etree import ElementTree

import psutil
import pytest
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFileDialog

import tensorplan as tp
from gui_user import LONG_REPLAY, PATIENCE, RECORDS
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.pictures.geometry import TENSOR_COLOURS
from tensorplan_resources import EXAMPLES


@pytest.mark.parametrize("kind", ["CSV", "JSON"])
def test_the_selected_plan_is_exported(user, write, tmp_path, kind):
    user.open(write(RECORDS))
    user.choose("offsets/naive")
    user.command(f"Plan as {kind}", tmp_path / "out")
    assert tp.load(tmp_path / f"out.{kind.lower()}").given["arena"].offsets.tolist() == [0, 32, 40]
    assert user.window.status.message.text().startswith("Wrote")


def test_tables_keep_exact_bytes_and_names_as_text(user, write, tmp_path):
    user.open(write("id,first,last,size\n=1+1,0,1,1234567\n"))
    user.command("Table of Tensors", tmp_path / "tensors.csv")
    assert (tmp_path / "tensors.csv").read_text().split() == ["Tensor,Size,First,Last", "'=1+1,1234567,0,1"]
    for table, title in (("Strategies", "Total"), ("Operators", "Live")):
        user.command(f"Table of {table}", tmp_path / f"{table}.json")
        assert json.loads((tmp_path / f"{table}.json").read_text())["rows"][0][title] == 1234567


def test_plots_as_svg_and_png(user, write, tmp_path):
    user.open(write(RECORDS))
    for command, word in (("Timeline as PNG or SVG", "<b>a</b>"), ("Strategy Chart as PNG or SVG", "objects/naive")):
        user.command(command, tmp_path / "plot.svg")
        assert word in list(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    user.command("Timeline as PNG or SVG", tmp_path / "plot.png")
    assert QImage(tmp_path / "plot.png").pixelColor(400, 700).name().upper() == TENSOR_COLOURS[0]


def test_the_timelines_export_has_the_second_plan(user, write, tmp_path):
    user.open(write(RECORDS))
    user.pick(user.space.timeline.rivals, "offsets/naive")
    user.command("Timeline as PNG or SVG", tmp_path / "plot.svg")
    words = list(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert any(each.startswith("offsets/naive, 56 B") for each in words)
    assert any(each.startswith(f"{user.session.plan.strategy}, 40 B") for each in words)


def test_the_report_stands_alone(start, tmp_path):
    user = start(device="adreno-650", budget=2**21)
    user.open(EXAMPLES[1])
    user.command("Report as HTML", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for fact in ("Settings", "Adreno 650", f"{user.needs()['As it is']:,}", "up0 / concat", "--precision fp16"):
        assert fact in page
    marks = "<title>What it needs", "<title>Timeline", "<h2>The peak", "<h2>Modules", "<h2>Settings"
    assert sorted(marks, key=page.index) == list(marks)
    assert (page.count("<title>Timeline"), "<title>up0 / concat\nShape: 1×128×128×20" in page) == (
        len(user.session.problem.pools),
        True,
    )


def test_the_report_has_the_devices_verdict(user, write, tmp_path):
    user.open(write(RECORDS))
    user.verify()
    user.command("Report as HTML", tmp_path / "report.html")
    assert "Verification: Fits." in (tmp_path / "report.html").read_text()


def test_an_export_that_fails_is_shown_in_place(user, write, tmp_path):
    user.open(write(RECORDS))
    user.command("Plan as CSV", tmp_path / "missing" / "out.csv")
    assert "cannot be written" in user.window.banner.message.text()


def test_a_running_export_is_not_dropped_without_a_word(user, write, tmp_path):
    user.open(write(RECORDS))
    asked = user.will_answer("No")
    for name in ("first.csv", "second.csv"):  # no events are handled in between, so the first is still running
        user.monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, name=name: (str(tmp_path / name), ""))
        user.window.menus.actions["Plan as CSV"].trigger()
    assert "second.csv: another export is running" in user.window.banner.message.text()
    assert (user.window.close(), len(asked)) == (False, 1)
    user.wait()
    assert (tmp_path / "first.csv").exists()
    assert (user.window.close(), len(asked)) == (True, 1)


def test_a_verdict_belongs_to_the_selected_plan(user, write):
    user.open(write(RECORDS))
    user.choose("offsets/skyline")
    assert user.verify() == "Fits, in a real run"
    assert "Every byte was written" in user.read(user.space.verify.details)
    user.choose("objects/naive")
    assert user.space.verify.title.text() == "Not verified"
    user.choose("offsets/skyline")
    assert user.space.verify.title.text() == "Fits, in a real run"


def test_an_unsafe_plan_can_be_seen_and_replayed(user, write):
    user.open(write("id,first,last,size,offset\na,0,1,8,0\nb,1,1,8,7\n"))
    user.choose("offsets/given")
    assert "is unsafe: 'a' and 'b'" in user.space.timeline.caption.text()
    assert user.verify() == "Invalid plan, in a real run"


def test_a_problem_selects_its_tensor_in_its_pool(start, write):
    user = start(device="adreno-650")
    user.open(write("id,first,last,x,y,pool\nfine,0,0,4,4,one\nalso,0,0,4,4,two\nbanner,0,0,18560,16,two\n"))
    assert ("banner" in user.caveat(), user.verify()) == (True, "Does not fit")
    user.follow(user.space.verify.details, "banner")
    assert (user.space.timeline.pools.currentIndex(), user.marked(user.space.tensors)) == (1, ["banner"])


@pytest.mark.parametrize("leave", [lambda user: user.click(user.space.verify.button), lambda user: user.window.close()])
def test_cancelling_or_closing_ends_the_driver_process(user, write, leave):
    user.open(write(LONG_REPLAY))
    user.press("Ctrl+R")
    progress = user.session.activities.progress
    user.qtbot.waitUntil(lambda: "Replaying" in progress[Activity.VERIFYING].message, timeout=PATIENCE)
    assert user.space.verify.bar.isVisible()
    leave(user)
    user.qtbot.waitUntil(lambda: not psutil.Process().children())
    assert user.space.verify.title.text() == "Not verified"
