"""What a rewrite costs in LiteRT on the CPU."""

from collections import Counter

from tensorplan.graph import Graph
from tensorplan.graph.ids import OperatorId
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts


class InterpreterCosts(RewriteCosts):
    early_joins = 3  # both planners place large tensors first, and would put many small stripes on top of them
    added_operator_bytes = 1500
    work_per_copy = 8.0
    work_per_operator = 50_000.0

    def __init__(self, problem: Problem, graph: Graph) -> None:
        super().__init__(graph.main)
        self._scratch: Counter[OperatorId] = Counter()
        self._entry = graph.entry
        for pool in problem.pools:
            for info, task in zip(pool.tensors, pool.records.first.tolist(), strict=False):
                if info.use == "kernel temporary":
                    self._scratch[problem._task_operators[task][0]] += info.logical_bytes

    def operator_bytes(self, place: int) -> int:
        return 2 * self.added_operator_bytes

    def scratch_bytes(self, place: int) -> int:
        return self._scratch[OperatorId(self._entry, place)]
