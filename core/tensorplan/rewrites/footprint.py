"""Estimates of the memory and the work of a subgraph, and of its parts once they are split."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from tensorplan.graph import Operator, Role
from tensorplan.graph.operators.windows import COLUMNS, ROWS
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.layers import Span
from tensorplan.rewrites.moves import Action, Move, Piece, StripeStep, steps_at
from tensorplan.rewrites.pipeline import Pipeline, Stage
from tensorplan.rewrites.stripes import sketched


class Footprint(NamedTuple):
    peak: int  # of all tensors, while this part runs
    fixed: int  # the further bytes that are held all the time
    work: float  # the further work
    operators: int  # those that are written for it
    idle: int = 0  # of the peak, what would stay if each step were split further


class _Cost(NamedTuple):
    """Of one operator that a split writes."""

    work: float
    scratch: int
    fixed: int


class Estimator:
    def __init__(self, costs: RewriteCosts) -> None:
        self.costs = costs
        self._subgraph = subgraph = costs.subgraph
        self.constants, self._sizes = costs.expanders, costs.planned_bytes
        self._last = [
            readers[-1] if readers else subgraph.writers.get(at, -1) for at, readers in enumerate(subgraph.readers)
        ]
        for index in subgraph.outputs:
            self._last[index] = len(subgraph.operators)
        self._work = [costs.work(operator, subgraph.tensors) for operator in subgraph.operators]
        self._margins = list(map(costs.margin, range(len(subgraph.operators))))
        self._scratch = list(map(costs.scratch_bytes, range(len(subgraph.operators))))
        self._fixed = list(map(costs.operator_bytes, range(len(subgraph.operators))))
        self._costs_of_moves: dict[tuple[object, ...], _Cost] = {}

    @cached_property
    def crossing(self) -> list[int]:
        """The bytes alive just before each operator, and after the last."""
        changes = [0] * (len(self._subgraph.operators) + 2)
        for index, nbytes in enumerate(self._sizes):
            changes[self._subgraph.writers.get(index, -1) + 1] += nbytes
            changes[self._last[index] + 1] -= nbytes
        return list(accumulate(changes))[:-1]

    @cached_property
    def peaks(self) -> list[int]:
        """The bytes alive while each operator runs whole."""
        peaks = []
        for place, operator in enumerate(self._subgraph.operators):
            written = sum(self._sizes[index] for index in operator.writes)
            dying = max((self._sizes[index] for index in operator.reads if self._last[index] == place), default=0)
            peaks.append(self.crossing[place] + written + self._scratch[place] - self._shared(place, dying, written))
        return peaks

    def _shared(self, place: int, dying: int, written: int) -> int:
        margin = self._margins[place]
        return 0 if margin is None else max(min(dying, written) - margin, 0)

    def floor_of(self, stage: Stage) -> int:
        """Return what the stage needs however fine its stripes are."""
        peak, alive = self._hoisting(stage)
        freed = sum(self._sizes[index] for index in stage.inputs if not stage.is_needed_later(index))
        outputs = sum(self._sizes[index] for index in stage.outputs)
        return max(peak, alive + max(outputs - freed // 2, 0), self._joining(stage))

    def _hoisting(self, stage: Stage) -> tuple[int, int]:
        """Return the peak of the operators that run before the first step, and the bytes that are alive after them."""
        operators, peak, alive = self._subgraph.operators, 0, self.crossing[stage.places.start]
        last_reads = {index: place for place in stage.hoisted for index in operators[place].reads}
        kept = {*stage.inputs, *stage.read_whole}
        for place in stage.hoisted:
            written = sum(self._sizes[index] for index in operators[place].writes)
            ending = {index for index in operators[place].reads if last_reads[index] == place} - kept
            dying = [self._sizes[index] for index in ending if self._last[index] < stage.places.stop]
            peak = max(
                peak, alive + written + self._scratch[place] - self._shared(place, max(dying, default=0), written)
            )
            alive += written - sum(dying)
        return peak, alive

    def of_stripes(self, pipeline: Pipeline, *, is_shared: bool) -> Footprint:
        """The steady steps are alike, so only the last is looked at. It has the most finished rows beside it."""
        stage, (peak, alive) = pipeline.stage, self._hoisting(pipeline.stage)
        marks = [*pipeline.filling, *pipeline.steady[-1:], *pipeline.draining]
        peak, fixed, work, operators = max(peak, self._joining(stage)), 0, 0.0, 0
        for mark, (before, step) in zip(marks, steps_at(pipeline, marks, is_shared=is_shared), strict=True):
            is_steady = mark in pipeline.steady
            times = len(pipeline.steady) if is_steady else 1
            copies = 1 if is_shared else times
            finished = sum(self._sizes[index] * before[index] // stage.heights[index] for index in stage.outputs)
            used_up = stage.inputs if mark == marks[-1] and not is_steady else []
            peak = max(
                peak,
                alive + finished + self._peak_of(stage, step, used_up, is_steady and is_shared),
            )
            costs = [self._cost_of(stage, move, times // copies) for move in step.moves]
            fixed += copies * sum(cost.fixed for cost in costs)
            work += times * sum(cost.work for cost in costs)
            operators += copies * len(step.moves)
            if is_steady and is_shared:
                fixed += self.costs.subgraph_bytes
                feeding = [self._cost_of(stage, _slicing(stage, piece), 1) for piece in step.fed.values()]
                fixed += times * self.costs.added_operator_bytes * (1 + len(step.carried_in) // 4)
                fixed += times * sum(cost.fixed for cost in feeding)
                work += times * (sum(cost.work for cost in feeding) + self._calling(stage, step))
                operators += times * (1 + len(step.fed))
        fixed -= sum(self._fixed[layer.place] for layer in stage.layers)
        work -= sum(self._work[layer.place] for layer in stage.layers)
        joins = 2 if len(pipeline.marks) > min(self.costs.most_joined, 2 * self.costs.early_joins + 2) else 1
        work += sum(joins * self._concatenating(index, stage.axes[index]) for index in stage.outputs)
        idle = max(self.floor_of(stage), alive + sum(self._sizes[index] for index in stage.outputs))
        return Footprint(peak, fixed, work, operators, idle)

    def _joining(self, stage: Stage) -> int:
        copied = (self._sizes[index] for index in stage.outputs if not self._joins_in_place(stage, index))
        return self.crossing[stage.places.stop] + max(copied, default=0)

    def _joins_in_place(self, stage: Stage, index: int) -> bool:
        """Only along the outermost axis is a range of rows a range of bytes."""
        return self.costs.joins_in_place and math.prod(self._subgraph.tensors[index].shape[: stage.axes[index]]) == 1

    def _peak_of(self, stage: Stage, step: StripeStep, used_up: Sequence[int], is_shared: bool) -> int:
        """Return the most that a step holds beyond the stage's inputs and the rows finished earlier."""
        last = {piece: at for at, move in enumerate(step.moves) for piece in move.inputs}
        kept = {*step.carried_out.values(), *step.results.values()}
        if not is_shared:
            kept |= {piece for index, piece in step.fed.items() if index not in used_up or stage.is_needed_later(index)}
        handed = [*step.carried_in.values(), *(step.fed.values() if is_shared else ())]
        scratch = [self._cost_of(stage, move, 1).scratch if move.action is Action.COMPUTE else 0 for move in step.moves]
        # The runtime keeps all the scratch of a shared subgraph from its first call to its last.
        alive = peak = sum(self._bytes(stage, piece) for piece in handed) + (sum(scratch) if is_shared else 0)
        for at, move in enumerate(step.moves):
            written = self._bytes(stage, move.output)
            dying = [self._bytes(stage, piece) for piece in move.inputs if last[piece] == at and piece not in kept]
            peak = max(
                peak,
                alive + written + (0 if is_shared else scratch[at]) - self._overlapping(stage, move, dying, written),
            )
            alive += written - sum(dying)
        return peak

    def _overlapping(self, stage: Stage, move: Move, dying: list[int], written: int) -> int:
        """Return the bytes that a move's output shares with its inputs."""
        if move.action is Action.COMPUTE and move.layer:
            return self._shared(move.layer.place, max(dying, default=0), written)
        is_pad = move.action is Action.PAD
        is_in_place = self.costs.pads_in_place if is_pad else self._joins_in_place(stage, move.output.tensor)
        return min(sum(dying), written) if is_in_place else 0

    def _cost_of(self, stage: Stage, move: Move, times: int) -> _Cost:
        place = move.layer.place if move.layer and move.action is Action.COMPUTE else None
        if place is None and self._subgraph.tensors[move.output.tensor].role is Role.CONSTANT:
            return _Cost(0, 0, 0)
        sizes = (piece.span.rows for piece in (*move.inputs, move.output))
        key = (
            move.action,
            place,
            move.output.tensor,
            stage.axes[move.output.tensor],
            type(move.layer),
            move.output.padding,
            times if move.action is Action.SLICE else 1,
            *sizes,
        )
        if key not in self._costs_of_moves:
            operator, tensors = sketched(stage, move, self.costs, times)
            scratch = 0 if place is None else self.costs.scratch_of_part(place, operator, tensors)
            fixed = (
                self.costs.added_bytes(operator)
                if place is None
                else self.costs.bytes_of_part(place, operator, tensors)
            )
            self._costs_of_moves[key] = _Cost(self.costs.work(operator, tensors), scratch, fixed)
        return self._costs_of_moves[key]

    def _concatenating(self, index: int, axis: int) -> float:
        """Return the work of joining a tensor. The sizes of its pieces do not matter, so it stands in for two."""
        return self.costs.work(
            Operator("CONCATENATION", (index, index), (index,), {"axis": axis}), self._subgraph.tensors
        )

    def _calling(self, stage: Stage, step: StripeStep) -> float:
        operands = tuple(piece.tensor for piece in (*step.fed.values(), *step.carried_in.values()))
        copied = sum(self._bytes(stage, piece) for piece in step.fed.values()) + sum(
            self._sizes[index] for index in stage.read_whole
        )
        return copied * self.costs.work_per_passed_byte + self.costs.work(
            Operator("IF", (operands[0], *operands), operands[:1], calls=(0,)), self._subgraph.tensors
        )

    def _bytes(self, stage: Stage, piece: Piece) -> int:
        share = piece.span.rows / stage.heights[piece.tensor]
        if piece.padding:
            share *= (
                1
                + piece.padding / self._subgraph.tensors[piece.tensor].shape[ROWS + COLUMNS - stage.axes[piece.tensor]]
            )
        return round(self._sizes[piece.tensor] * share)


def _slicing(stage: Stage, piece: Piece) -> Move:
    return Move(Action.SLICE, (Piece(piece.tensor, Span(0, stage.heights[piece.tensor])),), piece)
