"""Choose the layout that TFLite Micro will get for a plan, and size the whole arena with it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tensorplan._support.errors import ExportError
from tensorplan._support.progress import Monitor, Progress
from tensorplan.formats.tflite.offline_plan import MAX_HEAD, Offsets
from tensorplan.graph.model import as_bytes
from tensorplan.problem.deployment import Deployment, OtherMemory, SearchLimits, counted_part
from tensorplan.problem.notices import Finding, Notice
from tensorplan.problem.plans import Plan
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import block_alignment
from tensorplan.runtimes.protocol import Cause, Failure
from tensorplan.runtimes.runtime import Micro
from tensorplan.strategies.clock import DEFAULT_TIME_LIMIT
from tensorplan.targets.base import Deployer, Shipment
from tensorplan.targets.micro.arena_size import ArenaSize
from tensorplan.targets.micro.arrangements import Arrangement, LayoutChoice, candidates
from tensorplan.targets.micro.host_runtime import measured_arena
from tensorplan.targets.micro.kernels import HOST_BUILD
from tensorplan.targets.micro.lowering import lowering_of
from tensorplan.targets.micro.options import FLASH, HEADER, TAIL_BUDGET
from tensorplan.targets.model_notices import incomplete
from tensorplan.targets.options import OVERHEAD

_PLAN_FILES = (".csv", ".json")
_SEARCH_SHARE = 1 / 3
_APPENDED_DATA = Finding("TFLite Micro does not read weights that lie after the flatbuffer. An export moves them in.")


class ArenaLayout(NamedTuple):
    choice: LayoutChoice
    size: ArenaSize


@dataclass(frozen=True, eq=False, kw_only=True)
class MicroDeployment(Deployment):
    layouts: tuple[ArenaLayout, ...]  # the first one ships
    suffix: str  # of the file that it was worked out for


class MicroDeployer(Deployer):
    """The arena is worked out. A verdict on this host's figures is confirmed by the real runtime, if installed."""

    def __init__(self, problem: Problem, monitor: Monitor, *, measures: bool = False) -> None:
        super().__init__(problem)
        self._lowering = lowering = lowering_of(problem)
        self._monitor, self.runtime = monitor, Micro()
        self.search_share = _SEARCH_SHARE if lowering.may_need_rearranging(problem.pools[0].records) else 0
        is_comparable = lowering.schedule.build == HOST_BUILD and lowering.options[TAIL_BUDGET] is None
        is_wanted = measures and lowering.options[OVERHEAD] is None and not problem.obstacles
        self._measures = is_wanted and is_comparable and lowering.schedule.is_deployable and Micro.is_installed()
        if self._measures:
            self.runtime.start()

    def __exit__(self, *exception: object) -> None:
        self.runtime.close()

    def deploy(self, plans: Mapping[str, Plan], limits: SearchLimits, suffix: str = "") -> MicroDeployment:
        (plan,) = plans.values()
        choices = candidates(plan, self._lowering, limits, self._monitor)
        return self._chosen(
            plans, [ArenaLayout(choice, self._lowering.size(choice.offsets)) for choice in choices], limits, suffix
        )

    def _chosen(
        self, plans: Mapping[str, Plan], layouts: Iterable[ArenaLayout], limits: SearchLimits | None, suffix: str
    ) -> MicroDeployment:
        (plan,) = plans.values()
        layouts = sorted(
            layouts, key=lambda layout: (not _can_hold(suffix, layout.choice), *layout.size[:2], _rank(layout))
        )
        chosen = layouts[0].choice
        sized = self._sized(plans, layouts[0].size, chosen.offsets)
        if suffix == HEADER and len(plan.records) and (rest := -sized.needed % block_alignment(plan.records)):
            sized = replace(sized, beside=(*sized.beside, counted_part("rounding to the alignment", rest, "exact")))
        substitute = None if chosen.arrangement is Arrangement.PLAN else str(chosen.arrangement)
        if substitute and not suffix:
            remark = Notice(f"The whole arena is that of {substitute}, which a .tflite export will carry.")
            sized = replace(sized, notices=(*sized.notices, remark))
        details: dict[str, Any] = vars(sized) | {"limits": limits, "substitute": substitute}
        details["is_repeatable"] = all(layout.choice.is_repeatable for layout in layouts)
        return MicroDeployment(**details, layouts=tuple(layouts), suffix=suffix)

    def deploy_as_is(self, plans: Mapping[str, Plan]) -> Deployment:
        lowering, head = self._lowering, self._lowering.head
        size = lowering.size(head.carried or head.stock_offsets, as_is=True)
        obstacles = tuple(map(Finding, lowering.faults)) + ((_APPENDED_DATA,) if lowering.has_appended_data else ())
        if obstacles:
            return replace(Deployment.of(plans, lowering.beside(size, size.head)), obstacles=obstacles)
        return self._sized(plans, size, None)

    def for_export(self, shipment: Shipment, suffix: str) -> MicroDeployment:
        """Return the deployment that was judged. For other plans, work one out within the same limits."""
        plans, judged = shipment.plans, shipment.deployments and shipment.deployments.planned
        if isinstance(judged, MicroDeployment) and judged.is_of(plans):
            return judged if judged.suffix == suffix else self._chosen(plans, judged.layouts, judged.limits, suffix)
        limits = (judged and judged.limits) or SearchLimits(_SEARCH_SHARE * DEFAULT_TIME_LIMIT)
        return self.deploy(plans, limits, suffix)

    def _sized(self, plans: Mapping[str, Plan], size: ArenaSize, offsets: Offsets | None) -> Deployment:
        """Return the deployment of the model with these offsets in it, or with None of the unchanged one."""
        notices, obstacles = list[Notice](), list[Finding]()
        measured = self._measure(offsets) if self._measures and size.head <= MAX_HEAD else size
        if isinstance(measured, ArenaSize):
            size = measured
        elif measured.is_refusal:
            obstacles.append(Finding(f"TFLite Micro refuses the model: {measured.message}."))
        else:
            notices.append(incomplete(f"The installed TFLite Micro could not confirm the figures: {measured.message}."))
        planned = min(sum(plan.total for plan in plans.values()), size.head)
        beside = (*self._lowering.beside(size, planned), *self._in_flash(offsets))
        return Deployment(plans, planned, beside, tuple(notices), obstacles=tuple(obstacles))

    def _measure(self, offsets: Offsets | None) -> ArenaSize | Failure:
        self._monitor.report(Progress("Measuring the arena in TFLite Micro"))
        try:
            model = self._model(offsets)
        except ExportError as error:
            return Failure(Cause.FAILED, str(error).rstrip("."))
        return measured_arena(self.runtime, model, self._lowering.schedule.graph, self._monitor)

    def _in_flash(self, offsets: Offsets | None) -> Iterator[OtherMemory]:
        model, flash = self._problem._model, self._lowering.options[FLASH]
        if flash is None or model is None:
            return
        if model.graph.is_tflite and not model.is_draft:
            is_writable = offsets is None or max(offsets, default=0) <= MAX_HEAD
            nbytes = len(self._model(offsets if is_writable else None))
            yield OtherMemory("model file", nbytes, "exact", limit=flash, memory="flash")
        else:
            yield OtherMemory("model file", model.graph.stored_bytes, "estimated", limit=flash, memory="flash")

    def _model(self, offsets: Offsets | None) -> bytes:
        assert self._problem._model is not None
        return self._lowering.model(as_bytes(self._problem._model.content), offsets)


def _rank(layout: ArenaLayout) -> int:
    return list(Arrangement).index(layout.choice.arrangement)


def _can_hold(suffix: str, candidate: LayoutChoice) -> bool:
    """Say whether such a file can hold the layout. A header needs every offset, and a plan file is the plan itself."""
    if suffix in _PLAN_FILES:
        return candidate.arrangement is Arrangement.PLAN
    return suffix != HEADER or candidate.plan is not None
