"""What is this tensor?"""

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from gpu_models import Net
from gui_user import LEFT, NO_KEYS, RECORDS
from tensorplan_app.pictures.geometry import TENSOR_COLOURS
from tensorplan_resources import EXAMPLES


def test_hovering_names_the_tensor_as_plain_text(user, write):
    user.open(write(RECORDS))
    user.choose("offsets/naive")
    assert user.hover(0, 16) == "<b>a</b>\nSize: 32 B\nAlive: from task 0 through 1\nPlace: offset 0"
    assert user.canvas.card.textFormat() == Qt.TextFormat.PlainText
    assert user.hover(3, 4) is None


def test_a_click_in_the_timeline_reaches_every_panel(user, write):
    user.open(write(RECORDS))
    user.click_at(0, 16)
    assert user.marked(user.space.tensors) == user.marked(user.space.peak.view) == ["<b>a</b>"]
    assert user.read(user.space.details).startswith("<b>a</b> Size 32 B")
    assert user.read(user.space.details).endswith("Shares with c")
    user.click_at(3, 30, user.canvas.live)
    assert list(user.rows(user.space.peak.view)) == ["c"]
    user.follow(user.space.peak.text, "Back to the peak")
    assert user.marked(user.space.operators) == ["1"]


def test_finding_a_tensor_shows_its_producer_and_consumers(user):
    user.open(EXAMPLES[1])
    user.press("Ctrl+F")
    user.type(user.window.focusWidget(), "DOWN0/sk")
    assert user.marked(user.space.tensors) == ["down0 / skip"]
    for fact in ("Shape 1×128×128×8, float32", "Written by 1 CONV_2D", "Read by 2 MAX_POOL_2D, 17 CONCATENATION"):
        assert fact in user.read(user.space.details)
    assert user.canvas.main.selected.rect().width() == 17
    user.follow(user.space.details, "MAX_POOL_2D")
    assert user.marked(user.space.operators) == ["MAX_POOL_2D"]


def test_a_gpus_tensors_tell_their_fate_and_padding(start, tmp_path):
    user = start(device="adreno-650")
    user.open(Net(tmp_path, x=[1, 7, 7, 10]).conv("x", "a", 4).op("ABS", ["a"], "y").write())
    user.press("Ctrl+2")
    user.click_row(user.space.tensors, "a")
    assert "fused away into task 0 (CONV_2D #0 + ABS #1)" in user.read(user.space.details)
    user.click_row(user.space.tensors, "x")
    for fact in ("2,688 bytes", "Unpadded 1.91 KiB (1,960 bytes)", "texture-2d of 7×21 pixels", "rows padded to 8"):
        assert fact in user.read(user.space.details)
    user.press("Ctrl+C")
    assert QApplication.clipboard().text() == "x\t2,688\t0\t1×7×7×10\tfloat32\t728\tkept"


def test_keys_step_zoom_pan_frame_and_clear(user):
    user.open(EXAMPLES[1])
    view, selection = user.canvas.main.vb, user.session.selection
    whole = view.viewRect()
    user.press(",")
    assert selection.now.task == 16
    for key in "WW":
        user.press(key)
    zoomed = view.viewRect()
    assert zoomed.width() == pytest.approx(whole.width() / 2.25)
    user.press("A")
    assert view.viewRect().left() < zoomed.left()
    selection.change(tensor=0)
    assert view.viewRect().intersects(user.canvas.main.box(0))
    user.press(".")
    user.press("F")
    assert user.marked(user.space.tensors) == ["down0 / conv"]
    assert view.viewRect().contains(user.canvas.main.box(1))
    assert view.viewRect().height() < whole.height() / 2
    for key in ("Esc", "0"):
        user.press(key)
    assert (selection.now.tensor, selection.now.task, view.viewRect()) == (None, None, whole)


def test_arrow_keys_step_and_the_overview_follows_and_moves_the_view(user):
    user.open(EXAMPLES[1])
    overview, view = user.space.timeline.overview, user.canvas.main.vb
    user.press("Left")
    assert user.session.selection.now.task == 16
    for key in "WWW":
        user.press(key)
    assert overview.frame.width() < overview.width() / 3
    user.qtbot.mouseClick(overview, LEFT, pos=QPoint(2, 5))
    assert (view.viewRect().left() < 0, overview.frame.left() < 3) == (True, True)


def test_colours_mean_what_the_legend_says(user):
    user.open(EXAMPLES[1])
    user.press("Esc")
    timeline, skip = user.space.timeline, user.session.stats.records.names.index("down0/skip")
    place = user.canvas.main.box(skip).topLeft() + QPointF(2, 0.05)
    assert user.colour_at(*place.toTuple()) == timeline.legend.entries["Convolution"]
    user.pick(timeline.schemes, "Colour by role")
    assert user.colour_at(*place.toTuple()) == timeline.legend.entries["Long-held"]
    assert {"Input", "Output"} < set(timeline.legend.entries)


def test_a_search_for_a_tensor_ends_with_its_file(user, write):
    user.open(EXAMPLES[1])
    user.press("Ctrl+F")
    user.type(user.window.focusWidget(), "skip")
    user.open(write(RECORDS))
    assert (user.window.search.text(), user.session.selection.matches) == ("", None)


def test_the_wheel_zooms_and_a_double_click_undoes_it(user, write):
    user.open(write(RECORDS))
    plot, viewport, point = user.canvas.main, user.canvas.viewport(), user.point(1.5, 20)
    whole = plot.viewRange()
    turn = (QPoint(), QPoint(0, 120), Qt.MouseButton.NoButton, NO_KEYS, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(viewport, QWheelEvent(QPointF(point), QPointF(viewport.mapToGlobal(point)), *turn))
    assert plot.viewRange() != whole
    for click in (user.qtbot.mouseClick, user.qtbot.mouseDClick, user.qtbot.mouseRelease):
        click(viewport, LEFT, pos=point)
    assert plot.viewRange() == whole


def test_terabytes_are_drawn(user, write):
    user.open(write(f"id,first,last,size\nlow,0,99999,{2**41}\nhigh,0,99999,{2**40}\n"))
    assert (user.colour_at(9000, 1), user.colour_at(9000, 2.5)) == TENSOR_COLOURS[:2]
    assert user.hover(9000, 2.5).startswith("high\nSize: 1.00 TiB")


def test_timestamps_as_tasks_are_drawn(user, write):
    user.open(write(f"id,first,last,size\na,{17 * 10**17},{17 * 10**17 + 1},8\n"))
    assert user.colour_at(1, 2) == TENSOR_COLOURS[0]


def test_the_records_table_follows_the_selection_and_leads_it(user, write):
    user.open(write(RECORDS))
    user.press("Ctrl+4")
    user.choose("offsets/naive")
    user.click_at(1, 36)
    user.space.reveal("Records")
    assert user.marked(user.space.records.view) == ["b"]
    user.click_row(user.space.records.view, "c")
    assert user.read(user.space.details).startswith("c Size 16 B")
