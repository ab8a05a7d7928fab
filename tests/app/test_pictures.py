import pytest

import tensorplan as tp
from gpu_models import Net
from tensorplan_app.pictures.colouring import kind_of
from tensorplan_app.pictures.geometry import Rectangles, Unit
from tensorplan_app.pictures.need_bars import limit_words, track_of
from tensorplan_app.pictures.reference_lines import reference_lines
from tensorplan_app.report import differences
from tensorplan_app.report.labels import from_last_number, shortened
from tensorplan_app.report.verdict_words import Bar


@pytest.mark.parametrize(
    ("input_offset", "input_ends", "output_starts"),
    [(4, 1, 1), (7, 1, 1), (8, 1.5, 0.5), (3, 1.5, 0.5)],
    ids=["at the distance", "one byte shared", "apart", "too close"],
)
def test_only_a_permitted_overlap_is_drawn_as_a_handover(input_offset, input_ends, output_starts):
    records = tp.Records([8, 8], [0, 1], [1, 2], overlaps=[(1, 0, 4)])
    shapes = Rectangles.of(tp.OffsetPlan(records, [input_offset, 0]), Unit("B", 1))
    assert (shapes.right[0], shapes.left[1]) == (input_ends, output_starts)


@pytest.mark.parametrize(("room", "below"), [(None, []), (-1, []), (99, [99]), (100, [100]), (101, [100])])
def test_the_lower_of_two_lines_has_its_label_below(room, below):
    assert [level.nbytes for level in reference_lines(100, 100, room) if level.label_below] == below


def test_with_overlap_no_line_stands_above_a_budget_that_is_met():
    assert [line.nbytes for line in reference_lines(peak=100, total=60, room=80)] == [60, 80]


def test_labels_keep_what_tells_tensors_apart():
    forms = [
        shortened("layer 2 / attention / self / softmax", lambda text, room=room: len(text) <= room)
        for room in (30, 22, 7, 6)
    ]
    assert forms == ["layer 2 / … / self / softmax", "layer 2 / … / softmax", "softmax", None]
    assert [from_last_number(each) for each in ("conv_14/Conv2D", "input")] == ["14/Conv2D", "input"]


@pytest.mark.parametrize(
    ("operator", "kind"),
    [
        ("PAD #3 + CONV_2D #4", "Convolution"),
        ("RESHAPE #1 + ADD #2", "Elementwise, other"),
        ("stripe (call 2)/SLICE", "Copy"),
        ("aten::addmm.out", "Dense"),
    ],
)
def test_fused_operators_are_coloured_by_the_one_that_computes(operator, kind):
    assert kind_of(operator)[0] == kind


@pytest.mark.parametrize(("limit", "is_cut", "words"), [(400, False, "25% of 400 B"), (10**6, True, "<1% of 977 KiB")])
def test_a_bar_is_to_scale_or_else_marked_as_cut(limit, is_cut, words):
    bar = Bar("Need", {"Tensors": 100}, limit, is_judged=True)
    track = track_of(bar, [bar])
    assert (track.is_cut, track.nbytes == limit, limit_words(bar)) == (is_cut, not is_cut, words)


def test_two_versions_are_drawn_with_their_matched_operators_at_one_place(tmp_path):
    old = (
        Net(tmp_path, x=[1, 2, 2, 1]).conv("x", "wide", 64).conv("wide", "y", 1).write().rename(tmp_path / "old.tflite")
    )
    new = (
        Net(tmp_path, x=[1, 2, 2, 1])
        .op("ABS", ["x"], "a")
        .op("NEG", ["a"], "b")
        .conv("b", "wide", 64)
        .conv("wide", "y", 1)
    )
    curves = differences.aligned(tp.diff(old, new.write()))
    assert [(curve.tasks[curve.live.argmax()], curve.places[curve.live.argmax()]) for curve in curves] == [
        (0, 2),
        (2, 2),
    ]
