"""Writing a rewritten graph: every index is renumbered, every change is kept, and what is unknown is refused."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from limits import BRIEF
from model_files import read_tflite
from tensorplan.formats.tflite import control_edges, unknown_fields
from tensorplan.formats.tflite.graph_writer import with_graph
from vision_models import VisionNet, bottleneck, in_stripes

QUICK = {"time_limit": BRIEF, "budget": 100_000}


def stage(net):
    x = net.value([1, 48, 24, 3], "x")
    net.value([5], "unused")
    return x, net.conv(
        net.windowed("DEPTHWISE_CONV_2D", net.conv(net.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 32)), 32, 1, 4
    )


def stored(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def test_blockwise_scales_are_kept_and_renumbered(tmp_path):
    net = VisionNet()
    x, features = stage(net)
    pooled = net.reduce("MEAN", features)
    details = schema.BlockwiseQuantizationT(net.constant("scales", np.full((8, 1), 0.5, np.float16)), -1, 32)
    weights = net.constant("w4", net.random.integers(0, 256, 128, np.uint8))
    tensor = net.graph.tensors[weights]
    tensor.shape, tensor.type = [8, 32], schema.TensorType.INT4
    tensor.quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=details
    )
    y = net.layer("FULLY_CONNECTED", [pooled, weights, -1], [1, 8], schema.FullyConnectedOptionsT())
    result = tp.fit(net.save(tmp_path / "model.tflite", [x], [y]), tmp_path / "out.tflite", **QUICK)
    assert (bool(result.steps), result.checked) == (True, "LiteRT")
    tensors = stored(result.output).subgraphs[0].tensors
    details = next(each for each in tensors if each.name == b"w4").quantization.details
    assert (tensors[details.scales].name, details.zeroPoints) == (b"scales", -1)


def with_state(path, entry):
    net = VisionNet()
    handle = net.tensor("state", [], "resource")
    net.operator("VAR_HANDLE", [], [handle], schema.VarHandleOptionsT("", "state"))
    x, features = stage(net)
    net.operator(
        "ASSIGN_VARIABLE", [handle, net.layer("FLOOR_MOD", [features, net.constant("m", np.float32([7]))])], []
    )
    y = net.layer("NEG", [net.layer("READ_VARIABLE", [handle], net.shape(features))])
    net.model.buffers.append(schema.BufferT(data=np.uint8(entry)))
    net.model.metadata = [schema.MetadataT(control_edges.ENTRY_NAME, len(net.model.buffers) - 1)]
    return net.save(path, [x], [y])


def test_control_edges_follow_their_operators(tmp_path):
    model = with_state(tmp_path / "model.tflite", [1, 1, 1, 2 * 6, 2 * 7])
    result = tp.fit(model, tmp_path / "out.tflite", **QUICK)
    graph = read_tflite(result.output)
    assert (len(graph.main.operators) > 9, result.checked) == (True, "LiteRT")
    kinds = {tuple(graph.main.operators[end.place].kind for end in edge) for edge in graph.control_edges}
    assert ("ASSIGN_VARIABLE", "READ_VARIABLE") in kinds
    assert all(earlier < later for earlier, later in graph.control_edges)


@pytest.mark.parametrize("entry", [[2, 1, 0], [1, 2, 0, 0], [1, 1, 1, 2, 100], [1, 1, 1, 2]])
def test_control_edges_that_cannot_be_read_forbid_rewriting(tmp_path, entry):
    result = tp.fit(with_state(tmp_path / "model.tflite", entry), **QUICK)
    assert (result.steps, control_edges.ENTRY_NAME in result.notices[0]) == ((), True)


def test_every_field_of_the_installed_schema_has_been_reviewed():
    reviewed = unknown_fields.REVIEWED_FIELDS
    assert {table: unknown_fields.field_count(table) for table in reviewed} == reviewed
    assert max(value for name, value in vars(schema.QuantizationDetails).items() if name[0] != "_") == 3


@pytest.mark.parametrize("table", ["Tensor", "Conv2DOptions"])
def test_a_field_of_a_newer_schema_forbids_writing(tmp_path, monkeypatch, table):
    count = unknown_fields.field_count(table)

    def start(builder):
        builder.StartObject(count + 1)
        builder.PrependInt32Slot(count, 3, 0)

    with monkeypatch.context() as newer:
        newer.setattr(schema, f"{table}Start", start)
        model = bottleneck(tmp_path / "model.tflite")
    result = tp.fit(model, **QUICK | {"budget": 1})
    assert (result.steps, f"a newer kind of {table}" in result.notices[0]) == ((), True)
    planned = tp.compare(tp.load(model, target="micro"), time_limit=0)
    with pytest.raises(tp.ExportError, match="would be lost"):
        tp.export(planned.plans, tmp_path / "out.tflite", problem=planned.problem)


def test_any_changed_option_is_written(tmp_path):
    path = bottleneck(tmp_path / "model.tflite")
    graph = read_tflite(path).with_origins()
    first, *others = graph.main.operators
    options = {**first.options, "stride_w": 2, "dilation_h_factor": 3, "fused_activation_function": "RELU6"}
    changed = graph.with_main(replace(graph.main, operators=(replace(first, options=options), *others)))
    path.write_bytes(with_graph(path.read_bytes(), changed))
    assert [each.options for each in read_tflite(path).main.operators] == [options, *(each.options for each in others)]


@pytest.mark.parametrize(("dtype", "versions"), [("float32", (1, 1, 1)), ("int8", (2, 2, 2)), ("int16", (4, 3, 3))])
def test_added_operators_have_the_version_for_their_type(tmp_path, dtype, versions):
    written, _ = in_stripes(bottleneck(tmp_path / "model.tflite", dtype), 4)
    found = {each.kind: each.version for each in read_tflite(written).main.operators}
    assert (found["SLICE"], found["CONCATENATION"], found["PAD"]) == versions


@pytest.mark.parametrize("batch_is_open", [False, True])
def test_a_slice_has_real_sizes_but_for_an_open_batch(tmp_path, batch_is_open):
    written, _ = in_stripes(bottleneck(tmp_path / "model.tflite", batch_is_open=batch_is_open), 4)
    main = read_tflite(written).main
    slices = [each for each in main.operators if each.kind == "SLICE"]
    assert slices
    for each in slices:
        batch, *rest = main.tensors[each.writes[0]].shape
        assert main.tensors[each.reads[2]].values().tolist() == [-1 if batch_is_open else batch, *rest]
