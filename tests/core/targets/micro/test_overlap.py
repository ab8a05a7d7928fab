"""The safe distances, against the kernels' order of access and in the real runtime."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from micro_models import SAME, VALID, Net, needs_runtime, outputs, search
from model_files import read_tflite
from tensorplan.targets.base import TargetOptions
from tensorplan.targets.micro.kernels import reference_overlap
from tensorplan.targets.micro.kernels.abi import HOST
from tensorplan.targets.micro.kernels.call import Call
from tensorplan.targets.micro.kernels.reference_overlap import ELEMENTWISE
from tensorplan.targets.micro.lowering import lower
from tensorplan.targets.micro.planned_file import with_plan

WINDOWED = ["CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]
KINDS = [*WINDOWED, "PAD", "PADV2", *ELEMENTWISE]
CONVERTING = {"QUANTIZE": ["int8", "int16"], "DEQUANTIZE": ["float32"], "CAST": ["int8", "int32", "float32"]}
ANY_TYPE = ["float32", "int8", "int16"]
TYPES = dict.fromkeys([*WINDOWED[:4], "PAD", "ADD", "SUB", "MUL", "QUANTIZE", "CAST", "RELU", "ABS"], ANY_TYPE)
TYPES |= {kind: ["float32", "int8"] for kind in ("MAXIMUM", "MINIMUM", "RELU6", "LEAKY_RELU", "SQUARED_DIFFERENCE")}
TYPES |= {"DEQUANTIZE": ["int8"]}
OPTIONS = {
    "ADD": schema.AddOptionsT(),
    "SUB": schema.SubOptionsT(),
    "MUL": schema.MulOptionsT(),
    "DIV": schema.DivOptionsT(),
    "LEAKY_RELU": schema.LeakyReluOptionsT(alpha=0.3),
}


def random_layer(net, kind, x):
    random, shape = net.random, net.shape(x)

    def pair(highest):
        return random.integers(1, highest + 1, 2).tolist()

    if kind in WINDOWED:
        window, dilation = pair(4), (1, 1) if "POOL" in kind else pair(3)
        has_room = all((w - 1) * d < n for w, d, n in zip(window, dilation, shape[1:3], strict=True))
        padding = VALID if has_room and random.random() < 0.5 else SAME
        return net.windowed(kind, x, window, pair(3), dilation, padding, depth=int(random.integers(1, 5)))
    if kind.startswith("PAD"):
        return net.pad(x, (random.integers(0, 3, (4, 2)) * random.integers(0, 2, (4, 1))).tolist(), kind)
    if kind in CONVERTING:
        choices = [each for each in CONVERTING[kind] if net.dtype == "int8" or each == "int8"]
        return net.layer(kind, [x], dtype=str(random.choice(choices)), scale=0.05 if kind == "QUANTIZE" else None)
    operands = [x]
    if ELEMENTWISE[kind] == 2 or kind == "PRELU":
        broadcast = [length if random.random() < 0.6 else 1 for length in shape]
        quantisation = net.graph.tensors[x].quantization
        other = net.constant("c", random.uniform(1, 90, broadcast).astype(net.dtype), quantization=quantisation)
        operands = [other, x] if kind != "PRELU" and random.random() < 0.5 else [x, other]
    return net.layer(kind, operands, shape, OPTIONS.get(kind))


def random_model(path, kinds, seed):
    types = set.intersection(*(set(TYPES.get(kind, ["float32"])) for kind in kinds))
    net = Net(sorted(types)[seed % len(types)], seed)
    x = y = net.value(net.random.integers(1, [4, 12, 12, 7]).tolist())
    for kind in kinds:
        y = random_layer(net, kind, y)
    return net.save(path, [x], [y])


def distance(operator, slot, tensors):
    return reference_overlap.distance(Call(operator, tensors, HOST), slot)


def at_distance(path, share):
    """A one-operator model with its output so far below its input, to the byte. The runtime takes any offset."""
    main = read_tflite(path).main
    (operator,), (x,) = main.operators, main.inputs
    offsets = [-1] * len(main.tensors)
    apart = int(share(distance(operator, operator.inputs.index(x), main.tensors)))
    offsets[x], offsets[operator.outputs[0]] = max(apart, 0), max(-apart, 0)
    return with_plan(path.read_bytes(), offsets)


@needs_runtime
@pytest.mark.parametrize("kind", KINDS)
def test_the_safe_distance_keeps_the_outputs_and_far_less_breaks_them(tmp_path, kind):
    broken = 0
    for seed in range(36 if kind in (*WINDOWED, "PAD") else 9):
        path = random_model(tmp_path / "model.tflite", [kind], seed)
        expected = outputs(path.read_bytes())
        assert outputs(at_distance(path, lambda safe: safe)) == expected, seed
        assert outputs(at_distance(path, lambda safe: safe + 20)) == expected, seed
        broken += outputs(at_distance(path, lambda safe: safe // 8 * 4 - 16)) != expected
    assert broken > seed / 2


@needs_runtime
def test_the_tightest_plan_of_two_operators_keeps_the_outputs(tmp_path):
    random, savings = np.random.default_rng(0), 0
    for seed in range(120):
        kinds = random.choice([*WINDOWED * 3, "PAD", "PAD", "ADD", "MUL", "SUB", "RELU", "MAXIMUM"], 2).tolist()
        path = random_model(tmp_path / "model.tflite", kinds, seed)
        head = lower(read_tflite(path), TargetOptions(values={"overlap": True})).head
        plan = search(head.pool.records)
        assert outputs(with_plan(path.read_bytes(), head.offsets(plan))) == outputs(path.read_bytes()), (kinds, seed)
        savings += plan.total < tp.peak_breadth(plan.records)
    assert savings > 90


def test_a_convolutions_distance_is_the_greatest_lead_of_writes_over_reads(tmp_path):
    for seed in range(40):
        main = read_tflite(random_model(tmp_path / "model.tflite", ["CONV_2D"], 3 * seed)).main
        (conv,) = main.operators
        source, weights, output = (main.tensors[index].shape for index in (*conv.inputs[:2], conv.outputs[0]))
        taps = []  # for each axis and output place, the input places that it reads
        for axis, letter in ((1, "h"), (2, "w")):
            stride, dilation = conv.options[f"stride_{letter}"], conv.options[f"dilation_{letter}_factor"]
            window = np.arange(weights[axis]) * dilation
            window -= max(0, (output[axis] - 1) * stride + window[-1] + 1 - source[axis]) // 2
            taps.append([set(window + place * stride) & set(range(source[axis])) for place in range(output[axis])])
        leads = [
            (pixel + 1) * output[3] - np.ravel_multi_index((batch, min(rows), min(columns), 0), source)
            for pixel, (batch, rows, columns) in enumerate(itertools.product(range(output[0]), *taps))
            if rows and columns
        ]
        found = distance(conv, 0, main.tensors) // 4
        assert found == max(0, *leads) if len(leads) == np.prod(output[:3]) else found >= max(leads, default=0)


def test_only_an_input_that_dies_and_is_read_once_is_overlapped(tmp_path):
    net = Net()
    x, row = net.value([4, 8], "x"), net.value([1, 8], "row")
    read_later = net.add(x, row, name="read later")
    unknown = net.layer("SOFTMAX", [net.layer("RELU", [read_later], name="relu")], name="softmax")
    result = net.add(unknown, read_later, name="result")
    punned = net.layer("QUANTIZE", [net.layer("NEG", [result], name="neg")], name="int16", dtype="int16")
    path = net.save(tmp_path / "model.tflite", [x, row], [result, punned, net.layer("RELU", [punned])])
    records = tp.load(path, target="micro", overlap=True).pools[0].records
    pairs = {(records.name(output), records.name(source)) for output, source, _ in records.overlaps}
    assert pairs == {("read later", "x"), ("result", "softmax"), ("result", "read later")}
    assert not len(tp.load(path, target="micro").pools[0].records.overlaps)
