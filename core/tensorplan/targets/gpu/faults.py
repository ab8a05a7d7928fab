"""Operators that a GPU takes, and then computes wrongly without a word. Each check gives the cause, or None."""

from collections.abc import Sequence

from tensorplan.graph import Role
from tensorplan.targets.gpu import kinds
from tensorplan.targets.gpu.builder import AXES_OF_RANK, bhwc, element_of
from tensorplan.targets.gpu.support import Checks, Use


def misaligned_constant(use: Use) -> str | None:
    """A computed tensor has its first axis as the batch, but a float constant's axes are counted from the last."""
    return misaligned_operands(use) if any(tensor.role is Role.CONSTANT for tensor in use.inputs) else None


def misaligned_operands(use: Use) -> str | None:
    result = AXES_OF_RANK[len(use.outputs[0].shape)]
    for tensor in use.inputs:
        is_float_constant = tensor.role is Role.CONSTANT and element_of(tensor) is None
        own = AXES_OF_RANK[4 if is_float_constant else len(tensor.shape)]
        if any(size > 1 and one != other for size, one, other in _from_the_last(tensor.shape, own, result)):
            first, second = (list(operand.shape) for operand in use.inputs)
            return f"it lines up the axes of {first} and {second} in another way"
    return None


def _from_the_last(shape: Sequence[int], one: str, other: str) -> "zip[tuple[int, str, str]]":
    return zip(reversed(shape), reversed(one), reversed(other), strict=False)


def padded_batch(use: Use) -> str | None:
    if bhwc(use.inputs[0].shape).b != bhwc(use.outputs[0].shape).b:
        return "it does not pad along the first axis"
    return (
        "it pads a tensor of rank 3 as if it had no batch"
        if len(shape := use.outputs[0].shape) == 3 and shape[0] > 1
        else None
    )


# The delegate has the layouts that cause these in ML Drift, where they were seen. It could not be run to see them.
FAULTS: Checks = (kinds.BINARY, misaligned_operands), (kinds.PADS, padded_batch)
