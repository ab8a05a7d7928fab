"""Everything that can be written of a comparison, by the file's suffix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import tensorplan as tp
from tensorplan_app.common.settings import Settings
from tensorplan_app.export.html_report import html_report
from tensorplan_app.export.saving import PICTURE_SUFFIXES, save_picture, save_text
from tensorplan_app.pictures import plots
from tensorplan_app.report import summary
from tensorplan_app.report.pool_stats import PoolStats
from tensorplan_app.report.remedies import Remedy


@dataclass(frozen=True)
class Exporter:
    comparison: tp.Comparison
    plans: Mapping[str, tp.Plan]
    pool_stats: Mapping[str, PoolStats]
    settings: Settings
    remedies: Sequence[Remedy] = ()
    verdict: tp.Verdict | None = None
    rival: tuple[str, tp.Plan] | None = None  # a second plan of one pool, for the picture
    scheme: str | None = None  # of colours

    def write(
        self, path: Path, progress: Callable[[tp.Progress], None] | None = None, cancel: Event | None = None
    ) -> tuple[str, ...]:
        """Write the file, and return what the user should know about it."""
        comparison, suffix = self.comparison, path.suffix.lower()
        of_targets = (export for target in tp.TARGETS.values() for export in target.exports)
        known = dict.fromkeys((".csv", ".json", *of_targets, *PICTURE_SUFFIXES, ".html"))
        if suffix not in known:
            raise tp.ExportError(f"{path}: its name does not tell the format. End it in {', '.join(known)}.")
        if suffix == ".html":
            save_text(
                html_report(comparison, self.pool_stats, self.settings, self.remedies, self.verdict),
                path,
                comparison.problem.input_files,
            )
        elif suffix in PICTURE_SUFFIXES and self.plans:
            shown = [(self.pool_stats[pool], plan) for pool, plan in self.plans.items()]
            room = summary.room(comparison, shown[0][0].pool.name) if len(shown) == 1 else None
            if self.rival:
                shown.insert(list(self.plans).index(self.rival[0]) + 1, (self.pool_stats[self.rival[0]], self.rival[1]))
            drawing = plots.timelines(summary.headline(comparison)[0], shown, room, self.scheme)
            save_picture(drawing, path, comparison.problem.input_files)
        elif suffix in PICTURE_SUFFIXES:
            raise tp.ExportError(f"{path}: nothing was planned, so there is nothing to draw.")
        else:
            return tp.export(self.plans, path, problem=comparison.problem, progress=progress, cancel=cancel)
        return ()
