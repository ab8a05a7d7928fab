"""What if the settings, the file or the records were different?"""

from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog

import tensorplan as tp
from gui_user import RECORDS
from micro_models import small_cnn
from tensorplan_app.gui.board_dialog import BoardDialog
from tensorplan_app.gui.diff_dialog import DiffDialog
from tensorplan_app.gui.shapes_dialog import ShapesDialog
from tensorplan_app.gui.sweep_dialog import SweepDialog
from tensorplan_resources import EXAMPLES


def total(user):
    return user.session.comparison.total


def test_device_precision_and_storage_plan_again_and_show_the_change(user):
    controls = user.window.controls
    user.open(EXAMPLES[1])
    assert not controls.boxes["precision"].isVisible()
    user.session.selection.change(tensor=2)
    user.pick(controls.device, "Adreno 650")
    assert (controls.boxes["target"].currentText(), user.headline()) == (
        "GPU delegate",
        "unet_like.tflite fits on Adreno 650",
    )
    before = user.needs()["As it is"]
    user.pick(controls.boxes["precision"], "fp16")
    assert (total(user), user.change()) == (1_310_720, f"was {tp.format_bytes(before)}")
    user.pick(controls.boxes["storage"], "texture-3d")
    assert user.space.timeline.pools.tabText(0) == "texture-3d"
    user.pick(controls.boxes["target"], "Arena")
    assert (total(user), user.window.banner.isVisible()) == (2_621_440, False)


def test_the_selection_outlasts_a_change(user, write):
    user.open(write(RECORDS))
    user.choose("offsets/naive")
    user.click_at(1, 36)
    user.type(user.window.controls.fields["alignment"], "64")
    assert (total(user), user.change()) == (72, "was 56 B")
    assert (user.marked(user.space.strategies.view), user.marked(user.space.tensors)) == (["naive"], ["b"])


def test_a_typed_budget_and_a_mistyped_one(user, write):
    user.open(write(RECORDS))
    field = user.window.controls.fields["budget"]
    user.type(field, "1k")
    assert user.headline() == "records.csv fits in 1 KiB"
    user.type(field, "lots")
    assert ("'lots' is not a size" in user.window.banner.message.text(), field.text()) == (True, "1 KiB")


def test_a_live_device_and_a_profile_file_can_be_chosen(user, monkeypatch, tmp_path):
    user.open(EXAMPLES[1])
    box, live = user.window.controls.device, tp.find_device()
    box.setFocus(Qt.FocusReason.TabFocusReason)
    user.wait()
    user.pick(box, f"{live.name} (this machine)")
    assert user.session.problem.device == live
    path = tp.save_profile(tp.Device(name="Tiny", global_bytes=1000, max_alloc_bytes=1000), tmp_path / "tiny.json")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    user.pick(box, "Profile or clinfo file…")
    assert (box.currentText(), user.headline()) == ("Tiny", "unet_like.tflite does not fit on Tiny")


def test_a_file_changed_on_disk_is_reloaded_in_place(user, write):
    user.open(write(RECORDS))
    write(RECORDS.replace("32", "64"))
    user.qtbot.waitUntil(user.window.banner.isVisible)
    user.click(user.window.banner.button)
    user.wait()
    assert (total(user), user.change()) == (72, "was 40 B")


@pytest.fixture
def editor(user, write):
    user.open(write(RECORDS))
    user.press("Ctrl+4")
    user.qtbot.waitUntil(lambda: user.window.edits.rowCount() == 3)
    return user.space.records.view


def edit(user, view, row, column, text):
    view.setCurrentIndex(view.model().index(row, column))
    view.edit(view.currentIndex())
    field = user.window.focusWidget()
    field.selectAll()
    user.qtbot.keyClicks(field, text)
    user.qtbot.keyClick(field, Qt.Key.Key_Return)
    user.qtbot.waitUntil(lambda: view.currentIndex().data() == text)
    user.wait()


def test_an_edit_is_planned_undone_and_redone(user, editor):
    edit(user, editor, 0, 3, "100")
    assert (total(user), user.window.isWindowModified()) == (108, True)
    user.command("Undo")
    assert (total(user), user.window.isWindowModified()) == (40, False)
    user.command("Redo")
    user.type(user.window.controls.fields["budget"], "108")
    assert (user.headline(), user.window.isWindowModified()) == ("records.csv fits in 108 bytes", True)


@pytest.mark.parametrize(("column", "text"), [(0, "add_skip"), (1, "0")])
def test_typing_in_a_cell_is_not_taken_for_shortcuts(user, editor, column, text):
    editor.setCurrentIndex(editor.model().index(1, column))
    for key in text:
        user.qtbot.keyClick(user.window.focusWidget(), key)
    user.press("Return")
    user.qtbot.waitUntil(lambda: editor.model().index(1, column).data() == text)


def test_backspace_clears_a_cell_and_deletes_only_a_selected_row(user, editor):
    editor.setCurrentIndex(editor.model().index(1, 0))
    for key in ("Backspace", "x", "Return"):
        user.press(key)
    user.qtbot.waitUntil(lambda: list(user.rows(editor)) == ["<b>a</b>", "x", "c"])
    editor.selectRow(1)
    user.press("Backspace")
    assert list(user.rows(editor)) == ["<b>a</b>", "c"]


def test_a_wrong_edit_is_named_by_its_line_and_kept_for_correction(user, editor):
    edit(user, editor, 1, 2, "0")
    assert user.window.banner.message.text().startswith("records.csv: line 3: the lifetime runs backwards")
    assert (editor.model().headerData(1, Qt.Orientation.Vertical), total(user)) == (3, 40)
    edit(user, editor, 1, 1, "0")
    assert not user.window.banner.isVisible()


def test_rows_are_added_pasted_and_deleted(user, editor):
    editor.setCurrentIndex(editor.model().index(2, 0))
    user.click(user.space.records.add_button)
    QApplication.clipboard().setText("d\t0\t3\t1\r\ne\t0\t3\t2\r\n")
    user.command("Paste Records")
    assert (list(user.rows(editor)), total(user)) == (["<b>a</b>", "b", "c", "d", "e"], 43)
    editor.selectRow(0)
    user.click(user.space.records.delete_button)
    user.wait()
    assert total(user) == 27


def test_the_last_record_can_be_deleted_and_another_added(user, editor):
    editor.selectAll()
    user.click(user.space.records.delete_button)
    user.click(user.space.records.add_button)
    user.wait()
    assert (list(user.rows(editor)), total(user)) == (["tensor"], 1)


def test_a_what_if_is_not_written_into_the_records(user, editor):
    user.type(user.window.controls.fields["alignment"], "64")
    edit(user, editor, 0, 0, "renamed")
    user.session.change(alignment=None)
    user.wait()
    assert total(user) == 40


def test_the_editor_follows_a_file_that_was_read_again(user, editor, write):
    write("id,first,last,x,y,precision\nother,0,0,4,4,fp16\n")
    user.type(user.window.controls.fields["budget"], "1000")
    edit(user, editor, 0, 0, "renamed")
    assert total(user) == 128


def test_records_that_a_table_cannot_hold_are_not_editable(user, tmp_path):
    tp.export(tp.plan(tp.Records([8, 8], [0, 1], [1, 2], overlaps=[(1, 0, 0)]), "offsets/search"), tmp_path / "a.json")
    user.open(tmp_path / "a.json")
    assert not user.window.edits.is_editable


def test_a_change_while_a_file_loads_applies_to_that_file(user, write):
    user.open(write(RECORDS))
    user.window.files.open(write(RECORDS, "second.csv"))
    user.session.change(budget=50)
    user.wait()
    assert user.headline() == "second.csv fits in 50 B"


def test_remembered_settings_that_no_longer_work_are_dropped(start, write):
    path, profile = write(RECORDS), write((EXAMPLES[0].parents[1] / "devices/generic.json").read_text(), "mine.json")
    start(device=str(profile)).open(path)
    profile.unlink()
    user = start()
    user.open(path)
    assert (total(user), user.session.problem.warnings[0][:25]) == (40, "The settings of last time")


def test_edits_are_saved_beside_the_input_and_never_over_it(user, editor, tmp_path):
    edit(user, editor, 0, 0, "=SUM(A1)")
    user.command("Save Records", tmp_path / "records.csv")
    assert "this is the input file" in user.window.banner.message.text()
    user.command("Save Records", tmp_path / "mine")
    assert (tmp_path / "mine.csv").read_text().splitlines()[:2] == ["id,first,last,size", "'=SUM(A1),0,1,32"]
    edit(user, editor, 0, 3, "5")
    user.command("Save Records")
    assert tp.load(tmp_path / "mine.csv").pools[0].records.sizes[0] == 5
    assert ((tmp_path / "records.csv").read_text(), user.window.isWindowModified()) == (RECORDS, False)


@pytest.mark.parametrize(
    "leave",
    [lambda user: user.window.close(), lambda user: user.open(EXAMPLES[2]), lambda user: user.command("Reload")],
)
def test_unsaved_edits_are_not_lost_without_asking(user, editor, leave):
    edit(user, editor, 0, 3, "100")
    asked = user.will_answer("Cancel")
    leave(user)
    assert (len(asked), user.window.isVisible(), total(user)) == (1, True, 108)
    user.will_answer("Discard")
    leave(user)
    assert not user.window.isVisible() or total(user) != 108


def test_records_pasted_from_a_spreadsheet_open_as_unsaved(user):
    QApplication.clipboard().setText("Name\tStart\tEnd\tSize\r\nx\t0\t1\t8\r\ny\t1\t1\t4\r\n")
    user.press("Ctrl+V")
    user.wait()
    assert (user.headline(), user.window.isWindowModified()) == ("Untitled records needs 12 B, proven optimal", True)


@pytest.fixture
def open_model(tmp_path):
    x, mask, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 4]) for name in ("x", "mask", "y")
    )
    graph = helper.make_graph([helper.make_node("Mul", ["x", "mask"], ["y"])], "g", [x, mask], [y])
    onnx.save(helper.make_model(graph), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def give_batch(user, size):
    form = next(each for each in user.window.findChildren(ShapesDialog) if each.isVisible())
    user.type(form.fields["x"][0], size)


def test_an_open_dimension_is_asked_for_and_can_be_changed(user, open_model):
    user.open(open_model)
    form = user.window.findChild(ShapesDialog)
    assert [(field.text(), field.isEnabled()) for field in form.fields["mask"]] == [("", True), ("4", False)]
    give_batch(user, "2")
    assert total(user) == 96
    user.command("Input Shapes")
    give_batch(user, "5")
    assert (total(user), user.change()) == (240, "was 96 B")


@pytest.fixture
def in_threes(tmp_path):
    """It runs only where its length is a multiple of three."""
    x, y = (helper.make_tensor_value_info(*each) for each in (("x", 1, ["length", "width"]), ("y", 1, None)))
    shape = helper.make_tensor("shape", onnx.TensorProto.INT64, [2], [3, -1])
    graph = helper.make_graph([helper.make_node("Reshape", ["x", "shape"], ["y"])], "g", [x], [y], [shape])
    onnx.save(helper.make_model(graph), tmp_path / "threes.onnx")
    return tmp_path / "threes.onnx"


def test_a_wrong_first_shape_can_be_corrected(user, in_threes):
    user.open(in_threes)
    form = user.window.findChild(ShapesDialog)
    user.type(form.fields["x"][1], "1")
    give_batch(user, "4")
    assert (form.isVisible(), "threes.onnx" in form.error.text()) == (True, True)
    give_batch(user, "6")
    assert user.session.problem.inputs[0].shape == (6, 1)


def test_a_sweep_tells_of_failed_values_keeps_its_label_and_applies_its_best(start, in_threes, tmp_path):
    user = start(budget=10**6, inputs={"x": (3, 1)})
    user.open(in_threes)
    user.command("Sweep a Dimension", tmp_path / "sweep.svg")
    dialog = user.window.findChild(SweepDialog)
    user.type(dialog.values, "1:10")
    assert dialog.message.text().startswith("The model is valid at only 3 of the 10 values tried.")
    user.qtbot.keyClick(dialog.dimension, Qt.Key.Key_Down)
    user.click(dialog.export_button)
    user.wait()
    words = set(ElementTree.parse(tmp_path / "sweep.svg").getroot().itertext())
    assert (dialog.dimension.currentText(), words & {"length", "width"}) == ("width", {"length"})
    user.click(dialog.use_button)
    user.wait()
    assert user.session.problem.inputs[0].shape == (9, 1)


def test_a_second_version_is_drawn_beside_the_first(user, write, monkeypatch):
    user.open(write(RECORDS))
    second = write(RECORDS.replace("b,1,2,8", "b,1,2,108"), "second.csv")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(second), ""))
    user.command("Compare with Another Version")
    dialog = user.window.findChild(DiffDialog)
    assert [curve.yData.max() for curve in dialog.plot.listDataItems()] == [40, 140]
    assert list(user.rows(dialog.tensors)) == ["b"]
    user.click(dialog.swap_button)
    user.wait()
    assert [curve.yData.max() for curve in dialog.plot.listDataItems()] == [140, 40]


def test_a_board_brings_its_core_and_its_budget_and_outlasts_a_record_file(start, tmp_path, write):
    user = start(target="micro")
    user.open(small_cnn(tmp_path / "model.tflite"))
    boxes = user.window.controls.boxes
    assert not boxes["kernels"].isVisible()
    user.click(user.window.controls.buttons["board"])
    dialog = user.window.findChild(BoardDialog)
    user.qtbot.keyClicks(dialog.search, "pico m0")
    assert user.rows(dialog.table) == {"Raspberry Pi Pico": ["cortex-m0", "256 KiB", "2.00 MiB"]}
    user.qtbot.keyClick(dialog.search, Qt.Key.Key_Return)
    user.wait()
    user.open(write(RECORDS))
    assert not user.session.problem.warnings
    user.open(small_cnn(tmp_path / "model.tflite").rename(tmp_path / "other.tflite"))
    assert user.headline() == "other.tflite fits on the Raspberry Pi Pico"
    assert (boxes["mcu"].currentText(), boxes["kernels"].currentText()) == ("cortex-m0", "Optimised")
    user.pick(boxes["mcu"], "cortex-m55")
    user.wait()
    assert (user.window.controls.buttons["board"].text(), "needs an arena" in user.headline()) == ("Board…", True)
    user.click(user.window.controls.more_button)
    user.click(user.window.controls.switches["as_is"])
    user.wait()
    assert "as it is" in user.headline()


def test_a_sweep_marks_the_largest_value_that_fits(start, open_model, tmp_path):
    user = start(budget=1000, inputs={"x": (1, 4)})
    user.open(open_model)
    user.command("Sweep a Dimension", tmp_path / "sweep.svg")
    dialog = user.window.findChild(SweepDialog)
    assert (dialog.dimension.currentText(), dialog.values.text()) == ("batch", "1:32:1")
    user.click(dialog.run_button)
    user.wait()
    assert dialog.message.text() == "The largest value that fits is 20."
    assert [item.value() for item in dialog.plot.getPlotItem().items if getattr(item, "angle", 0) == 90] == [20]
    user.click(dialog.export_button)
    user.wait()
    assert "Best plan" in (tmp_path / "sweep.svg").read_text()


def test_overlap_is_advised_switched_on_and_exported(start, tmp_path):
    user = start(target="micro")
    user.open(EXAMPLES[0])
    before = total(user)
    user.take_offer("Use Overlap")
    assert user.window.controls.switches["overlap"].isChecked()
    assert (total(user) < before, "reference kernels" in user.caveat()) == (True, True)
    user.command("Model with the Plan, for TFLite Micro", tmp_path / "planned")
    user.command("C Header, for TFLite Micro", tmp_path / "plan")
    assert tp.load(tmp_path / "planned.tflite", target="micro").given["arena"].total == total(user)
    assert str(total(user)) in (tmp_path / "plan.h").read_text()


def test_only_the_targets_that_take_the_file_are_listed_each_with_its_own_options(user, open_model):
    controls = user.window.controls

    def listed():
        return {controls.boxes["target"].itemData(place) for place in range(controls.boxes["target"].count())}

    user.open(EXAMPLES[1])
    assert listed() == {name for name, target in tp.TARGETS.items() if ".tflite" in target.formats} != set(tp.TARGETS)
    user.pick(controls.boxes["target"], tp.TARGETS["xnnpack"].title)
    user.click(controls.more_button)
    user.type(controls.fields["xnnpack threads"], "3")
    assert (user.session.settings.runtime_options, controls.fields["litert threads"].isVisible()) == (
        {"threads": "3"},
        False,
    )
    user.open(open_model)
    give_batch(user, "2")
    assert "onnxruntime" in listed()


def test_a_sample_input_settles_the_shapes(user, open_model, monkeypatch, tmp_path):
    user.open(open_model)
    np.savez(tmp_path / "real.npz", x=np.ones((5, 4), np.float32), mask=np.ones((5, 4), np.float32))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "real.npz"), ""))
    user.click(user.window.findChild(ShapesDialog).sample_button)
    user.wait()
    assert (total(user), user.window.controls.buttons["sample"].text()) == (240, "Sample: real.npz")


def test_after_stop_nothing_claims_to_be_running(user, write):
    user.session.opened.connect(
        lambda _: QTimer.singleShot(0, user.window.status.stop_button.click), Qt.ConnectionType.SingleShotConnection
    )
    user.open(write(RECORDS))
    assert (user.headline(), user.space.timeline.caption.text()) == ("records.csv was not planned.", "Stopped.")
    user.take_offer("Plan Again")
    user.session.change(budget=5)
    user.click(user.window.status.stop_button)
    assert (total(user), user.window.controls.fields["budget"].text()) == (40, "")
