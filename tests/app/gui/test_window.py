import gc
import threading

import psutil
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent, QMouseEvent, QPalette
from PySide6.QtWidgets import QApplication, QFileDialog, QPushButton

import tensorplan as tp
from shared_data import SHARED
from tensorplan_app.gui.job import wait_for_jobs
from tensorplan_app.gui.session import Activity, Session
from tensorplan_app.gui.theme import TENSOR_COLOURS
from tensorplan_app.gui.window import MainWindow
from tensorplan_app.settings import Settings
from tensorplan_resources import EXAMPLES

RECORDS = "id,first,last,size\n<b>a</b>,0,1,32\nb,1,2,8\nc,2,3,16\n"
LONG_REPLAY = "first,last,size\n" + "".join(f"{task},{task},{2**27}\n" for task in range(900))
LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
PATIENCE = 120_000  # the first comparison compiles


class User:
    """Does to the real window what a person would."""

    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.session = qtbot, window, window.session

    def wait(self):
        self.qtbot.waitUntil(lambda: not self.session.progress, timeout=PATIENCE)

    def open(self, path):
        self.session.open(path)
        self.wait()

    def rows(self):
        table = self.window.table
        return {
            table.item(row, 0).text(): [table.item(row, column).text() for column in range(1, 4)]
            for row in range(table.rowCount())
        }

    def choose(self, strategy):
        table = self.window.table
        item = table.item(list(self.rows()).index(strategy), 0)
        table.scrollToItem(item)
        self.qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualItemRect(item).center())

    def point(self, task, height):
        timeline = self.window.timeline
        timeline.canvas.grab()  # a view takes its new range when it is next painted
        return timeline.canvas.mapFromScene(timeline.plan_plot.vb.mapViewToScene(QPointF(task, height)))

    def hover(self, task, height):
        self.qtbot.wait(30)  # pyqtgraph drops mouse moves that come too close together
        viewport, point = self.window.timeline.canvas.viewport(), self.point(task, height)
        no_button = Qt.MouseButton.NoButton
        move = QMouseEvent(
            QMouseEvent.Type.MouseMove, point, viewport.mapToGlobal(point), no_button, no_button, NO_KEYS
        )
        QApplication.sendEvent(viewport, move)
        card = self.window.timeline.card
        return card.text() if card.isVisible() else None

    def colour_at(self, task, height):
        point = self.point(task, height)
        return self.window.timeline.canvas.viewport().grab().toImage().pixelColor(point).name().upper()

    def press_verify(self):
        self.qtbot.mouseClick(self.window.verify_panel.button, LEFT)

    def verdict(self):
        return self.window.verify_panel.title.text(), self.window.verify_panel.details.toPlainText()


@pytest.fixture
def user(qtbot):
    gc.collect()  # or a job's thread might be the one to free the last test's graphics items
    window = MainWindow(Session(Settings(time_limit=60)))
    qtbot.addWidget(window)
    window.resize(1280, 720)
    window.show()
    yield User(qtbot, window)
    window.close()
    wait_for_jobs()
    assert not psutil.Process().children()


def test_the_table_fills_row_by_row_from_another_thread(user, write, monkeypatch):
    threads, counts, compare = [], set(), tp.compare
    monkeypatch.setattr(tp, "compare", lambda *a, **k: threads.append(threading.current_thread()) or compare(*a, **k))
    user.session.outcome_added.connect(lambda _: counts.add(user.window.table.rowCount()))
    user.open(write(RECORDS))
    assert [thread is threading.main_thread() for thread in threads] == [False]
    assert counts == set(range(1, len(tp.strategy_names()) + 1))
    assert next(iter(user.rows().items())) == ("offsets/skyline", ["40 B", "28.6%", "optimal"])
    assert user.window.summary.headline.text() == "records.csv needs 40 B, proven optimal"


def test_choosing_a_row_draws_its_plan_over_the_live_bytes(user, write):
    user.open(write(RECORDS))
    user.choose("offsets/naive")
    assert [user.colour_at(*place) for place in [(0, 4), (2.2, 36), (3, 44)]] == list(TENSOR_COLOURS[:3])
    assert user.colour_at(3, 4) not in TENSOR_COLOURS
    assert user.window.timeline.curve.getData()[1].tolist() == [32, 40, 24, 16]
    user.choose("objects/greedy-by-size")
    assert [user.colour_at(*place) for place in [(0, -0.3), (1, 0.7), (3, -0.4)]] == list(TENSOR_COLOURS[:3])


def test_hovering_names_the_tensor_as_plain_text(user, write):
    user.open(write(RECORDS))
    user.choose("offsets/naive")
    assert user.hover(0, 16) == "<b>a</b>\n32 B\nAlive from task 0 through 1\nAt offset 0"
    assert user.window.timeline.card.textFormat() == Qt.TextFormat.PlainText
    assert user.hover(3, 4) is None


def test_hovering_over_a_model_tells_shape_and_operators(user):
    user.open(EXAMPLES[0])
    user.choose("objects/naive")
    assert user.hover(0, 0).splitlines()[:3] == [
        "image",
        "float32 1×128×128×3, 192 KiB (196,608 bytes)",
        "Alive from task 0 (CONV_2D) through 0 (CONV_2D)",
    ]


def test_terabytes_are_drawn(user, write):
    user.open(write(f"id,first,last,size\nlow,0,99999,{2**41}\nhigh,0,99999,{2**40}\n"))
    assert (user.colour_at(9000, 1), user.colour_at(9000, 2.5)) == TENSOR_COLOURS[:2]
    assert user.hover(9000, 2.5).startswith("high\n1.00 TiB")


def test_timestamps_as_tasks_are_drawn(user, write):
    user.open(write(f"id,first,last,size\na,{17 * 10**17},{17 * 10**17 + 1},8\n"))
    assert user.colour_at(0, 4) == TENSOR_COLOURS[0]


def test_zoom_is_undone_by_a_double_click(user, write):
    user.open(write(RECORDS))
    plot = user.window.timeline.plan_plot
    whole = plot.viewRange()
    plot.vb.scaleBy((0.5, 0.5))
    assert plot.viewRange() != whole
    viewport, point = user.window.timeline.canvas.viewport(), user.point(1.5, 20)
    for click in (user.qtbot.mouseClick, user.qtbot.mouseDClick, user.qtbot.mouseRelease):
        click(viewport, LEFT, pos=point)
    assert plot.viewRange() == whole


def test_verify_shows_the_verdict_of_the_selected_plan_only(user, write):
    user.open(write(RECORDS))
    user.press_verify()
    user.wait()
    assert user.verdict()[0] == "Fits"
    assert "Every byte was written" in user.verdict()[1]
    user.choose("objects/naive")
    assert user.verdict()[0] == "Not verified"
    user.choose("offsets/skyline")
    assert user.verdict()[0] == "Fits"


def test_an_unsafe_plan_can_be_seen_and_replayed(user, write):
    user.open(write("id,first,last,size,offset\na,0,1,8,0\nb,1,1,8,7\n"))
    user.choose("offsets/given")
    assert "is unsafe: 'a' and 'b'" in user.window.timeline.caption.text()
    user.press_verify()
    user.wait()
    assert user.verdict()[0] == "Invalid plan"


@pytest.mark.parametrize("leave", [User.press_verify, lambda user: user.window.close()])
def test_cancelling_or_closing_ends_the_driver_process(user, write, leave):
    user.open(write(LONG_REPLAY))
    user.press_verify()
    user.qtbot.waitUntil(lambda: "Replaying" in user.session.progress[Activity.VERIFYING].message, timeout=PATIENCE)
    leave(user)
    user.qtbot.waitUntil(lambda: not psutil.Process().children())
    assert user.verdict()[0] == "Not verified"


def test_a_skipped_strategy_says_why_and_cannot_be_verified(user, write):
    user.open(write("first,last,x,y\n0,0,4,4\n"))
    assert user.rows()["offsets/skyline"][0] == "skipped: does not support 2d sizes, only bytes"
    table = user.window.table
    assert [table.columnSpan(row, 1) for row in range(table.rowCount())] == [1] * 3 + [4] * (table.rowCount() - 3)
    assert table.currentRow() == 0
    user.choose("offsets/skyline")
    assert user.window.timeline.tensors.rectangles is None
    assert not user.window.verify_panel.button.isEnabled()


def test_each_pool_has_its_rows(user, write):
    user.open(write("id,first,last,size,pool\na,0,0,8,fast\nb,0,0,16,slow\n"))
    user.choose("slow: offsets/naive")
    assert user.hover(0, 8).startswith("b\n")
    assert "needs 24 B" in user.window.summary.headline.text()


def test_a_budget_is_judged(user, write):
    user.session.settings = Settings(budget=39)
    user.open(write(RECORDS))
    assert "1 byte over the budget" in user.window.summary.limits.text()


def test_a_bad_file_leaves_the_open_one_in_place(user, write):
    user.open(write(RECORDS))
    user.open(write("first,last,size\n0,0,lots\n", "bad.csv"))
    assert user.window.banner.isVisible()
    assert "bad.csv: line 2" in user.window.banner.message.text()
    assert user.rows()["offsets/naive"][0] == "56 B"


def test_results_of_a_replaced_file_are_dropped(user, write):
    with user.qtbot.waitSignal(user.session.problem_changed):
        user.session.open(write(LONG_REPLAY, "earlier.csv"))
    user.open(write(RECORDS))
    assert {len(outcome.plan.records) for outcome in user.session.outcomes} == {3}


def test_a_file_dropped_on_the_timeline_opens(user, write):
    user.open(EXAMPLES[2])
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(write(RECORDS))])
    over_timeline = user.window.timeline.canvas.mapTo(user.window, QPointF(200, 100))
    for event in (QDragEnterEvent, QDropEvent):
        drag = event(over_timeline, Qt.DropAction.CopyAction, data, LEFT, NO_KEYS)
        QApplication.sendEvent(user.window.windowHandle(), drag)
    user.wait()
    assert user.window.windowTitle().startswith("records.csv")


@pytest.mark.parametrize(("button", "opened"), [("&Open…", "records.csv"), ("unet_like.tflite", "unet_like.tflite")])
def test_the_welcome_page_opens_files(user, write, monkeypatch, button, opened):
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(write(RECORDS)), ""))
    buttons = {each.text(): each for each in user.window.welcome.findChildren(QPushButton)}
    user.qtbot.mouseClick(buttons[button], LEFT)
    user.wait()
    assert user.window.table.isVisible()
    assert user.window.summary.headline.text().startswith(opened)


def test_plots_and_text_follow_a_dark_palette(user, write, qapp):
    user.open(write(RECORDS))
    light = qapp.palette()
    try:
        qapp.setPalette(QPalette(QColor("#202020")))
        user.qtbot.waitUntil(lambda: QColor(user.colour_at(0, 38)).lightness() < 64)
        assert user.window.summary.facts.palette().windowText().color().lightness() > 128
    finally:
        qapp.setPalette(light)


@pytest.mark.shared
def test_mobilenet_is_compared_drawn_and_verified(user):
    user.open(SHARED / "corpus/tflite/mobilenet_v2_224_uint8.tflite")
    assert user.rows()["offsets/skyline"] == ["1.44 MiB", "78.6%", "optimal"]
    assert user.colour_at(4, 0.7) in TENSOR_COLOURS
    user.press_verify()
    user.wait()
    assert user.verdict()[0] == "Fits"
