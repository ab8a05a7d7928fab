"""Rewrite a model so that an unmodified runtime needs less memory for it."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import Any

from tensorplan._support.errors import InputError
from tensorplan._support.progress import Monitor, ProgressCallback
from tensorplan._support.units import given_bytes
from tensorplan.api.arguments import checked
from tensorplan.engine.loader import Loader, require_model
from tensorplan.fitting.result import Fit, best_fit, require_writable
from tensorplan.fitting.trials import Trials
from tensorplan.formats.sources import Source, path_of
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.notices import no_effect
from tensorplan.strategies.clock import DEFAULT_TIME_LIMIT


@checked()
def fit(
    path: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    budget: int | str | None = None,
    max_extra_work: float | None = None,
    quantised_io: bool = False,
    full_curve: bool = False,
    inputs: Mapping[str, Sequence[int]] | None = None,
    subgraph: str | int | None = None,
    time_limit: float | None = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    threads: int | None = None,
    on_improvement: Callable[[Fit], None] | None = None,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
    **options: Any,
) -> Fit:
    """Rewrite a model for a target, with builtin operators only and the same values.

    Args:
        output: the file to write, even if nothing fits. Without it nothing is written, and `Fit.write` can do so.
        budget: take the cheapest change that is within it, and none if the model is already. By default it is a
            board's RAM. Without one, take the least memory.
        max_extra_work: the most that the estimated work may grow, in percent.
        quantised_io: drop the QUANTIZE after a float input and the DEQUANTIZE before a float output. The steps then
            give the scales and zero points that the application must apply.
        full_curve: also plan the rewrites that the budget does not call for.
        time_limit: for planning one model. The original and the result get all of it, and other rewrites a part.
        on_improvement: gets what has been found so far, each time that a rewrite gains something.
        options: any other arguments of `load`. Overlap is used where the kernels are named, as by `mcu`.
    """
    budget = given_bytes(budget)
    source, monitor = path_of(path), Monitor(progress, cancel)
    require_model(source, "only a model can be rewritten")
    if max_extra_work is not None and not max_extra_work >= 0:
        raise InputError(f"The most extra work must be 0 percent or more, not {max_extra_work}.")
    ignored = (
        [no_effect("Judging the file as it is", "as_is", "it is to be changed")] if options.pop("as_is", 0) else []
    )
    loader = Loader.of(source, **options)
    with loader.reader(source, subgraph) as reader:
        loader, model = loader.opened(reader, inputs or {}, monitor)
    limits = SearchLimits(DEFAULT_TIME_LIMIT if time_limit is None else time_limit, seed, threads)
    trials = Trials(model, loader, budget, limits, monitor, quantised_io)
    if output is not None:
        require_writable(Path(output), trials)
    result = best_fit(trials, max_extra_work, ignored, full_curve=full_curve, on_improvement=on_improvement)
    if output is None or result.verdict == "cannot-run":
        return result
    return result.write(output, progress=progress, cancel=cancel)
