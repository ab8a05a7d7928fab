"""Everything that can be written of a comparison, by the file's suffix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import tensorplan as tp
from tensorplan_app import answer
from tensorplan_app.pictures import plots
from tensorplan_app.pictures.report import html_report
from tensorplan_app.pictures.saving import PICTURE_SUFFIXES, save_picture, save_text
from tensorplan_app.study import Study

_SUFFIXES = (".csv", ".json", ".tflite", ".h", *PICTURE_SUFFIXES, ".html")


@dataclass(frozen=True)
class Takeaway:
    comparison: tp.Comparison
    plans: Mapping[str, tp.Plan]
    studies: Mapping[str, Study]
    budget: int | None
    verdict: tp.Verdict | None = None

    def write(
        self, path: Path, progress: Callable[[tp.Progress], None] | None = None, cancel: Event | None = None
    ) -> tuple[str, ...]:
        """Returns what the user should know about the file."""
        comparison, suffix = self.comparison, path.suffix.lower()
        if suffix not in _SUFFIXES:
            raise tp.ExportError(f"{path}: its name does not tell the format. End it in {', '.join(_SUFFIXES)}.")
        if suffix == ".html":
            save_text(html_report(comparison, self.studies, self.budget, self.verdict), path, comparison.problem.source)
        elif suffix in PICTURE_SUFFIXES and self.plans:
            shown = [(self.studies[pool], plan) for pool, plan in self.plans.items()]
            room = answer.room(comparison, shown[0][0].pool.name, self.budget) if len(shown) == 1 else None
            drawing = plots.timelines(answer.headline(comparison, self.budget)[0], shown, room)
            save_picture(drawing, path, comparison.problem.source)
        elif suffix in PICTURE_SUFFIXES:
            raise tp.ExportError(f"{path}: nothing was planned, so there is nothing to draw.")
        else:
            return tp.export(self.plans, path, problem=comparison.problem, progress=progress, cancel=cancel)
        return ()
