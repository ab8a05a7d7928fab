"""Rewrite a model so that an unmodified runtime needs less memory for it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import Any

from tensorplan._support.errors import ExportError, InputError, InvalidPlanError
from tensorplan._support.files import replacing_bytes, require_not_input
from tensorplan._support.progress import Monitor, ProgressCallback
from tensorplan.api.export import export
from tensorplan.api.load import Loader, require_model
from tensorplan.api.selection import Selection
from tensorplan.api.trials import Rewrite, Trials
from tensorplan.formats.tflite.offline_plan import ENTRY_NAME
from tensorplan.graph import Dialect
from tensorplan.graph.model import Model, as_bytes
from tensorplan.planning.comparison import Answer, Comparison
from tensorplan.problem.deployment import SearchLimits
from tensorplan.problem.notices import no_effect
from tensorplan.rewrites.candidate import Candidate, RewriteStep
from tensorplan.strategies.context import DEFAULT_TIME_LIMIT
from tensorplan.targets.base import Target


@dataclass(frozen=True, eq=False)
class Fit:
    """What `fit` found, and what it wrote."""

    before: Comparison = field(repr=False)  # of the original, with its best plan
    chosen: Rewrite
    curve: tuple[Rewrite, ...] = field(repr=False)  # ever less memory for ever more work; the original is first
    notices: tuple[str, ...] = ()  # what the user should know, beside the warnings of `after.problem`
    output: Path | None = None  # None if nothing was written
    checked: str | None = None  # the runtimes that compared the written model's values with the original's
    trials: Trials = field(kw_only=True, repr=False)  # its type is not public, and may change

    @property
    def after(self) -> Comparison:
        return self.chosen.comparison

    @property
    def steps(self) -> tuple[RewriteStep, ...]:
        return self.chosen.steps

    @property
    def needed(self) -> int:
        return self.after.needed

    @property
    def needed_as_is(self) -> int | None:
        """That of the original, unchanged."""
        return self.before.needed_as_is

    @property
    def verdict(self) -> Answer | None:
        return self.after.verdict

    @property
    def added_operators(self) -> tuple[str, ...]:
        return self.chosen.added_operators

    def write(
        self,
        output: str | os.PathLike[str],
        rewrite: Rewrite | None = None,
        *,
        progress: ProgressCallback | None = None,
        cancel: Event | None = None,
    ) -> "Fit":
        """Write the chosen rewrite, or another from `curve`, once it is seen to compute the original's values.

        Raises:
            InvalidPlanError: it computes other values. Nothing is written.
        """
        path, monitor, target = Path(output), Monitor(progress, cancel), self.trials.loader.target
        _require_writable(path, self.trials)
        chosen = replace(self.trials, monitor=monitor).final(rewrite or self.chosen)
        problem, original = chosen.comparison.problem, self.trials.model
        assert problem.model is not None
        if chosen.comparison.verdict == "cannot-run" or chosen.needed > self.before.needed:
            cause = " ".join(chosen.comparison.problems[:1]) or "It needs more than the original."
            raise ExportError(f"{path}: it was not written. {cause}")
        try:
            checked, remarks = _checked(original, problem.model, chosen.candidate, target, monitor)
        except InvalidPlanError as error:
            raise InvalidPlanError(f"{path}: {error}") from None
        monitor.raise_if_cancelled()
        if path.suffix.lower() in target.exports:
            remarks += export(chosen.comparison.plans, path, problem=problem, progress=progress, cancel=cancel)
        else:
            with replacing_bytes(path, inputs=problem.input_files) as file:
                file.write(as_bytes(problem.model.content))
            remarks += _about_the_file(original, problem.model, path)
        notices = (*self.notices, *_about_the_sizes(original, chosen), *remarks)
        return replace(self, chosen=chosen, notices=notices, output=path, checked=checked)


def fit(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    budget: int | None = None,
    max_extra_work: float | None = None,
    full_curve: bool = False,
    inputs: Mapping[str, Sequence[int]] | None = None,
    subgraph: str | int | None = None,
    time_limit: float | None = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    threads: int | None = None,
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
        full_curve: also plan the rewrites that the budget does not call for.
        time_limit: for planning one model. The original and the result get all of it, and other rewrites a part.
        options: any other arguments of `load`. Overlap is used where the kernels are named, as by `mcu`.
    """
    source, monitor = Path(path), Monitor(progress, cancel)
    require_model(source, "only a model can be rewritten")
    if max_extra_work is not None and not max_extra_work >= 0:
        raise InputError(f"The most extra work must be 0 percent or more, not {max_extra_work}.")
    ignored = [no_effect("Judging the file as it is", "as_is", "it is to be changed")] * bool(options.pop("as_is", 0))
    loader = Loader.of(**options)
    with loader.reader(source, subgraph) as reader:
        model = loader.model_at(reader, inputs or {}, monitor)
    is_tflite = model.graph.dialect is Dialect.TFLITE
    generous = replace(loader, options=loader.target.for_fitting(loader.options)) if is_tflite else loader
    limits = SearchLimits(DEFAULT_TIME_LIMIT if time_limit is None else time_limit, seed, threads)
    trials = Trials(model, loader, generous, budget, limits, monitor)
    if output is not None:
        _require_writable(Path(output), trials)
    selection = Selection(trials, max_extra_work)
    selection.search(full_curve=full_curve)
    chosen, notices = selection.choose(), (*ignored, *selection.notices)
    curve = sorted({*selection.curve, chosen}, key=lambda each: (each.extra_work, len(each.steps), -each.needed))
    quiet = replace(trials, monitor=Monitor())
    result = Fit(selection.original.comparison, chosen, tuple(curve), notices, trials=quiet)
    if output is None or result.verdict == "cannot-run":
        return result
    return result.write(output, progress=progress, cancel=cancel)


def _require_writable(path: Path, trials: Trials) -> None:
    model, target = trials.model, trials.loader.target
    with_model = (each for each in target.exports if each != ".h") if model.suffix == ".tflite" else ()
    suffixes = dict.fromkeys((model.suffix, *with_model))
    if path.suffix.lower() not in suffixes:
        raise ExportError(f"{path}: for {target.title}, the model's name must end in {' or '.join(suffixes)}.")
    require_not_input(path, [model.path])
    if not os.path.isdir(path.parent):  # noqa: PTH112 - never raises
        raise ExportError(f"{path}: there is no such folder. Choose another place.")


def _checked(
    original: Model, written: Model, candidate: Candidate | None, target: Target, monitor: Monitor
) -> tuple[str | None, list[str]]:
    if candidate is None or original.graph.dialect is not Dialect.TFLITE:
        return None, []
    from tensorplan.fitting.values import check_values

    own_kernels = target.own_kernels([original.graph, written.graph])
    runtimes, remarks = check_values(original, written, candidate, own_kernels, monitor)
    return runtimes, list(remarks)


def _about_the_sizes(original: Model, chosen: Rewrite) -> Iterator[str]:
    main = original.graph.main
    is_open = any(set(main.tensors[index].open_axes) - {0} for index in main.inputs)
    if is_open and any(step.kind == "stripes" for step in chosen.steps):
        yield "Stripes are cut for one image size, so the model can no longer be resized."


def _about_the_file(original: Model, written: Model, path: Path) -> Iterator[str]:
    if original.graph.metadata_entries(ENTRY_NAME) and not written.graph.metadata_entries(ENTRY_NAME):
        yield "The model's plan for TFLite Micro no longer applies, and was left out."
    if original.graph.dialect is Dialect.ONNX:
        from tensorplan.formats.onnx.reordering import has_external_data

        if written is not original:
            yield "Only the order of the nodes has changed. A runtime that sorts them itself may not keep it."
        if path.resolve().parent != original.path.resolve().parent and has_external_data(original.content):
            yield "Its weights are in other files. Copy those beside it."
