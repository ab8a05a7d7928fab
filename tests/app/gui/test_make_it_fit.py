from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QFileDialog

import tensorplan as tp
from gui_user import LEFT
from micro_models import with_float_ends
from tensorplan_app.gui.fit_dialog import FitDialog
from vision_models import bottleneck


def test_a_point_on_the_curve_is_picked_explained_and_saved(start, tmp_path, monkeypatch):
    user = start(device="adreno-650", budget=200_000, time_limit=0.3)
    user.open(bottleneck(tmp_path / "model.tflite"))
    user.command("Make It Fit")
    dialog = user.window.findChild(FitDialog)
    assert dialog.picked is dialog.fit.chosen
    assert dialog.picked.comparison.fits

    least, unit = dialog.fit.curve[-1], 1024
    user.qtbot.wait(10)
    point = dialog.curve.mapFromScene(
        dialog.curve.getViewBox().mapViewToScene(QPointF(least.extra_work, least.needed / unit))
    )
    user.qtbot.mouseClick(dialog.curve.viewport(), LEFT, pos=point)
    assert dialog.picked is least
    assert f"{least.needed:,} bytes" in dialog.headline.text()
    assert least.steps[0].description in user.read(dialog.changes)
    before, after = (plot.plan.total for plot in dialog.timelines.plots)
    assert after == least.comparison.runtime_total < before / 2

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "small.tflite"), ""))
    user.click(dialog.save_button)
    user.wait()
    assert (
        tp.compare(tp.load(tmp_path / "small.tflite", device="adreno-650"), strategies=["runtime"]).needed
        == least.needed
    )


def test_the_search_can_be_stopped(user, tmp_path):
    user.open(bottleneck(tmp_path / "model.tflite"))
    user.window.show_fit()
    dialog = user.window.findChild(FitDialog)
    user.click(dialog.run_button)
    assert (dialog.headline.text(), dialog.save_button.isEnabled()) == ("Stopped.", False)
    assert not user.session.activities.progress


def test_integer_inputs_are_a_choice_where_the_input_is_the_floor(start, tmp_path):
    user = start(mcu="cortex-m4", budget=20 << 10)
    user.open(with_float_ends(tmp_path / "model.tflite"))
    user.command("Make It Fit")
    dialog = user.window.findChild(FitDialog)
    assert "The input takes 27.0 KiB" in user.read(dialog.changes)
    dialog.quantised_io.click()
    user.wait()
    assert (dialog.fit.verdict, "zero point -3" in user.read(dialog.changes)) == ("fits", True)
