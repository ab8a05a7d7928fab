"""What an operator is, in terms that hold for any format."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tensorplan.graph import Operator, Tensor


class Family(Enum):
    ELEMENTWISE = auto()
    WINDOW = auto()  # a convolution or a pooling
    CONTRACTION = auto()  # a product of matrices
    REDUCTION = auto()  # or a normalisation, which reduces and then scales
    SHAPE = auto()  # it moves, repeats or pads elements
    OTHER = auto()


class Sliding(NamedTuple):
    """Each output place reads `reach` input places, `stride` further on than the one before."""

    reach: int
    stride: int
    before: int = 0  # the padding


class Padded(NamedTuple):
    before: int
    after: int
    is_mirrored: bool


class Enlarged(NamedTuple):
    """Each input place makes `factor` output places, with the help of a few neighbours."""

    factor: int
    before: int = 0
    after: int = 0


class AxisRule(NamedTuple):
    """What a range along one axis of an operator's output needs."""

    axes: Mapping[int, int]  # by slot, the operand's axis of which it needs a range; other operands are read whole
    mapping: Sliding | Padded | Enlarged | None = None  # None is the same range


# For an operator, its subgraph's tensors and an axis of its output. None means that it cannot be split there.
AxisRules = Callable[[Operator, Sequence[Tensor], int], AxisRule | None]

# For an operator on a part of its tensors, and the axis of that part: by slot, the values that must now be stated.
Restated = Callable[[Operator, Sequence[Tensor], int], Mapping[int, Sequence[int]]]


class Meaning(NamedTuple):
    family: Family = Family.OTHER
    axis_rules: AxisRules | None = None
    weights_slot: int | None = None
    shaping_slots: tuple[int, ...] = ()  # the operands whose values decide the output's shape
    restated: Restated | None = None
    hidden_bytes: Callable[[Operator, Sequence[Tensor]], int] | None = None  # of large results inside its kernel
    takes_any_weights: bool = False  # and not only constant ones
    is_softmax: bool = False
    is_view: bool = False  # it leaves the elements in their order
    moves_axes: bool = False  # so the first one need not be the batch any more
    adds_up: bool = False  # it is a sum or a mean, which can be gathered from parts
    expands_weights: bool = False  # given only constants, a runtime runs it once
    is_random: bool = False
    is_rectifier: bool = False  # its output is never negative


def table(*rows: tuple[str, Meaning]) -> dict[str, Meaning]:
    """Each row has the kinds, with spaces between them, and their meaning."""
    return {kind: meaning for kinds, meaning in rows for kind in kinds.split()}
