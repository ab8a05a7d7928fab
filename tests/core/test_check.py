from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import generators
import tensorplan as tp
from generators import colliding_pairs, from_rows

CHAIN = from_rows([(1024, 0, 1), (1024, 1, 2), (1024, 2, 3)], names=["a", "b", "c"])


def test_a_collision_names_both_tensors_the_task_and_the_bytes():
    (fault,) = tp.check(tp.OffsetPlan(CHAIN, [0, 1023, 2047]))
    assert fault == tp.Fault("'a' and 'b' are both alive in task 1 and share 1 byte at offset 1,023.", (0, 1), 1)
    (fault,) = tp.check(tp.ObjectPlan(CHAIN, [0, 1, 1]))
    assert fault.message == "'b' and 'c' are both alive in task 2 and share 1,024 bytes of object 1."


@settings(max_examples=400)
@given(generators.records(sizes=st.integers(0, 9), max_count=7), st.data())
def test_it_finds_what_comparing_every_pair_finds(records, data):
    places = data.draw(st.lists(st.integers(0, 20), min_size=len(records), max_size=len(records)))
    offsets, objects = tp.OffsetPlan(records, places), tp.ObjectPlan(records, [place % 4 for place in places])
    assert {fault.records for fault in tp.check(offsets)} == colliding_pairs(offsets)
    assert bool(tp.check(objects)) == bool(colliding_pairs(objects))


def test_one_moved_byte_is_found_in_a_large_plan():
    plan = tp.plan(generators.many_records(5000), "offsets/skyline")
    offsets, top = plan.offsets.copy(), plan.offsets.argmax()
    offsets[top] = 0
    faults = tp.check(tp.OffsetPlan(plan.records, offsets))
    assert faults
    assert all(top in fault.records for fault in faults)


def test_a_hopeless_plan_gives_twenty_faults_not_millions():
    assert len(tp.check(tp.OffsetPlan(from_rows([(8, 0, 0)] * 5000), [0] * 5000))) == 20


def test_alignment_and_pins():
    records = replace(CHAIN, alignment=[1, 48, 1], pinned=[-1, -1, 4096])
    assert tp.check(tp.OffsetPlan(records, [0, 1056, 4096])) == []
    assert [fault.message for fault in tp.check(tp.OffsetPlan(records, [0, 1024, 0]))] == [
        "'b' is at offset 1,024, which is not a multiple of 48.",
        "'c' is at offset 0, but is pinned to 4,096.",
    ]
    assert "pinned" in tp.check(tp.ObjectPlan(records, [0, 1, 0]))[0].message


@pytest.mark.parametrize(("input_offset", "output_offset", "valid"), [(10, 0, True), (9, 0, False), (0, 10, False)])
def test_an_output_may_overlap_its_input_only_from_far_enough_below(input_offset, output_offset, valid):
    records = from_rows([(100, 0, 1), (100, 1, 2)], overlaps=[(1, 0, 10)])
    assert (tp.check(tp.OffsetPlan(records, [input_offset, output_offset])) == []) == valid


def test_a_permitted_overlap_hides_no_other():
    records = from_rows([(10, 0, 1), (100, 1, 2), (5, 1, 1)], overlaps=[(1, 0, 0)])
    assert [fault.records for fault in tp.check(tp.OffsetPlan(records, [20, 0, 50]))] == [(1, 2)]
