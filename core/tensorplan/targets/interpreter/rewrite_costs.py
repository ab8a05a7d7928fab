"""What a rewrite costs in LiteRT on the CPU."""

from collections.abc import Sequence

from tensorplan.graph import Operator, Subgraph, Tensor
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.operators.meaning import Family
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.targets.interpreter.target import Setup
from tensorplan.targets.interpreter.temporaries import Place, temporaries

_IN_PLACE = frozenset({"ADD", "DIV", "EXPAND_DIMS", "MUL", "RESHAPE", "SOFTMAX", "SQUEEZE", "SUB"})


class InterpreterCosts(RewriteCosts):
    early_joins = 3  # both planners place large tensors first, and would put many small stripes on top of them
    added_operator_bytes = 1500
    work_per_copy = 8.0
    work_per_operator = 50_000.0
    work_per_weight = 24.0  # each run of a product packs its second operand anew

    def __init__(self, subgraph: Subgraph, setup: Setup) -> None:
        super().__init__(subgraph)
        self._setup = setup

    def bytes_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        kept = (
            own.nbytes for own in temporaries(part, tensors, self._setup) if own.place in (Place.PERSISTENT, Place.HEAP)
        )
        return self.added_operator_bytes + sum(kept)

    def scratch_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        return sum(
            own.nbytes
            for own in temporaries(part, tensors, self._setup)
            if own.place in (Place.ARENA, Place.SHORT_LIVED)
        )

    def margin(self, place: int) -> int | None:
        return 0 if self.subgraph.operators[place].kind in _IN_PLACE else None

    def work(self, operator: Operator, tensors: Sequence[Tensor]) -> float:
        meaning = meaning_of(operator)
        if meaning.is_view:
            return self.work_per_operator
        has_weights = meaning.family in (Family.CONTRACTION, Family.WINDOW) and len(operator.reads) > 1
        return super().work(operator, tensors) + (
            self.work_per_weight * tensors[operator.reads[1]].elements if has_weights else 0
        )
