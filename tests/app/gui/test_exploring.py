"""Modules, the search box, and ranges of operators."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

import tensorplan as tp
from gui_user import LEFT, NO_KEYS, RECORDS, layers
from micro_models import branching, small_cnn
from tensorplan_app.pictures.colouring import MATCH_COLOUR
from tensorplan_app.report.model_graph import ModelGraph
from tensorplan_app.report.pool_stats import stats_by_pool
from tensorplan_app.report.search import Query, SearchIndex
from tensorplan_resources import EXAMPLES


@pytest.mark.parametrize(
    ("typed", "count", "first"),
    [
        ("softmax", 12, "layer 0 / attn / softmax"),
        ("Layer 1", 4, "layer 1 / attn / proj"),
        ("layer 1/attn", 3, "layer 1 / attn / proj"),
        ("softmax 11", 1, "layer 11 / attn / softmax"),
        ("conv_2d", 24, "layer 0 / attn / proj"),
        ("8x16", 36, "layer 0 / attn / proj"),
        ("[1, 8, 8, 4]", 14, "x"),
        ("8×1", 0, None),
        (">1KiB", 36, "layer 0 / attn / proj"),
        (">= 4 KiB relu", 12, "layer 0 / attn / relu"),
        ("<1k", 0, None),
        ("net/layer.3/attn/Relu", 1, "layer 3 / attn / relu"),
        ("(", 0, None),
    ],
)
def test_what_the_search_finds(tmp_path, typed, count, first):
    problem = tp.load(layers(tmp_path, 12))
    stats = stats_by_pool(problem)
    index = SearchIndex(stats, ModelGraph(problem, stats))
    matches = index.find(Query.of(typed))
    labels = [
        stats[hit.pool].label(hit.record) for hit in (index.hit(matches, place) for place in range(matches.total))
    ]
    assert (len(labels), next(iter(labels), None)) == (count, first)


def test_matches_light_up_everywhere_and_enter_steps_through_them(user, tmp_path):
    user.open(layers(tmp_path, 3))
    user.click(user.space.graph_button)
    user.press("Ctrl+F")
    user.type(user.window.focusWidget(), "softmax")
    user.press("Return")
    assert (user.window.search.count.text(), user.marked(user.space.tensors)) == (
        "2 of 3",
        ["layer 1 / attn / softmax"],
    )
    assert list(user.rows(user.space.tensors))[:4] == [*(f"layer {n} / attn / softmax" for n in range(3)), "x"]
    assert user.space.operators.rows.lit.sum() == len(user.space.graph.marks.lit) == 3
    corners = (user.canvas.main.box(record).adjusted(0.2, 0.2, 0, 0).topLeft().toTuple() for record in (11, 10))
    assert [user.colour_at(*corner) == MATCH_COLOUR for corner in corners] == [True, False]
    user.press("Shift+Return")
    assert user.window.search.count.text() == "1 of 3"
    user.type(user.window.search, "nothing like it")
    assert (user.window.search.count.text(), len(user.rows(user.space.tensors))) == ("No match", 14)
    user.press("Esc")
    assert (user.window.search.text(), user.canvas.hasFocus()) == ("", True)


def test_an_operator_that_was_fused_away_is_found_too(start, tmp_path):
    user = start(device="adreno-650")
    user.open(layers(tmp_path, 1))
    user.type(user.window.search, "attn / proj")
    assert user.read(user.space.details).startswith("Operator 0: CONV_2D")


def test_a_drag_selects_a_range_and_gives_its_totals(user, write):
    user.open(write(RECORDS))
    viewport, kinds = user.canvas.viewport(), QMouseEvent.Type
    for kind, task in (
        (kinds.MouseButtonPress, 2),
        (kinds.MouseMove, 2.5),
        (kinds.MouseMove, 3),
        (kinds.MouseButtonRelease, 3),
    ):
        user.qtbot.wait(20)
        point, held = user.point(task, 30), Qt.MouseButton.NoButton if kind == kinds.MouseButtonRelease else LEFT
        button = Qt.MouseButton.NoButton if kind == kinds.MouseMove else LEFT
        QApplication.sendEvent(viewport, QMouseEvent(kind, point, viewport.mapToGlobal(point), button, held, NO_KEYS))
    assert user.read(user.space.details).startswith(
        "From task 2 through 3 Peak 24 B, at task 2 Made here 16 B in 1 tensor Alive on entry 8 B in 1 tensor"
    )
    assert list(user.rows(user.space.peak.view)) == ["c", "b"]


def test_modules_sort_by_their_figures_and_select_their_operators(user):
    user.open(EXAMPLES[1])
    user.space.reveal("Modules")
    panel, whole = user.space.modules, user.space.modules.topLevelItem(0)
    assert [whole.child(place).text(0) for place in range(2)] == ["down0", "down1"]
    panel.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    assert [whole.child(0).text(place) for place in range(3)] == ["up0", "2.50 MiB", "2.00 MiB"]
    user.qtbot.mouseClick(panel.viewport(), LEFT, pos=panel.visualItemRect(panel.rows["down1",]).center())
    assert user.read(user.space.details).startswith("down1, from operator 3 through 5 Operators 3")
    user.click_at(7, 0.5, user.canvas.bands)
    assert (user.session.selection.now.span, panel.currentItem().text(0)) == ((6, 8), "down2")


def test_tensors_take_the_colour_of_their_modules_band(user):
    user.open(EXAMPLES[1])
    user.press("Esc")
    user.pick(user.space.timeline.schemes, "Colour by module")
    skip = user.canvas.main.box(user.session.stats.labels.index("down0 / skip"))
    in_band = [user.colour_at(task, 0.5, user.canvas.bands) for task in (-0.3, 2.7)]
    assert user.colour_at(skip.left() + 2, skip.top() + 0.05) == in_band[0] != in_band[1]


def test_details_has_the_quantisation(user, tmp_path):
    user.open(small_cnn(tmp_path / "model.tflite"))
    user.type(user.window.search, "conv_2d")
    assert "Quantisation scale " in user.read(user.space.details)


def test_ticks_ascend_through_a_called_subgraph(tmp_path):
    (stats,) = stats_by_pool(tp.load(branching(tmp_path / "model.tflite"))).values()
    ticks = list(map(stats.tick, stats.task_range))
    numbers = [int(tick.removeprefix("in ")) for tick in ticks]
    assert (numbers, any(tick.startswith("in ") for tick in ticks)) == (sorted(numbers), True)
