"""Replace the layers that a target's kernels compute wrongly by equal forms that they compute rightly."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tensorplan.graph import Operator, Subgraph
from tensorplan.graph.operators.windows import CHANNELS, COLUMNS, ROWS, WindowAxis, window_axes
from tensorplan.rewrites.builder import SubgraphBuilder
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places, original_tensors, with_fixed_sizes
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.mending import DelegateCosts, mended
from tensorplan.rewrites.unused import without_unused


def cured(candidate: Candidate, costs: RewriteCosts, *, is_announced: bool = True) -> Candidate:
    """A layer that has no such form stays. Those that another rewrite has made need no step of their own.

    For a delegate only those are mended here, since the model's own are mended only if more of it then runs there.
    """
    if isinstance(costs, DelegateCosts):
        return candidate if is_announced or not costs.is_real else mended(candidate, costs, is_announced=False)
    graph = candidate.graph
    faulty = [_faulty_places(subgraph, costs) for subgraph in graph.subgraphs]
    if not any(faulty):
        return candidate
    subgraphs = (
        _Curer(subgraph, costs).subgraph() if places else subgraph
        for subgraph, places in zip(graph.subgraphs, faulty, strict=True)
    )
    main, places = graph.main, faulty[graph.entry]
    count = sum(map(len, faulty))
    layers = f"{count} layers that these kernels compute wrongly by equal forms"
    layers = layers if count > 1 else "a layer that these kernels compute wrongly by an equal form"
    steps = [RewriteStep("cure", f"Replace {layers}.", original_places(main, places))] if is_announced else []
    results = original_tensors(main, [main.operators[place].writes[0] for place in places])
    graph = replace(graph, subgraphs=tuple(subgraphs))
    return replace(candidate, graph=graph).with_main(with_fixed_sizes(graph.main), *steps, results=results)


def _faulty_places(subgraph: Subgraph, costs: RewriteCosts) -> list[int]:
    return [
        place
        for place, operator in enumerate(subgraph.operators)
        if operator.kind in _FORMS and costs.miscomputes(operator, subgraph.tensors)
    ]


class _Curer:
    def __init__(self, subgraph: Subgraph, costs: RewriteCosts) -> None:
        self._subgraph, self._costs = subgraph, costs
        self._builder = SubgraphBuilder(subgraph.tensors, costs.slices_by_runs)
        self._tensors = self._builder.tensors

    def subgraph(self) -> Subgraph:
        for operator in self._subgraph.operators:
            self._add(operator)
        return without_unused(
            self._builder.subgraph(self._subgraph.name, self._subgraph.inputs, self._subgraph.outputs)
        )

    def _add(self, operator: Operator) -> None:
        is_faulty = operator.kind in _FORMS and self._costs.miscomputes(operator, self._tensors)
        if is_faulty and (axes := window_axes(operator, self._tensors)):
            _FORMS[operator.kind](self, operator, *axes)
        else:
            self._builder.operators.append(operator)

    def convolution(self, operator: Operator, rows: WindowAxis, columns: WindowAxis) -> None:
        """Pad or crop the input so that the last window ends with it."""
        source, builder = operator.reads[0], self._builder
        if rows.total_padding or columns.total_padding:
            source = builder.padded(source, [(axis.padding, axis.padding_after) for axis in (rows, columns)])
        if (needed := (columns.output - 1) * columns.stride + columns.reach) < columns.size:
            cropped = builder.part(self._tensors[source], "cropped", {COLUMNS: needed})
            builder.slice(source, {}, cropped)
            source = cropped
        options = {**operator.options, "padding": "VALID"}
        builder.operators.append(replace(operator, inputs=(source, *operator.inputs[1:]), options=options))

    def depthwise(self, operator: Operator, rows: WindowAxis, columns: WindowAxis) -> None:
        """With one channel, it is a plain convolution whose filters lie along the last axis."""
        source, weights = (self._tensors[index] for index in operator.reads[:2])
        if source.shape[CHANNELS] != 1 or (values := weights.values()) is None:
            self._builder.operators.append(operator)
            return
        quantisation = weights.quantisation and replace(weights.quantisation, axis=0)
        filters = self._builder.constant(values.swapaxes(0, CHANNELS), weights.dtype, quantisation)
        options = {name: value for name, value in operator.options.items() if name != "depth_multiplier"}
        self._add(Operator("CONV_2D", (operator.inputs[0], filters, *operator.inputs[2:]), operator.outputs, options))

    def transposed(self, operator: Operator, rows: WindowAxis, columns: WindowAxis) -> None:
        """Compute all that the input reaches, in whole strides, and crop that."""
        builder, (_, filters, source) = self._builder, operator.reads[:3]
        weights, output = self._tensors[filters], operator.writes[0]
        if columns.taps < columns.stride and (values := weights.values()) is not None:
            widened = np.pad(values, [(0, 0), (0, 0), (0, columns.stride - columns.taps), (0, 0)])
            filters = builder.constant(widened, weights.dtype, weights.quantisation)
        axes, lacking, whole = {ROWS: rows, COLUMNS: columns}, [], {}
        for axis, window in axes.items():
            reached = window.reached_from(self._tensors[source].shape[axis])
            lacking.append(max(-((reached - window.padding - window.size) // window.stride), 0))
            whole[axis] = reached + lacking[-1] * window.stride
        if any(lacking):
            source = builder.padded(source, [(0, count) for count in lacking])
        is_cropped = any(size != axes[axis].size for axis, size in whole.items())
        result = builder.part(self._tensors[output], "uncropped", whole) if is_cropped else output
        inputs = builder.constant(self._tensors[result].shape), filters, source, *operator.inputs[3:]
        options = {**operator.options, "padding": "VALID"}
        builder.operators.append(replace(operator, inputs=inputs, outputs=(result,), options=options))
        if is_cropped:
            builder.slice(result, {axis: window.padding for axis, window in axes.items()}, output)


_FORMS: dict[str, Callable[[_Curer, Operator, WindowAxis, WindowAxis], None]] = {
    "CONV_2D": _Curer.convolution,
    "DEPTHWISE_CONV_2D": _Curer.depthwise,
    "TRANSPOSE_CONV": _Curer.transposed,
}
