from PySide6.QtCore import QPointF

from gui_user import LEFT
from limits import BRIEF
from micro_models import with_float_ends
from tensorplan_app.gui.state.activities import Activity
from tensorplan_resources import EXAMPLES
from vision_models import bottleneck


def test_a_point_on_the_curve_is_previewed_and_saving_ends_on_its_verdict(start, tmp_path):
    user = start(device="adreno-650", budget=200_000, time_limit=BRIEF)
    user.open(bottleneck(tmp_path / "model.tflite"))
    fitting, panel, original = user.window.fitting, user.space.fit, user.headline()
    promised, counts = next(remedy.needed for remedy in user.session.remedies if remedy.name == "fit"), set()
    fitting.changed.connect(lambda: counts.add(len(fitting.fit.curve) if fitting.fit else 0))
    user.take_offer("Make It Fit")
    assert user.headline().startswith("Preview: the rewritten model.tflite fits")
    assert (user.needs()["Rewritten"], len(counts) > 2) == (promised, True)

    least = fitting.fit.curve[-1]
    point = panel.curve.getViewBox().mapViewToScene(QPointF(least.extra_work, least.needed / 1024))
    user.qtbot.mouseClick(panel.curve.viewport(), LEFT, pos=panel.curve.mapFromScene(point))
    user.wait()
    assert (fitting.picked, user.canvas.main.plan.total) == (least, least.comparison.runtime_total)
    assert user.marked(panel.table)[0].startswith(f"{least.steps[0].parts} stripes")
    assert least.steps[0].description in user.read(panel.changes)
    assert user.canvas.main.shade.stretches
    assert not user.window.menus.actions["Plan as CSV"].isEnabled()
    user.press("O")
    assert (user.headline(), user.canvas.main.shade.stretches) == (original, [])
    user.press("O")

    user.command("Save the Rewritten Model", tmp_path / "small.tflite")
    assert (user.headline().startswith("small.tflite fits"), user.needs()["As it is"]) == (True, least.needed)
    assert ("Its values are the original's" in user.window.banner.message.text(), panel.isVisible()) == (True, False)

    user.open(tmp_path / "model.tflite")
    user.session.change(target="litert", budget=None)
    user.wait()
    user.window.preferences.set(recent=[])
    user.open(tmp_path / "small.tflite")
    assert (user.window.controls.device.currentText(), user.needs()["As it is"]) == ("Adreno 650", least.needed)


def test_the_example_opens_over_its_budget_and_the_first_click_cures_it(user):
    user.window.files.open_example(EXAMPLES[0])
    user.wait()
    assert "does not fit on the Arduino" in user.headline()
    user.click(next(iter(user.window.answer.offers.buttons.values())))
    user.session.activities.stop(Activity.FITTING)
    user.wait()
    assert " fits on the Arduino" in user.headline()
    assert (
        user.window.controls.switches["overlap"].isChecked(),
        "overlap their inputs" in user.read(user.space.peak.text),
    ) == (True, True)
    user.take_offer("Discard")
    assert ("does not fit" in user.headline(), user.window.controls.switches["overlap"].isChecked()) == (True, False)
    user.open(EXAMPLES[1])
    assert user.window.answer.offers.question.text() == "Where will this model run?"


def test_the_search_can_be_stopped(user, tmp_path):
    user.open(bottleneck(tmp_path / "model.tflite"))
    user.window.show_fit()
    panel = user.space.fit
    user.click(panel.run_button)
    assert (user.read(panel.changes), panel.save_button.isEnabled()) == ("The search was stopped.", False)
    assert not user.session.activities.progress


def test_what_blocks_is_shown_and_integer_inputs_are_a_choice(start, tmp_path):
    user = start(mcu="cortex-m4", budget=20 << 10)
    user.open(with_float_ends(tmp_path / "model.tflite"))
    user.command("Make It Fit")
    panel = user.space.fit
    assert "The input takes 27.0 KiB" in user.read(panel.changes)
    panel.quantised_io.click()
    user.wait()
    assert (user.session.comparison.verdict, "zero point -3" in user.read(panel.changes)) == ("fits", True)
