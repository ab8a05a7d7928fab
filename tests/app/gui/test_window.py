"""Opening files, and what the window remembers."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog, QLabel, QWidget

from gui_user import LEFT, LONG_REPLAY, NO_KEYS, RECORDS
from micro_models import small_cnn
from tensorplan_app.gui.state.preferences import Preferences
from tensorplan_resources import EXAMPLES


def welcome_button(user, text):
    return next(each for each in user.window.welcome.findChildren(QAbstractButton) if each.text() == text)


@pytest.mark.parametrize(("button", "opened"), [("Open a File…", "records.csv"), ("unet_like.tflite",) * 2])
def test_the_welcome_page_opens_files(user, write, monkeypatch, button, opened):
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(write(RECORDS)), ""))
    with user.qtbot.waitSignal(user.session.opened):
        user.click(welcome_button(user, button))
    assert user.window.windowTitle().startswith(opened)


def test_the_welcome_page_takes_the_keys(user):
    assert user.window.focusWidget() is user.window.welcome.open_button
    with user.qtbot.waitSignal(user.session.opened):
        for key in ("Tab", "Tab", "Tab", "Return"):
            user.press(key)
    assert user.window.windowTitle().startswith("training_step.csv")


def test_a_file_dropped_on_the_timeline_opens(user, write):
    user.open(EXAMPLES[1])
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(write(RECORDS))])
    over_timeline = user.canvas.mapTo(user.window, QPointF(200, 100))
    for event in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(
            user.window.windowHandle(), event(over_timeline, Qt.DropAction.CopyAction, data, LEFT, NO_KEYS)
        )
    user.wait()
    assert user.window.windowTitle().startswith("records.csv")


def test_a_bad_file_leaves_the_open_one_in_place(user, write):
    user.open(write(RECORDS))
    user.open(write("first,last,size\n0,0,lots\n", "bad.csv"))
    assert user.window.banner.isVisible()
    assert "bad.csv: line 2" in user.window.banner.message.text()
    user.type(user.window.controls.fields["budget"], "40")
    assert user.headline() == "records.csv fits in 40 bytes"


def test_results_of_a_replaced_file_are_dropped(user, write):
    with user.qtbot.waitSignal(user.session.opened):
        user.session.open(write(LONG_REPLAY, "earlier.csv"))
    user.open(write(RECORDS))
    assert {len(outcome.plan.records) for outcome in user.session.outcomes} == {3}


def test_layout_appearance_and_a_recent_files_settings_come_back(start, write):
    first = start()
    first.open(write(RECORDS, "gone.csv"))
    first.open(write(RECORDS))
    first.type(first.window.controls.fields["budget"], "50")
    usual = first.space.sizes()
    first.space.setSizes([0, 500, 750])
    chosen = first.space.sizes()
    first.window.menus.menus["Appearance"].actions()[2].trigger()
    first.window.close()
    Path("gone.csv").unlink()
    second = start()
    assert [path.name for path in second.window.files.recent()] == ["records.csv"]
    second.click(welcome_button(second, "records.csv"))
    second.wait()
    assert (second.headline(), second.space.sizes()) == ("records.csv fits in 50 B", chosen)
    assert QColor(second.colour_at(0, 38)).lightness() < 64
    assert second.window.answer.caveat.palette().windowText().color().lightness() > 128
    second.command("Reset the Layout")
    assert second.space.sizes() == usual != chosen


def test_two_windows_keep_each_others_recent_files(start, write):
    one, other = start(), start()
    one.open(write(RECORDS, "one.csv"))
    other.open(write(RECORDS, "other.csv"))
    one.window.close()
    assert [path.name for path in Preferences().recent()] == ["other.csv", "one.csv"]


def store_preferences(text):
    path = Preferences().path
    path.parent.mkdir(parents=True)
    path.write_text(text)
    return path


def test_the_first_formats_sample_still_opens(start, write):
    store_preferences(Path(__file__).with_name("window_v1.json").read_text())
    write(RECORDS)
    assert (Preferences().get("appearance"), Preferences().recent()[Path("records.csv")].alignment) == ("Dark", 16)
    assert not start().window.banner.isVisible()


def test_the_second_formats_sample_still_opens():
    store_preferences(Path(__file__).with_name("window_v2.json").read_text())
    settings = Preferences().recent()[Path("model.onnx")]
    assert (settings.as_is, settings.count_weights, settings.dim) == (True, True, {"batch": 2})
    assert settings.own == {
        "board": "nano-33-ble",
        "mcu": "cortex-m4",
        "kernels": "reference",
        "tail_budget": 4096,
        "flash": 65536,
    }


def test_the_third_formats_sample_still_opens():
    store_preferences(Path(__file__).with_name("window_v3.json").read_text())
    assert Preferences().hosts() == ["ssh://pi@board:8022"]


def test_the_fourth_formats_sample_still_opens():
    store_preferences(Path(__file__).with_name("window_v4.json").read_text())
    assert Preferences().recent()[Path("model.tflite")].runtime_options == {"threads": "4"}


def test_the_fifth_formats_sample_still_opens(start):
    store_preferences(Path(__file__).with_name("window_v5.json").read_text())
    assert Preferences().recent()[Path("model.tflite")].sample == Path("inputs.npz")
    user = start()
    user.open(small_cnn(Path("other.tflite")))
    assert user.headline().endswith("on the Raspberry Pi Pico")


@pytest.mark.parametrize(
    "text", ['{"schema": 1, "rec', "[]", '{"schema": 1, "recent": [{"path": 3}]}', '{"schema": 1, "docks": 3}']
)
def test_damaged_settings_are_set_aside_with_a_message(start, write, text):
    path = store_preferences(text)
    user = start()
    assert "was damaged" in user.window.banner.message.text()
    user.open(write(RECORDS))
    assert (path.with_suffix(".damaged").read_text(), len(Preferences().recent())) == (text, 1)


def test_a_newer_releases_settings_are_left_alone(start, write):
    path = store_preferences('{"schema": 99}')
    user = start()
    assert "format version is 99" in user.window.banner.message.text()
    user.open(write(RECORDS))
    assert path.read_text() == '{"schema": 99}'


def test_a_home_that_cannot_be_written_stops_nothing(start, write, tmp_path):
    shutil.rmtree(tmp_path / "config", ignore_errors=True)
    write("not a folder", "config")
    user = start()
    user.open(write(RECORDS))
    assert (user.headline().startswith("records.csv"), user.window.close()) == (True, True)


def test_keys_are_unique_and_listed(user):
    keys = Counter(key.toString() for action in user.window.menus.actions.values() for key in action.shortcuts())
    assert set(keys.values()) == {1}
    user.press("?")
    labels = [label.text() for label in user.window.findChild(QDialog).findChildren(QLabel)]
    assert {"F5", "Reload", "W or +"} <= set(labels)


def test_all_fits_a_small_screen_and_has_a_name_for_the_keyboard(start):
    user = start(device="adreno-650", budget=10**6)
    user.open(EXAMPLES[1])
    assert (user.window.size().toTuple(), user.window.controls.fields["budget"].isVisible()) == ((1280, 720), True)
    assert user.canvas.width() * user.canvas.height() >= 0.4 * 1280 * 720
    reached = []
    for _ in range(60):
        user.window.focusNextChild()
        reached.append(user.window.focusWidget())
    assert {user.canvas, user.space.peak.view, user.space.graph_button, user.window.answer.bar} <= set(reached)
    assert [each for each in set(reached) if not name_of(each)] == []


def test_a_narrow_window_loses_no_words_and_spares_the_timeline(start):
    user = start(device="adreno-650", budget=10**6)
    user.window.resize(1700, 900)
    user.open(EXAMPLES[1])
    user.window.resize(560, 520)
    user.qtbot.wait(50)
    headline, legend, plot = user.window.answer.headline, user.space.timeline.legend, user.canvas.main
    assert (user.space.graph.isVisible(), user.canvas.width() > 0.45 * user.window.width()) == (False, True)
    assert (
        headline.height()
        >= headline.fontMetrics().boundingRect(headline.rect(), Qt.TextFlag.TextWordWrap, headline.text()).height()
    )
    assert legend.places[-1].top() > 0
    assert all(map(legend.rect().contains, legend.places))
    for line in (plot.peak_line, plot.budget_line):
        label, inside = line.label.sceneBoundingRect(), plot.vb.sceneBoundingRect()
        assert inside.top() - 1 <= label.top() < label.bottom() <= inside.bottom() + 1


def name_of(widget: QWidget):
    return widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text())
