"""What a program takes in all. The file says nothing of what its delegates allocate, so only a run can tell."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from weakref import WeakKeyDictionary

from tensorplan._support.host import free_bytes, processor
from tensorplan._support.progress import Monitor, Progress
from tensorplan.check import check
from tensorplan.formats.pte.graph import TracedProgram
from tensorplan.formats.pte.program import XNNPACK
from tensorplan.graph.model import Content
from tensorplan.problem.deployment import Deployment, OtherMemory, SearchLimits, counted_part
from tensorplan.problem.notices import Finding, NextStep, Notice
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.runtimes.executorch import Executorch
from tensorplan.runtimes.feeds import Feed
from tensorplan.runtimes.protocol import NO_MEMORY, Failure, Heap, Result
from tensorplan.runtimes.runtime import LONG_TIMEOUT
from tensorplan.targets.base import Deployer
from tensorplan.targets.executorch.lowering import DELEGATES, SPARE, lowering_of, sharing
from tensorplan.targets.executorch.running import groups_of, run_of, why_not_runnable
from tensorplan.targets.model_notices import missing

FEED = Feed(0, 0)  # zeros are valid as tokens and as positions in a cache
_MEASURED_DELEGATES = {XNNPACK}  # the others keep their memory on a device, where it cannot be seen from here
_MEASURED_PART = "delegates and the runtime"
_MOST_BYTES_UNASKED = 256 << 20  # of a file; a larger one takes more than a few seconds to load and run
# `fit` judges one program in several orders, and the figure is the same for all.
_RESULTS = WeakKeyDictionary[TracedProgram, Result | Failure]()


class ExecutorchDeployer(Deployer):
    def __init__(self, problem: Problem, monitor: Monitor, *, measures: bool) -> None:
        super().__init__(problem)
        self._lowering, self._monitor, self._measures = lowering_of(problem), monitor, measures

    def deploy(self, plans: Mapping[str, Plan], limits: SearchLimits, suffix: str = "") -> Deployment:
        lowering = self._lowering
        totals = {name: plan.total for name, plan in plans.items()}
        sizes = {name: lowering.arenas[name].size_for(total) for name, total in totals.items()}
        repeated = sorted((arena.name for arena in sharing(lowering.arenas, lowering.shared)), key=sizes.__getitem__)[
            :-1
        ]
        shared_bytes = sum(totals[name] for name in repeated)
        spare = sum(sizes[name] - totals[name] for name in sizes if name not in repeated)
        beside = [part for part in self._problem.beside if part.name != SPARE]
        beside[:0] = [counted_part(SPARE, spare, "exact")] if spare else []
        arenas = Deployment(plans, sum(totals.values()) - shared_bytes, tuple(beside), shared_bytes=shared_bytes)
        if not lowering.unmeasured:
            return arenas
        if isinstance(measured := self._measured, Notice):
            return replace(arenas, notices=(measured,))
        part, basis = measured
        beside = [part if known.name == DELEGATES else known for known in beside]
        return replace(arenas, beside=tuple(beside), is_measured=True, basis=basis)

    def deploy_as_is(self, plans: Mapping[str, Plan]) -> Deployment:
        """The verdict finds a collision itself, but not the faults that only the program shows."""
        deployment = super().deploy_as_is(plans)
        if self._problem.obstacles or any(map(check, plans.values())):
            return deployment
        return replace(deployment, obstacles=tuple(map(Finding, self._problem.faults)))

    @cached_property
    def _measured(self) -> tuple[OtherMemory, str] | Notice:
        """Return what the heap holds beside the arenas, which no plan changes, and what that figure is for."""
        if isinstance(result := self._run(), str):
            names = " and ".join(self._lowering.unmeasured)
            return missing(
                f"The total leaves out what {names} allocates, which can be many times the arenas. {result}. "
                "If you know the figure, give it",
                NextStep("overhead"),
                ".",
            )
        assert isinstance(result.memory, Heap)
        rest = max(result.memory.peak - self._arenas_in_the_run(), 0)
        part = counted_part(_MEASURED_PART, rest, "measured on this host", kind="overhead")
        return part, f"{result.release} on {processor()}"

    def _run(self) -> Result | str:
        """Return a sentence without its full stop, if there is no figure."""
        problem, model = self._problem, self._problem._model
        assert model is not None
        if not _MEASURED_DELEGATES.issuperset(self._lowering.unmeasured):
            return "That can be measured only on its own device"
        if cause := why_not_runnable(problem) if Executorch.can_measure() else "that takes Linux":
            return f"It could not be measured, since {cause}"
        if (program := self._lowering.program) not in _RESULTS:
            if not self._measures and len(model.content) > _MOST_BYTES_UNASKED:
                return "A program this large is measured only if there is a budget"
            _RESULTS[program] = self._in_the_runtime(model.content)
        result = _RESULTS[program]
        return f"ExecuTorch could not measure it: {result.message}" if isinstance(result, Failure) else result

    def _in_the_runtime(self, content: Content) -> Result | Failure:
        if self._arenas_in_the_run() + len(content) > free_bytes() // 2:
            return NO_MEMORY
        self._monitor.report(Progress("Measuring in ExecuTorch"))
        with Executorch() as runtime:
            run = replace(run_of(self._problem, content), feeds=(FEED,), measures=True)
            return runtime.run(run, self._monitor, LONG_TIMEOUT)

    def _arenas_in_the_run(self) -> int:
        """Python's bindings give each group arenas as large as those of any method of the file."""
        methods = self._lowering.program.program.methods
        sizes = zip_longest(*(method.arenas[1:] for method in methods), fillvalue=0)
        return sum(map(max, sizes)) * len(groups_of(self._problem))
