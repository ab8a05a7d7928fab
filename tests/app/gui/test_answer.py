"""Does it fit, and why is it so big?"""

import pytest
from PySide6.QtWidgets import QApplication

import tensorplan as tp
from gpu_models import Net
from gui_user import RECORDS
from micro_models import small_cnn
from shared_data import SHARED
from tensorplan_app.gui import theme
from tensorplan_app.report.insights import insights
from tensorplan_resources import EXAMPLES


def test_the_top_of_the_window_answers_in_words(user, write):
    user.open(write(RECORDS))
    assert user.headline() == "records.csv needs 40 B, proven optimal"
    assert (user.needs(), user.caveat()) == ({"With our plan": 40}, "Type a budget to get a verdict.")


@pytest.mark.parametrize(
    ("budget", "verdict", "caveat"),
    [(39, "does not fit", "It needs 40 B, 1 B more than the budget."), (41, "fits", "1 B is left.")],
)
def test_a_budget_is_judged_and_drawn(start, write, budget, verdict, caveat):
    user = start(budget=budget)
    user.open(write(RECORDS))
    assert (user.headline(), user.caveat()) == (
        f"records.csv {verdict} in {budget} B",
        caveat,
    )
    assert (user.canvas.main.budget_line.isVisible(), user.canvas.main.budget_line.value()) == (True, budget)


def test_a_total_opens_into_parts_that_add_up_and_copy_exactly(start, tmp_path):
    user = start(device="intel-iris-xe")
    user.open(Net(tmp_path, x=[1, 1, 1, 3]).conv("x", "y", 4).write())
    bar = user.window.answer.bar
    user.click(bar)
    assert bar.parts.isVisible()
    lines = [action for action in bar.parts.actions() if action.text()]
    assert [line.text().strip() for line in lines[:3]] == [
        "As it is\t304",
        "Tensors\t256",
        "Dense weights on the device\t48",
    ]
    lines[1].trigger()
    bar.parts.hide()
    assert QApplication.clipboard().text() == "256"


def test_flash_has_a_bar_and_weights_that_would_not_fit_are_not_hidden(start, tmp_path):
    model = Net(tmp_path, x=[1, 1, 1, 64]).conv("x", "y", 64).write()
    user = start(budget=4096)
    user.open(model)
    assert user.headline().endswith("With its 16.0 KiB of weights it would not")
    assert user.window.answer.headline.palette().windowText().color() == theme.colour("caution")
    user.session.change(target="micro", budget=2**20, flash=4096)
    user.wait()
    flash = user.window.answer.bar.needs[-1]
    assert (flash.title, flash.limit, flash.total > 16384) == ("Flash", 4096, True)


def test_a_microcontroller_is_advised_int8_since_it_has_no_fp16(start):
    user = start(mcu="cortex-m4")
    user.open(EXAMPLES[0])
    said = [each.text for each in insights(user.session.stats, None)]
    assert "With int8 tensors the peak would be 240 KiB." in said


def test_a_newcomer_is_asked_once_where_the_model_will_run(start):
    first = start()
    first.open(EXAMPLES[0])
    assert first.window.answer.offers.question.text() == "Where will this model run?"
    first.take_offer("A microcontroller")
    assert list(first.needs()) == ["As it is", "With our plan"]
    second = start()
    second.open(EXAMPLES[1])
    assert (second.session.problem.target, second.window.answer.offers.question.isVisible()) == ("micro", False)


def test_the_verdict_is_about_the_plan_that_an_export_writes(start, tmp_path):
    model = small_cnn(tmp_path / "model.tflite")
    needed = tp.compare(tp.load(model, target="micro", overlap=True)).needed
    user = start(target="micro", overlap=True, budget=needed)
    user.open(model)
    assert " fits in" in user.headline()
    assert user.window.answer.headline.palette().windowText().color() == theme.colour("good")
    user.choose("offsets/skyline")
    assert user.headline().startswith("With offsets/skyline, model.tflite does not fit")
    user.command("Model with the Plan, for TFLite Micro", tmp_path / "out")
    written = tp.compare(tp.load(tmp_path / "out.tflite", target="micro"))
    assert written.needed_as_is == user.needs()["With our plan"] > needed
    user.take_offer("Back to the Best Plan")
    assert user.needs()["With our plan"] == needed


def test_the_peak_is_selected_with_its_tensors_and_findings(user):
    user.open(EXAMPLES[1])
    peak = user.space.peak
    assert list(user.rows(peak.view)) == ["up0 / concat", "up0 / resize", "down0 / skip"]
    assert user.marked(user.space.operators) == ["CONCATENATION"]
    for finding in (
        "2.50 MiB, at operator 17 (CONCATENATION)",
        "down0 / skip is held from operator 1 through 17",
        "fp16 tensors the peak would be 1.25 MiB",
    ):
        assert finding in user.read(peak.text)
    user.follow(peak.text, "down0 / skip")
    assert user.marked(peak.view) == ["down0 / skip"]


def test_padding_and_what_fp16_would_save_are_found_on_a_gpu(start, tmp_path):
    user = start(device="adreno-650")
    user.open(Net(tmp_path, x=[1, 32, 32, 5]).conv("x", "y", 4).write())
    assert "x wastes 12.0 KiB on padded channels" in user.read(user.space.peak.text)
    before = user.needs()["As it is"]
    user.take_offer("Use fp16")
    assert user.window.controls.boxes["precision"].currentText() == "fp16"
    assert user.needs()["As it is"] == before // 2


def test_a_model_that_stays_on_the_cpu_says_why(start, tmp_path):
    user = start(device="adreno-650")
    user.open(Net(tmp_path, x=[1, 4]).op("L2_NORMALIZATION", ["x"], "y").write())
    assert user.headline() == "model.tflite cannot run on GPU delegate"
    assert "L2_NORMALIZATION (#0): the delegate has no such operator" in user.read(user.space.notes)
    assert not user.space.notes.visibleRegion().isEmpty()
    assert user.caveat().startswith("Nothing would run on the GPU")
    user.click(user.window.controls.more_button)
    user.click(user.window.controls.switches["whole_graph"])
    user.wait()
    assert user.headline() == "As a what-if, model.tflite fits on Adreno 650"


@pytest.mark.shared
def test_mobilenet_is_compared_drawn_and_verified(user):
    user.open(SHARED / "corpus/tflite/mobilenet_v2_224_uint8.tflite")
    assert user.strategies()["offsets/skyline"][1:3] == ["1.44 MiB", "optimal"]
    assert user.verify() == "Fits, in a real run"
