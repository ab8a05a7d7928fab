"""Every command on every public model, at its stored shapes and at others. Tiny models can hide a crash."""

import pytest

import tensorplan as tp
from shared_data import SHARED

pytestmark = [pytest.mark.shared, pytest.mark.usefixtures("one_litert")]

MODELS = sorted([*SHARED.glob("corpus/tflite/*.tflite"), *SHARED.glob("corpus/onnx/*.onnx")])
OPEN_SHAPES = {
    "minilm_l6_no_weights": {"input_ids": [1, 16], "attention_mask": [1, 16], "token_type_ids": [1, 16]},
    "ppocr_cls": {"x": [1, 3, 48, 192]},
    "ppocr_v4_det": {"x": [1, 3, 64, 64]},
    "silero_vad": {"input": [1, 576], "state": [2, 1, 128]},
}
# These have their batch in constants, or operators that LiteRT lacks. For them a clear refusal is right.
FIXED = {
    *("attention_einsum_int16", "conformer", "densenet121_light", "dynamic_shapes", "flex_string"),
    *("keyword_scrambled", "micro_speech_preprocessor", "mnist_lstm_int8", "person_detect", "person_detect_vela"),
    *("posenet_mnv1_075_uint8", "resnet50_light", "toy_llm_kv_cache", "wakeword_okay_nabu", "mobilenet_v2_224_uint8"),
}
QUICK = ("--time-limit", "0", "--json")


def as_flags(shapes):
    return [f"--input={name}={'x'.join(map(str, shape)) or 'scalar'}" for name, shape in shapes.items()]


def with_batch_doubled(inputs):
    axes = {each.name: int(each.name == "state") for each in inputs}
    return {each.name: [size << (axis == axes[each.name]) for axis, size in enumerate(each.shape)] for each in inputs}


def outcomes(run, model, flags, folder):
    """Yields each command's name and result."""
    commands = {
        "compare": [],
        "plan": ["-o", folder / "plan.json"],
        "fit": ["-o", folder / f"fitted{model.suffix}", "--budget", "1GiB"],
        "diff": [model],
        "verify": ["--target", "xnnpack"],
        "check": [],
    }
    for command, arguments in commands.items():
        result = run(command, model, *arguments, *flags, *QUICK)
        assert not any(words in result.out + result.err for words in ("crashed", "Traceback", "as a bug")), command
        yield command, result


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.stem)
def test_every_command(run, model, tmp_path):
    shapes = OPEN_SHAPES.get(model.stem, {})
    inputs = tp.load(model, inputs=shapes).inputs
    stored = dict(outcomes(run, model, as_flags(shapes), tmp_path))
    resized = dict(outcomes(run, model, as_flags(with_batch_doubled(inputs)), tmp_path))
    assert [stored[command].status for command in ("compare", "plan")] == [0, 0]
    assert resized["compare"].status == (2 if model.stem in FIXED else 0), resized["compare"].err
    if model.stem not in FIXED and inputs[0].shape:
        needs = [each["compare"].json["needed"] for each in (stored, resized)]
        assert needs[0] < needs[1]
        along = [f"--along={each.name}:{int(each.name == 'state')}" for each in inputs if each.shape]
        budget = ("--budget", needs[1] - 1)
        sweep = run("sweep", model, *along, "--values", "1,2", *as_flags(shapes), *budget, *QUICK)
        assert sweep.json["largest"] == 1
