"""What a rewrite costs in onnxruntime."""

from collections.abc import Sequence

from tensorplan.graph import Operator, Tensor
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.operators.meaning import Family
from tensorplan.rewrites.costs import OnnxCosts
from tensorplan.targets.onnxruntime.planner import writes_in_place

_LINE_START = 8


class SessionCosts(OnnxCosts):
    keeps_order = False
    grows_in_steps = True
    # It runs all that one result needs before it turns to the next, and would hold every stripe of the others.
    most_stage_outputs = 1
    added_operator_bytes = 3000
    work_per_copy = 16.0
    work_per_operator = 100_000.0
    work_per_weight = 24.0  # each run of a product packs a second operand that is not constant

    def bytes_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        return self.added_operator_bytes

    def margin(self, place: int) -> int | None:
        operator = self.subgraph.operators[place]
        return 0 if meaning_of(operator).is_view or writes_in_place(operator) else None

    def work(self, operator: Operator, tensors: Sequence[Tensor]) -> float:
        meaning = meaning_of(operator)
        if meaning.is_view:
            return self.work_per_operator
        packed = tensors[operator.reads[1]].elements if meaning.family is Family.CONTRACTION else 0
        # Kernels go through a tensor by its last axis, and starting on each line takes as long as a few elements.
        line = (tensors[operator.writes[0]].shape or (1,))[-1] if meaning.family in (Family.WINDOW, Family.SHAPE) else 0
        return (
            super().work(operator, tensors) * (1 + (_LINE_START / line if line else 0)) + self.work_per_weight * packed
        )
