import dataclasses

import numpy as np
import pytest

import tensorplan as tp


@pytest.mark.parametrize(
    ("size", "precision", "kind", "nbytes"),
    [
        (10, "fp16", "bytes", 10),
        ([7, 21], "fp32", "2d", 2352),
        ([7, 7, 3], "fp16", "3d", 1176),
        ([1, 7, 7, 10], "fp32", "bhwc", 2352),
    ],
)
def test_the_shape_of_sizes_tells_their_kind_and_bytes(size, precision, kind, nbytes):
    records = tp.Records([size], [0], [0], precision=precision)
    assert (records.kind, records.nbytes.tolist()) == (kind, [nbytes])


def test_records_and_plans_cannot_be_changed():
    sizes = np.array([8, 4])
    records = tp.Records(sizes, [0, 0], [1, 1])
    sizes[0] = 99
    plan = tp.plan(records, "offsets/naive")
    assert records.sizes.tolist() == [8, 4]
    with pytest.raises(ValueError, match="read-only"):
        plan.offsets[0] = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.lower_bound = plan.total


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"sizes": [8, -1]}, "record 1: the size is -1"),
        ({"sizes": [8, 1.5]}, "whole numbers"),
        ({"sizes": [8, float("nan")]}, "whole numbers"),
        ({"sizes": ["8", "4"]}, "whole numbers"),
        ({"sizes": [8, 2**64]}, "64 bits"),
        ({"sizes": np.array([8, 2**63], np.uint64)}, "64 bits"),
        ({"sizes": [[1, 2], [3]]}, "equal length"),
        ({"sizes": [[1] * 5] * 2}, "must have shape"),
        ({"sizes": [2**61, 2**61]}, "record 1: .* 4 EiB"),
        ({"sizes": [[1, 1], [2**32, 2**32]]}, "record 1: .* 4 EiB"),
        ({"first": [0]}, "one number for each of the 2"),
        ({"first": [-1, 0]}, "record 0: the first task is -1"),
        ({"first": [0, 3]}, "record 1: the lifetime runs backwards"),
        ({"alignment": 0}, "alignment is 0"),
        ({"pinned": [-2, 0]}, "pinned offset is -2"),
        ({"pinned": [0, 8], "sizes": [[1, 1]] * 2}, "need sizes in bytes"),
        ({"names": ["only"]}, "names must hold"),
        ({"precision": "fp8"}, "fp32 or fp16"),
        ({"overlaps": [[0, 1, 0]]}, "born where that dies"),
        ({"overlaps": [[0, 5, 0]]}, "needs two records"),
        ({"dependents": [[2], []]}, "not all indices"),
    ],
)
def test_bad_records_are_refused_with_the_cause(change, complaint):
    with pytest.raises(tp.InputError, match=complaint):
        tp.Records(**{"sizes": [8, 4], "first": [0, 1], "last": [1, 2]} | change)


def test_an_object_that_would_overflow_is_refused():
    with pytest.raises(tp.InputError, match="4 EiB"):
        tp.ObjectPlan(tp.Records([[2**40, 1], [1, 2**40]], [0, 1], [0, 1]), [0, 0])
