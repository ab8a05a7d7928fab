"""Write plans to files, whole or not at all, and never over the input."""

import os
from pathlib import Path
from threading import Event

from tensorplan._support.progress import Monitor, ProgressCallback
from tensorplan.engine.exporting import write_plans
from tensorplan.problem.plans import Plans, by_pool
from tensorplan.problem.problem import Problem


def export(
    plans: Plans,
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
    """
    runtimes, notices = write_plans(by_pool(plans), Path(path), problem, Monitor(progress, cancel))
    return (f"Its values are the original's in {runtimes}.", *notices) if runtimes else notices
