"""The outputs of If, Loop and Scan, from traces of their bodies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper

from tensorplan.formats.onnx.facts import TensorFacts
from tensorplan.formats.onnx.trace import Trace
from tensorplan.graph.inputs import ShapeError
from tensorplan.runtimes.onnx_files import bodies

BodyResults = tuple[list[TensorFacts], list[Trace]]  # the node's outputs, and the bodies that can run

_MOST_VISITS_TO_COUNT_ROUNDS = 15_000


class BodyTracer(Protocol):
    visits: int  # the nodes traced so far

    def trace(self, graph: GraphProto, inputs: Mapping[str, TensorFacts], outer: Trace) -> Trace: ...


def _if(tracer: BodyTracer, node: NodeProto, outer: Trace) -> BodyResults:
    """Trace the branches that can run. PyTorch branches on shapes, and then the other branch is often not valid."""
    condition = outer.read(node.input[0]).number()
    names = ["then_branch", "else_branch"] if condition is None else ["then_branch" if condition else "else_branch"]
    traces, refusals = [], []
    for name in names:
        try:
            traces.append(tracer.trace(bodies(node)[name], {}, outer))
        except ShapeError as error:
            refusals.append(error)
    if not traces:
        raise refusals[0]
    if len(traces) == 1:
        return traces[0].results, traces
    return [one.shared_with(other) for one, other in zip(*(trace.results for trace in traces), strict=True)], traces


def _loop(tracer: BodyTracer, node: NodeProto, outer: Trace) -> BodyResults:
    body = bodies(node)["body"]
    limit, condition, *initial = (outer.read(name) if name else None for name in node.input)
    state = [fact or TensorFacts() for fact in initial]
    counter_shape, condition_shape = (TensorFacts.of_type(value.type).shape or () for value in body.input[:2])
    going_on = TensorFacts.of_array(np.ones((1,) * len(condition_shape), bool))  # or the body would not be running

    def run(carried: Sequence[TensorFacts], counter: int | None = None) -> Trace:
        number = TensorFacts(TensorProto.INT64, (1,) * len(counter_shape))
        if counter is not None:
            number = TensorFacts.of_array(np.full((1,) * len(counter_shape), counter, np.int64))
        return _call(tracer, body, [number, going_on, *carried], outer)

    final, trace = _settle(run, state, first_result=1)
    stacked = trace.results[1 + len(state) :]
    rounds = limit.number() if limit else None
    if stacked and condition and not trace.results[0].number():
        rounds = None if limit and rounds is None else _count_rounds(tracer, run, state, rounds)
    if condition and condition.number() == 0:
        rounds = 0
    return [*final, *(_with_axis(fact, 0, rounds and max(rounds, 0)) for fact in stacked)], [trace]


def _count_rounds(
    tracer: BodyTracer, run: Callable[..., Trace], state: list[TensorFacts], limit: int | None
) -> int | None:
    """Count a loop's rounds by following its own counter, as TensorFlow's loops have one.

    Give up when that gets slow.
    """
    rounds = 0
    while limit is None or rounds < limit:
        if tracer.visits > _MOST_VISITS_TO_COUNT_ROUNDS:
            return None
        condition, *results = run(state, rounds).results
        state, rounds = results[: len(state)], rounds + 1
        if not condition.number():
            return None if condition.number() is None else rounds
    return rounds


def _scan(tracer: BodyTracer, node: NodeProto, outer: Trace) -> BodyResults:
    if not node.input[0]:  # the first version, which has a batch axis
        return unknown_bodies(tracer, node, outer)
    options = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    operands = [outer.read(name) for name in node.input]
    carried = len(operands) - options["num_scan_inputs"]
    scanned = operands[carried:]
    slices, rounds = [], None
    for fact, axis in zip(scanned, options.get("scan_input_axes", [0] * len(scanned)), strict=True):
        sizes = list(fact.dimensions or ())
        rounds = sizes.pop(axis) if sizes else rounds
        slices.append(TensorFacts(fact.element, None if fact.dimensions is None else tuple(sizes)))
    final, trace = _settle(lambda state: _call(tracer, options["body"], state + slices, outer), operands[:carried], 0)
    stacked = trace.results[carried:]
    axes = options.get("scan_output_axes", [0] * len(stacked))
    return [*final, *(_with_axis(fact, axis, rounds) for fact, axis in zip(stacked, axes, strict=True))], [trace]


def unknown_bodies(tracer: BodyTracer, node: NodeProto, outer: Trace) -> BodyResults:
    """Trace the bodies of an unknown operator, since they still keep alive what they read."""
    traces = [_call(tracer, body, [TensorFacts()] * len(body.input), outer) for body in bodies(node).values()]
    return [TensorFacts() for _ in node.output], traces


def _call(tracer: BodyTracer, body: GraphProto, arguments: Sequence[TensorFacts], outer: Trace) -> Trace:
    facts = (replace(fact, is_constant=False, is_stored=False) for fact in arguments)
    return tracer.trace(body, dict(zip((value.name for value in body.input), facts, strict=False)), outer)


def _settle(
    run: Callable[[list[TensorFacts]], Trace], state: list[TensorFacts], first_result: int
) -> tuple[list[TensorFacts], Trace]:
    """Return the facts that hold for the carried tensors in every round. A dimension that changes is unknown."""
    state = [fact.shared_with(fact) for fact in state]
    while True:
        trace = run(state)
        results = trace.results[first_result:][: len(state)]
        settled = [before.shared_with(after) for before, after in zip(state, results, strict=True)]
        if settled == state:
            return state, trace
        state = settled


def _with_axis(fact: TensorFacts, axis: int, size: int | None) -> TensorFacts:
    if fact.dimensions is None:
        return TensorFacts(fact.element)
    place = axis % (len(fact.dimensions) + 1)
    return TensorFacts(fact.element, (*fact.dimensions[:place], size, *fact.dimensions[place:]))


RULES = {"If": _if, "Loop": _loop, "Scan": _scan}
