"""Order, pads, unused operators and groups of channels."""

import itertools
import random

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from micro_models import VALID, Net
from tensorplan._support.progress import Monitor
from tensorplan.formats.tflite.graph_writer import with_graph
from tensorplan.formats.tflite.reader import read_tflite
from tensorplan.rewrites.candidate import Candidate
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.footprint import Estimator
from tensorplan.rewrites.order import reorder
from tensorplan.rewrites.pads import fold_pads
from tensorplan.rewrites.pipeline import Stage
from tensorplan.rewrites.recognition import Recogniser
from tensorplan.rewrites.search import Combination
from tensorplan.rewrites.stages import striped
from tensorplan.rewrites.unused import drop_unused
from vision_models import VisionNet, same_values


def opened(path):
    return Candidate(read_tflite(path.read_bytes()).with_origins())


def kinds(candidate):
    return [each.kind for each in candidate.graph.main.operators]


def keeps_its_values(path, candidate):
    return same_values(path.read_bytes(), with_graph(path.read_bytes(), candidate.graph))


def reordered(candidate):
    return reorder(candidate, RewriteCosts(candidate.graph.main), Monitor())


def peak(main, operators):
    """None if an operator comes before its input."""
    made, highest = set(main.inputs), 0
    for place, operator in enumerate(operators):
        if not made.issuperset(operator.reads):
            return None
        made.update(operator.writes)
        wanted = {*main.outputs, *operator.writes, *(index for later in operators[place:] for index in later.reads)}
        highest = max(highest, sum(main.tensors[index].nbytes for index in made & wanted))
    return highest


@pytest.mark.parametrize("seed", range(25))
def test_the_order_is_the_best_of_all(tmp_path, seed):
    net, chance = Net(), random.Random(seed)
    tensors = [net.value([chance.randint(1, 30)])]
    for _ in range(6):
        inputs = chance.sample(tensors, min(chance.choice([1, 1, 2]), len(tensors)))
        tensors.append(net.layer("ADD_N", inputs, [chance.choice([1, 5, 20, 60])]))
    candidate = opened(net.save(tmp_path / "net.tflite", tensors[:1], tensors[-2:]))
    main = candidate.graph.main
    best = min(filter(None, (peak(main, order) for order in itertools.permutations(main.operators))))
    result = reordered(candidate)
    assert peak(main, result.graph.main.operators) == best
    assert bool(result.steps) == (best < peak(main, main.operators))


def test_many_branches_get_a_good_order(tmp_path):
    net = Net()
    x = net.value([4])
    wide = [net.layer("TILE", [x], [1000 + size]) for size in range(60)]
    narrow = [net.layer("SUM", [each], [1]) for each in wide]
    result = reordered(opened(net.save(tmp_path / "net.tflite", [x], narrow)))
    assert peak(result.graph.main, result.graph.main.operators) < 5000
    assert "the lowest that was found" in result.steps[0].description


def test_operators_with_side_effects_keep_their_order(tmp_path):
    net = Net()
    x = net.value([4])
    first, second = net.layer("Draw", [x], [1000]), net.layer("Draw", [x], [1000])
    path = net.save(tmp_path / "net.tflite", [x], [net.layer("Log", [each], [1]) for each in (first, second)])
    assert not reordered(opened(path)).steps


@pytest.mark.parametrize(
    ("size", "stride", "amounts", "folds"),
    [(8, 1, [1, 1], True), (8, 2, [0, 1], True), (9, 2, [1, 1], True), (8, 2, [1, 1], False), (8, 1, [1, 0], False)],
)
def test_a_pad_folds_only_if_it_is_same_padding(tmp_path, size, stride, amounts, folds):
    net = VisionNet("int8")
    x = net.value([1, size, size, 3])
    y = net.conv(net.pad(x, [[0, 0], amounts, amounts, [0, 0]]), 4, stride=stride, padding=VALID)
    path = net.save(tmp_path / "net.tflite", [x], [y])
    result = fold_pads(opened(path), RewriteCosts(opened(path).graph.main))
    assert kinds(result) == ["PAD"] * (not folds) + ["CONV_2D"]
    assert keeps_its_values(path, result)


def test_what_no_output_needs_is_dropped_but_not_an_unused_input(tmp_path):
    net = VisionNet()
    spare, x = net.value([3], "spare"), net.value([1, 8, 8, 3], "x")
    net.value([1000], "unused")
    net.layer("RELU", [net.conv(x, 30)])
    path = net.save(tmp_path / "net.tflite", [spare, x], [net.conv(x, 2)])
    result = drop_unused(opened(path))
    assert result.steps[0].description == "Drop 2 operators and 3 tensors that no output needs."
    assert keeps_its_values(path, result)
    assert len(with_graph(path.read_bytes(), result.graph)) < path.stat().st_size - 3000


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize(("size", "count"), [(12, 2), (8, 3), (4, 6)])
def test_groups_of_channels_keep_the_values(tmp_path, dtype, size, count):
    net = VisionNet(dtype)
    x = net.value([1, 9, 9, 3])
    wide = net.conv(x, 22)
    for tensor in net.graph.tensors[1:2] if dtype == "int8" else ():
        tensor.quantization.scale = list(np.linspace(0.001, 0.004, 22))
    narrow = net.windowed("DEPTHWISE_CONV_2D", net.layer("RELU", [wide]), stride=(2, 2))
    path = net.save(tmp_path / "net.tflite", [x], [net.conv(net.windowed("MAX_POOL_2D", narrow), 2)])
    candidate = opened(path)
    costs = RewriteCosts(candidate.graph.main)
    recogniser = Recogniser(costs)
    stage = Stage(costs.subgraph, list(recogniser.followed_from(recogniser.layers[3][-1]))[::-1])
    split = striped(Estimator(costs), stage, size, 1, may_share=True)
    result = Combination(0, 0, (split,)).applied(candidate, costs)
    assert (kinds(result).count("DEPTHWISE_CONV_2D"), result.steps[0].kind) == (count, "channels")
    assert keeps_its_values(path, result)


def test_a_layer_that_mixes_channels_is_not_split_along_them(tmp_path):
    net = VisionNet()
    x = net.value([1, 9, 9, 3])
    y = net.layer("SOFTMAX", [net.conv(x, 8)], options=schema.SoftmaxOptionsT(1.0))
    ways = Recogniser(RewriteCosts(opened(net.save(tmp_path / "net.tflite", [x], [y])).graph.main)).layers
    assert [[layer.axis for layer in layers] for layers in ways] == [[1, 2, 3], [1, 2]]
