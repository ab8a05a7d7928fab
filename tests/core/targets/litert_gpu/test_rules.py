from dataclasses import replace

import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from compiled_models import MEASURED, attention, partly
from gpu_models import Net, allocated, noise, scratch


def load(net, **options):
    return tp.load(net.write(), target="litert-gpu", **options)


@pytest.mark.parametrize("build", MEASURED, ids=lambda build: build.__name__)
def test_totals_are_the_real_accelerators(tmp_path, build):
    comparisons = (tp.compare(load(build(tmp_path), storage=own), strategies=["runtime"]) for own in (None, "buffer"))
    assert tuple(comparison.runtime_total for comparison in comparisons) == MEASURED[build]


def test_the_precision_is_fp16_unless_another_is_named(tmp_path):
    precisions = [load(partly(tmp_path), **own).delegation.precision for own in ({}, {"precision": "fp32"})]
    assert precisions == ["fp16", "fp32"]


def test_a_device_means_the_opencl_back_end_whose_plan_can_be_replayed(tmp_path):
    web, phone = (tp.compare(load(attention(tmp_path), storage="buffer", device=own)) for own in (None, "adreno-650"))
    assert [own.deployable["buffers"].strategy for own in (web, phone)] == ["delegate/separate", "delegate/arena"]
    assert tp.verify(phone.deployable, device="adreno-650").verdict == "fits"


def test_other_storage_types_are_refused(tmp_path):
    with pytest.raises(tp.InputError, match="texture-2d or buffer"):
        load(partly(tmp_path), storage="texture-3d")


def test_a_softmax_takes_two_passes_where_it_has_many_rows_for_the_gpu(tmp_path):
    large = replace(tp.find_device("adreno-650"), compute_units=5)
    assert [(4, 1, 256, 4) in scratch(load(attention(tmp_path), device=own)) for own in (None, large)] == [True, False]


@pytest.mark.parametrize(
    ("device", "channels", "expected"),
    [("adreno-650", 32, "x y"), ("adreno-650", 36, "x a y"), ("intel-iris-xe", 32, "x a y"), (None, 16, "x a y")],
)
def test_thin_convolutions_are_one_task_on_some_gpus(tmp_path, device, channels, expected):
    options = schema.DepthwiseConv2DOptionsT(strideH=1, strideW=1, depthMultiplier=1)
    net = Net(tmp_path, x=[1, 8, 8, channels]).op("DEPTHWISE_CONV_2D", ["x", noise(1, 3, 3, channels)], "a", options)
    assert allocated(load(net.conv("a", "y", 16), device=device)) == expected


def test_a_branch_runs_on_the_gpu_too_in_memory_that_it_shares(tmp_path):
    net = Net(tmp_path, x=[1, 4, 4, 8])
    net.add("flag", [1], "bool")
    net.op("ABS", ["x"], "a").op("IF", ["flag", "a"], "y", schema.IfOptionsT(1, 2), [1, 4, 4, 8])
    main = net.graph
    for kind in ("TANH", "NEG"):
        net.subgraph(kind)
        net.graph.inputs, net.graph.outputs = ([net.tensor(name, [1, 4, 4, 8])] for name in "io")
        net.operator(kind, net.graph.inputs, net.graph.outputs)
    net.graph = main
    comparison = tp.compare(load(net))
    assert (len(comparison.problem.pools[0].records), comparison.runtime_total) == (6, 2 * 256)


def test_a_variable_keeps_it_from_loading(tmp_path):
    net = Net(tmp_path, x=[1, 4])
    net.add("state", [1, 4], isVariable=True)
    comparison = tp.compare(load(net.op("ADD", ["x", "state"], "y")))
    assert (comparison.verdict, "variable tensor" in comparison.problems[0]) == ("cannot-run", True)


def test_an_attention_that_it_knows_by_name_has_its_scores_counted(tmp_path):
    net = Net(tmp_path, q=[1, 64, 2, 8], k=[1, 64, 2, 8], v=[1, 64, 2, 8]).op("STABLEHLO_COMPOSITE", [*"qkv"], "y")
    main, call = net.graph, net.graph.operators[0]
    call.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    call.builtinOptions2 = schema.StableHLOCompositeOptionsT("odml.scaled_dot_product_attention", 1)
    net.subgraph("body")
    net.graph.inputs = [net.tensor(name, [1, 64, 2, 8]) for name in "qkv"]
    net.graph.outputs, net.graph = net.graph.inputs[:1], main
    problem = load(net)
    assert ((1, 2, 64, 64) in scratch(problem), "are an estimate" in " ".join(problem.warnings)) == (True, True)
