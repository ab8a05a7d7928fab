"""Write plans to files, whole or not at all, and never over the input."""

import os
from pathlib import Path
from threading import Event

from tensorplan._support.presentable import present
from tensorplan._support.progress import Monitor, ProgressCallback
from tensorplan.api.arguments import PATH, checked
from tensorplan.engine.exporting import write_plans
from tensorplan.planning.comparison import Comparison
from tensorplan.problem.plans import Plans, by_pool
from tensorplan.problem.problem import Problem

_PICTURES = (".html", ".png", ".svg")


@checked(path=PATH)
def export(
    plans: Plans | Comparison,
    path: str | os.PathLike[str],
    *,
    problem: Problem | None = None,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
) -> tuple[str, ...]:
    """Write a valid plan, or one for each pool, and return what the user should know about the file.

    The suffix picks the format: .csv, .json, .h (a C header of offsets) or, for a model that was loaded for the micro
    target, .tflite (the model with the plan in it), or .cc or .cpp (that model as C++, with a header beside it).
    For the executorch target, .pte is the program with the plan in it.
    `problem` is where the plans came from. Its file is never written over.

    A comparison stands for its best plans and its problem. It can also be written as .svg or .png, a picture of the
    timeline, or as .html, the report.
    """
    if isinstance(plans, Comparison):
        if Path(path).suffix.lower() in _PICTURES:
            return tuple(present("export", plans, Path(path)))
        problem, plans = problem or plans.problem, plans.plans
    runtimes, notices = write_plans(by_pool(plans), Path(path), problem, Monitor(progress, cancel))
    return (f"Its values are the original's in {runtimes}.", *notices) if runtimes else notices
