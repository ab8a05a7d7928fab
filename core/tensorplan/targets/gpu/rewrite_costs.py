"""What a rewrite costs in the GPU delegate. It takes no IF, and each copy of an operator uploads its weights again."""

from collections.abc import Sequence

from tensorplan.graph import Operator, Role, Subgraph, Tensor
from tensorplan.problem.delegation import Delegation
from tensorplan.problem.layout import ELEMENT_BYTES, FLOAT_OF_PRECISION, Layout, Shape, StorageType
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.targets.gpu import kinds
from tensorplan.targets.gpu.half_weights import fp16_expanders

_LINKED = kinds.UNARY | kinds.RELUS | kinds.BINARY | {"HARD_SWISH", "PRELU"}


class GpuCosts(RewriteCosts):
    types = frozenset({"float32", "int8", "uint8"})
    ranks = range(2, 5)
    dequantises_weights = True
    early_joins = 3  # the delegate places large tensors first, and would put many small stripes on top of them
    pads_in_place = True  # a PAD is merged into the convolution that reads it
    pads_with_any_value = False  # the delegate takes PADV2, but pads with zeros
    work_per_copy = 16.0  # copies wait for memory, and convolutions do not
    work_per_operator = 2e6

    def __init__(self, subgraph: Subgraph, delegation: Delegation) -> None:
        super().__init__(subgraph)
        self._element = FLOAT_OF_PRECISION[delegation.precision]
        self._planned = set(range(len(subgraph.operators)) if delegation.whole_graph else delegation.operators)
        self._expanded = {subgraph.operators[place].writes[0] for place in fp16_expanders(subgraph)}

    def may_split(self, place: int) -> bool:
        return place in self._planned

    def tensor_bytes(self, tensor: Tensor) -> int:
        channels = tensor.shape[-1] if tensor.shape else 1
        shape = Shape(1, 1, tensor.elements // max(channels, 1), channels)
        return Layout.of(shape, StorageType.BUFFER, self._element).nbytes if tensor.elements else 0

    def bytes_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        operands = zip(self.subgraph.operators[place].reads, part.reads, strict=True)
        weights = (own for index, own in operands if tensors[own].role is Role.CONSTANT or index in self._expanded)
        return sum(tensors[own].elements for own in weights) * ELEMENT_BYTES[self._element]

    def margin(self, place: int) -> int | None:
        """An elementwise operator becomes part of the task before it."""
        return 0 if self.subgraph.operators[place].kind in _LINKED else None
