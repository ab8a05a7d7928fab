"""The proof that a rewritten model computes the original's values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tensorplan._support.errors import InvalidPlanError
from tensorplan._support.progress import Monitor, Progress
from tensorplan.fitting import probes
from tensorplan.formats.model_format import format_of
from tensorplan.graph import Graph, Subgraph
from tensorplan.graph.inputs import named_sizes, size_of, terms
from tensorplan.graph.model import Model
from tensorplan.graph.operators import has_side_effects, meaning_of
from tensorplan.graph.operators.windows import COLUMNS, ROWS
from tensorplan.rewrites.candidate import Candidate
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.feeds import Port
from tensorplan.runtimes.protocol import Checked, Run
from tensorplan.runtimes.runtime import KernelSet, Runtime
from tensorplan.runtimes.values import Agreement, DisagreementError, Pair, ValueCheck

_LEAST_WIDTH = 32
_IMAGE_AXES = {COLUMNS: "columns", ROWS: "rows"}
_MOST_ELEMENTS = 2e8  # of all tensors together; more take too long at their full width
_MOST_WORK_FOR_REFERENCE = 2e8  # in multiply-accumulates, which take them about a second in all
_IN_FLOATS = (
    "The values were compared with float weights, as a GPU computes them. On a processor this model rounds a little "
    "differently from the original."
)


class _Narrowing(NamedTuple):
    """Images lose as many steps along an axis as they can."""

    axis: int
    step: int

    def of(self, port: Port) -> Port:
        if len(port.shape) != 4 or port.shape[self.axis] < 4 * self.step:
            return port
        sizes = list(port.shape)
        sizes[self.axis] = self.step + sizes[self.axis] % self.step
        return port._replace(shape=tuple(sizes))


class _Finding(NamedTuple):
    """What one runtime showed."""

    is_checked: bool
    remarks: tuple[str, ...]  # how far the comparison went, or why it proves nothing


def check_values(
    original: Model, written: Model, candidate: Candidate, own_kernels: KernelSet | None, monitor: Monitor
) -> Checked:
    """Compare the models in their format's runtime, and on the target's own kernels if it has some here.

    Raises InvalidPlanError if they differ.
    """
    comparer, usual_runtime = _Comparer(original, written, candidate, monitor), format_of(original.suffix).runtime
    assert usual_runtime is not None
    try:
        with usual_runtime() as usual:
            findings = {usual.name: comparer.in_runtime(usual)}
        if own_kernels is not None:
            with own_kernels.runtime:
                findings[own_kernels.runtime.name] = comparer.on([own_kernels], keeps_custom=True)
    except DisagreementError as error:
        raise InvalidPlanError(
            f"the rewritten model failed in {error}, and was not written. Please report this as a bug."
        ) from None
    if passed := {name: finding for name, finding in findings.items() if finding.is_checked}:
        return Checked(" and ".join(passed), min((finding.remarks for finding in passed.values()), key=len))
    cause = findings[usual.name].remarks[0]
    return Checked(None, (f"The values could not be checked, since {cause}. Compare the outputs on your device.",))


class _Comparer:
    """Runs the files as they are, and variants that also show each stage's results, which outputs can hide."""

    def __init__(self, original: Model, written: Model, candidate: Candidate, monitor: Monitor) -> None:
        self._models, self._monitor = (original, written), monitor
        is_tflite = original.graph.is_tflite
        self._free_axis = next((axis for axis in _IMAGE_AXES if is_tflite and axis not in candidate.cut_axes), None)
        self._reorders_sums, self._in_floats = candidate.reorders_sums, candidate.holds_only_in_floats
        self._main = main = original.graph.main
        # A stripe has its whole tensor as its origin too, but not that one's name.
        by_name = {tensor.name: index for index, tensor in enumerate(written.graph.main.tensors)}
        self._results = {
            tensor.origin.place: index if is_tflite else by_name[tensor.name]  # ONNX numbers no tensors
            for index, tensor in enumerate(candidate.graph.main.tensors)
            if tensor.origin in candidate.results and tensor.origin and tensor.origin.subgraph == original.graph.entry
            if tensor.name == main.tensors[tensor.origin.place].name
        }
        self._inferences = 1 + any(has_side_effects(main, operator) for operator in main.operators)

    def in_runtime(self, runtime: Runtime) -> _Finding:
        work = RewriteCosts(self._main).total_work
        all_kernels = runtime.all_kernels(is_large=work > _MOST_WORK_FOR_REFERENCE)
        inputs = Run.of(b"", self._models[0].graph).inputs
        is_large = sum(self._main.tensors[index].elements for index in self._main.writers) > _MOST_ELEMENTS
        if is_large and (axis := self._free_axis):
            narrowing = _Narrowing(axis, math.lcm(_LEAST_WIDTH, _total_stride(self._main, axis)))
            sizes = [narrowing.of(port).shape[axis] for port in inputs if narrowing.of(port) != port]
            if sizes and (finding := self.on(all_kernels, narrowing=narrowing)).is_checked:
                remark = f"To save time, the images had only {sizes[0]} {_IMAGE_AXES[axis]}."
                return _Finding(True, (*finding.remarks, remark))
        return self.on(all_kernels)

    def on(
        self, all_kernels: Sequence[KernelSet], *, keeps_custom: bool = False, narrowing: _Narrowing | None = None
    ) -> _Finding:
        self._monitor.report(Progress(f"Comparing the values in {all_kernels[0].runtime.name}"))
        hidden = {old: new for old, new in self._results.items() if old not in self._main.output_set}
        graphs = [
            probes.without_unknown_operators(probes.showing(model.graph, list(shown)), keeps_custom=keeps_custom)
            for model, shown in zip(self._models, (hidden, hidden.values()), strict=True)
        ]
        graphs = list(map(probes.with_float_weights, graphs)) if self._in_floats else graphs
        outputs = graphs[0].main.outputs
        if not outputs:
            return _Finding(False, ("all of its outputs come from custom or random operators",))
        shown = [_run_of(model, graph, narrowing) for model, graph in zip(self._models, graphs, strict=True)]
        original, written = (Run.of(model.content, model.graph, with_outputs=True) for model in self._models)
        is_comparable = not (narrowing or self._in_floats) and not any(
            meaning_of(operator).is_random for operator in self._main.operators
        )
        pairs = (
            Pair(shown[0], shown[1], self._inferences, self._reorders_sums),
            Pair(original, written, self._inferences if is_comparable else 0, self._reorders_sums),
            *(_resized(Pair(shown[0], shown[1]), shapes) for shapes in _other_shapes(self._models[1].graph)),
        )
        essential = frozenset(place for place, index in enumerate(outputs) if index in self._results)
        agreement = ValueCheck(pairs, essential, self._monitor, sample=self._models[0].graph.sample).run(all_kernels)
        if cause := _blindness(agreement, shown[0].outputs, essential):
            return _Finding(False, (cause,))
        is_partial = len(outputs) < len(self._main.outputs) + len(hidden)
        remarks = (*_remarks(agreement, shown[0].outputs, is_partial), *([_IN_FLOATS] if self._in_floats else []))
        return _Finding(True, remarks)


def _run_of(model: Model, graph: Graph, narrowing: _Narrowing | None) -> Run:
    content = format_of(model.suffix).with_graph(
        model, probes.with_free_axis(graph, narrowing.axis) if narrowing else graph
    )
    run = Run.of(content, graph, with_outputs=True)
    return replace(run, inputs=tuple(map(narrowing.of, run.inputs))) if narrowing else run


def _other_shapes(graph: Graph) -> list[dict[str, tuple[int, ...]]]:
    """Return other input shapes for what an ONNX model leaves open: fewer rows than chunks, and an uneven share."""
    if graph.is_tflite:
        return []
    resizes = (lambda size: 2 if size < 2 else 3, lambda size: size // 64 * 32 or size + (size > 1))
    found = []
    for resize in resizes:
        named = {name: resize(size) for name, size in named_sizes(graph.inputs).items() if terms(name) == [name]}
        found.append(
            {
                port.name: tuple(
                    own if isinstance(own, int) else size_of(own, named) or resize(size)
                    for own, size in zip(port.dimensions, port.example, strict=True)
                )
                for port in graph.inputs
                if len(port.dimensions) == len(port.example)
            }
        )
    return [shapes for shapes in found if any(shapes.get(port.name, port.shape) != port.shape for port in graph.inputs)]


def _resized(pair: Pair, shapes: Mapping[str, tuple[int, ...]]) -> Pair:
    inputs = tuple(port._replace(shape=shapes.get(port.name, port.shape)) for port in pair.original.inputs)
    return Pair(replace(pair.original, inputs=inputs), replace(pair.changed, inputs=inputs))


def _total_stride(subgraph: Subgraph, axis: int) -> int:
    """Return a number of rows or columns that an image can lose with no change to any operator's padding."""
    strides: dict[int, int] = {}
    for operator in subgraph.operators:
        own = (
            operator.options.get("stride_h" if axis == ROWS else "stride_w") or operator.options.get("block_size") or 1
        )
        before = math.lcm(*(strides.get(index, 1) for index in operator.reads))
        is_enlarging = operator.kind in ("TRANSPOSE_CONV", "DEPTH_TO_SPACE")
        strides |= dict.fromkeys(operator.writes, before if is_enlarging else before * own)
    return math.lcm(*strides.values())


def _blindness(agreement: Agreement, outputs: Sequence[Port], essential: frozenset[int]) -> str | None:
    """Say why an agreement proves nothing, if it does not."""
    if not agreement.inferences:
        return f"no runtime here could run the original ({agreement.obstacles[0]})"
    if places := sorted(set(range(len(outputs))) - agreement.finite):
        return f"{_name(outputs[places[0]])} is not finite for any input that was tried"
    if places := sorted((essential if agreement.varying else agreement.finite) - agreement.varying):
        return f"{_name(outputs[places[0]])} hardly changes with any input that was tried"
    return None


def _remarks(agreement: Agreement, outputs: Sequence[Port], is_partial: bool) -> Iterator[str]:
    if is_partial:
        yield "What follows custom or random operators was not compared."
    if steady := agreement.finite - agreement.varying:
        yield f"The output {_name(outputs[min(steady)])} hardly changed with the made-up inputs, so it showed little."
    for obstacle in agreement.obstacles:
        yield f"Not all kernels were tried, since {obstacle}."


def _name(port: Port) -> str:
    return repr(port.name[-80:])
