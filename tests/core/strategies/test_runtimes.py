import pytest

import tensorplan as tp
from generators import from_rows
from shared_data import golden_cases


def test_micro_rounds_sizes_and_takes_equal_ones_from_the_back():
    plan = tp.plan(from_rows([(10, 0, 0), (0, 0, 0), (7, 0, 0)]), "offsets/micro", alignment=16)
    assert (plan.offsets.tolist(), plan.total) == ([16, 0, 0], 32)


def test_litert_places_what_never_ends_first():
    plan = tp.plan(from_rows([(100, 0, 1), (4, 0, 2), (100, 2, 2)]), "offsets/litert", alignment=64)
    assert (plan.offsets.tolist(), plan.total) == ([64, 0, 64], 164)


@pytest.mark.shared
def test_micro_against_its_own_code():
    for case in golden_cases("bytes"):
        for expected in case["expect"].get("micro", ()):
            records = from_rows(case["records"], pinned=expected.get("fixed"))
            plan = tp.plan(records, "offsets/micro", alignment=expected["alignment"])
            assert (plan.offsets.tolist(), plan.total) == (expected["offsets"], expected["total"]), case["name"]
