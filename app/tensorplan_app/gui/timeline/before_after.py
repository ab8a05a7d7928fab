"""Two plans, one above the other, on one scale of addresses."""

from collections.abc import Mapping

import numpy as np
import pyqtgraph as pg

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.timeline.axes import RIGHT_MARGIN
from tensorplan_app.gui.timeline.plots import PlanPlot
from tensorplan_app.pictures.colouring import colouring
from tensorplan_app.pictures.geometry import HEADROOM, Unit
from tensorplan_app.report.pool_stats import PoolStats


class BeforeAndAfter(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The timeline before and after")
        self.setFrameShape(self.Shape.StyledPanel)
        self.setBackground(self.palette().base().color())
        self.ci.setContentsMargins(2, 2, RIGHT_MARGIN, 8)
        self.plots = PlanPlot(), PlanPlot()
        for place, plot in enumerate(self.plots):
            self.ci.addItem(plot, row=place, col=0)
            plot.recolour()
            plot.show_task(None)
            plot.hide()

    def show_pair(self, before: tp.Comparison, after: tp.Comparison) -> None:
        """Show the largest pool of each."""
        shown = [_largest(before, before.plans_as_is or before.deployable), _largest(after, after.deployable)]
        highest = max([1, *(plan.total for _, plan in filter(None, shown))])
        unit = Unit.suiting(highest)
        for plot, title, pair in zip(self.plots, ("Before", "After"), shown, strict=True):
            plot.setVisible(pair is not None)
            if pair is not None:
                stats, plan = pair
                plot.setTitle(f"{title}: {tp.format_bytes(plan.total)} of tensors", color=theme.colour("plain"))
                plot.show_plan(stats, plan, unit, None, colouring(stats))
                plot.peak_line.hide()
                plot.limit_height(highest / unit.nbytes * HEADROOM)
                plot.setRange(
                    xRange=(-0.5, stats.task_range.stop - 0.5), yRange=plot.vb.state["limits"]["yLimits"], padding=0
                )
        self.resizeEvent(None)  # the layout has shrunk while the plots were hidden


def _largest(comparison: tp.Comparison, plans: Mapping[str, tp.Plan]) -> tuple[PoolStats, tp.Plan] | None:
    pool = max(comparison.problem.pools, key=lambda pool: plans[pool.name].total, default=None)
    if pool is None:
        return None
    if isinstance(plan := plans[pool.name], tp.ObjectPlan):  # end to end, so that both have the same scale
        starts, records = np.cumsum(plan.object_bytes) - plan.object_bytes, plan.records
        plan = tp.OffsetPlan(
            tp.Records(records.nbytes, records.first, records.last, names=records.names), starts[plan.object_ids]
        )
    return PoolStats.of(comparison.problem, pool), plan
