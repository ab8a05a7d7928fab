"""The 64-bit integers in which sizes, offsets and task numbers are counted."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
_Amount = TypeVar("_Amount", int, Ints)

# The sum of all sizes, every offset and every task number stay within this, so adding two cannot overflow.
MAX_VALUE = 2**62 - 1


def round_up(amount: _Amount, multiple: int) -> _Amount:
    return (amount + multiple - 1) // multiple * multiple


def first_true(flags: NDArray[np.bool_]) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def distinct_values(numbers: Ints) -> list[int]:
    """Return them in ascending order. numpy's `unique` first imports its masked arrays, which slows a short command."""
    return numbers[:1].tolist() if (numbers == numbers[:1]).all() else sorted(set(numbers.tolist()))
