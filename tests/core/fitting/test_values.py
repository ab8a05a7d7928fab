"""The check of values is itself put to the proof: errors are planted in rewrites, and each must be caught."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from micro_models import needs_runtime
from tensorplan._support.progress import Monitor
from tensorplan.fitting import values
from tensorplan.formats.tflite.graph_writer import with_graph
from tensorplan.formats.tflite.reader import read_tflite
from tensorplan.graph.model import Model
from tensorplan.rewrites.builder import SubgraphBuilder
from tensorplan.runtimes.protocol import Cause, Failure
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.micro.backend import MicroBackend
from vision_models import VisionNet, striped_candidate

pytestmark = pytest.mark.usefixtures("one_litert")


def network(path, dtype="float32", before=(), after=(), width=8):
    net = VisionNet(dtype)
    x = y = net.value([1, 24, width, 3], "x")
    for kind in before:
        y = net.layer(kind, [y])
    y = net.conv(y, 8)
    net.graph.operators[-1].builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.RELU
    y = net.conv(net.windowed("DEPTHWISE_CONV_2D", y), 4, 1)
    for step in after:
        y = step(net, y)
    return net.save(path / "model.tflite", [x], [y])


def _pooled(net, y):
    return net.reduce("REDUCE_MAX", y)


def _with_a_huge_value(net, y):
    mask = np.zeros(4, "f")
    mask[0] = -1e9
    return net.add(y, net.constant("mask", mask))


KINDS = {
    "float": {},
    "int8": {"dtype": "int8"},
    "int16": {"dtype": "int16"},
    "logarithm": {"before": ["LOG"]},
    "root": {"before": ["SQRT", "RSQRT"]},
    "logarithm of a logarithm": {"before": ["LOG", "LOG"]},
    "hidden by a pool": {"dtype": "int8", "after": [_pooled]},
    "masked": {"after": [_with_a_huge_value]},
    "before a custom operator": {"after": [lambda net, y: net.layer("Decode", [y], [4])]},
}


def _with_constant(main, kind, is_chosen, change):
    builder, operators = SubgraphBuilder(main.tensors), list(main.operators)
    place = next(
        place
        for place, operator in enumerate(operators)
        if operator.kind == kind and is_chosen(main.tensors[operator.reads[1]].values())
    )
    source, constant, *others = operators[place].inputs
    wrong = builder.constant(change(main.tensors[constant].values()))
    operators[place] = replace(operators[place], inputs=(source, wrong, *others))
    return replace(main, tensors=tuple(builder.tensors), operators=tuple(operators))


def a_row_off(main):
    return _with_constant(main, "SLICE", lambda begin: begin[1] > 0, lambda begin: begin - [0, 1, 0, 0])


def a_wrong_padding(main):
    return _with_constant(main, "PAD", lambda amounts: amounts[1, 1] > 0, lambda amounts: amounts[:, ::-1])


def a_dropped_option(main):
    operators = list(main.operators)
    place = max(at for at, each in enumerate(operators) if each.options.get("fused_activation_function") == "RELU")
    options = {name: value for name, value in operators[place].options.items() if name != "fused_activation_function"}
    operators[place] = replace(operators[place], options=options)
    return replace(main, operators=tuple(operators))


def check(path, plant=lambda main: main, own_kernels=None):
    content = path.read_bytes()
    candidate, _ = striped_candidate(path, 6)
    written = with_graph(content, candidate.graph.with_main(plant(candidate.graph.main)))
    models = (Model(path, each, read_tflite(each)) for each in (content, written))
    return values.check_values(*models, candidate, own_kernels, Monitor())


@pytest.mark.parametrize("kind", KINDS)
def test_a_right_rewrite_passes_and_each_planted_error_is_caught(tmp_path, kind):
    path = network(tmp_path, **KINDS[kind])
    assert check(path).runtimes == "LiteRT"
    for plant in (a_row_off, a_wrong_padding, a_dropped_option):
        with pytest.raises(tp.InvalidPlanError, match="has other values"):
            check(path, plant)


@needs_runtime
def test_tflite_micro_alone_catches_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(Litert, "run", lambda *_: Failure(Cause.UNREADABLE, "it is too old"))
    path = network(tmp_path, before=["LOG"])
    kernels = MicroBackend().own_kernels([read_tflite(path.read_bytes())])
    assert check(path, own_kernels=kernels).runtimes == "TFLite Micro"
    with pytest.raises(tp.InvalidPlanError, match="failed in TFLite Micro"):
        check(path, a_row_off, kernels)


def test_a_large_image_is_run_with_fewer_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "_MOST_ELEMENTS", 1000)
    path = network(tmp_path, width=260)
    assert "only 36 columns" in check(path).remarks[-1]
    with pytest.raises(tp.InvalidPlanError, match="has other values"):
        check(path, a_row_off)


@pytest.mark.parametrize(
    ("before", "cause"), [(["EXP", "NEG", "LOG"], "is not finite"), (["EXP", "SIGN"], "hardly changes")]
)
def test_values_that_show_nothing_are_not_called_checked(tmp_path, before, cause):
    runtimes, (remark,) = check(network(tmp_path, before=before))
    assert (runtimes, cause in remark) == (None, True)


def with_outputs_changed(monkeypatch, path, kernels, change):
    """Change what these kernels give for every model that has stripes."""
    real = Litert.run

    def run(runtime, request, *others):
        result = real(runtime, request, *others)
        is_striped = any(each.kind == "SLICE" for each in read_tflite(request.model).main.operators)
        return change(result) if is_striped and request.options["kernels"] == kernels else result

    monkeypatch.setattr(Litert, "run", run)
    return check(path)


def shifted(steps):
    def shift(result):
        outputs = [
            [np.clip(each.astype(int) + steps, -128, 127).astype(np.int8) for each in run] for run in result.outputs
        ]
        return result._replace(outputs=outputs)

    return shift


@pytest.mark.parametrize("kernels", [Litert.XNNPACK, Litert.BUILT_IN, Litert.REFERENCE])
@pytest.mark.parametrize("change", [shifted(20), lambda _: Failure(Cause.REFUSED, "no")], ids=["values", "loading"])
def test_a_failure_on_any_kernels_is_not_forgiven(tmp_path, monkeypatch, kernels, change):
    with pytest.raises(tp.InvalidPlanError, match="was not written"):
        with_outputs_changed(monkeypatch, network(tmp_path, "int8"), kernels, change)


def test_only_fast_kernels_may_round_otherwise(tmp_path, monkeypatch):
    path = network(tmp_path, "int8")
    assert with_outputs_changed(monkeypatch, path, Litert.XNNPACK, shifted(1)).runtimes == "LiteRT"
    with pytest.raises(tp.InvalidPlanError, match="reference kernels"):
        with_outputs_changed(monkeypatch, path, Litert.REFERENCE, shifted(1))
