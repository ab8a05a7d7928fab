"""The model's graph, beside the timeline."""

from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt

import tensorplan as tp
from gpu_models import Net
from gui_user import LEFT, layers
from micro_models import branching
from sequence_models import random_graph, transformer
from tensorplan_app.pictures.graph_layout import GraphLayout
from tensorplan_app.report.folding import Folded, nesting
from tensorplan_app.report.model_graph import ModelGraph
from tensorplan_app.report.pool_stats import stats_by_pool
from tensorplan_resources import EXAMPLES


@pytest.fixture
def skip(tmp_path):
    net = (
        Net(tmp_path, x=[1, 8, 8, 4]).conv("x", "wide", 41).conv("wide", "narrow", 4).op("ADD", ["x", "narrow"], "sum")
    )
    return net.op("L2_NORMALIZATION", ["sum"], "y").write()


def show_graph(user, path):
    user.open(path)
    user.click(user.space.graph_button)
    user.wait()
    return user.space.graph


def place_of(view, operator):
    folded = view.scene.folded
    return view.transform.map(view.scene.rectangle(folded.box_of[folded.graph.node_of[0, operator]]).center())


def folded_boxes(view):
    return [(box.title, len(box.folded)) for box in view.scene.folded.boxes if box.folded]


def test_the_graph_and_the_timeline_share_the_selection(user, skip):
    view = show_graph(user, skip)
    user.qtbot.mouseClick(view, LEFT, pos=place_of(view, 1).toPoint())
    details, pool = user.read(user.space.details), user.session.stats.pool
    assert user.session.selection.now.task == 1
    for fact in (
        "Operator 1: CONV_2D",
        "Input wide 1×8×8×41, float32, 10.2 KiB",
        "Weights",
        "Output narrow",
        "stride_w 1",
    ):
        assert fact in details
    names = {info.id: name for info, name in zip(pool.tensors, pool.records.names, strict=True)}
    assert {names[tensor] for tensor in view.marks.alive} == {"x", "wide", "narrow"}
    user.qtbot.mouseClick(view, LEFT, pos=((place_of(view, 0) + place_of(view, 1)) / 2).toPoint())
    assert user.read(user.space.details).startswith("wide")
    user.click_at(2, 1, user.canvas.live)
    assert [view.scene.folded.boxes[box].detail for box in view.marks.boxes] == ["2 ADD"]
    user.qtbot.keyClick(view, Qt.Key.Key_Up)
    assert user.session.selection.now.task == 1


def test_an_edge_has_the_bytes_that_details_has_and_the_cpu_has_its_reason(start, skip):
    user = start(device="adreno-650")
    view = show_graph(user, skip)
    widths = {link.nbytes: width for link, width in zip(view.scene.folded.links, view.scene.layout.widths, strict=True)}
    assert widths[8 * 8 * 44 * 4] >= 4 * widths[1024]
    edge = (place_of(view, 0) + place_of(view, 1)) / 2
    user.qtbot.mouseClick(view, LEFT, pos=edge.toPoint())
    assert (view.tooltip_at(edge), "Size 11.0 KiB" in user.read(user.space.details)) == (
        "wide: 1×8×8×41, 11.0 KiB",
        True,
    )
    assert view.tooltip_at(place_of(view, 3)).startswith("L2_NORMALIZATION stays on the CPU: the delegate has no")


@pytest.mark.parametrize("is_unfolded", [False, True])
def test_data_flows_down_and_nothing_lies_behind_a_box(tmp_path, is_unfolded):
    paths = [
        *EXAMPLES[:2],
        transformer(tmp_path / "t.tflite"),
        branching(tmp_path / "calls.tflite"),
        *(random_graph(tmp_path / f"{n}.tflite", n) for n in range(5)),
    ]
    for problem in map(tp.load, paths):
        graph = ModelGraph(problem, stats_by_pool(problem))
        opened = {path for node in graph.nodes for path in nesting(node.path)} if is_unfolded else ()
        layout = GraphLayout(Folded(graph, opened))
        boxes = layout.rectangles

        def boxes_met(left, top, right, bottom, boxes=boxes):
            return ((boxes[:, 0] < right) & (left < boxes[:, 2]) & (boxes[:, 1] < bottom) & (top < boxes[:, 3])).sum()

        assert {boxes_met(*box) for box in boxes} == {1}
        for route in map(np.array, layout.routes):
            assert (np.diff(route[:, 1]) >= 0).all()
            assert not any(
                boxes_met(*route[at : at + 2].min(0), *route[at : at + 2].max(0)) for at in range(len(route) - 1)
            )
        for path, edges in layout.frames:
            assert boxes_met(*edges) == sum(box.around[: len(path)] == path for box in layout.folded.boxes)


def test_a_called_subgraph_hangs_under_its_caller(tmp_path):
    problem = tp.load(branching(tmp_path / "calls.tflite"))
    graph = ModelGraph(problem, stats_by_pool(problem))
    ends = [[graph.nodes[node].operator for node in edge[:2]] for edge in graph.edges]
    entered = {target[0] for source, target in ends if source and target and source[0] == 0 != target[0]}
    assert entered == set(problem.outline.subgraphs) - {0} != set()


def test_equal_layers_show_once_and_open_for_the_selection_or_a_double_click(user, tmp_path):
    view = show_graph(user, layers(tmp_path, 14))
    assert folded_boxes(view) == [("layer 1–13", 13)]
    user.session.selection.change(task=4 * 6 + 1)
    user.wait()
    assert folded_boxes(view) == [("layer 0–5", 6), ("layer 7–13", 7)]
    assert view.rect().contains(place_of(view, 25).toPoint())
    user.click(user.space.graph_pane.buttons["Fold All"])
    user.wait()
    user.qtbot.mouseClick(view, LEFT, pos=place_of(view, 0).toPoint())
    assert (folded_boxes(view), user.session.selection.now.span) == ([("layer 0–13", 14)], (0, 55))
    user.qtbot.mouseDClick(view, LEFT, pos=place_of(view, 0).toPoint())
    user.wait()
    assert folded_boxes(view) == [("attn", 1), ("layer 1–13", 13)]
    user.qtbot.mouseDClick(view, LEFT, pos=place_of(view, 3).toPoint())
    user.wait()
    assert folded_boxes(view) == [("layer 0–13", 14)]


def test_keys_go_to_the_pane_with_the_focus_and_a_zoom_ends_with_its_file(user):
    view, plot = show_graph(user, EXAMPLES[0]), user.canvas.main.vb
    whole, scale = plot.viewRect(), view.scale
    view.setFocus()
    user.press("W")
    assert (view.scale > scale, plot.viewRect()) == (True, whole)
    user.qtbot.mouseClick(
        user.space.graph_pane.minimap, LEFT, pos=QPoint(5, user.space.graph_pane.minimap.height() - 2)
    )
    assert view.area.bottom() == pytest.approx(view.scene.bounds.bottom())
    user.click(user.space.graph_pane.buttons["Fit to View"])
    assert QRectF(view.rect()).contains(view.transform.mapRect(view.scene.bounds))
    user.open(EXAMPLES[1])
    assert view.scale == scale


def test_the_layout_stays_put_when_the_device_changes(start):
    user = start(device="adreno-650", time_limit=0.1)
    view = show_graph(user, EXAMPLES[0])
    view.zoom(2)
    view.move_to(QPointF(0, 900))
    before = place_of(view, 9)
    user.pick(user.window.controls.device, "Apple M4 Pro")
    assert (place_of(view, 9), view.scene.folded.graph.problem.device.name) == (before, "Apple M4 Pro")


def test_a_stopped_layout_says_so_and_a_click_starts_it_again(user, skip):
    user.open(skip)
    user.click(user.space.graph_button)
    user.click(user.window.status.stop_button)
    assert user.space.graph.message.startswith("Stopped")
    user.click(user.space.graph)
    user.wait()
    assert len(user.space.graph.scene.folded.boxes) == 6


def test_the_graph_is_exported_as_it_is_folded(user, tmp_path):
    show_graph(user, layers(tmp_path, 14))
    user.command("Graph as PNG or SVG", tmp_path / "graph.svg")
    words = set(ElementTree.parse(tmp_path / "graph.svg").getroot().itertext())
    assert {"layer 1–13  ×13", "2 SOFTMAX", "1×8×8×4", "1.00 KiB"} <= words
