"""What a rewrite costs in the GPU delegate. It takes no IF, and each copy of an operator uploads its weights again."""

from collections.abc import Sequence

from tensorplan.graph import Operator, Role, Subgraph, Tensor
from tensorplan.problem.delegation import Delegation
from tensorplan.problem.layout import ELEMENT_BYTES, FLOAT_OF_PRECISION, Layout, Shape, StorageType
from tensorplan.rewrites.mending import DelegateCosts, Shortfall
from tensorplan.targets.gpu import kinds
from tensorplan.targets.gpu.builder import bhwc
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.half_weights import fp16_expanders, reading_fp16_directly
from tensorplan.targets.gpu.parse import parse
from tensorplan.targets.gpu.partition import Partition
from tensorplan.targets.gpu.rules import Rules
from tensorplan.targets.gpu.support import first_objection

_LINKED = kinds.UNARY | kinds.RELUS | kinds.BINARY | {"HARD_SWISH", "PRELU"}


class GpuCosts(DelegateCosts):
    types = frozenset({"float32", "int8", "uint8"})
    ranks = range(2, 5)
    dequantises_weights = True
    early_joins = 3  # the delegate places large tensors first, and would put many small stripes on top of them
    pads_in_place = True  # a PAD is merged into the convolution that reads it
    pads_with_any_value = False  # the delegate takes PADV2, but pads with zeros
    work_per_copy = 16.0  # copies wait for memory, and convolutions do not
    work_per_operator = 2e6

    def __init__(self, subgraph: Subgraph, delegation: Delegation, rules: Rules, gpu: GpuInfo) -> None:
        super().__init__(subgraph)
        self._rules, self._gpu = rules, gpu
        if not delegation.whole_graph:
            self.is_real = True
            self.blocking = frozenset(own.index for own in delegation.on_cpu if own.is_blocking)
            taken = Partition(reading_fp16_directly(subgraph), list(delegation.operators))
            faulty = len(taken.miscomputed(rules)) if rules.warns_of_faults else 0
            faulty += sum(self._overflows(subgraph, subgraph.operators[place]) for place in delegation.operators)
            self.shortfall = Shortfall(delegation.refusal is not None, faulty, len(delegation.on_cpu))
        self._element = FLOAT_OF_PRECISION[delegation.precision]
        self._planned = set(range(len(subgraph.operators)) if delegation.whole_graph else delegation.operators)
        self._expanded = {subgraph.operators[place].writes[0] for place in fp16_expanders(subgraph)}

    def rejects(self, alone: Subgraph) -> bool:
        rules, (operator,) = self._rules, alone.operators
        if rules.support.objection(alone, operator) or first_objection(rules.faults, alone, operator):
            return True
        return bool(parse(alone, [0], rules.parsers).failures) or self._overflows(alone, operator)

    def _overflows(self, subgraph: Subgraph, operator: Operator) -> bool:
        """Say whether a product's scratch, in which the batch becomes the height, would be too high a texture."""
        if operator.kind != "BATCH_MATMUL" or self._gpu.checks_scratch or len(operator.reads) < 2:
            return False
        left, right, result = (subgraph.tensors[index] for index in (*operator.reads[:2], operator.writes[0]))
        if right.role is Role.CONSTANT or bhwc(result.shape).b == 1:
            return False
        for b, h, w, c in (bhwc(left.shape), bhwc(result.shape)):
            own, _ = self._gpu.with_fallback(Shape(b, h, w, c), self._gpu.storage, None)
            if self._gpu.unsupported_reason(self._gpu.layout(Shape(1, b * h, w, c), own.storage, None)):
                return True
        return False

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
