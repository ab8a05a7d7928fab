"""The gap against time, for `offsets/search` and `supermalloc`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import tensorplan as tp
from measure import Row, Run, ours, supermalloc
from problems import record_files, tilings

CHART = Path(__file__).parents[1] / "docs/pictures/gap-against-time.png"

_TIME_LIMITS = (0.05, 0.1, 0.2, 0.5, 1, 2)
_PLANNERS: dict[tuple[str, str], Callable[[tp.Records, float], Run]] = {
    ("tensorplan offsets/search", "#0072B2"): lambda records, limit: ours(records, "offsets/search", limit),
    ("omnimalloc supermalloc", "#D55E00"): supermalloc,
}


def chart() -> Iterator[Row]:
    """It is no target, so there are no rows."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    sets = {"MiniMalloc A to K": list(record_files("minimalloc").values()), "Random tilings": tilings()}
    for axes, (title, problems) in zip(figure.subplots(1, len(sets), sharey=True), sets.items(), strict=True):
        for (label, colour), planner in _PLANNERS.items():
            gaps = [mean(planner(records, limit).gap for records in problems) for limit in _TIME_LIMITS]
            axes.plot(_TIME_LIMITS, gaps, "o-", color=colour, label=label)
        axes.set(title=title, xlabel="Time limit, seconds", xscale="log")
        axes.set_xticks(_TIME_LIMITS, map(str, _TIME_LIMITS))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    first = figure.axes[0]
    first.set(ylabel="Mean gap over the peak", ylim=(0, None))
    first.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    first.legend(frameon=False)
    figure.savefig(CHART, dpi=110)
    yield from ()
