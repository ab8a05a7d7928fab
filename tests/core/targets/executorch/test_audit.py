"""What a program's plan means, and what is wrong with it. None of this needs ExecuTorch."""

import pickle

import pytest

import tensorplan as tp
from pte_programs import BYTES, SHAPE, Method, chain, save, two_conds, view_of_a_cond, with_caches


@pytest.fixture
def load(tmp_path):
    return lambda *methods, **options: tp.load(save(tmp_path / "model.pte", *methods), **options)


def spans(problem):
    """By the index of each record's first value."""
    records = problem.pools[0].records
    indices = (int(name.split()[1]) for name in records.names)
    return dict(zip(indices, zip(records.first.tolist(), records.last.tolist(), strict=True), strict=True))


def test_a_program_opens_with_its_plan_its_names_and_its_graph(load):
    problem = pickle.loads(pickle.dumps(load(chain())))
    comparison = tp.compare(problem)
    assert (problem.target, [pool.name for pool in problem.pools]) == ("executorch", ["forward arena 1"])
    assert (comparison.needed, comparison.needed_as_is, problem.faults) == (2 * BYTES, 5 * BYTES, ())
    assert problem.task_names == ("aten::add.out", *["aten::sin.out"] * 3)
    first = problem.outline.operators(0)[0]
    assert [(each.name, each.is_weight) for each in first.inputs] == [
        ("value 1 (input 0)", False),
        ("value 0 (constant)", True),
    ]


def test_a_view_keeps_its_base_alive(load):
    method = Method()
    base = method.call("sin", x := method.input(SHAPE))
    other = method.call("cos", method.call("exp", x))
    method.returning(method.add(method.view(base, (256,)), method.view(other, (256,))))
    assert (spans(load(method))[base], len(spans(load(method)))) == ((0, 3), 5)


def test_a_view_is_of_what_was_last_written_there(load):
    method = Method()
    early = method.call("sin", method.input(SHAPE))
    late = method.call("exp", method.call("cos", early), at=method.offset(early))
    found = spans(load(method.returning(method.call("tanh", method.view(late, (256,))))))
    assert (found[early], found[late]) == ((0, 1), (2, 3))


def test_members_of_lists_are_read_and_unused_results_are_written(load):
    method = Method()
    x = method.input(SHAPE)
    halves = [method.tensor((4, 32)), method.tensor((4, 32))]
    lists = method.list_of(halves), method.list_of(halves)
    method.kernel("aten::split_copy.Tensor_out", x, method.scalar(4), method.scalar(0), *lists)
    last = method.call("cat", method.list_of([method.call("sin", x), halves[0]]), method.scalar(0), shape=(12, 32))
    found = spans(load(method.returning(last)))
    assert (found[halves[0]], found[halves[1]]) == ((0, 2), (0, 0))


def test_what_a_loop_uses_lives_to_its_jump(load):
    method = Method()
    rows, outer = method.input(SHAPE), method.call("sin", method.input((32,)))
    result = method.map(rows, lambda row: method.call("cos", method.add(row, outer)))
    found = spans(load(method.returning(method.call("exp", result))))
    assert (found[rows], found[outer], found[result]) == ((0, 8), (0, 8), (2, 10))


def test_state_lives_always_and_is_a_part_of_its_own(load):
    method = Method()
    only_written = method.tensor(SHAPE)
    method.copy_into(only_written, x := method.input(SHAPE))
    comparison = tp.compare(load(method.returning(method.call("cos", method.call("sin", x)))))
    assert spans(comparison.problem)[only_written] == (0, 2)
    assert {part.name: part.nbytes for part in comparison.parts} == {"tensors": 2 * BYTES, "mutable state": BYTES}


def test_a_method_without_inputs_has_state_too(load):
    method = Method()
    state = method.tensor(SHAPE)
    method.copy_into(state, new := method.call("cos", method.view(state, SHAPE)))
    problem = load(method.returning(method.call("exp", method.call("sin", new))))
    assert (spans(problem)[state], len(spans(problem)), problem.faults) == ((0, 3), 4, ())


def test_shared_state_is_pinned_and_counts_once(load):
    methods = with_caches("prefill", arena=2), with_caches("decode", arena=2)
    comparison, alone = tp.compare(load(*methods)), tp.compare(load(*methods, subgraph="decode"))
    assert [pool.name for pool in alone.problem.pools] == ["decode arena 1", "decode arena 2"]
    assert comparison.plans["decode arena 2"].records.pinned.tolist() == [0, 4096, 8192]
    assert comparison.needed == 2 * alone.needed - 3 * 4096
    assert {part.name: part.nbytes for part in comparison.parts}["mutable state"] == 3 * 4096


def test_each_methods_own_state_counts(load):
    parts = tp.compare(load(with_caches("one"), with_caches("other", layers=2))).parts
    assert {part.name: part.nbytes for part in parts}["mutable state"] == 5 * 4096


def test_shared_state_at_another_offset_is_a_fault(load):
    moved = with_caches("decode", arena=2)
    moved.table(0)[6], moved.table(1)[6] = moved.table(1)[6], moved.table(0)[6]
    assert "'value 0 (cache 0)' is at offset 4,096, but is pinned to 0" in load(with_caches(arena=2), moved).faults[0]


def test_memory_that_the_caller_supplies_counts(load):
    method = Method()
    method.returning(method.call("cos", method.call("sin", method.input(SHAPE, arena=None)), arena=None))
    comparison = tp.compare(load(method))
    assert (comparison.total, comparison.needed) == (BYTES, 3 * BYTES)


def test_a_tensor_without_a_bound_leaves_no_verdict(load):
    method = Method()
    unbounded = method.call("sin", method.input(SHAPE), arena=None)
    method.table(unbounded)[8] = "b", 2
    assert tp.compare(load(method.returning(method.call("cos", unbounded))), budget=10**6).verdict == "unknown"


@pytest.mark.parametrize("alignment", [8, 16, 64, 1024])
def test_the_exporters_alignment_is_kept(load, alignment):
    method = Method(alignment=alignment)
    method.returning(method.call("cos", method.call("sin", method.input((2,)))))
    assert set(load(method).pools[0].records.alignment.tolist()) == {alignment}


def test_branches_may_share_bytes(load):
    method = Method()
    x = method.input(SHAPE)
    first = method.call("sin", x)

    def inner():
        return method.cond(
            method.is_positive(first),
            SHAPE,
            lambda: method.call("cos", x, at=8 * BYTES),
            lambda: method.call("tanh", x, at=8 * BYTES + 512),
        )

    result = method.cond(method.is_positive(x), SHAPE, inner, lambda: method.call("exp", first, at=8 * BYTES))
    problem = load(method.returning(method.add(result, x)))
    assert (problem.faults, tp.check(problem.pools[0].given)) == ((), [])


def test_a_second_cond_overwrites_the_first(load):
    problem = load(two_conds(at=8 * BYTES))
    assert problem.faults[0] == (
        "In 'forward', instruction 11 (aten::sin.out) writes value 19 (sin) over value 9 (sin) or value 11 (exp), "
        "which is needed until instruction 16 (aten::add.out). They share 1,024 bytes at offset 8,192. "
        "A new plan repairs this."
    )
    assert tp.compare(problem, budget=10**6, as_is=True).verdict == "does-not-fit"
    assert tp.compare(problem, budget=10**6).verdict == "fits"


def test_a_view_of_a_conds_result_cannot_be_repaired(load, tmp_path):
    comparison = tp.compare(load(view_of_a_cond()))
    assert comparison.verdict == "cannot-run"
    assert "a cond's result, whose own bytes are never written. No new plan repairs" in comparison.problem.faults[0]
    with pytest.raises(tp.ExportError, match="not written"):
        tp.export(comparison.plans, tmp_path / "out.pte", problem=comparison.problem)


def test_a_value_that_nothing_writes_cannot_be_repaired(load):
    method = Method()
    rows = method.input(SHAPE)
    (fault,) = load(method.returning(method.map(rows, lambda row: method.add(row, method.tensor((32,)))))).faults
    assert "whose bytes nothing has written. No new plan repairs" in fault


def overwritten_update(method, x):
    base = method.call("sin", x)
    result = method.kernel("aten::copy_", base, x, method.scalar(False), method.view(base, SHAPE))
    return method.add(method.call("cos", x, at=method.offset(base)), result)


def overwritten_output(method, x):
    first = method.call("sin", x)
    return first, method.call("cos", x, at=method.offset(first) + 16)


def operand_that_is_read_again(method, x):
    return method.add(method.call("sin", x, at=method.offset(x)), x)


def product_in_place(method, x):
    return method.call("mm", x, method.weights(32, 32), at=method.offset(x))


def update_with_a_result_elsewhere(method, x):
    return method.kernel("aten::copy_", method.call("sin", x), x, method.scalar(False), method.tensor(SHAPE))


def overwritten_in_the_next_round(method, x):
    outer = method.call("sin", method.input((32,)))
    return method.map(x, lambda row: method.call("cos", method.add(row, outer), at=method.offset(outer)))


def beyond_the_arena(method, x):
    result = method.call("sin", x)
    method.arenas[1] -= 16
    return result


def unread_input_on_another(method, x):
    method.input(SHAPE, at=method.offset(x))
    return method.call("sin", x)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (overwritten_update, "instruction 2 (aten::cos.out) writes value 4 (cos) over value 1 (sin)"),
        (overwritten_output, "over value 1 (sin), which is needed to the end. They share 1,008 bytes"),
        (operand_that_is_read_again, "value 1 (sin) over value 0 (input 0), which is needed until instruction 1"),
        (product_in_place, "writes value 2 (mm) over value 0 (input 0)"),
        (update_with_a_result_elsewhere, "updates value 1 in place, but its result, value 3, lies elsewhere"),
        (overwritten_in_the_next_round, "(cos) over value 2 (sin), which is needed until instruction 8 (jump"),
        (beyond_the_arena, "value 1 ends at byte 2,048 of an arena of 2,032"),
        (unread_input_on_another, "(input 0) and value 1 (input 1) are both written before instruction 0"),
    ],
)
@pytest.mark.usefixtures("without_executorch")
def test_a_new_plan_repairs_a_collision(load, tmp_path, build, words):
    method = Method()
    outputs = build(method, method.input(SHAPE))
    comparison = tp.compare(
        load(method.returning(*outputs) if isinstance(outputs, tuple) else method.returning(outputs))
    )
    assert words in comparison.problem.faults[0]
    assert comparison.problem.faults[0].endswith("A new plan repairs this.")
    assert tp.compare(comparison.problem, as_is=True, budget=10**6).fits is False
    tp.export(comparison.plans, tmp_path / "out.pte", problem=comparison.problem)
    assert tp.load(tmp_path / "out.pte").faults == ()


def test_a_result_may_take_an_input_that_nothing_reads(load):
    method = Method()
    x, unread = method.input(SHAPE), method.input(SHAPE)
    assert load(method.returning(method.call("sin", x, at=method.offset(unread)))).faults == ()


def test_a_result_in_place_stays_there(load):
    method = Method()
    x = method.input(SHAPE)
    problem = load(method.returning(method.call("cos", method.call("sin", x, at=method.offset(x)))))
    assert (problem.faults, len(problem.pools[0].records)) == ((), 2)
    assert "holds only for the portable and optimized kernels" in problem.warnings[0]


def test_an_unknown_kernel_keeps_its_result_on_its_operand_and_may_have_scratch(load):
    method = Method()
    x, scratch = method.input(SHAPE), method.tensor((100,))
    problem = load(method.returning(method.call("mine::scale.out", x, scratch, at=method.offset(x))))
    assert (problem.faults, spans(problem)) == ((), {x: (0, 0), scratch: (0, 0)})


def test_a_kernel_that_relies_on_where_its_operand_lies_is_not_moved(load, tmp_path):
    method = Method()
    x = method.input(SHAPE)
    comparison = tp.compare(load(method.returning(method.call("_slice_copy_nop", x, shape=(4, 32), at=512))))
    with pytest.raises(tp.ExportError, match="share a part of their bytes"):
        tp.export(comparison.plans, tmp_path / "out.pte", problem=comparison.problem)


def test_an_unknown_delegates_doubtful_argument_joins_what_is_intact_there(load):
    method = Method()
    base = method.call("sin", x := method.input(SHAPE))
    method.call("cos", x)
    view, results = method.view(base, (256,)), [method.tensor(SHAPE), method.tensor(SHAPE)]
    method.delegate("OtherBackend", b"blob", view, *results)
    problem = load(method.returning(*results))
    found = spans(problem)
    assert (problem.faults, found[base], [found[result] for result in results]) == ((), (0, 2), [(2, 2)] * 2)


def test_xnnpacks_result_is_not_taken_for_a_view(load):
    method = Method()
    dead = method.call("sin", method.input(SHAPE))
    result = method.xnnpack_sigmoids(method.call("cos", dead), at=method.offset(dead))
    found = spans(load(method.returning(result)))
    assert (found[dead], found[result]) == ((0, 1), (2, 2))
