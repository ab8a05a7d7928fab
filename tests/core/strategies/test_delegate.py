"""The delegate's rules, each on a problem small enough to follow by hand."""

import pytest

import tensorplan as tp
from generators import from_rows


def ids(strategy, rows, **constraints):
    return tp.plan(from_rows(rows, **constraints), f"objects/{strategy}").object_ids.tolist()


def test_equality_takes_the_object_released_last_but_for_extents_the_lowest():
    lifetimes = [(0, 0), (0, 1), (2, 2)]
    assert ids("equality", [(8, *each) for each in lifetimes]) == [0, 1, 1]
    assert ids("equality", [([1, 2, 2, 4], *each) for each in lifetimes]) == [0, 1, 1]
    assert ids("equality", [([8, 8], *each) for each in lifetimes]) == [0, 1, 0]


def test_equality_needs_every_component_equal():
    assert ids("equality", [([2, 4], 0, 0), ([4, 2], 1, 1)]) == [0, 1]


@pytest.mark.parametrize(
    ("free_sizes", "taken"), [([8, 12], 1), ([9, 12], 0), ([12, 12], 0), ([8, 8], 1), ([30, 1], 1)]
)
def test_in_order_takes_the_nearest_size_and_above_on_a_tie(free_sizes, taken):
    assert ids("greedy-in-order", [*((size, 0, 0) for size in free_sizes), (10, 1, 1)])[-1] == taken


def test_in_order_never_grows_or_turns_a_texture():
    assert ids("greedy-in-order", [([4, 2], 0, 0), ([2, 4], 1, 1), ([2, 2], 2, 2)]) == [0, 1, 0]


def test_element_counts_do_not_wrap_at_32_bits():
    assert ids("greedy-in-order", [([65536, 65537], 0, 0), ([512, 512], 0, 0), ([2, 2], 1, 1)])[-1] == 1


def test_parallel_branches_do_not_share():
    diamond = [(8, 0, 1), (8, 0, 2), (8, 1, 1), (8, 2, 2)]  # 0 feeds 1 and 2; only 1 feeds 3
    assert ids("greedy-in-order", diamond)[3] in (0, 2)
    assert ids("greedy-in-order", diamond, dependents=[[1, 2], [3], [], []])[3] == 3
    assert ids("greedy-in-order", diamond, dependents=[[1, 2], [3], [3], []])[3] == 0


def test_dependents_are_never_ignored():
    with pytest.raises(tp.UnsupportedStrategyError, match="dependents"):
        ids("greedy-by-size", [(8, 0, 0)], dependents=[[]])
    with pytest.raises(tp.InputError, match="cycle"):
        ids("greedy-in-order", [(8, 0, 0)] * 2, dependents=[[1], [0]])


def test_by_breadth_takes_the_smallest_that_is_big_enough_or_grows_the_largest():
    assert ids("greedy-by-breadth", [(30, 0, 0), (20, 0, 0), (10, 0, 0), (15, 1, 1), (40, 2, 2)]) == [0, 1, 2, 1, 0]


def test_by_size_takes_the_object_nearest_in_time_not_in_size():
    assert ids("greedy-by-size", [(30, 0, 3), (10, 0, 1), (10, 5, 5)]) == [0, 1, 0]


@pytest.mark.parametrize("strategy", ["equality", "greedy-in-order", "min-cost-flow"])
def test_unsorted_records_need_three_objects_where_upstream_uses_two(strategy):
    assert len(set(ids(strategy, [(8, 0, 2), (8, 0, 2), (8, 5, 6), (8, 1, 3)]))) == 3


def test_offsets_by_size_takes_the_smallest_gap_not_the_lowest():
    rows = [(40, 0, 0), (30, 0, 1), (20, 0, 0), (15, 0, 1), (10, 1, 1)]
    assert tp.plan(from_rows(rows), "offsets/greedy-by-size").offsets.tolist() == [0, 40, 70, 90, 70]


def test_objects_end_to_end_honour_any_alignment():
    plan = tp.plan(from_rows([(5, 0, 1), (50, 1, 2), (5, 2, 2)]), "offsets/equality", alignment=48)
    assert (plan.offsets.tolist(), plan.total) == ([0, 48, 0], 98)
