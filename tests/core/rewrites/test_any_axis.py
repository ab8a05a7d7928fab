"""Time, tokens, heads and channels are split as rows are, and the values stay."""

import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tensorplan as tp
from limits import BRIEF
from micro_models import needs_runtime, outputs
from model_files import read_tflite
from sequence_models import SequenceNet, random_graph, transformer
from shared_data import SHARED
from tensorplan.formats.tflite.graph_writer import with_graph
from tensorplan.rewrites.candidate import Candidate
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.footprint import Estimator
from tensorplan.rewrites.layers import GatheringLayer
from tensorplan.rewrites.layouts import cancel_layouts
from tensorplan.rewrites.pipeline import Stage
from tensorplan.rewrites.recognition import Recogniser
from tensorplan.rewrites.search import Combination
from tensorplan.rewrites.stages import striped
from vision_models import VisionNet, random_network, same_values

pytestmark = pytest.mark.usefixtures("one_litert")
QUICK = {"time_limit": 3 * BRIEF}


def split_at_random(path, seed):
    """Return the model with a random stage split along a random axis, and that stage."""
    choose, candidate = random.Random(seed).choice, Candidate(read_tflite(path).with_origins())
    candidate = cancel_layouts(candidate) if seed % 5 == 0 else candidate
    costs = RewriteCosts(candidate.graph.main)
    costs.most_joined, costs.early_joins = 5, choose([1, 3])
    costs.slices_by_runs = lambda *_arguments, **_options: seed % 3 == 0
    recogniser = Recogniser(costs)
    last = choose(
        [
            layer
            for layers in recogniser.layers[len(recogniser.layers) // 3 :]
            for layer in layers
            if not isinstance(layer, GatheringLayer)
        ]
    )
    layers = list(filter(None, islice(recogniser.followed_from(last), choose([3, 10, 100]))))
    stage = Stage(costs.subgraph, layers[::-1])
    rows = max(stage.height // choose([2, 3, 5, 8]), 1)
    split = striped(Estimator(costs), stage, rows, choose([1, 2]), may_share=choose([False, True]))
    if split is None or stage.gathers:
        return None, None
    return with_graph(path.read_bytes(), Combination(0, 0, (split,)).applied(candidate, costs).graph), stage


def default_outputs(model):
    interpreter = Interpreter(model_content=model)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        values = np.random.default_rng(0).uniform(-1, 1, port["shape"]) * (1 if port["dtype"] == np.float32 else 100)
        interpreter.set_tensor(port["index"], values.astype(port["dtype"]))
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]).astype(float) for port in interpreter.get_output_details()]


@pytest.mark.parametrize("make", [random_graph, random_network])
def test_random_graphs_along_random_axes_keep_their_values(tmp_path, make):
    split = Counter()
    for seed in range(120):
        path = make(tmp_path / "net.tflite", seed)
        written, stage = split_at_random(path, seed)
        if written:
            assert same_values(path.read_bytes(), written), seed
            split.update((layer.operator.kind, layer.axis) for layer in stage.layers)
        if written and seed % 4 == 0 and make is random_graph:
            for old, new in zip(default_outputs(path.read_bytes()), default_outputs(written), strict=True):
                assert np.allclose(old, new, atol=1e-4 * np.abs(old).max()), seed
    images = {("CONV_2D", axis) for axis in range(4)} | {("DEPTHWISE_CONV_2D", 3), ("MAX_POOL_2D", 2)}
    sequences = {("BATCH_MATMUL", axis) for axis in (1, 2, 3)} | {("FULLY_CONNECTED", 1), ("FULLY_CONNECTED", 2)}
    sequences |= {("CONV_2D", 2), ("SLICE", 1), ("STRIDED_SLICE", 1), ("PAD", 1), ("MEAN", 1), ("SOFTMAX", 1)}
    assert set(split) >= (sequences if make is random_graph else images)


@needs_runtime
def test_they_keep_them_in_tflite_micro_too(tmp_path):
    count = 0
    for seed in range(200, 260):
        path = random_graph(tmp_path / "net.tflite", seed)
        written, _ = split_at_random(path, seed)
        if written and not tp.load(path, target="micro").obstacles:
            assert outputs(written) == outputs(path.read_bytes()), seed
            count += 1
    assert count > 30


def fitted(path, **options):
    result = tp.fit(path, path.with_name("out.tflite"), **QUICK, **options)
    assert result.checked
    return result, " ".join(step.description for step in result.steps)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [("int8", {"mcu": "cortex-m4"}), ("float32", {"target": "litert"}), ("float32", {"target": "xnnpack"})],
)
def test_a_transformer_gains_and_the_steps_speak_of_its_layers(tmp_path, dtype, options):
    result, words = fitted(transformer(tmp_path / "net.tflite", dtype, layers=3, tokens=256, groups=2), **options)
    assert result.needed < 0.7 * result.before.needed
    assert "Run the attention" in words
    assert "of blocks 0 to 2 by " in words  # as its labels have it, since its tensors have no paths
    assert (result.measured_time is None) == ("mcu" in options)


def test_attention_with_a_cache_and_a_mask_that_no_input_reaches(tmp_path):
    net = SequenceNet()
    x, cache = net.value([1, 32, 16], "x"), [net.value([1, 4, 96, 4], name) for name in ("k_cache", "v_cache")]
    allowed = net.constant("allowed", np.tri(32, 128, 96, bool))
    mask = net.layer(
        "SELECT_V2", [allowed, *(net.constant("c", np.float32([value])) for value in (0, -1e9))], [32, 128]
    )
    result, _ = fitted(net.save(tmp_path / "net.tflite", [x, *cache], [net.attention(x, mask=mask, cache=cache)]))
    assert result.needed < 0.3 * result.before.needed
    assert (result.steps[0].kind, result.steps[0].operators) == ("constants", (0,))


def test_attention_inside_a_composite(tmp_path):
    net = SequenceNet()
    x = net.value([1, 128, 16], "x")
    y = net.layer("STABLEHLO_COMPOSITE", [net.heads(x, 4, 4) for _ in "qkv"])
    call = net.graph.operators[-1]
    call.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    call.builtinOptions2 = schema.StableHLOCompositeOptionsT(
        "attention", decompositionSubgraphIndex=1, compositeAttributes=[0, 0, 1]
    )
    net.subgraph("attention")
    net.graph.inputs = [net.value([1, 4, 128, 4]) for _ in "qkv"]
    net.graph.outputs = [net.attend(*net.graph.inputs)]
    net.graph = net.model.subgraphs[0]
    result, words = fitted(net.save(tmp_path / "net.tflite", [x], [y]))
    assert (result.needed < 0.2 * result.before.needed, "Open 1 composite" in words) == (True, True)


def test_a_language_models_logits_go_by_tokens_and_another_signature_stays(tmp_path):
    net = SequenceNet()
    table, ends = None, []
    for name, tokens in (("prefill", 64), ("decode", 1)):
        x = net.value([1, tokens, 16], name)
        logits = net.dense(x, 2000)
        weights = net.graph.tensors[net.graph.operators[-1].inputs[1]]
        weights.buffer = table = table or weights.buffer
        options = schema.ArgMaxOptionsT(schema.TensorType.INT32)
        y = net.layer("ARG_MAX", [logits, net.ints([2])], [1, tokens], options, dtype="int32")
        net.graph.inputs, net.graph.outputs = [x], [y]
        ends.append(schema.SignatureDefT([schema.TensorMapT("x", x)], [schema.TensorMapT("y", y)], name, len(ends)))
        if name == "prefill":
            net.subgraph("decode")
    net.model.signatureDefs, net.graph = ends, net.model.subgraphs[0]
    path = net.save(tmp_path / "net.tflite", net.graph.inputs, net.graph.outputs)
    result, words = fitted(path, subgraph="prefill")
    assert (result.needed < 0.1 * result.before.needed, "by tokens" in words) == (True, True)
    assert result.file_bytes < result.file_bytes_before + 16 * 2000 * 4 / 2
    for name, tokens in (("prefill", 64), ("decode", 1)):
        x = np.random.default_rng(1).random((1, tokens, 16), np.float32)
        old, new = (Interpreter(str(model)).get_signature_runner(name)(x=x)["y"] for model in (path, result.output))
        assert np.array_equal(old, new)


def test_time_is_split_once_the_layouts_around_each_convolution_are_gone(tmp_path):
    net = SequenceNet("int8")
    x = net.value([1, 1, 4000], "sound")
    y = net.conv1d(net.conv1d(net.conv1d(x, 16), 16, stride=4), 4, stride=4)
    result, words = fitted(net.save(tmp_path / "net.tflite", [x], [y]), board="nano-33-ble", budget=32 << 10)
    assert (result.verdict, result.steps[0].kind, "stripes of time" in words) == ("fits", "layouts", True)
    assert [operator.kind for operator in read_tflite(result.output).main.operators].count("TRANSPOSE") <= 1


def test_transposes_that_do_not_cancel_stay(tmp_path):
    net = SequenceNet()
    x = net.value([4, 4, 4])
    y = net.transpose(net.layer("RELU", [net.transpose(x, [1, 0, 2])]), [0, 2, 1])
    z = net.transpose(net.softmax(net.transpose(x, [0, 2, 1])), [0, 2, 1])
    assert not cancel_layouts(Candidate(read_tflite(net.save(tmp_path / "net.tflite", [x], [y, z])))).steps


def test_a_norm_over_the_image_is_gathered_and_says_that_it_rounds(tmp_path):
    net = SequenceNet()
    x = net.value([1, 50, 48, 1], "image")
    y = net.windowed("CONV_2D", net.norm(net.windowed("CONV_2D", x, depth=16), [1, 2]), depth=1)
    result, words = fitted(net.save(tmp_path / "net.tflite", [x], [y]))
    assert result.needed < 50 * 48 * 16 * 4 / 2
    assert (result.steps[0].kind, "rounds a little differently" in words) == ("recompute", True)


def test_so_is_one_over_time_that_has_the_channels_first(tmp_path):
    net = SequenceNet()
    x = net.value([1, 1, 2400, 1], "sound")
    moved = net.transpose(net.windowed("CONV_2D", x, depth=16), [0, 3, 1, 2])
    signal = net.view(moved, [1, 16, 2400])  # as litert-torch does, before the statistic
    centred = net.binary("SUB", signal, net.view(net.mean(moved, [2, 3]), [1, 16, 1]))
    y = net.windowed("CONV_2D", net.transpose(net.view(centred, [1, 16, 1, 2400]), [0, 2, 3, 1]), depth=1)
    result, _ = fitted(net.save(tmp_path / "net.tflite", [x], [y]))
    assert result.needed < 2400 * 16 * 4 / 2


def test_steps_number_the_layers_as_the_model_does(tmp_path):
    net = SequenceNet()
    y = x = net.value([1, 128, 16], "tokens")
    for layer in (4, 5):
        for module in ("self_attn", "cross_attn"):
            known, y = len(net.graph.tensors), net.attention(y)
            for index, tensor in enumerate(net.graph.tensors[known:], known):
                tensor.name = f"decoder/layers.{layer}/{module}/Op_{index}"
    assert "of layers 4 and 5 by " in fitted(net.save(tmp_path / "net.tflite", [x], [y]))[1]


def test_a_resize_with_aligned_corners_and_its_arg_max(tmp_path):
    net = SequenceNet("int8")
    x, resize = net.value([1, 9, 9, 21]), schema.ResizeBilinearOptionsT(alignCorners=True)
    large = net.moved("RESIZE_BILINEAR", x, [[65, 65]], [1, 65, 65, 21], resize)
    y = net.layer(
        "ARG_MAX", [large, net.ints([3])], [1, 65, 65], schema.ArgMaxOptionsT(schema.TensorType.INT32), dtype="int32"
    )
    path = net.save(tmp_path / "net.tflite", [x], [y])
    result, _ = fitted(path)
    assert result.needed < 0.5 * result.before.needed
    assert same_values(path.read_bytes(), result.output.read_bytes())


def test_hybrid_layers_are_split_only_where_they_are_computed_in_floats(tmp_path):
    net = VisionNet()
    x = y = net.value([1, 128, 128, 3], "image")
    for depth in (32, 3):
        quantisation = schema.QuantizationParametersT(scale=[0.01], zeroPoint=[0])
        weights = net.random.integers(-127, 128, (depth, 3, 3, net.shape(y)[3]), np.int8)
        operands = [y, net.constant("w", weights, quantization=quantisation), net.constant("b", np.zeros(depth, "f"))]
        y = net.layer("CONV_2D", operands, [1, 128, 128, depth], schema.Conv2DOptionsT(strideH=1, strideW=1))
    path = net.save(tmp_path / "net.tflite", [x], [y])
    on_gpu, _ = fitted(path, device="adreno-650")
    assert on_gpu.needed < 0.5 * on_gpu.before.needed
    assert any("as a GPU computes them" in notice for notice in on_gpu.notices)
    assert tp.fit(path, **QUICK).needed > 128 * 128 * 32 * 4


def test_an_operator_that_cannot_be_split_is_named_with_the_reason(tmp_path):
    net = VisionNet()
    x = net.value([1, 16, 16, 8])
    y = net.reduce("REDUCE_MAX", net.resize(x, "RESIZE_BILINEAR", 3))
    (blocker,) = tp.fit(net.save(tmp_path / "net.tflite", [x], [y]), budget=1000, **QUICK).blockers
    assert (blocker.operators, blocker.nbytes) == ((0,), (16 * 16 + 48 * 48) * 8 * 4)
    assert "A resize by a power of two could be" in blocker.reason


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "options", "reached"),
    [
        ("attention_int8", {"board": "nano-33-ble", "budget": 128 << 10}, 123_408),
        ("conv1d_reshaped", {"board": "nano-33-ble", "budget": 128 << 10}, 88_336),
        ("dynamic_range", {"device": "adreno-650", "precision": "fp16", "budget": 8 << 20}, 8_100_000),
        ("instance_norm", {"device": "adreno-650", "budget": 12 << 20}, 12 << 20),
    ],
)
def test_the_public_cases(name, options, reached):
    result = tp.fit(SHARED / f"cases/split/{name}.tflite", **options, **QUICK)
    assert (result.verdict, result.needed <= reached) == ("fits", True)


def test_a_hybrid_transposed_convolution_is_left_whole_on_a_processor(tmp_path):
    net = VisionNet()
    x, quantisation = net.value([1, 8, 8, 2]), schema.QuantizationParametersT(scale=[0.1], zeroPoint=[0])
    y = net.upsample(x, 2)
    net.graph.operators[0].inputs[1] = net.constant("w", np.ones((2, 2, 2, 2), np.int8), quantization=quantisation)
    assert Recogniser(RewriteCosts(read_tflite(net.save(tmp_path / "net.tflite", [x], [y])).main)).layers == [[]]


def test_an_open_batch_that_a_split_fixes_is_told(tmp_path):
    net = SequenceNet()
    x = net.value([1, 64, 8], "x")
    y = net.mlp(x, 256)
    for tensor in (tensor for tensor in net.graph.tensors if not tensor.buffer):
        tensor.shapeSignature = [-1, *tensor.shape[1:]]
    result, _ = fitted(net.save(tmp_path / "net.tflite", [x], [y]))
    assert any(notice.endswith("can no longer be resized.") for notice in result.notices)
    assert Interpreter(str(result.output)).get_input_details()[0]["shape_signature"].tolist() == [1, 64, 8]
