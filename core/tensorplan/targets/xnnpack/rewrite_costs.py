"""What a rewrite costs under XNNPACK.

Each copy of an operator packs its weights again, and has its own table of pointers for all the pixels that it makes. So
stripes that are written out keep all the tables and multiply the weights, and only a shared subgraph shrinks either.
"""

from collections.abc import Sequence
from functools import cached_property

from tensorplan.graph import Operator, Role, Tensor
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.operators.meaning import Family
from tensorplan.targets.interpreter.rewrite_costs import InterpreterCosts
from tensorplan.targets.xnnpack.packing import indirection, packed_weights
from tensorplan.targets.xnnpack.support import MOST_JOINED, delegated_operators


class XnnpackCosts(InterpreterCosts):
    shares_steps = pads_in_place = True
    most_joined = MOST_JOINED
    added_operator_bytes = 4000
    subgraph_bytes = 50_000
    work_per_operator = 20_000.0
    work_per_weight = 8.0
    work_per_passed_byte = 2.0

    @property
    def sharing_choices(self) -> tuple[bool, ...]:
        return False, True

    @cached_property
    def _delegated(self) -> frozenset[int]:
        return frozenset(delegated_operators(self.subgraph))

    def bytes_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        if place not in self._delegated:
            return super().bytes_of_part(place, part, tensors)
        packed = packed_weights(part, tensors) if self._has_weights(place) else 0
        return self.added_operator_bytes + packed + indirection(part, tensors, is_padded=False)

    def scratch_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        if place not in self._delegated:
            return super().scratch_of_part(place, part, tensors)
        return 0 if self._has_weights(place) else packed_weights(part, tensors)

    def margin(self, place: int) -> int | None:
        is_elementwise = meaning_of(self.subgraph.operators[place]).family is Family.ELEMENTWISE
        return 0 if is_elementwise and place in self._delegated else super().margin(place)

    def _has_weights(self, place: int) -> bool:
        operands = self.subgraph.operators[place].reads[1:2]
        writers = self.subgraph.writers
        return any(
            self.subgraph.tensors[index].role is Role.CONSTANT or writers.get(index) in self.expanders
            for index in operands
        )
