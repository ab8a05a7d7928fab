"""What `fit` has found, and writing it."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from tensorplan._support.errors import ExportError, InvalidPlanError
from tensorplan._support.files import replacing_bytes, require_not_input
from tensorplan._support.presentable import Presentable
from tensorplan._support.progress import Monitor, ProgressCallback
from tensorplan.engine.exporting import write_plans
from tensorplan.fitting.data_files import copies_needed, copy_data_files
from tensorplan.fitting.trials import Rewrite, Trials
from tensorplan.graph.inputs import UNNAMED, dimension_names
from tensorplan.graph.model import Model, as_bytes
from tensorplan.planning.blockers import Blocker, blockers_of
from tensorplan.planning.comparison import Answer, Comparison
from tensorplan.problem.judged import as_loaded, deployments_of
from tensorplan.rewrites.candidate import Candidate, RewriteStep
from tensorplan.targets.base import Shipment


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Presentable):
    """What `fit` found, and what it wrote."""

    before: Comparison = field(repr=False)  # of the original, with its best plan
    chosen: Rewrite
    curve: tuple[Rewrite, ...] = field(repr=False)  # ever less memory for ever more work, from the least change on
    notices: tuple[str, ...] = ()  # what the user should know, beside the warnings of `after.problem`
    output: Path | None = None  # None if nothing was written
    checked: str | None = None  # the runtimes that compared the written model's values with the original's
    is_repeatable: bool = field(default=True, kw_only=True)  # False if a time limit cut a search short
    measured_time: float | None = field(default=None, kw_only=True)  # the written model's over the original's
    _trials: Trials = field(kw_only=True, repr=False)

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

    @cached_property
    def blockers(self) -> tuple[Blocker, ...]:
        """What holds the need where it is."""
        found = blockers_of(self.after.problem, self.after.deployment) if self.verdict != "cannot-run" else ()
        return tuple(_explained(blocker, self.after, self._trials) for blocker in found)

    @property
    def file_bytes_before(self) -> int:
        return len(as_bytes(self._trials.model.content))

    @cached_property
    def file_bytes(self) -> int:
        """The size of the written model, also where it is written as a C array."""
        problem = self.after.problem
        shipment = Shipment(as_loaded(problem), self.after.plans, deployments_of(problem))
        return len(self._trials.loader.backend.shipped_model(shipment))

    def to_bytes(self, *, progress: ProgressCallback | None = None, cancel: Event | None = None) -> bytes:
        """Return the model's file as `write` would write it, once its values are seen to be the original's.

        Weights that the original keeps in other files stay there.
        """
        model = self._trials.model
        alone = replace(self._trials, model=replace(model, graph=replace(model.graph, data_files=())))
        with TemporaryDirectory() as folder:
            path = Path(folder, f"model{model.suffix}")
            replace(self, _trials=alone).write(path, progress=progress, cancel=cancel)
            return path.read_bytes()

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
        path, trials = Path(output), replace(self._trials, monitor=Monitor(progress, cancel))
        require_writable(path, trials)
        chosen = trials.final(rewrite or self.chosen)
        problem, original = chosen.comparison.problem, trials.model
        assert problem._model is not None
        is_required = any(step.kind in ("cure", "interface") for step in chosen.steps)
        if chosen.comparison.verdict == "cannot-run" or (chosen.needed > self.before.needed and not is_required):
            cause = " ".join(chosen.comparison.problems[:1]) or "It needs more than the original."
            raise ExportError(f"{path}: it was not written. {cause}")
        try:
            checked, remarks = _checked(trials, problem._model, chosen._candidate)
        except InvalidPlanError as error:
            raise InvalidPlanError(f"{path}: {error}") from None
        trials.monitor.raise_if_cancelled()
        if path.suffix.lower() in trials.loader.target.exports:
            exported = write_plans(chosen.comparison.plans, path, problem, trials.monitor)
            checked, remarks = checked or exported.runtimes, remarks + exported.remarks
        else:
            remarks += tuple(copy_data_files(original, path))
            with replacing_bytes(path, inputs=problem.input_files) as file:
                file.write(as_bytes(problem._model.content))
            remarks += tuple(trials.format.remarks(original, problem._model, path))
        backend, is_changed = trials.loader.backend, chosen._candidate is not None
        ratio = backend.time_ratio(self.before.problem, problem, trials.monitor) if is_changed else None
        notices = (*self.notices, *_about_the_sizes(original, problem._model), *remarks)
        is_repeatable = self.is_repeatable and chosen.comparison.is_repeatable
        return replace(
            self,
            chosen=chosen,
            notices=notices,
            output=path,
            checked=checked,
            is_repeatable=is_repeatable,
            measured_time=ratio,
        )


def best_fit(
    trials: Trials,
    max_extra_work: float | None,
    notices: Sequence[str],
    *,
    full_curve: bool,
    on_improvement: Callable[[Fit], None] | None = None,
) -> Fit:
    from tensorplan.fitting.choice import Chooser  # only `fit` needs the rewrites, which are slow to import

    def so_far(chooser: Chooser, chosen: Rewrite) -> Fit:
        curve = sorted(
            {*chooser.curve, chosen}, key=lambda rewrite: (rewrite.extra_work, len(rewrite.steps), -rewrite.needed)
        )
        return Fit(
            chooser.original.comparison,
            chosen,
            tuple(curve),
            (*notices, *chooser.notices),
            is_repeatable=chooser.is_repeatable,
            _trials=replace(trials, monitor=Monitor()),
        )

    def report(chooser: Chooser) -> None:
        if on_improvement:
            on_improvement(so_far(chooser, chooser.best))

    chooser = Chooser(trials, max_extra_work, report)
    chooser.search(full_curve=full_curve)
    return so_far(chooser, chooser.choose())


def _explained(blocker: Blocker, after: Comparison, trials: Trials) -> Blocker:
    """Add why an operator was not split further."""
    from tensorplan.rewrites.recognition import Recogniser

    if blocker.kind != "operator" or (model := after.problem._model) is None or not trials.adds_operators:
        return blocker
    graph = trials.format.for_rewriting(model, trials.monitor)
    recogniser = Recogniser(trials.loader.backend.rewrite_costs(as_loaded(after.problem), graph))
    places = (at for at, own in enumerate(graph.main.operators) if own.origin and own.origin.place in blocker.operators)
    cause = next(filter(None, map(recogniser.why_whole, places)), None)
    why = f"It cannot be split, since {cause}." if cause else "Finer parts would cost as much as they save."
    return blocker._replace(reason=f"{blocker.reason} {why}")


def require_writable(path: Path, trials: Trials) -> None:
    model, target = trials.model, trials.loader.target
    with_model = [suffix for suffix in target.exports if suffix != ".h"] if model.suffix in target.exports else []
    suffixes = dict.fromkeys((model.suffix, *with_model))
    if path.suffix.lower() not in suffixes:
        raise ExportError(f"{path}: for {target.title}, the model's name must end in {' or '.join(suffixes)}.")
    require_not_input(path, [model.path, *model.other_files])
    copies_needed(model, path)
    if not os.path.isdir(path.parent):  # noqa: PTH112 - never raises
        raise ExportError(f"{path}: there is no such folder. Choose another place.")


def _checked(trials: Trials, written: Model, candidate: Candidate | None) -> tuple[str | None, tuple[str, ...]]:
    if candidate is None or trials.format.runtime is None:
        return None, ()
    from tensorplan.fitting.values import check_values

    own_kernels = trials.loader.backend.own_kernels([trials.model.graph, written.graph])
    original = trials.reference(candidate)
    first = check_values(original, written, candidate, own_kernels, trials.monitor)
    second = trials.loader.backend.second_opinion(original, written, trials.monitor)
    runtimes = first.runtimes and " and ".join(filter(None, (first.runtimes, second.runtimes)))
    return runtimes, (*first.remarks, *second.remarks)


def _about_the_sizes(original: Model, written: Model) -> Iterator[str]:
    before, after = (
        {axis for index in main.inputs for axis in main.tensors[index].open_axes}
        for main in (original.graph.main, written.graph.main)
    )
    if fixed := [] if original.graph.is_tflite else _fixed_dimensions(original, written):
        left = dimension_names(written.graph.inputs)
        still = f" Still open: {', '.join(left)}." if left else ""
        yield f"The changes are cut for these input shapes, so the model now fixes {' and '.join(fixed)}.{still}"
    elif before - after:
        still = ", but for its batch" if after else ""
        yield f"The changes are cut for these input shapes, so the model can no longer be resized{still}."


def _fixed_dimensions(original: Model, written: Model) -> list[str]:
    fixed = (
        f"{old if old != UNNAMED else f'axis {axis} of {port.name!r}'} at {new:,}"
        for port, now in zip(original.graph.inputs, written.graph.inputs, strict=True)
        for axis, (old, new) in enumerate(zip(port.dimensions, now.dimensions, strict=False))
        if isinstance(old, str) and isinstance(new, int)
    )
    return list(dict.fromkeys(fixed))
