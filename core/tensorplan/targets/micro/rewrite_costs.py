"""What a rewrite costs in TFLite Micro. Every copy of an operator has its own state in the tail."""

from collections.abc import Sequence
from dataclasses import replace

from tensorplan._support.integers import round_up
from tensorplan.graph import Operator, Tensor
from tensorplan.graph.ids import OperatorId
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.targets.micro.instructions import instructions
from tensorplan.targets.micro.kernels.call import ALIGNMENT, Call
from tensorplan.targets.micro.kernels.library import KernelMemory
from tensorplan.targets.micro.lowering import MicroLowering
from tensorplan.targets.micro.options import TAIL_BUDGET
from tensorplan.targets.micro.schedule import arena_bytes
from tensorplan.targets.micro.support import MOST_JOINED
from tensorplan.targets.options import OVERHEAD

_TYPICAL_STATE = 48  # the options and state of a concatenation or a pad
_TIME_FOR_MEMORY = 1.5  # the percent of the time that are worth one percent of the memory


class MicroCosts(RewriteCosts):
    most_joined = MOST_JOINED
    types = frozenset({"float32", "int8", "int16", "int32"})

    def __init__(self, lowering: MicroLowering) -> None:
        self._schedule = schedule = lowering.schedule
        super().__init__(schedule.graph.main)
        self._steps = [step for step in schedule.steps if step.subgraph == schedule.graph.entry]
        self._overlap = lowering.head.overlap
        self._counts_tail = lowering.options[OVERHEAD] is None and lowering.options[TAIL_BUDGET] is None
        self._added: dict[str, int] = {}
        self.shares_steps = schedule.is_deployable
        self.joins_in_place = self.pads_in_place = self._overlap
        self.added_operator_bytes = self._in_tail(_TYPICAL_STATE)
        self._typical_need = max(self.planned_bytes, default=0) / 2 + sum(
            map(self.operator_bytes, range(len(self._steps)))
        )

    def miscomputes(self, operator: Operator, tensors: Sequence[Tensor]) -> bool:
        return self._schedule.build.library.known_fault(self._call(operator, tensors)) is not None

    def work(self, operator: Operator, tensors: Sequence[Tensor]) -> float:
        return instructions(self._call(operator, tensors), self._schedule.build.library)

    def slices_by_runs(self, piece: Tensor, times: int = 1) -> bool:
        """SLICE copies element by element, but has no state. So it is kept where it hardly takes any time."""
        plain, strided = (Operator(kind, (0,), (0,)) for kind in ("SLICE", "STRIDED_SLICE"))
        saved = times * (self.work(plain, [piece]) - self.work(strided, [piece])) / self.total_work
        return saved * self._typical_need > _TIME_FOR_MEMORY * (self.added_bytes(strided) - self.added_bytes(plain))

    def tensor_bytes(self, tensor: Tensor) -> int:
        return round_up(arena_bytes(tensor), ALIGNMENT)

    def operator_bytes(self, place: int) -> int:
        return self._in_tail(_state_of(self._schedule.memory[OperatorId(self._schedule.graph.entry, place)]))

    def added_bytes(self, operator: Operator) -> int:
        """No operator that a rewrite adds has much state that depends on its operands."""
        if operator.kind not in self._added:
            memory = self._schedule.build.library.memory(self._call(replace(operator, inputs=(), outputs=()), ()))
            self._added[operator.kind] = self._in_tail(_state_of(memory))
        return self._added[operator.kind]

    def bytes_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        memory = self._schedule.build.library.memory(self._call(part, tensors))
        return self._in_tail(_state_of(memory))

    def scratch_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        return sum(request.nbytes for request in self._schedule.build.library.memory(self._call(part, tensors)).scratch)

    def scratch_bytes(self, place: int) -> int:
        return sum(
            request.nbytes for request in self._schedule.memory[OperatorId(self._schedule.graph.entry, place)].scratch
        )

    def margin(self, place: int) -> int | None:
        step = self._steps[place]
        if not self._overlap or not step.operator.reads or len(step.operator.writes) != 1:
            return None
        distance = 0 if step.operator.kind == "RESHAPE" else self._schedule.distance(step, 0)
        read, written = (
            self.subgraph.tensors[indices[0]].nbytes or 0 for indices in (step.operator.reads, step.operator.writes)
        )
        return None if distance is None else max(distance - max(written - read, 0), 0)

    def _call(self, operator: Operator, tensors: Sequence[Tensor]) -> Call:
        return Call(
            operator,
            tensors,
            self._schedule.build.abi,
            len(tensors[operator.writes[0]].shape) if operator.writes else 0,
        )

    def _in_tail(self, state: int) -> int:
        """Return the bytes of an operator with this much state, and with two tensors of its own."""
        abi = self._schedule.build.abi
        return abi.node + 2 * abi.eval_tensor + state if self._counts_tail else 0


def _state_of(memory: KernelMemory) -> int:
    return memory.options[0] + sum(round_up(nbytes, ALIGNMENT) for nbytes in (*memory.state, *memory.persistent))
