"""The rest of the arena. It depends on the plan, since the runtime fits its scratch buffers into the gaps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from tensorplan.child import Child
from tensorplan.errors import ExportError
from tensorplan.plans import Plan
from tensorplan.problem import SCRATCH, Certainty, Measure, OtherMemory, Problem, counted_part
from tensorplan.progress import Progress, Watcher
from tensorplan.targets.micro import estimate, runtime
from tensorplan.targets.micro.layouts import PLAN, layouts, smallest_by_estimate
from tensorplan.targets.micro.offline_plan import MAX_HEAD, Offsets
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import Schedule

_TIMEOUT = 20.0
_PARTS = (SCRATCH, "start-up room", "persistent tail")


def estimated(schedule: Schedule, planned: int, scratch: int) -> tuple[OtherMemory, ...]:
    room = max(0, estimate.planner_tables(schedule) - planned - scratch)
    parts = _parts((scratch, room, estimate.tail(schedule)), "estimated")
    if schedule.has_custom_operators:
        return (*parts, OtherMemory("memory of custom operators", None, "unknown"))
    return parts


def _parts(sizes: tuple[int, int, int], certainty: Certainty) -> tuple[OtherMemory, ...]:
    return tuple(counted_part(name, size, certainty) for name, size in zip(_PARTS, sizes, strict=True) if size)


@dataclass(frozen=True)
class ArenaGauge:
    """`source` is the model's file, if the runtime can run it as it was planned."""

    schedule: Schedule
    head: HeadPool
    source: Path | None
    outside: tuple[OtherMemory, ...]  # the memory that is not in the arena

    @contextmanager
    def __call__(self, watcher: Watcher) -> Iterator[Measure]:
        if self.source is None or not runtime.is_installed():
            yield partial(self._measure, None, watcher)
        else:
            with runtime.started() as child:
                yield partial(self._measure, child, watcher)

    def _measure(self, child: Child | None, watcher: Watcher, problem: Problem, plan: Plan, may_swap: bool) -> Problem:
        choices = self._choices(plan, may_swap, watcher)
        trials = self._try(child, choices, watcher) if plan.total <= MAX_HEAD else {}
        if isinstance(why := trials.get(PLAN), str):
            warning = f"The installed TFLite Micro cannot load the model ({why}), so the arena is an estimate."
            problem, trials = _warned(problem, warning), {}
        if best := runtime.smallest(trials):
            chosen, trial = best
            head = max(trial.head, plan.total)
            sizes = head - plan.total, max(0, trial.arena - head - trial.tail), trial.tail
            parts = _parts(sizes, "measured on this host")
        else:
            chosen, head = smallest_by_estimate(choices, self.schedule) if self._has_scratch else (PLAN, plan.total)
            parts = estimated(self.schedule, plan.total, max(0, head - plan.total))
        if chosen != PLAN:
            problem = _warned(problem, f"The whole arena is that of {chosen}, which a .tflite export will carry.")
        return replace(problem, beside=(*parts, *self.outside))

    @cached_property
    def _has_scratch(self) -> bool:
        return bool(estimate.scratch(self.schedule)) or self.schedule.has_custom_operators

    def _choices(self, plan: Plan, may_swap: bool, watcher: Watcher) -> dict[str, Offsets]:
        if may_swap and self._has_scratch:
            return layouts(plan, self.schedule, self.head, watcher)
        # What a file's plan leaves open is placed together with the scratch.
        carried = self.head.carried if plan.strategy.endswith("/given") else None
        return {PLAN: carried or self.head.offsets(plan)}

    def _try(self, child: Child | None, choices: dict[str, Offsets], watcher: Watcher) -> runtime.Results:
        if child is None or self.source is None:
            return {}
        from tensorplan.targets.micro.model_file import with_plan  # the schema is slow to import

        watcher.report(Progress("Measuring the arena in TFLite Micro"))
        try:
            original = self.source.read_bytes()
            models = [with_plan(original, offsets) for offsets in choices.values()]
        except (ExportError, OSError) as error:
            return {PLAN: str(error).rstrip(".")}
        results = runtime.try_models(child, models, self.schedule, runs=0, timeout=_TIMEOUT, watcher=watcher)
        return dict(zip(choices, results, strict=True))


def _warned(problem: Problem, warning: str) -> Problem:
    return replace(problem, warnings=tuple(dict.fromkeys((*problem.warnings, warning))))
