"""A written program has a smaller arena, the same values in the real runtime, and nothing else changed."""

import random
import struct
from dataclasses import replace

import pytest

import tensorplan as tp
from limits import BRIEF
from pte_programs import BYTES, SHAPE, Method, chain, delegated, needs_executorch, save, two_conds, with_caches
from shared_data import SHARED, read_json
from tensorplan.formats.pte.reader import read_program
from tensorplan.graph.operators.executorch import IN_PLACE_SLOTS
from tensorplan.targets.executorch import backend
from tensorplan.targets.executorch.export import PlannedProgram


def planned(path, strategy="offsets/search", **options):
    comparison, output = tp.compare(tp.load(path, **options), strategies=[strategy]), path.with_name("planned.pte")
    return output, tp.export(comparison.plans, output, problem=comparison.problem)


def arenas(path):
    return [size for method in read_program(path.read_bytes()).methods for size in method.arenas[1:]]


@pytest.mark.usefixtures("without_executorch")
def test_only_the_plan_changes(tmp_path):
    original = save(tmp_path / "model.pte", chain(40))
    output, notices = planned(original)
    old, new = original.read_bytes(), output.read_bytes()
    before, after = read_program(old), read_program(new)
    assert arenas(output) == [2 * BYTES]
    assert new[after.segments_start :] == old[before.segments_start :]
    assert after.segments_start % 128 == 0
    (method,) = before.methods
    places = [place for tensor in method.tensors.values() for place in tensor.allocation or () if place]
    allowed = {*range(16, 32), *(place + byte for place in (*places, method.arenas_at + 8) for byte in range(4))}
    assert {place for place in range(before.end) if old[place] != new[place]} <= allowed
    assert "could not be compared, since ExecuTorch is not installed" in notices[0]
    assert planned(output.rename(tmp_path / "again.pte"))[0].read_bytes() == new


@pytest.mark.parametrize("has_segments", [True, False])
@pytest.mark.usefixtures("without_executorch")
def test_an_offset_of_zero_can_be_changed(tmp_path, outputs_of, has_segments):
    method = Method()
    tensor = method.input(SHAPE, at=0)
    for number in range(40):
        tensor = method.call("sin", tensor, at=0 if number % 2 else 2 * BYTES)
    original = save(
        tmp_path / "model.pte", method.returning(method.xnnpack_sigmoids(tensor)), has_segments=has_segments
    )
    output, _ = planned(original, "offsets/naive")
    assert arenas(output) == [42 * BYTES + 64]
    assert 0 < output.stat().st_size - original.stat().st_size <= 2048
    assert outputs_of(output) == outputs_of(original)


@pytest.mark.usefixtures("without_executorch")
def test_offsets_above_four_gibibytes(tmp_path):
    method = Method()
    x = method.input((2**15, 2**15))
    original = save(tmp_path / "model.pte", method.returning(x, method.call("cos", method.call("sin", x))))
    output, _ = planned(original, "offsets/greedy-by-breadth")
    assert sorted(tp.load(output).pools[0].given.offsets.tolist()) == [0, 2**32, 2**33]


def with_a_new_field(method):
    method.table(1)[10] = "I", 7


def with_a_new_value(method):
    method.value(12, {})


def with_a_new_instruction(method):
    method.emit(6, {})


def with_a_new_element_type(method):
    method.table(1)[0] = "b", 44


def with_scratch(method):
    call = method.delegate("OtherBackend", b"blob", method.inputs[0], method.tensor(SHAPE))
    call[2] = [{0: {0: ("I", 1)}, 1: ("Q", 64)}]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (with_a_new_field, "field 10 of a tensor"),
        (with_a_new_value, "a value of type 12"),
        (with_a_new_instruction, "an instruction of type 6"),
        (with_a_new_element_type, "elements of type 44"),
        (with_scratch, "field 2 of a delegate call"),
    ],
)
def test_what_is_not_known_opens_but_is_not_patched(tmp_path, change, words):
    change(method := chain())
    original = save(tmp_path / "model.pte", method)
    assert tp.compare(tp.load(original), budget=10**6).verdict == "unknown"
    for write in (planned, lambda path: tp.fit(path, tmp_path / "planned.pte")):
        with pytest.raises(tp.ExportError, match=words):
            write(original)
    assert not (tmp_path / "planned.pte").exists()


def test_a_plan_of_other_lifetimes_is_refused(tmp_path):
    problem = tp.load(save(tmp_path / "model.pte", with_caches()))
    (pool,) = problem.pools
    plan = tp.plan(replace(pool.records, last=pool.records.first), "offsets/skyline")
    with pytest.raises(tp.InvalidPlanError, match="does not suit the program"):
        tp.export({pool.name: plan}, tmp_path / "out.pte", problem=problem)


@needs_executorch
def test_the_runtime_stops_a_file_with_other_values(tmp_path, monkeypatch):
    def with_another_weight(problem, plans, patch=backend.planned_program):
        return PlannedProgram(patch(problem, plans).content[:-4] + struct.pack("<f", 5), ())

    monkeypatch.setattr(backend, "planned_program", with_another_weight)
    with pytest.raises(tp.InvalidPlanError, match="'output 0 of forward' has other values"):
        planned(save(tmp_path / "model.pte", chain()))
    assert not (tmp_path / "planned.pte").exists()


def test_a_repaired_program_computes_what_was_meant(tmp_path, outputs_of):
    faulty, right = save(tmp_path / "faulty.pte", two_conds(at=8 * BYTES)), save(tmp_path / "right.pte", two_conds())
    output, notices = planned(faulty)
    assert outputs_of(output) == outputs_of(right) != outputs_of(faulty)
    assert notices[0] == "Its values are the original's in ExecuTorch."


def test_fit_reorders_every_method_and_leaves_shared_state_where_it_is(tmp_path, outputs_of):
    original = save(tmp_path / "model.pte", with_caches("prefill", arena=2), with_caches("decode", arena=2))
    result = tp.fit(original, tmp_path / "fitted.pte")
    assert ([step.kind for step in result.steps], result.checked) == (["order", "order"], "ExecuTorch")
    assert arenas(result.output) == [4096 + 128, 3 * 4096] * 2
    assert result.file_bytes == result.output.stat().st_size
    assert outputs_of(result.output) == outputs_of(original)


@pytest.mark.usefixtures("without_executorch")
def test_a_long_graph_gets_its_weights_late_and_its_caches_back_early(tmp_path):
    method = Method()
    caches = [method.tensor((32, 32)) for _ in range(40)]
    row = method.input((32,))
    weights, updated = [method.call("exp", method.call("sin", method.weights(32, 32))) for _ in caches], []
    for cache, weight in zip(caches, weights, strict=True):
        updated.append(method.add(cache, row))
        row = method.summed(method.call("mul", updated[-1], weight), [0], (32,))
    for cache, new in zip(caches, updated, strict=True):
        method.copy_into(cache, method.call("copy", cache, new, method.scalar(False)))
    assert tp.fit(save(tmp_path / "model.pte", method.returning(row))).needed <= (40 + 3) * 4096 + 128


@pytest.mark.usefixtures("without_executorch")
def test_results_in_place_need_overlap_and_the_file_names_the_kernels(tmp_path):
    original = save(tmp_path / "model.pte", chain())
    assert tp.fit(original, tmp_path / "plain.pte").needed == 2 * BYTES
    assert b"kernels" not in (tmp_path / "plain.pte").read_bytes()
    result = tp.fit(original, tmp_path / "fitted.pte", overlap=True)
    note = "in place by aten::add.out, aten::sin.out. That holds only for the portable and optimized kernels of"
    assert (arenas(result.output), note in " ".join(result.notices)) == ([BYTES], True)
    assert planned(result.output)[0].read_bytes().count(note.encode()) == 1


def in_place_call(method, name, x, slot):
    one, no, other = (
        method.scalar(1),
        method.scalar(False),
        method.call("full_like", x, method.scalar(0.5), method.scalar(None)),
    )
    bare, shape = name.removeprefix("aten::").removesuffix(".out"), method.shapes[x]
    pair = (x, other) if slot == 0 else (other, x)
    if bare == "_native_batch_norm_legit_no_training":
        results = [method.tensor(shape), method.tensor((0,)), method.tensor((0,))]
        statistics = (method.weights(shape[1]) for _ in range(4))
        method.kernel(name, x, *statistics, method.scalar(0.1), method.scalar(1e-5), *results, method.list_of(results))
        return results[0]
    if bare.startswith("logical"):
        flags = [method.call("gt.Scalar_out", each, method.scalar(0.4), dtype="bool") for each in pair]
        return method.call(name, *flags[: 1 if bare == "logical_not" else 2], dtype="bool")
    if bare == "where.self_out":
        return method.call(name, method.call("gt.Scalar_out", x, method.scalar(0), dtype="bool"), *pair)
    method.values.append({0: ("B", 6), 1: {0: "none"}})
    text, two, none = len(method.values) - 1, method.scalar(2), method.scalar(None)
    arguments = {
        **dict.fromkeys(("add", "sub"), (*pair, one)),
        **dict.fromkeys(("mul", "div", "maximum", "minimum"), pair),
        **dict.fromkeys(("add.Scalar_out", "sub.Scalar_out", "rsub.Scalar_out"), (x, two, one)),
        **dict.fromkeys(("mul.Scalar_out", "div.Scalar_out", "pow.Tensor_Scalar_out", "leaky_relu"), (x, two)),
        **dict.fromkeys(("clamp", "hardtanh"), (x, method.scalar(0), one)),
        **dict.fromkeys(("dim_order_ops::_clone_dim_order", "dim_order_ops::_to_dim_order_copy"), (x, no, none)),
        **{"elu": (x, one, one, one), "gelu": (x, text), "clone": (x, none), "copy": (*pair, no)},
        "_softmax": (x, method.scalar(slot + 1), no),
    }
    return method.call(name, *arguments.get(bare, (x,)))


@pytest.mark.parametrize("slot", [0, 1])
@pytest.mark.usefixtures("without_executorch")
def test_every_listed_kernel_works_in_place(tmp_path, outputs_of, slot):
    method = Method()
    x = method.input((3, 5, 37))
    results = [in_place_call(method, name, method.call("atan", x), slot) for name in IN_PLACE_SLOTS]
    original = save(tmp_path / "model.pte", method.returning(*results))
    output, notices = planned(original, overlap=True)
    assert [name for name in IN_PLACE_SLOTS if name not in notices[0]] == []
    assert outputs_of(output) == outputs_of(original)


def random_method(chance, has_jumps):
    method = Method()
    state = [method.tensor(SHAPE) for _ in range(chance.randrange(3))]
    known = [*state, method.input(SHAPE), method.input(SHAPE)]
    results_of_conds = set()

    def pick(among):
        tensor = chance.choice(among[-6:] if chance.random() < 0.7 else among)
        return method.view(tensor, SHAPE) if tensor not in results_of_conds and chance.random() < 0.3 else tensor

    def step(among, depth):
        way, tensor = chance.random(), pick(among)
        if has_jumps and depth < 2 and way < 0.2:
            branches = [lambda: block(list(among), depth + 1)] * 2
            results_of_conds.add(result := method.cond(method.is_positive(tensor), SHAPE, *branches))
            return result
        if has_jumps and way < 0.3:
            outer = method.summed(pick(among), [0], (32,))
            return method.call("sin", method.map(tensor, lambda row: method.call("cos", method.add(row, outer))))
        if way < 0.4:
            return method.add(tensor, method.summed(method.repeated(pick(among), 3), [0], (32,)))
        if way < 0.5:
            return method.copy_into(method.call("cos", tensor), pick(among))
        if way < 0.6 and state and not depth:
            method.copy_into(chance.choice(state), method.call("sin", tensor))
        return method.add(tensor, pick(among)) if way < 0.8 else method.call(chance.choice(["sin", "tanh"]), tensor)

    def block(among, depth):
        for _ in range(chance.randint(1, 3) if depth else 14):
            among.append(step(among, depth))
        return among[-1]

    block(known, 0)
    return method.returning(*dict.fromkeys([known[-1], *chance.sample(known, 3)]))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.usefixtures("without_executorch")
def test_random_programs_keep_their_values(tmp_path, outputs_of, seed):
    path = save(tmp_path / "model.pte", random_method(random.Random(seed), has_jumps=seed % 2))
    expected, size = outputs_of(path), arenas(path)
    for number, overlap in enumerate((False, True, False)):  # each starts from the one before
        path = tp.fit(path, tmp_path / f"{number}.pte", overlap=overlap, time_limit=BRIEF).output
        assert outputs_of(path) == expected
    assert arenas(path) < size


@needs_executorch
def test_a_delegates_memory_is_measured(tmp_path):
    path, arena = save(tmp_path / "model.pte", delegated()), 2 * 256 * 1024 + 64
    comparison = tp.compare(tp.load(path), budget=arena + 1024)
    assert (comparison.verdict, comparison.parts[-1].certainty) == ("does-not-fit", "measured on this host")
    assert 256 * 1024 <= comparison.needed - arena < 3 * 256 * 1024
    assert tp.verify(comparison, budget=2**21).verdict == "fits"


@pytest.mark.usefixtures("without_executorch")
def test_without_the_runtime_a_delegate_leaves_no_verdict_unless_the_arenas_are_too_much(tmp_path):
    path, arena = save(tmp_path / "model.pte", delegated()), 2 * 256 * 1024 + 64
    verdicts = [tp.compare(tp.load(path), budget=budget).verdict for budget in (arena - 1, arena, 10**9)]
    assert verdicts == ["does-not-fit", "unknown", "unknown"]
    assert tp.compare(tp.load(path, overhead=1000), budget=arena + 1000).verdict == "fits"


def test_a_delegate_on_another_device_leaves_no_verdict(tmp_path):
    method = Method()
    method.delegate("VulkanBackend", b"blob", method.input(SHAPE), result := method.tensor(SHAPE))
    comparison = tp.compare(tp.load(save(tmp_path / "model.pte", method.returning(result))), budget=10**9)
    assert (comparison.verdict, "what VulkanBackend allocates" in comparison.problems[0]) == ("unknown", True)


@pytest.mark.shared
@pytest.mark.usefixtures("without_executorch")
def test_exported_programs_reach_their_figures():
    for name, case in read_json("cases/executorch/cases.json")["cases"].items():
        path, figures = SHARED / "cases/executorch" / name, case["arenas"]
        comparison, spare = tp.compare(tp.load(path), strategies=["offsets/search"]), figures[0]["padding"]
        assert [plan.total + spare for plan in comparison.problem.given.values()] == [row["default"] for row in figures]
        assert [(plan.total, plan.optimal) for plan in comparison.plans.values()] == [
            (row["peak"], True) for row in figures
        ]
        assert bool(comparison.problem.faults) == bool(figures[0]["faults_in_exported_plan"])
        if name.startswith(("block_int8", "kv", "misc", "mv2")):
            assert tp.fit(path, overlap=True).after.total <= sum(row["both"] for row in figures)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["block_dyn_port", "block_int8_port", "flow_port", "misc_port", "mixed_xnn"])
@pytest.mark.usefixtures("without_executorch")
def test_exported_programs_keep_their_values(tmp_path, outputs_of, name):
    path = SHARED / f"cases/executorch/{name}.pte"
    assert outputs_of(tp.fit(path, tmp_path / "fitted.pte", overlap=True).output) == outputs_of(path)
