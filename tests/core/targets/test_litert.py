import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tensorplan as tp
from micro_models import Net, branching
from shared_data import SHARED, read_json
from tensorplan.graph import Graph, Operator, Role, Subgraph, Tensor
from tensorplan.targets.base import TargetOptions, backend_of


def persistent_bytes(problem):
    return sum(other.nbytes for other in problem.beside if other.name == "variables and expanded weights")


def golden_graph(case):
    def role(index):
        is_variable = index in case["variables"]
        return Role.CONSTANT if index in case["constants"] else Role.VARIABLE if is_variable else Role.RUNTIME

    def operands(indices):
        return tuple(None if index < 0 else index for index in indices)

    tensors = [
        Tensor(str(index), (size,), "int8", size, role(index)) for index, size in enumerate(case["tensor_bytes"])
    ]
    operators = [
        Operator(kind, operands(inputs), operands(outputs), intermediates=tuple(temporaries))
        for kind, inputs, outputs, temporaries in case["ops"]
    ]
    return Graph((Subgraph("main", tuple(tensors), tuple(operators), tuple(case["inputs"]), tuple(case["outputs"])),))


@pytest.mark.shared
def test_against_litert_own_planner():
    for case in read_json("golden/arena.json")["cases"]:
        problem, expected = (
            backend_of(tp.TARGETS["litert"]).lower(golden_graph(case["graph"]), TargetOptions()),
            case["expect"]["arena"],
        )
        _, stock = tp.compare(problem, strategies=["runtime", "offsets/micro"]).pools[0].outcomes
        found = stock.plan.total, persistent_bytes(problem), stock.status == "unsafe"
        assert found == (expected["total"], expected["persistent_total"], case["unsafe"]), case["name"]
        if expected["match"] == "exact":
            offsets = [expected["offsets"][int(name)] for name in stock.plan.records.names]
            assert stock.plan.offsets.tolist() == offsets, case["name"]


@pytest.mark.shared
def test_the_arenas_with_their_temporaries_are_the_real_ones():
    for name, truth in read_json("corpus/truth.json")["models"].items():
        if subgraphs := truth.get("litert", {}).get("subgraphs"):
            problem = tp.load(SHARED / "corpus" / name, target="litert")
            is_open = any(part.nbytes is None for part in problem.beside)
            for each in tp.compare(problem, strategies=["runtime"]).pools if not is_open else ():
                real = subgraphs[int(each.pool.name.partition("#")[2] or 0)]
                assert each.runtime.total == real["arena_bytes"], name
            if persistent_bytes(problem):
                assert persistent_bytes(problem) == subgraphs[0]["persistent_arena_bytes"], name


@pytest.mark.parametrize("views", [1, 2])
def test_a_plan_is_unsafe_exactly_when_litert_computes_a_wrong_value(tmp_path, views):
    net = Net()
    x = net.value([4], "x")
    b = net.reshape(net.layer("RELU", [x], name="a"), [4], name="b")
    d = net.add(net.reshape(b, [4], name="c") if views == 2 else b, x, name="d")
    path = net.save(tmp_path / "model.tflite", [x], [net.layer("MUL", [b, d], options=schema.MulOptionsT())])
    real = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    real.allocate_tensors()
    real.set_tensor(x, np.full(4, 3, "f"))
    real.invoke()
    is_wrong = real.get_tensor(real.get_output_details()[0]["index"])[0] != 18

    comparison = tp.compare(tp.load(path, target="litert"), budget=10**6)
    (stock,) = (each for each in comparison.pools[0].outcomes if each.strategy == "offsets/litert")
    assert stock.is_runtime
    assert (stock.status == "unsafe") == is_wrong == (views == 2) != comparison.fits
    if is_wrong:
        assert "'a' and 'd' are both alive" in stock.reason
        assert "writes 'd' over 'b'" in comparison.problem.warnings[0]
        assert not tp.check(comparison.plans["arena"])


def test_each_called_subgraph_has_an_arena_and_the_verdict_judges_the_runtime(tmp_path):
    comparison = tp.compare(tp.load(branching(tmp_path / "model.tflite"), target="litert"))
    assert [(each.pool.name, len(each.pool.records)) for each in comparison.pools] == [
        ("arena", 5),
        ("then#1", 4),
        ("else#2", 4),
    ]
    assert {plan.strategy for plan in comparison.deployable.values()} == {"offsets/litert"}
    assert "leaves out 1 subgraph" in comparison.problem.warnings[0]
    assert "not XNNPACK" in comparison.problem.warnings[1]


def test_threads_reach_the_interpreter_that_is_measured(tmp_path):
    net = Net()
    x = net.value([1, 96, 96, 64], "x")
    model = net.save(tmp_path / "model.tflite", [x], [net.windowed("CONV_2D", x, depth=128)])
    one, four = (
        tp.compare(tp.load(model, target="litert", runtime_options={"threads": count}), budget=2**30)
        for count in (1, 4)
    )
    assert "4 threads" in four.deployment.basis
    assert four.needed > one.needed


def test_a_desktop_allocates_the_huge_im2col_buffer_that_a_phone_does_without(tmp_path):
    net = Net("int8")
    x = net.value([1, 2048, 2048, 32], "x")
    model = net.save(tmp_path / "model.tflite", [x], [net.windowed("CONV_2D", x, depth=4)])
    phone, desktop = (
        tp.compare(tp.load(model, target="litert", runtime_options={"cpu": cpu})).needed_as_is
        for cpu in ("phone", "desktop")
    )
    assert desktop - phone == pytest.approx(2048 * 2048 * 3 * 3 * 32, rel=0.01)
