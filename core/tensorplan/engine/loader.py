"""Open a file as a Problem: choose its reader and, for a model, the target."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tensorplan._support.errors import InputError
from tensorplan._support.files import reading
from tensorplan._support.progress import Monitor
from tensorplan._support.units import given_bytes
from tensorplan.device.allocations import stored_as
from tensorplan.device.discovery import find_device, profile_file_of
from tensorplan.engine.made_for import MadeFor, made_for
from tensorplan.formats.model_reader import MODEL_SUFFIXES, ModelReader
from tensorplan.formats.records import RECORD_SUFFIXES, read_records
from tensorplan.formats.screening import refuse_other_format
from tensorplan.graph.inputs import Shapes, dimension_names
from tensorplan.graph.model import Model
from tensorplan.problem.deployment import counted_part
from tensorplan.problem.device import Device
from tensorplan.problem.layout import StorageType
from tensorplan.problem.long_names import with_labels_in_warnings
from tensorplan.problem.notices import Notice, Topic, no_effect
from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem, with_judging, with_notices
from tensorplan.problem.records import DEFAULT_PRECISION, SizeKind, aligned, require_precision
from tensorplan.targets import TARGETS, find_target, target_of
from tensorplan.targets.base import Backend, Target, backend_of
from tensorplan.targets.options import OVERHEAD, Option, TargetOptions, runtime_values

FILE_SUFFIXES = (*MODEL_SUFFIXES[:1], *RECORD_SUFFIXES, *MODEL_SUFFIXES[1:])


class _NotGiven(str):
    """An argument's default, which can be told from the same text given by the caller."""


USUAL_PRECISION = _NotGiven(DEFAULT_PRECISION)  # unless the target has another


def require_model(source: Path, reason: str) -> None:
    _require_known_suffix(source)
    if source.suffix.lower() not in MODEL_SUFFIXES:
        raise InputError(f"{source}: {reason}. Open a .tflite, .onnx or .pte file, or one that holds such a model.")


def _require_known_suffix(source: Path) -> None:
    if source.suffix.lower() not in FILE_SUFFIXES:
        with reading(source):
            refuse_other_format(source)
            raise InputError(f"its name does not tell its format. Open a file that ends in {', '.join(FILE_SUFFIXES)}.")


@dataclass(frozen=True)
class Loader:
    """The choices of `load`, checked, to apply to any number of models."""

    target: Target
    options: TargetOptions
    alignment: int | None = None
    keep_offsets: bool = False
    as_is: bool = False
    count_weights: bool = False
    dim: Mapping[str, int] | None = None
    member: str | None = None
    sample: Path | None = None
    unasked: frozenset[str] = frozenset()  # the options that `fit` has turned on
    is_default: bool = False  # nothing that the user chose names or implies a target

    @classmethod
    def of(
        cls,
        source: Path,
        *,
        target: str | None = None,
        device: Device | str | None = None,
        precision: str | None = None,
        storage: StorageType | str | None = None,
        runtime_options: Mapping[str, object] | None = None,
        sample: str | os.PathLike[str] | None = None,
        **others: Any,
    ) -> "Loader":
        given = {option: others.pop(name) for name, option in _own_options().items() if name in others}
        given = {option: given_bytes(value) if option.kind == "size" else value for option, value in given.items()}
        given = {option: value for option, value in given.items() if value is not None and value != option.default}
        for option, value in given.items():
            if option.kind == "size" and value < 0:
                raise InputError(f"{option.subject.capitalize()} must be 0 bytes or more, not {value:,}.")
        names = [option.name for option in given]
        chosen = find_target(target, device=device, options=names, suffix=source.suffix.lower())
        if precision is None or precision is USUAL_PRECISION:
            precision = chosen.default_precision if source.suffix.lower() in MODEL_SUFFIXES else DEFAULT_PRECISION
        require_precision(precision)
        device = find_device(device) if isinstance(device, str) else device
        options = TargetOptions(device, precision, StorageType(storage) if storage else None).with_values(given)
        if runtime_options:
            options = options.with_values(runtime_values(chosen.runtime_options, runtime_options, chosen.name))
        is_default = not (target or device or any(option.implies_target for option in given))
        return cls(chosen, options, sample=None if sample is None else Path(sample), is_default=is_default, **others)

    @property
    def backend(self) -> Backend:
        return backend_of(self.target)

    def for_fitting(self) -> "Loader":
        added = {
            option: value
            for option, value in self.backend.for_fitting(self.options).items()
            if not self.options[option]
        }
        return replace(
            self, options=self.options.with_values(added), unasked=frozenset(option.name for option in added)
        )

    def file(self, source: Path, inputs: Shapes, subgraph: str | int | None, monitor: Monitor) -> Problem:
        if source.suffix.lower() in MODEL_SUFFIXES:
            with self.reader(source, subgraph) as reader:
                loader, model = self.opened(reader, inputs, monitor)
                return loader.problem_of(model, monitor)
        _require_known_suffix(source)
        if inputs or subgraph is not None:
            raise InputError(f"{source}: only a model has input shapes and subgraphs. Leave them out.")
        if self.sample is not None:
            raise InputError(f"{source}: only a model can run a sample. Leave it out.")
        return self._record_file(source)

    def reader(self, source: Path, subgraph: str | int | None) -> ModelReader:
        return ModelReader(source, subgraph, member=self.member, sample=self.sample)

    @property
    def made_for(self) -> MadeFor:
        options, heeded = self.options, self.target.options
        device = options.device.id if options.device and "device" in heeded else None
        return MadeFor(self.target.name, options.precision if "precision" in heeded else None, options.storage, device)

    def opened(self, reader: ModelReader, shapes: Shapes, monitor: Monitor) -> tuple["Loader", Model]:
        """Return the model with its loader. Unless the user chose a target, that is the one that it was made for."""
        model = self.model_at(reader, shapes, monitor)
        if not self.is_default or (note := made_for(model.graph)) is None:
            return self, model
        options = replace(
            self.options,
            device=find_device(note.device) if note.device else None,
            precision=(self.options.precision == DEFAULT_PRECISION and note.precision) or self.options.precision,
            storage=self.options.storage or (StorageType(note.storage) if note.storage else None),
        )
        loader = replace(self, target=TARGETS[note.target], options=options, is_default=False)
        is_read_alike = loader.target.corrects_shapes == self.target.corrects_shapes
        return loader, model if is_read_alike else loader.model_at(reader, shapes, monitor)

    def model_at(self, reader: ModelReader, shapes: Shapes, monitor: Monitor) -> Model:
        return reader.model_at(shapes, monitor, self.dim or {}, corrected=self.target.corrects_shapes)

    def problem_of(self, model: Model, monitor: Monitor) -> Problem:
        graph, device, target = model.graph, self.options.device, self.target
        if device is not None and "device" not in target.options:
            device = replace(device, base_alignment=1)  # the runtime's arena is not cut into the device's sub-buffers
        with reading(model.path):
            self._require_format(model)
            self._require_heeded()
            lowered = self.backend.lower_model(model, self.options, monitor)
            problem = replace(
                lowered, target=target.name, inputs=graph.inputs, subgraphs=graph.subgraph_names, _model=model
            )
            if note := made_for(graph):
                problem = replace(problem, made_for={name: value for name, value in note._asdict().items() if value})
            if self.unasked:
                problem = replace(
                    problem, warnings=tuple(notice for notice in problem.notices if self._was_asked_for(notice))
                )
            problem = with_labels_in_warnings(problem)
            return self._finished(problem, model.path, device, has_pixels="precision" in target.options)

    def _was_asked_for(self, notice: Notice) -> bool:
        return notice.topic is not Topic.IGNORED or not notice.next_step or notice.next_step.option not in self.unasked

    def _record_file(self, source: Path) -> Problem:
        with reading(source):
            problem = _in_storage(read_records(source, self.options.precision), self.options.storage)
            has_pixels = any(pool.records.kind is not SizeKind.BYTES for pool in problem.pools)
            problem = with_notices(
                problem, *backend_of(target_of(problem.target)).saved_plan_notices(problem, self.options)
            )
            if overhead := self.options[OVERHEAD]:
                problem = replace(problem, beside=(*problem.beside, counted_part("overhead", overhead, "as stated")))
            return self._finished(problem, source, self.options.device, has_pixels=has_pixels)

    @property
    def _given(self) -> list[Option[Any]]:
        return [option for name, option in _own_options().items() if name in self.options.values]

    def _require_format(self, model: Model) -> None:
        if model.suffix not in self.target.formats:
            takers = " or ".join(target.name for target in TARGETS.values() if model.suffix in target.formats)
            raise InputError(f"the {self.target.name} target takes no {model.suffix} model. Choose {takers}.")

    def _require_heeded(self) -> None:
        """Any target takes a device's limits, and passes over a precision."""
        subjects = {"storage": "a storage type"} if self.options.storage else {}
        for name, subject in (subjects | {option.name: option.subject for option in self._given}).items():
            if name not in self.target.options:
                owners = " or ".join(target.name for target in TARGETS.values() if name in target.options)
                raise InputError(f"{subject} is a choice of the {owners} target. Name it.")

    def _finished(self, problem: Problem, source: Path, device: Device | None, *, has_pixels: bool) -> Problem:
        problem = with_notices(problem, *self._without_effect(problem, has_pixels))
        pools = (_aligned_for(device, _constrained(pool, self.alignment, self.keep_offsets)) for pool in problem.pools)
        device_file = profile_file_of(device) if device else None
        problem = replace(problem, pools=tuple(pools), source=source, device=device, device_file=device_file)
        return with_judging(problem, as_is=self.as_is, count_weights=self.count_weights)

    def _without_effect(self, problem: Problem, has_pixels: bool) -> Iterator[Notice]:
        if self.options.precision != DEFAULT_PRECISION and not has_pixels:
            yield no_effect(self.options.precision, "precision", "it applies only to a GPU's tensors, and to extents")
        if self.keep_offsets and not any(isinstance(pool.given, OffsetPlan) for pool in problem.pools):
            yield no_effect("Keeping the offsets", "keep_offsets", "no plan of offsets was read from the file")
        if self.dim and not dimension_names(problem.inputs):
            yield no_effect("A named dimension", "dim", "the file names none")
        if self.member is not None and not problem.members:
            yield no_effect("A member", "member", "the file is no bundle and no C source")
        needless = [option for option in self._given if option is not OVERHEAD and problem._model is None]
        for option in needless:
            yield no_effect(option.subject.capitalize(), option.name, "it needs a model")
        is_named = not any(option.implies_target for option in needless) and self.options.device is None
        if is_named and self.target.name not in (problem.target, find_target().name):
            yield no_effect("The target", "target", "only a model is turned into a runtime's tensors")


def _in_storage(problem: Problem, storage: StorageType | None) -> Problem:
    if storage is None:
        return problem
    if all(pool.records.kind is SizeKind.BYTES for pool in problem.pools):
        notice = Notice(f"Sizes in bytes have no extent, so {storage} does not apply to them.", topic=Topic.IGNORED)
        return problem if storage is StorageType.BUFFER else with_notices(problem, notice)
    return replace(problem, pools=tuple(pool.with_records(stored_as(pool.records, storage)) for pool in problem.pools))


def _own_options() -> dict[str, Option[Any]]:
    return {option.name: option for target in TARGETS.values() for option in target.own_options}


def _constrained(pool: Pool, alignment: int | None, keep_offsets: bool) -> Pool:
    records = pool.records if alignment is None else aligned(pool.records, alignment)
    if keep_offsets and isinstance(pool.given, OffsetPlan):
        own = pool.given.records if alignment is None else aligned(pool.given.records, alignment)
        records = replace(own, pinned=pool.given.offsets)
        pool = replace(pool, tensors=pool.tensors if len(pool.tensors) == len(records) else ())
    return pool.with_records(records)


def _aligned_for(device: Device | None, pool: Pool) -> Pool:
    """Add the device's alignment. The file's own plan is left alone: if it is misaligned, it only breaks a limit."""
    if device is None or pool.records.kind is not SizeKind.BYTES:
        return pool
    return replace(pool, records=aligned(pool.records, device.base_alignment), as_read=pool.own_records)
