"""Replace a stage by the operators that run it in stripes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from tensorplan.graph import Graph, Operator, Role, Subgraph, Tensor
from tensorplan.graph.operators.windows import COLUMNS, ROWS
from tensorplan.rewrites.builder import SubgraphBuilder
from tensorplan.rewrites.candidate import (
    Candidate,
    original_tensors,
    with_operators,
)
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.layers import GatheringLayer, Layer, WindowLayer, overhang
from tensorplan.rewrites.moves import Action, Move, Piece, StripeStep, steps_at
from tensorplan.rewrites.pipeline import Pipeline, Stage
from tensorplan.rewrites.unused import without_unused


def in_stripes(candidate: Candidate, pipeline: Pipeline, costs: RewriteCosts, *, is_shared: bool) -> Candidate:
    """Replace the stage by its stripes. Apply splits last to first, so that operator indices stay valid."""
    stage, graph = pipeline.stage, candidate.graph
    writer = _StageWriter(stage, graph, costs, len(pipeline.steady))
    marks = pipeline.marks
    in_a_group = -(-len(marks) // costs.early_joins)
    for count, (_, step) in enumerate(steps_at(pipeline, marks, is_shared=is_shared), start=1):
        (writer.call if step.is_shared else writer.write_out)(step)
        if 2 < in_a_group < len(marks) and (count % in_a_group == 0 or count == len(marks)):
            writer.join_latest(costs.most_joined)
    writer.join_all(costs.most_joined)
    graph = replace(graph, subgraphs=(*graph.subgraphs, *filter(None, [writer.body])))
    main = with_operators(graph.main, stage.places, writer.main)
    results = original_tensors(stage.subgraph, stage.outputs)
    return replace(candidate, graph=graph).with_main(main, results=results)


def sketched(stage: Stage, move: Move, costs: RewriteCosts, times: int) -> tuple[Operator, list[Tensor]]:
    """Return the operator that a move becomes, if it runs so many times, with tensors of its own."""
    builder = SubgraphBuilder((), partial(costs.slices_by_runs, times=times))
    operands = move.layer.operator.reads if move.layer and move.action is Action.COMPUTE else ()
    writer = _MoveWriter(stage, builder, {index: builder.add(stage.subgraph.tensors[index]) for index in operands})
    for piece in move.inputs:
        index, role = writer.new(piece), stage.subgraph.tensors[piece.tensor].role
        if move.action is Action.COMPUTE:  # a part of a constant needs no data here
            builder.tensors[index] = replace(builder.tensors[index], role=role)
    writer.write([move])
    return builder.operators[-1], builder.tensors


class _StageWriter:
    def __init__(self, stage: Stage, graph: Graph, costs: RewriteCosts, calls: int) -> None:
        self._stage, self._body_number = stage, len(graph.subgraphs)
        self.main = SubgraphBuilder(graph.main.tensors, costs.slices_by_runs)
        self._slices_in_body = partial(costs.slices_by_runs, times=calls)
        self._slices_constants = costs.slices_constants
        self.body: Subgraph | None = None
        self._groups: dict[int, list[int]] = {index: [] for index in stage.outputs}
        self._latest: dict[int, list[int]] = {index: [] for index in stage.outputs}
        self._carried: dict[int, int] = {}
        self._rows: dict[int, list[int]] = {index: [] for index in stage.outputs}  # of each step
        self.main.operators += (stage.subgraph.operators[place] for place in stage.hoisted)

    def write_out(self, step: StripeStep) -> None:
        whole = {index: index for index in self._stage.read_whole}
        moves = _MoveWriter(self._stage, self.main, whole, slices_constants=self._slices_constants)
        moves.tensors |= {piece: index for index, piece in step.fed.items()}
        moves.tensors |= {piece: self._carried[index] for index, piece in step.carried_in.items()}
        moves.write(step.moves)
        self._take(step, moves.tensors)

    def call(self, step: StripeStep) -> None:
        """Call the shared subgraph, with IF on a constant. That is the one call that TFLite Micro has."""
        self.body = self.body or self._body(step)
        moves = _MoveWriter(self._stage, self.main, {})
        operands = [self.main.constant([True], "bool")]
        for index, piece in step.fed.items():
            operands.append(moves.sliced(index, piece, piece.span.start))
        operands += (*(self._carried[index] for index in step.carried_in), *self._passed_whole)
        outputs = tuple(map(moves.new, (*step.carried_out.values(), *step.results.values())))
        calls = (self._body_number, self._body_number)
        options = dict(zip(("then_subgraph_index", "else_subgraph_index"), calls, strict=True))
        self.main.operators.append(Operator("IF", tuple(operands), outputs, options, calls=calls))
        self._take(step, moves.tensors)

    def join_latest(self, most_joined: int) -> None:
        for index, pieces in self._latest.items():
            if pieces[1:] and not isinstance(self._stage.made[index], GatheringLayer):
                pieces = [self.main.group(pieces, self.main.tensors[index], self._stage.axes[index], most_joined)]
            self._groups[index] += pieces
            self._latest[index] = []

    def join_all(self, most_joined: int) -> None:
        for index, groups in self._groups.items():
            pieces, layer = [*groups, *self._latest[index]], self._stage.made[index]
            if isinstance(layer, GatheringLayer):
                self._gather(layer, pieces, most_joined)
            else:
                self.main.join(pieces, index, layer.axis, most_joined)

    def _gather(self, layer: GatheringLayer, pieces: list[int], most_joined: int) -> None:
        """Reduce the stripes' own results once more. For a mean, each counts by its rows."""
        main, rows = self.main, np.array(self._rows[layer.output])
        joined = main.part(main.tensors[pieces[0]], "all", {layer.axis: len(pieces)})
        main.join(pieces, joined, layer.axis, most_joined)
        if layer.operator.kind == "MEAN" and len(set(rows)) > 1:
            shape = [len(rows) if axis == layer.axis else 1 for axis in range(len(layer.kept_shape))]
            weights = np.broadcast_to((rows / rows.mean()).reshape(shape), main.tensors[joined].shape)
            plain, joined = joined, main.part(main.tensors[joined], "weighted", {})
            main.run("MUL", [plain, main.constant(weights, "float32")], joined)
        main.operators.append(replace(layer.operator, inputs=(joined, *layer.operator.inputs[1:])))

    @property
    def _passed_whole(self) -> list[int]:
        return [index for index in self._stage.read_whole if self._stage.subgraph.tensors[index].storage is None]

    def _body(self, step: StripeStep) -> Subgraph:
        builder = SubgraphBuilder((), self._slices_in_body)
        whole = {index: builder.add(self._stage.subgraph.tensors[index]) for index in self._stage.read_whole}
        moves = _MoveWriter(self._stage, builder, whole)
        inputs = [*map(moves.new, (*step.fed.values(), *step.carried_in.values()))]
        moves.write(step.moves)
        outputs = [moves.tensors[piece] for piece in (*step.carried_out.values(), *step.results.values())]
        inputs += (whole[index] for index in self._passed_whole)
        return without_unused(builder.subgraph("stripe", inputs, outputs))

    def _take(self, step: StripeStep, tensors: Mapping[Piece, int]) -> None:
        self._carried = {index: tensors[piece] for index, piece in step.carried_out.items()}
        for index, piece in step.results.items():
            self._latest[index].append(tensors[piece])
            self._rows[index].append(piece.span.rows)


class _MoveWriter:
    """Turns moves into operators. `whole` has the builder's tensor for each operand that is not read in rows."""

    def __init__(
        self, stage: Stage, builder: SubgraphBuilder, whole: Mapping[int, int], *, slices_constants: bool = False
    ) -> None:
        self._stage, self._builder, self._whole, self._slices_constants = stage, builder, whole, slices_constants
        self.tensors: dict[Piece, int] = {}

    def new(self, piece: Piece) -> int:
        whole, (start, stop) = self._stage.subgraph.tensors[piece.tensor], piece.span
        label, axis = f"{start}:{stop}{' padded' if piece.padding else ''}", self._stage.axes[piece.tensor]
        sizes = {axis: stop - start}
        if piece.padding:
            sizes[ROWS + COLUMNS - axis] = whole.shape[ROWS + COLUMNS - axis] + piece.padding
        if isinstance(layer := self._stage.made.get(piece.tensor), GatheringLayer):
            whole, sizes = replace(whole, shape=layer.kept_shape), {}
        self.tensors[piece] = self._builder.part(whole, label, sizes)
        return self.tensors[piece]

    def sliced(self, source: int, piece: Piece, start: int) -> int:
        """Make a piece from the rows of `source` from `start` on. A constant is cut here and now."""
        builder, axis = self._builder, self._stage.axes[piece.tensor]
        if builder.tensors[source].role is Role.CONSTANT and not self._slices_constants:
            self.tensors[piece] = builder.cut(builder.tensors[source], axis, start, start + piece.span.rows)
        else:
            builder.slice(source, {axis: start}, self.new(piece))
        return self.tensors[piece]

    def write(self, moves: Iterable[Move]) -> None:
        for move in moves:
            inputs, piece = [self.tensors[piece] for piece in move.inputs], move.output
            if move.action is Action.SLICE:
                self.sliced(inputs[0], piece, piece.span.start - move.inputs[0].span.start)
            elif move.action is Action.JOIN:
                self._builder.run("CONCATENATION", inputs, self.new(piece), axis=self._stage.axes[piece.tensor])
            elif move.action is Action.PAD:
                self._pad(move, inputs[0], self.new(piece))
            else:
                self._compute(move, inputs, self.new(piece))

    def _pad(self, move: Move, source: int, output: int) -> None:
        """A quantised PAD writes the zero point, which a convolution counts as zero."""
        layer, builder, tensor = move.layer, self._builder, self._builder.tensors[source]
        assert isinstance(layer, WindowLayer)
        own = overhang(move.output.span, layer.source_height)
        amounts = builder.constant(
            [(0, 0), *((own, layer.sides) if layer.axis == ROWS else (layer.sides, own)), (0, 0)]
        )
        if not layer.pads_with_lowest:
            builder.run("PAD", [source, amounts], output)
            return
        lowest = float(np.finfo("float32").min) if tensor.dtype == "float32" else np.iinfo(tensor.dtype).min
        builder.run("PADV2", [source, amounts, builder.constant([lowest], tensor.dtype, tensor.quantisation)], output)

    def _compute(self, move: Move, sources: list[int], output: int) -> None:
        assert move.layer is not None
        assert move.made is not None
        tensors = {**self._whole, **dict(zip(move.layer.sources, sources, strict=True))}
        operator = move.layer.operator
        inputs = tuple(None if index is None else tensors[index] for index in operator.inputs)
        operator = replace(operator, inputs=inputs, outputs=(output,))
        kind = Layer if self._stage.overlaps else type(move.layer)  # overlapping stripes keep their padding
        self._builder.operators.append(kind.on_stripe(move.layer, operator, move.made, self._builder))
