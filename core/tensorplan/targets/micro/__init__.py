"""The `micro` target: TFLite Micro's arena, and the offline plan that changes its layout.

The arena has a head, which holds the tensors and the kernels' scratch buffers, and a persistent tail.

cores, kernels/                 the cores and boards that can be named, and what each kernel takes there
support, shapes, schedule       what cannot run; the shapes that kernels set; the lifetimes of tensors and scratch
repeats                         shorter lifetimes for a subgraph that is called many times
head, pool, lowering, notices   the records of the head, with the file's plan and the stock runtime's
arena_size                      the least arena that starts
arrangements, deployment        the layouts that could ship for a plan, and the choice among them
host_runtime                    the real runtime on this host, which confirms a verdict and runs an export
start                           the proof: a start in that runtime, in the arena that was judged
planned_file                    the plan, and the kernels that it is for, as the model's metadata
rewrite_costs                   what `fit` needs to know
model_, header_, source_export  the files that are written, with `c_text`
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from tensorplan._support.progress import Monitor
from tensorplan.graph import Graph
from tensorplan.problem.notices import Notice, Topic
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.runtime import Micro
from tensorplan.runtimes.values import Kernels
from tensorplan.targets.base import Deployer, Start, Target, TargetOptions
from tensorplan.targets.micro.cores import KERNELS, MCUS
from tensorplan.targets.model_notices import lacking_in_saved_plan

_MODEL, _HEADER = ".tflite", ".h"
_OWN_OPTIONS = frozenset({"mcu", "kernels", "board", "tail_budget", "flash"})


class MicroTarget(Target):
    name = "micro"
    title = "TFLite Micro"
    place = "A microcontroller"
    runtime = "Stock TFLite Micro"
    options = _OWN_OPTIONS | {"overlap", "overhead"}
    implied_by = _OWN_OPTIONS
    choices = MappingProxyType({"mcu": MCUS, "kernels": KERNELS})
    exports = MappingProxyType(
        {_MODEL: "Model with the Plan", _HEADER: "C Header", ".cc": "C++ for Firmware", ".cpp": "C++ for Arduino"}
    )
    corrects_shapes = False
    replay_caveat = (
        "This shows that the plan is sound, and not that a microcontroller starts with it. Verify the model."
    )

    def lower(self, graph: Graph, options: TargetOptions) -> Problem:
        from tensorplan.targets.micro.lowering import to_problem

        return to_problem(graph, options)

    def deployer(self, problem: Problem, monitor: Monitor, *, is_judged: bool = False) -> Deployer:
        from tensorplan.targets.micro.deployment import MicroDeployer

        return MicroDeployer(problem, monitor, is_judged=is_judged) if problem.lowering else Deployer(problem)

    def export(
        self, problem: Problem, plans: Mapping[str, Plan], path: Path, monitor: Monitor
    ) -> tuple[Mapping[Path, bytes], tuple[str, ...]]:
        from tensorplan.targets.micro.header_export import planned_header
        from tensorplan.targets.micro.model_export import planned_model
        from tensorplan.targets.micro.source_export import planned_source

        if path.suffix.lower() == _MODEL:
            content, _, notices = planned_model(problem, plans, _MODEL, monitor)
        elif path.suffix.lower() == _HEADER:
            content, notices = planned_header(problem, plans, path.stem, monitor)
        else:
            return planned_source(problem, plans, path, monitor)
        return {path: content}, notices

    def can_start(self, problem: Problem, plans: Mapping[str, Plan]) -> bool:
        return problem.lowering is not None

    def start(self, problem: Problem, plans: Mapping[str, Plan], monitor: Monitor) -> Start:
        from tensorplan.targets.micro.start import start

        return start(problem, plans, monitor)

    def rewrite_costs(self, problem: Problem) -> RewriteCosts:
        from tensorplan.targets.micro.lowering import MicroLowering
        from tensorplan.targets.micro.rewrite_costs import MicroCosts

        assert isinstance(problem.lowering, MicroLowering)
        return MicroCosts(problem.lowering)

    def for_fitting(self, options: TargetOptions) -> TargetOptions:
        """Overlap is safe once the kernels are known."""
        return replace(options, overlap=True) if options.mcu or options.kernels or options.board else options

    def own_kernels(self, graphs: Sequence[Graph]) -> Kernels | None:
        from tensorplan.targets.micro.host_runtime import host_kernels

        return host_kernels(Micro(), graphs) if Micro.is_installed() and graphs[0].entry == 0 else None

    def added_operators(self, original: Graph, rewritten: Problem) -> tuple[str, ...]:
        from tensorplan.targets.micro.lowering import MicroLowering

        assert isinstance(rewritten.lowering, MicroLowering)
        schedule = rewritten.lowering.schedule
        before, after = (schedule.build.library.resolver_methods(each) for each in (original, schedule.graph))
        return tuple(each for each in after if each not in before)

    def saved_plan_notices(self, problem: Problem, options: TargetOptions) -> Iterator[Notice]:
        if any(len(pool.records.overlaps) for pool in problem.pools):
            yield Notice("Its overlaps hold only for the kernels that it was planned for.", topic=Topic.DANGER)
        yield from lacking_in_saved_plan("the persistent tail, and any scratch that it does not list", options)
