"""What a rewrite costs in TFLite Micro. Every copy of an operator has its own state in the tail."""

from tensorplan._support.integers import round_up
from tensorplan.graph import Tensor
from tensorplan.graph.ids import OperatorId
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.targets.micro.cores import REFERENCE
from tensorplan.targets.micro.kernels.call import ALIGNMENT
from tensorplan.targets.micro.lowering import MicroLowering
from tensorplan.targets.micro.options import TAIL_BUDGET
from tensorplan.targets.micro.schedule import arena_bytes
from tensorplan.targets.micro.support import MOST_JOINED
from tensorplan.targets.options import OVERHEAD

_TYPICAL_STATE = 48  # the options and state of a concatenation or a pad


class MicroCosts(RewriteCosts):
    most_joined = MOST_JOINED
    types = frozenset({"float32", "int8", "int16"})

    def __init__(self, lowering: MicroLowering) -> None:
        self._schedule = schedule = lowering.schedule
        super().__init__(schedule.graph.main)
        self._steps = [step for step in schedule.steps if step.subgraph == schedule.graph.entry]
        self._overlap, abi = lowering.head.overlap, schedule.build.abi
        self._counts_tail = lowering.options[OVERHEAD] is None and lowering.options[TAIL_BUDGET] is None
        self.shares_steps = schedule.is_deployable
        self.joins_in_place = self.pads_in_place = self._overlap
        self.added_operator_bytes = (abi.node + 2 * abi.eval_tensor + _TYPICAL_STATE) * self._counts_tail
        if schedule.build.kernels == REFERENCE:  # these are so slow that copying hardly shows
            self.work_per_copy, self.work_per_slice, self.work_per_operator = 0.5, 0.5, 100
        else:  # fitted to the instructions of MobileNetV2 on a Cortex-M4
            self.work_per_copy, self.work_per_slice, self.work_per_operator = 1.2, 14, 500

    def tensor_bytes(self, tensor: Tensor) -> int:
        return round_up(arena_bytes(tensor), ALIGNMENT)

    def operator_bytes(self, place: int) -> int:
        abi, memory = self._schedule.build.abi, self._schedule.memory[OperatorId(self._schedule.graph.entry, place)]
        state = sum(round_up(nbytes, ALIGNMENT) for nbytes in (*memory.state, *memory.persistent))
        return (abi.node + 2 * abi.eval_tensor + memory.options[0] + state) * self._counts_tail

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
