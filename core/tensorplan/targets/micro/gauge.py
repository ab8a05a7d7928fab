"""The rest of the arena. It depends on the plan, since the runtime fits its scratch buffers into the gaps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tensorplan.child import Child
from tensorplan.errors import ExportError
from tensorplan.plans import Plan
from tensorplan.problem import Certainty, Measure, OtherMemory, Problem, counted_part
from tensorplan.progress import Progress, Watcher
from tensorplan.targets.micro import estimate, runtime
from tensorplan.targets.micro.offline_plan import MAX_HEAD
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import Schedule

_TIMEOUT = 20.0
_PARTS = ("kernel scratch", "start-up room", "persistent tail")


def estimated(schedule: Schedule, planned: int) -> tuple[OtherMemory, ...]:
    scratch = estimate.scratch(schedule)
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
            yield self._estimate
        else:
            with runtime.started() as child:
                yield partial(self._measure, child, self.source, watcher)

    def _estimate(self, problem: Problem, plan: Plan, or_stock: bool) -> Problem:
        return replace(problem, beside=(*estimated(self.schedule, plan.total), *self.outside))

    def _measure(
        self, child: Child, source: Path, watcher: Watcher, problem: Problem, plan: Plan, or_stock: bool
    ) -> Problem:
        from tensorplan.targets.micro.model_file import with_plan  # the schema is slow to import

        if plan.total > MAX_HEAD:
            return self._estimate(problem, plan, or_stock)
        watcher.report(Progress("Measuring the arena in TFLite Micro"))
        layouts = [self.head.offsets(plan)]
        if or_stock and (estimate.scratch(self.schedule) or self.schedule.has_custom_operators):
            layouts.append(self.head.stock_offsets)
        try:
            original = source.read_bytes()
            models = [with_plan(original, offsets) for offsets in layouts]
            results = runtime.try_models(child, models, self.schedule, runs=0, timeout=_TIMEOUT, watcher=watcher)
        except (ExportError, OSError) as error:
            results = [str(error).rstrip(".")]
        if isinstance(results[0], str):
            warning = f"The installed TFLite Micro cannot load the model ({results[0]}), so the arena is an estimate."
            problem = replace(problem, warnings=tuple(dict.fromkeys((*problem.warnings, warning))))
            return self._estimate(problem, plan, or_stock)
        trials = (each for each in results if isinstance(each, runtime.Trial))
        trial = min(trials, key=lambda each: (each.head, each.arena))
        head = max(trial.head, plan.total)
        sizes = head - plan.total, max(0, trial.arena - head - trial.tail), trial.tail
        return replace(problem, beside=(*_parts(sizes, "measured on this host"), *self.outside))
