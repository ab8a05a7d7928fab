"""Replace the estimates by the highest point of a real session's heap, from loading through its second run."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

from tensorplan._support.host import processor
from tensorplan._support.progress import Monitor, Progress
from tensorplan.formats.model_format import format_of
from tensorplan.graph.model import Model
from tensorplan.problem.deployment import Deployment, OtherMemory, SearchLimits, counted_part
from tensorplan.problem.notices import Finding, NextStep
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.runtimes.feeds import usual_feed
from tensorplan.runtimes.protocol import Cause, Failure, Heap, Result, Run
from tensorplan.runtimes.runtime import LONG_TIMEOUT, Onnxruntime
from tensorplan.targets.base import Deployer
from tensorplan.targets.model_notices import incomplete, unsized_names
from tensorplan.targets.onnxruntime import THREADS, lowering
from tensorplan.targets.onnxruntime.lowering import SessionLowering

_NOT_HERE = Failure(Cause.FAILED, "the heap can be followed only on Linux")


class SessionDeployer(Deployer):
    """A rewrite's draft is written and measured too, since no estimate tells on which side of a doubling it lies."""

    def __init__(self, problem: Problem, monitor: Monitor) -> None:
        super().__init__(problem)
        assert problem._model is not None
        assert isinstance(problem._lowering, SessionLowering)
        self._model, self._lowering, self._monitor = problem._model, problem._lowering, monitor
        self._obstacle = self._lowering.failure or (None if Onnxruntime.can_measure() else _NOT_HERE)
        self._runtime = Onnxruntime()
        if self._obstacle is None:
            self._runtime.start()

    def __exit__(self, *exception: object) -> None:
        self._runtime.close()

    def deploy(self, plans: Mapping[str, Plan], limits: SearchLimits, suffix: str = "") -> Deployment:
        estimate, result = Deployment.of(plans, self._problem.beside), self._obstacle or self._result
        if isinstance(result, Result):
            return _measured(estimate, result, self._model, self._lowering.options[THREADS.name])
        if result.is_refusal:
            return replace(estimate, obstacles=(Finding(f"onnxruntime refuses the model: {result.message}."),))
        cause = f"The figures are estimates, since onnxruntime could not measure them: {result.message}."
        may_be_the_inputs = result.cause is Cause.FAILED and not (self._obstacle or self._model.other_files)
        advice = (
            (" If the made-up inputs are to blame, give a sample", NextStep("sample"), ".") if may_be_the_inputs else ()
        )
        return replace(estimate, notices=(incomplete(cause, *advice),))

    @cached_property
    def _result(self) -> Result | Failure:
        self._monitor.report(Progress("Measuring in onnxruntime"))
        model, graph = self._model, self._model.graph
        content = format_of(model.suffix).with_graph(model, graph) if model.is_draft else model.content
        run = Run.of(content, graph, feeds=(usual_feed(graph),) * 2, options=self._lowering.options, measures=True)
        # Only remedies use the time, and only a problem that `load` has opened has any.
        run = replace(run, times=self._problem._arguments is not None)
        return self._runtime.run(run, self._monitor, LONG_TIMEOUT)


def _measured(estimate: Deployment, result: Result, model: Model, threads: int) -> Deployment:
    """Return a deployment that needs exactly the peak. Each part is what a further step added to it."""
    assert isinstance(result.memory, Heap)
    loading, first, second = result.memory.steps
    planned, both = min(estimate.planned_bytes, first.peak - loading.held), max(first.peak, second.peak)
    known = {part.name: part.nbytes or 0 for part in estimate.beside}
    weights = max(loading.held - known[lowering.STRUCTURES], min(known[lowering.WEIGHTS], loading.held))
    part = partial(counted_part, certainty="measured on this host", kind="overhead")
    of_the_runs = [
        part(lowering.UNUSED, first.peak - loading.held - planned),
        part(lowering.FOR_THE_PATTERN, both - first.peak),
    ]
    if unsized_names(model.graph):  # made-up inputs decided some sizes, so real ones could need less too
        of_the_runs = [replace(own, error=((own.nbytes or 0) + planned // 2, 0)) for own in of_the_runs]
    parts: list[OtherMemory] = [
        part(lowering.WEIGHTS, weights, kind="state", advice=lowering.FEWER_WEIGHTS),
        part(lowering.STRUCTURES, loading.held - weights),
        *of_the_runs,
        part(lowering.LOADING, result.memory.peak - both),
    ]
    outside = (own for own in estimate.beside if own.weights or (not own.held and own.nbytes != 0))
    return replace(
        estimate,
        planned_bytes=planned,
        beside=(*(own for own in parts if own.nbytes), *outside),
        is_measured=True,
        basis=f"{result.release} on {processor()}, on {'one thread' if threads == 1 else f'{threads} threads'}",
        seconds=result.seconds,
    )
