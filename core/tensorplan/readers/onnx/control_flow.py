"""The outputs of If, Loop and Scan, from traces of their bodies."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper

from tensorplan.inputs import ShapeError
from tensorplan.readers.onnx.facts import Fact
from tensorplan.readers.onnx.normalise import bodies

if TYPE_CHECKING:
    from tensorplan.readers.onnx.trace import Trace, Tracer

Outcome = tuple[list[Fact], list["Trace"]]  # the node's outputs, and the bodies that can run

_MOST_VISITS_TO_COUNT_ROUNDS = 15_000


def _if(tracer: "Tracer", node: NodeProto, outer: "Trace") -> Outcome:
    """PyTorch branches on shapes, and then the other branch is often not valid."""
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
    return [one.shared_with(other) for one, other in zip(*(each.results for each in traces), strict=True)], traces


def _loop(tracer: "Tracer", node: NodeProto, outer: "Trace") -> Outcome:
    body = bodies(node)["body"]
    limit, condition, *initial = (outer.read(name) if name else None for name in node.input)
    state = [fact or Fact() for fact in initial]
    counter_shape, condition_shape = (Fact.of_type(each.type).shape or () for each in body.input[:2])
    going_on = Fact.of_array(np.ones((1,) * len(condition_shape), bool))  # or the body would not be running

    def run(carried: Sequence[Fact], counter: int | None = None) -> "Trace":
        number = Fact(TensorProto.INT64, (1,) * len(counter_shape))
        if counter is not None:
            number = Fact.of_array(np.full((1,) * len(counter_shape), counter, np.int64))
        return _call(tracer, body, [number, going_on, *carried], outer)

    final, trace = _settle(run, state, first_result=1)
    stacked = trace.results[1 + len(state) :]
    rounds = limit.number() if limit else None
    if stacked and condition and not trace.results[0].number():
        rounds = None if limit and rounds is None else _count_rounds(tracer, run, state, rounds)
    if condition and condition.number() == 0:
        rounds = 0
    return [*final, *(_with_axis(fact, 0, rounds and max(rounds, 0)) for fact in stacked)], [trace]


def _count_rounds(tracer: "Tracer", run: Callable[..., "Trace"], state: list[Fact], limit: int | None) -> int | None:
    """TensorFlow's loops test a counter of their own. Follow it, for as long as that is cheap."""
    rounds = 0
    while limit is None or rounds < limit:
        if tracer.visits > _MOST_VISITS_TO_COUNT_ROUNDS:
            return None
        condition, *results = run(state, rounds).results
        state, rounds = results[: len(state)], rounds + 1
        if not condition.number():
            return None if condition.number() is None else rounds
    return rounds


def _scan(tracer: "Tracer", node: NodeProto, outer: "Trace") -> Outcome:
    if not node.input[0]:  # the first version, which has a batch axis
        return unknown_bodies(tracer, node, outer)
    options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    operands = [outer.read(name) for name in node.input]
    carried = len(operands) - options["num_scan_inputs"]
    scanned = operands[carried:]
    slices, rounds = [], None
    for fact, axis in zip(scanned, options.get("scan_input_axes", [0] * len(scanned)), strict=True):
        sizes = list(fact.dimensions or ())
        rounds = sizes.pop(axis) if sizes else rounds
        slices.append(Fact(fact.element, None if fact.dimensions is None else tuple(sizes)))
    final, trace = _settle(lambda state: _call(tracer, options["body"], state + slices, outer), operands[:carried], 0)
    stacked = trace.results[carried:]
    axes = options.get("scan_output_axes", [0] * len(stacked))
    return [*final, *(_with_axis(fact, axis, rounds) for fact, axis in zip(stacked, axes, strict=True))], [trace]


def unknown_bodies(tracer: "Tracer", node: NodeProto, outer: "Trace") -> Outcome:
    """The bodies still keep alive what they read."""
    traces = [_call(tracer, body, [Fact()] * len(body.input), outer) for body in bodies(node).values()]
    return [Fact() for _ in node.output], traces


def _call(tracer: "Tracer", body: GraphProto, arguments: Sequence[Fact], outer: "Trace") -> "Trace":
    facts = (replace(fact, is_constant=False, is_stored=False) for fact in arguments)
    return tracer.trace(body, dict(zip((each.name for each in body.input), facts, strict=False)), outer)


def _settle(run: Callable[[list[Fact]], "Trace"], state: list[Fact], first_result: int) -> tuple[list[Fact], "Trace"]:
    """The facts that hold for the carried tensors in every round. A dimension that changes is unknown."""
    state = [fact.shared_with(fact) for fact in state]
    while True:
        trace = run(state)
        results = trace.results[first_result:][: len(state)]
        settled = [before.shared_with(after) for before, after in zip(state, results, strict=True)]
        if settled == state:
            return state, trace
        state = settled


def _with_axis(fact: Fact, axis: int, size: int | None) -> Fact:
    if fact.dimensions is None:
        return Fact(fact.element)
    place = axis % (len(fact.dimensions) + 1)
    return Fact(fact.element, (*fact.dimensions[:place], size, *fact.dimensions[place:]))


RULES = {"If": _if, "Loop": _loop, "Scan": _scan}
