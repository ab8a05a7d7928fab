"""Replace the estimates by the highest point of the real interpreter's heap, when a verdict depends on them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from tensorplan._support.host import free_bytes, processor
from tensorplan._support.progress import Monitor, Progress
from tensorplan.problem.deployment import Certainty, Deployment, OtherMemory, SearchLimits, counted_bytes, counted_part
from tensorplan.problem.notices import Finding
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.runtimes.feeds import usual_feed
from tensorplan.runtimes.protocol import NO_MEMORY, Cause, Failure, Heap, Result, Run
from tensorplan.runtimes.runtime import Litert
from tensorplan.targets.base import Deployer
from tensorplan.targets.interpreter.lowering import SHORT_LIVED, STRUCTURES, InterpreterLowering
from tensorplan.targets.interpreter.target import Setup
from tensorplan.targets.model_notices import incomplete, missing

_MEASURED: Certainty = "measured on this host"
_LEAST_PART = 4096


class InterpreterDeployer(Deployer):
    def __init__(self, problem: Problem, monitor: Monitor, kernels: str) -> None:
        super().__init__(problem)
        self._monitor, self._kernels, self._litert = monitor, kernels, Litert()
        assert isinstance(problem._lowering, InterpreterLowering)
        assert problem._model is not None
        self._model, self._setup = problem._model, problem._lowering.setup
        self._litert.start()

    def __exit__(self, *exception: object) -> None:
        self._litert.close()

    def deploy(self, plans: Mapping[str, Plan], limits: SearchLimits, suffix: str = "") -> Deployment:
        estimate = Deployment.of(plans, self._problem.beside)
        if estimate.needed + len(self._model.content) > free_bytes() // 2:
            return replace(estimate, notices=(incomplete(_unmeasured(NO_MEMORY)),))
        if isinstance(self._result, Result):
            return _measured(estimate, self._result, self._setup)
        failure = self._refusal or self._result
        if failure.is_refusal:
            return replace(estimate, obstacles=(Finding(f"LiteRT refuses the model: {failure.message}."),))
        # Running out of memory in twice the estimate shows the estimate to be far too low.
        is_doubtful = failure.cause is Cause.NO_MEMORY or self._fails_to_load
        return replace(estimate, notices=((missing if is_doubtful else incomplete)(_unmeasured(failure)),))

    @cached_property
    def _result(self) -> Result | Failure:
        self._monitor.report(Progress("Measuring in LiteRT"))
        return self._run(self._kernels, feeds=(usual_feed(self._model.graph),), measures=True)

    @cached_property
    def _refusal(self) -> Failure | None:
        """The built-in kernels say what is wrong with a model, where XNNPACK may only say that it failed."""
        result = self._run(Litert.BUILT_IN) if self._fails_to_load else None
        return result if isinstance(result, Failure) and result.is_refusal else None

    @cached_property
    def _fails_to_load(self) -> bool:
        """Whether it failed before the made-up inputs could be to blame."""
        has_failed = isinstance(self._result, Failure) and self._result.cause is Cause.FAILED
        return has_failed and isinstance(self._run(self._kernels), Failure)

    def _run(self, kernels: str, **others: Any) -> Result | Failure:
        model = self._model
        return self._litert.run(
            Run.of(model.content, model.graph, options={"kernels": kernels, "threads": self._setup.threads}, **others),
            self._monitor,
        )


def _unmeasured(failure: Failure) -> str:
    return f"The figures are estimates, since LiteRT could not measure them: {failure.message}."


def _measured(estimate: Deployment, result: Result, setup: Setup) -> Deployment:
    """Return a deployment that needs exactly the peak. The other parts stay, as far as they fit into what is held."""
    assert isinstance(result.memory, Heap)
    peak, held, _ = result.memory
    held = peak if peak - held < _LEAST_PART else held
    outside = [part for part in estimate.beside if part.weights or not part.held]
    planned, known = min(estimate.planned_bytes, held), list[OtherMemory]()
    for part in (part for part in estimate.beside if part.held and not part.weights and part.kind != "overhead"):
        left = held - planned - counted_bytes(known)
        known.append(
            replace(part, error=(0, 0))
            if (part.nbytes or 0) < left
            else counted_part(part.name, left, _MEASURED, kind=part.kind, advice=part.advice)
        )
    rest = [counted_part(STRUCTURES, held - planned - counted_bytes(known), _MEASURED, kind="overhead")]
    if peak > held:
        rest.append(counted_part(SHORT_LIVED, peak - held, _MEASURED, kind="overhead"))
    basis = f"{result.release} on {processor()}, {setup.on_threads}"
    return replace(estimate, planned_bytes=planned, beside=(*known, *rest, *outside), is_measured=True, basis=basis)
