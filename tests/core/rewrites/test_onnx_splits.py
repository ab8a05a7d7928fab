"""Every split of an ONNX model computes the original's values, also at the sizes that it leaves open."""

import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tensorplan as tp
from limits import BRIEF
from onnx_models import OnnxNet, denoiser, encoder, outputs_of, parse, save
from tensorplan._support.progress import Monitor
from tensorplan.formats.onnx.format import OnnxFormat
from tensorplan.rewrites.candidate import Candidate
from tensorplan.rewrites.costs import OnnxCosts
from tensorplan.rewrites.footprint import Estimator
from tensorplan.rewrites.pipeline import Stage
from tensorplan.rewrites.recognition import Recogniser
from tensorplan.rewrites.search import Combination
from tensorplan.rewrites.stages import striped


def all_splits(path, parts=3, **options):
    """Yield the file of each longest stage that ends at the last operator."""
    model = tp.load(path, **options)._model
    candidate = Candidate(OnnxFormat().for_rewriting(model, Monitor()))
    costs = OnnxCosts(candidate.graph.main)
    recogniser = Recogniser(costs)
    for last in recogniser.layers[-1]:
        stage = Stage(costs.subgraph, list(filter(None, recogniser.followed_from(last)))[::-1], carries_rows=False)
        if stage.has_steady_rates and (
            split := striped(Estimator(costs), stage, max(stage.height // parts, 1), 1, may_share=False)
        ):
            graph = Combination(0, 0, (split,)).applied(candidate, costs).graph
            yield last.axis, len(stage.layers), OnnxFormat().with_graph(model, graph)


def assert_same(path, written, *shapes):
    for shape in shapes:
        feeds = {"x": np.random.default_rng(1).normal(size=shape).astype(np.float32)}
        (old,), (new,) = outputs_of(path, feeds), outputs_of(written, feeds)
        np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-4)


def declared(written):
    return [
        size.dim_param or size.dim_value
        for size in onnx.load_from_string(written).graph.input[0].type.tensor_type.shape.dim
    ]


IMAGE_LAYERS = {
    "same": lambda net, x: net("Conv", x, net.random(4, 4, 3, 3), net.random(4), pads=[1] * 4),
    "valid": lambda net, x: net("Conv", x, net.random(4, 4, 3, 2)),
    "strided": lambda net, x: net("Conv", x, net.random(4, 4, 3, 3), pads=[1, 0, 2, 1], strides=[2, 2]),
    "dilated": lambda net, x: net("Conv", x, net.random(4, 1, 3, 3), pads=[2] * 4, dilations=[2, 2], group=4),
    "lower": lambda net, x: net("Conv", x, net.random(4, 4, 4, 4), auto_pad="SAME_LOWER", strides=[2, 1]),
    "max": lambda net, x: net("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1),
    "average": lambda net, x: net("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4),
    "transposed": lambda net, x: net("ConvTranspose", x, net.random(4, 4, 4, 3), strides=[2, 2], pads=[1, 0, 1, 1]),
    "linear": lambda net, x: net("Resize", x, "", net.constant([1, 1, 2, 2], "float32"), mode="linear"),
    "cubic": lambda net, x: net("Resize", x, "", net.constant([1, 1, 2, 1], "float32"), mode="cubic"),
    "mirror": lambda net, x: net("Pad", x, net.constant([0, 0, 2, 1, 0, 0, 1, 2]), mode="reflect"),
    "zeros": lambda net, x: net("Pad", x, net.constant([0, 0, 3, 0, 0, 0, 0, 2])),
    "residual": lambda net, x: net("Add", x, net("Conv", x, net.random(4, 4, 5, 5), pads=[2] * 4)),
    "shuffle": lambda net, x: net("DepthToSpace", net("Conv", x, net.random(16, 4, 1, 1)), blocksize=2),
    "scaled": lambda net, x: net("PRelu", x, net.random(4, 1, 1)),
}


@settings(max_examples=25)
@given(st.lists(st.sampled_from(sorted(IMAGE_LAYERS)), min_size=1, max_size=4), st.integers(40, 51), st.integers(2, 9))
def test_overlapping_stripes_give_the_same_image(tmp_path_factory, layers, height, parts):
    net, x = OnnxNet(["n", 4, height, 44]), "x"
    for layer in layers:
        x = IMAGE_LAYERS[layer](net, x)
    path = save(tmp_path_factory.mktemp("net"), net.model(x))
    splits = list(all_splits(path, parts, dim={"n": 1}))
    assume((3, len(net.nodes)) in [split[:2] for split in splits])
    for _, _, written in splits:
        assert declared(written)[0] == "n"
        assert_same(path, written, (1, 4, height, 44), (2, 4, height, 44))


TOKEN_LAYERS = {
    "norm": lambda net: net("LayerNormalization", "x", net.random(6), net.random(6)),
    "mean": lambda net: net("Sub", "x", net("ReduceMean", "x", net.constant([-1]))),
    "gemm": lambda net: net("Gemm", net("Flatten", "x", axis=2), net.random(5, 6), net.random(5), transB=1),
    "einsum": lambda net: net("Einsum", "x", net.random(6, 6), equation="btc,cd->btd"),
    "gather": lambda net: net("Gather", "x", net.constant([[0, 2], [1, 1]]), axis=2),
    "slice": lambda net: net("Slice", "x", *map(net.constant, ([-1], [-99], [2], [-1]))),
    "expand": lambda net: net("Expand", net("Unsqueeze", "x", net.constant([2])), net.constant([1, 1, 3, 1])),
    "table": lambda net: net("Add", "x", net.random(12, 6)),
    "attention": lambda net: net(
        "Attention", "x", *[net("Neg", "x")] * 2, net.random(12, 12), q_num_heads=2, kv_num_heads=2
    ),
}


@pytest.mark.parametrize("name", TOKEN_LAYERS)
def test_each_rule_gives_the_same_values(tmp_path, name):
    net = OnnxNet([2, 12, 6], opset=23)
    path = save(tmp_path, net.model(TOKEN_LAYERS[name](net)))
    splits = list(all_splits(path))
    assert (0 if name == "gemm" else 1) in [axis for axis, _, _ in splits]
    for _, _, written in splits:
        assert_same(path, written, (2, 12, 6))


def test_a_causal_attention_is_split_by_heads_and_not_by_rows(tmp_path):
    net = OnnxNet([1, 4, 12, 6], opset=23)
    path = save(tmp_path, net.model(net("Attention", "x", "x", "x", is_causal=1)))
    ((axis, _, written),) = all_splits(path)
    assert axis == 1
    assert_same(path, written, (1, 4, 12, 6))


@pytest.mark.parametrize("opset", [11, 17])
def test_chunks_of_a_sequence_leave_its_length_open(tmp_path, opset):
    path = save(tmp_path, encoder(opset=opset))
    written = next(content for axis, _, content in all_splits(path, 4, dim={"batch": 1, "tokens": 24}) if axis == 1)
    assert declared(written) == ["batch", "tokens", 16]
    assert_same(path, written, (1, 24, 16), (3, 37, 16), (2, 1, 16))


def test_a_batch_that_is_merged_with_the_tokens_is_fixed(tmp_path):
    net = OnnxNet(["batch", "tokens", 6])
    path = save(tmp_path, net.model(net("Relu", net("Reshape", net("Neg", "x"), net.constant([-1, 6])))))
    written = next(content for axis, _, content in all_splits(path, dim={"batch": 1, "tokens": 12}) if axis == 0)
    assert declared(written) == [1, "tokens", 6]
    assert_same(path, written, (1, 12, 6), (1, 7, 6))


def test_stripes_with_margins_fix_only_their_own_axis(tmp_path):
    path = save(tmp_path, denoiser(["n", 3, "h", "w"], opset=9))
    written = next(content for axis, _, content in all_splits(path, inputs={"x": (1, 3, 30, 20)}) if axis == 2)
    assert declared(written) == ["n", 3, 30, "w"]
    assert_same(path, written, (1, 3, 30, 20), (2, 3, 30, 9))


FUNCTIONS = """
main (float[64, 8] x) => (y) {
    first = local.Mixed(x)
    y = local.Rows(first)
}
<domain: "local", opset_import: ["" : 17]> Mixed (a) => (b) {
    t = Softmax<axis = 0>(a)  zero = Constant<value_int = 0>()  b = CumSum(t, zero)
}
<domain: "local", opset_import: ["" : 17]> Rows (a) => (b) { t = Relu(a)  b = Softmax(t) }
"""


def test_functions_and_metadata_stay(tmp_path):
    model = parse(FUNCTIONS)
    model.metadata_props.add(key="voice", value="ä")
    model.producer_name = "someone"
    path = save(tmp_path, model)
    ((_, _, written),) = all_splits(path)
    assert_same(path, written, (64, 8))
    stored = onnx.load_from_string(written)
    assert [node.op_type for node in stored.graph.node if node.domain] == ["Mixed"]
    for field in ("functions", "opset_import", "metadata_props", "producer_name", "ir_version"):
        assert getattr(stored, field) == getattr(model, field)


@pytest.mark.parametrize(("opset", "shape"), [(11, (1, 1, 8000)), (18, (2, 1, 80, 50))])
def test_the_input_of_an_instance_norm_never_exists_whole(tmp_path, one_onnxruntime, opset, shape):
    net, taps = OnnxNet(["batch", *shape[1:]], opset), [3] * len(shape[2:])
    wide = net("Conv", "x", net.random(128, 1, *taps), net.random(128))
    normal = net("Relu", net("InstanceNormalization", wide, net.random(128), net.random(128), epsilon=0.5))
    path = save(tmp_path, net.model(net("Conv", normal, net.random(2, 128, *taps))))
    options = {"dim": {"batch": shape[0]}, "runtime_options": {"enable_cpu_mem_arena": False}}
    result = tp.fit(path, tmp_path / "out.onnx", target="onnxruntime", budget="3MB", time_limit=BRIEF, **options)
    assert (result.verdict, result.checked, result.steps[0].kind) == ("fits", "onnxruntime", "recompute")
    assert_same(path, result.output, shape, (3, *shape[1:]))
