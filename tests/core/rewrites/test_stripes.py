"""Stripes compute the very same values, in LiteRT and under a plan in TFLite Micro."""

import random

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from limits import BRIEF
from micro_models import SAME, needs_runtime, outputs
from tensorplan.formats.tflite.reader import read_tflite
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.recognition import Recogniser
from vision_models import VisionNet, bottleneck, in_stripes, random_network, same_values


def test_random_networks_keep_their_values_bit_for_bit(tmp_path):
    kinds, count = set(), 0
    for seed in range(60):
        path, choose = random_network(tmp_path / "net.tflite", seed), random.Random(seed).choice
        ways = {"start": choose([0, 0, 2]), "shared": seed % 3 == 0, "early_joins": 3 if seed % 3 == 1 else 1}
        written, _ = in_stripes(path, choose([1, 2, 3, 7]), choose([1, 2, 4]), **ways)
        if written:
            assert same_values(path.read_bytes(), written.read_bytes()), seed
            kinds |= {each.kind for graph in read_tflite(written.read_bytes()).subgraphs for each in graph.operators}
            count += 1
    assert count > 45
    assert kinds >= {"IF", "PADV2", "MIRROR_PAD", "TRANSPOSE_CONV", "RESIZE_BILINEAR", "DEPTH_TO_SPACE", "MAX_POOL_2D"}


@needs_runtime
@pytest.mark.parametrize("seed", range(104, 116))
def test_shared_steps_keep_their_values_under_the_plan(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("tensorplan.runtimes.runtime.Micro.is_installed", lambda: False)
    path = random_network(tmp_path / "net.tflite", seed)
    written, _ = in_stripes(path, 2, shared=True)
    result = tp.compare(tp.load(written, target="micro", overlap=seed % 3 > 0), time_limit=BRIEF)
    tp.export(result.plans, tmp_path / "planned.tflite", problem=result.problem)
    assert outputs((tmp_path / "planned.tflite").read_bytes()) == outputs(path.read_bytes())
    again = tp.compare(tp.load(tmp_path / "planned.tflite", target="micro", as_is=True), time_limit=0)
    assert again.needed == result.needed
    assert not any(map(tp.check, again.problem.given.values()))


def test_no_row_is_computed_twice(tmp_path):
    def computed(path):
        main = read_tflite(path.read_bytes()).main
        return sum(main.tensors[each.writes[0]].elements for each in main.operators if "CONV" in each.kind)

    path = bottleneck(tmp_path / "net.tflite")
    assert computed(in_stripes(path, 2, 4)[0]) == computed(path)


@pytest.mark.parametrize("rows", [1, 3, 8])
def test_the_estimate_is_the_real_peak(tmp_path, rows):
    written, footprint = in_stripes(bottleneck(tmp_path / "net.tflite"), rows, 2)
    assert footprint.peak == pytest.approx(tp.peak_breadth(tp.load(written).pools[0].records), rel=0.02)


def test_a_repeated_subgraph_is_planned_by_one_call_and_a_wrong_plan_for_it_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr("tensorplan.runtimes.runtime.Micro.is_installed", lambda: False)
    written, footprint = in_stripes(bottleneck(tmp_path / "net.tflite"), 1, 4, shared=True)
    result = tp.compare(tp.load(written, target="micro"), time_limit=BRIEF)
    assert result.total < min(1.3 * footprint.peak, result.runtime_total / 2)

    # The model's input is read in every call, so it may not lie under a tensor of the subgraph.
    (plan,), (pool,) = result.plans.values(), result.problem.pools
    offsets = dict(zip(((each.subgraph, each.index) for each in pool.to_place), pool.tensor_offsets(plan), strict=True))
    graph = result.problem._model.graph
    offsets[1, graph.subgraphs[1].operators[-1].writes[0]] = offsets[0, graph.main.inputs[0]]
    net = VisionNet()
    net.model = schema.ModelT.InitFromPackedBuf(written.read_bytes())
    net.graph = net.model.subgraphs[0]
    net.carry(
        [offsets.get((number, at), -1) for number in (0, 1) for at in range(len(graph.subgraphs[number].tensors))]
    )
    wrong = tp.load(net.save(tmp_path / "wrong.tflite", net.graph.inputs, net.graph.outputs), target="micro")
    assert any(map(tp.check, wrong.given.values()))


def _hybrid(net, x):
    quantisation = schema.QuantizationParametersT(scale=[0.1], zeroPoint=[0])
    weights = net.constant("w", np.ones((3, 1, 1, 3), np.int8), quantization=quantisation)
    return net.layer("CONV_2D", [x, weights], options=schema.Conv2DOptionsT(strideH=1, strideW=1))


@pytest.mark.parametrize(
    "layer",
    [
        lambda net, x: net.windowed("AVERAGE_POOL_2D", x, padding=SAME),
        lambda net, x: net.resize(x, "RESIZE_BILINEAR", alignCorners=True),
        lambda net, x: net.resize(x, "RESIZE_BILINEAR", 3),
        lambda net, x: net.layer("CONCATENATION", [x, x], [1, 32, 8, 3], schema.ConcatenationOptionsT(axis=1)),
        _hybrid,
    ],
)
def test_what_a_stripe_would_change_is_left_whole(tmp_path, layer):
    net = VisionNet()
    x = net.value([1, 16, 8, 3])
    path = net.save(tmp_path / "net.tflite", [x], [net.conv(layer(net, x), 4)])
    ways = Recogniser(RewriteCosts(read_tflite(path.read_bytes()).main)).layers
    assert [any(layer.axis == 1 for layer in layers) for layers in ways] == [False, True]
