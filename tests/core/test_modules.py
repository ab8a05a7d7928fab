"""A model's own modules, and the labels of its tensors."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tensorplan as tp
from gpu_models import Net
from limits import BRIEF
from micro_models import branching
from shared_data import SHARED
from tensorplan.engine.made_for import made_for
from tensorplan.graph.labels import Labels, part_name, with_labels_noted
from tensorplan.graph.repeats import blocks_of
from tensorplan.rewrites.builder import new_storage
from tensorplan_resources import EXAMPLES
from vision_models import bottleneck

TORCH = "__main__.Net/models.net.Encoder_m/models.net.EncoderLayer_{0}/"
SPELLINGS = {
    "litert-torch": (
        TORCH + "torch.nn.LayerNorm_norm;;" + TORCH + "models.net.Attention_attn/torch.nn.modules.linear.Linear_proj;1",
        TORCH + "models.net.Attention_attn;",
        TORCH + "models.net.Attention_attn;1",
        TORCH[:-1] + ";2",
    ),
    "tensorflow": (
        "StatefulPartitionedCall/model/layer.{0}/attn/proj/BiasAdd;model/layer.9/attn/proj/Conv2D",
        "model/layer.{0}/attn/Relu",
        "model/layer.{0}/attn/Tanh",
        "model/layer.{0}/add",
    ),
    "jax": (
        "jit(f)/jit(main)/Net/layers/{0}/attn/proj/convolution",
        "jit(f)/jit(main)/Net/layers/{0}/attn/relu",
        "jit(f)/jit(main)/Net/layers/{0}/attn/tanh1",
        "jit(f)/jit(main)/Net/layers/{0}/add",
    ),
}


def layered(folder, names, count=3):
    net, last = Net(folder, x=[1, 8, 8, 4]), "x"
    for layer in range(count):
        wide, bent, squashed, last_of_layer = (name.format(layer) for name in names)
        net.conv(last, wide, 4).op("RELU", [wide], bent).op("TANH", [bent], squashed)
        net.op("ADD", [last, squashed], last := last_of_layer)
    return net.op("ABS", [last], "y").write()


def labels_of(problem):
    return [label for labels in problem.labels.values() for label in labels]


@pytest.mark.parametrize("converter", SPELLINGS)
def test_each_converters_names_give_the_same_modules_and_labels(tmp_path, converter):
    problem = tp.load(layered(tmp_path, SPELLINGS[converter]))
    assert labels_of(problem)[5:9] == [
        "layer 1 / attn / proj",
        "layer 1 / attn / relu",
        "layer 1 / attn / tanh",
        "layer 1 / add",
    ]
    assert [(module.path, module.operators) for module in problem.modules.walk()][:4] == [
        ((), 13),
        (("layer 0",), 4),
        (("layer 0", "attn"), 3),
        (("layer 0", "attn", "proj"), 1),
    ]


def test_a_model_without_names_gets_its_repeated_blocks(tmp_path):
    problem = tp.load(layered(tmp_path, ("a{}", "b{}", "c{}", "d{}")))
    assert [(module.name, module.tasks[0]) for module in problem.modules.children] == [
        (f"block {n}", 4 * n) for n in range(3)
    ]
    assert labels_of(problem)[5] == "block 1 / conv_2d"


def test_blocks_start_where_the_fewest_tensors_pass():
    kinds, crossing = [*"xy", *"abcd" * 4], np.array([1, 1, *[2, 2, 1, 2] * 4, 1])
    assert blocks_of(kinds, crossing) == [range(4), range(4, 8), range(8, 12), range(12, 16)]
    assert blocks_of(["a"] * 20, np.ones(21, int)) == []


def test_the_tree_has_the_peak_and_the_weights():
    comparison = tp.compare(tp.load(EXAMPLES[1]), strategies=["offsets/naive"])
    whole = comparison.problem.modules
    by_name = {module.name: module for module in whole.children}
    assert (whole.peak_bytes, whole.bytes_at_peak) == (comparison.peak.nbytes,) * 2
    assert whole.weight_bytes == next(part.nbytes for part in comparison.problem.beside if part.weights)
    assert (by_name["down0"].bytes_at_peak, by_name["up0"].bytes_at_peak) == (2**19, 2**21)
    assert by_name["down0"].weight_bytes == 4 * (8 * 9 * 3 + 8 + 8 * 9 * 8 + 8)
    assert (comparison.peak.tensors[0].label, comparison.peak.tensors[0].shape) == ("up0 / concat", (1, 128, 128, 20))


def onnx_layers(folder, name_of):
    nodes, weights, last = [], [], "x"
    for layer in range(2):
        weights.append(numpy_helper.from_array(np.ones((4, 4), np.float32), f"layers.{layer}.dense.weight"))
        for kind, others in (("MatMul", [weights[-1].name]), ("Relu", []), ("Relu", [])):
            nodes.append(helper.make_node(kind, [last, *others], [last := f"val_{len(nodes)}"], name_of(layer, kind)))
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 4]) for name in ("x", last))
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], [y], weights)), folder / "m.onnx")
    return tp.load(folder / "m.onnx")


def test_an_onnx_model_has_the_modules_of_its_nodes_or_else_of_its_weights(tmp_path):
    named = onnx_layers(tmp_path, lambda layer, kind: f"/encoder/layer.{layer}/{kind}")
    assert labels_of(named)[1:4] == ["layer 0 / matmul", "layer 0 / relu", "layer 0 / relu #2"]
    assert onnx_layers(tmp_path, lambda *_: "").outline.module_of((0, 0))[:1] == ("layer 0",)


def test_a_note_gives_an_onnx_models_parts_their_labels(tmp_path):
    graph = with_labels_noted(onnx_layers(tmp_path, lambda layer, kind: f"/layer.{layer}/{kind}")._model.graph)
    index = graph.main.operators[2].writes[0]
    tensors = list(graph.main.tensors)
    tensors[index] = replace(tensors[index], name=part_name(tensors[index].name, "0:2"))
    assert (
        Labels(graph.with_main(replace(graph.main, tensors=tuple(tensors)))).tensors[0, index]
        == "layer 0 / relu #2 [0:2]"
    )
    first_version = b'{"format": "tensorplan-labels", "schema": 1, "labels": {"val_2": "a / b"}}'
    for note, label in ((first_version, "a / b"), (b'{"schema": 1, "labels": 3}', "layer 0 / relu #2")):
        assert Labels(replace(graph, metadata=(("tensorplan-labels", new_storage(note)),))).tensors[0, index] == label


@pytest.mark.parametrize("options", [{}, {"mcu": "cortex-m4"}, {"target": "litert"}, {"device": "adreno-650"}], ids=str)
def test_no_two_records_have_one_label(tmp_path, options):
    for path in (branching(tmp_path / "calls.tflite"), EXAMPLES[0]):
        labels = labels_of(tp.load(path, **options))
        assert len(set(labels)) == len(labels)


def test_labels_and_the_target_outlast_a_rewrite(tmp_path):
    options = {"device": "adreno-650", "precision": "fp16"}
    model = bottleneck(tmp_path / "model.tflite")
    fit = tp.fit(model, tmp_path / "small.tflite", budget=100_000, time_limit=BRIEF, **options)
    before, written = tp.load(model).outline, tp.load(tmp_path / "small.tflite")
    assert any(step.parts > 1 for step in fit.steps)
    assert written.made_for == {"target": "gpu", **options}
    assert tp.compare(written, strategies=["runtime"]).needed == fit.needed
    assert tp.load(tmp_path / "small.tflite", target="arena").target == "arena"
    known = {
        before.label(tensor.id) for operator in before.operators(0) for tensor in operator.inputs + operator.outputs
    }
    assert {label.partition(" [")[0] for label in labels_of(tp.load(written.source, target="arena"))} <= known


def test_a_planned_file_opens_for_its_runtime_and_its_core(tmp_path):
    planned = tp.compare(tp.load(EXAMPLES[0], mcu="cortex-m55"))
    tp.export(planned.plans, tmp_path / "planned.tflite", problem=planned.problem)
    opened = tp.compare(tp.load(tmp_path / "planned.tflite"))
    assert (opened.problem.target, opened.problem.choices["mcu"], opened.needed) == (
        "micro",
        "cortex-m55",
        planned.needed,
    )


@pytest.mark.parametrize(
    ("changes", "target"),
    [
        ({}, "xnnpack"),
        ({"schema": 2}, None),
        ({"target": "later"}, None),
        ({"target": []}, None),
        ({"storage": 3}, None),
    ],
)
def test_the_first_version_of_the_note_is_read_and_any_other_is_passed_over(changes, target):
    note = {
        "format": "tensorplan-fit",
        "schema": 1,
        "target": "xnnpack",
        "precision": None,
        "storage": None,
        "device": None,
    }
    entry = "tensorplan-fit", new_storage(json.dumps(note | changes).encode())
    found = made_for(replace(tp.load(EXAMPLES[0])._model.graph, metadata=(entry,)))
    assert (found and found.target) == target


def test_two_versions_are_aligned_around_a_new_layer(tmp_path):
    def chain(name, kinds):
        net, last = Net(tmp_path, x=[1, 4]), "x"
        for kind in kinds:
            net.op(kind, [last], last := kind.lower())
        return net.write().rename(tmp_path / name)

    difference = tp.diff(
        chain("a.tflite", ["RELU", "TANH", "ABS"]), chain("b.tflite", ["RELU", "NEG", "EXP", "TANH", "ABS"])
    )
    assert difference.matched_tasks == ((0, 0), (1, 3), (2, 4))


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("tflite/mobilenet_v2_224_uint8.tflite", "expanded_conv_6 / depthwise"),
        ("tflite/conformer.tflite", "self_attn / softmax"),
        ("tflite/mlperf_resnet_int8.tflite", "block 1 / conv2d_5"),
        ("onnx/densenet121_light.onnx", "conv4_1 / x2 / conv"),
    ],
)
def test_public_models_get_short_labels(name, label):
    labels = labels_of(tp.load(SHARED / "corpus" / name))
    assert (label in labels, len(set(labels)), max(map(len, labels)) <= 64) == (True, len(labels), True)


def test_sentences_call_a_tensor_with_a_converters_long_name_by_its_label(tmp_path):
    long = "net/encoder/wide/Relu;" + ";".join(f"net/encoder/fused_{number}/Conv2D" for number in range(30))
    path = Net(tmp_path, x=[1, 5000, 2, 4]).conv("x", long, 16).conv(long, "y", 4).write()
    small = replace(tp.find_device("adreno-650"), max_alloc_bytes=400_000)
    problem = tp.load(path, device="adreno-650")
    refused = tp.compare(problem, device=small)
    for sentences in (problem.warnings, refused.problems, tp.verify(refused, device=small).problems):
        assert ("'wide'" in " ".join(sentences), long in " ".join(sentences)) == (True, False)
