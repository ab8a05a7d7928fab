"""The user's choices, and how they reach the library from either front end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import Any

import tensorplan as tp

_FOR_RECORD_FILES = frozenset({"device", "precision", "storage"})
_FOR_PLANNING = ("time_limit", "seed", "threads", "budget")


def is_model(path: Path) -> bool:
    return path.suffix.lower() in tp.MODEL_SUFFIXES


def targets_for(suffix: str | None) -> list[tp.Target]:
    """Return those that take a model of this format. What a bundle holds is known only once it is read."""
    return [target for target in tp.TARGETS.values() if suffix in target.formats] or list(tp.TARGETS.values())


def own_options() -> dict[str, tp.Option[Any]]:
    """Return the options that the targets declare, by name."""
    return {option.name: option for target in tp.TARGETS.values() for option in target.own_options}


def optional_settings() -> frozenset[str]:
    """Return those that only some files and targets heed. The window shows them where they apply, and drops them."""
    return frozenset(name for target in tp.TARGETS.values() for name in target.options)


@dataclass(frozen=True)
class Settings:
    target: str | None = None
    precision: str | None = None  # None is the target's default
    storage: tp.StorageType | None = None
    inputs: Mapping[str, Sequence[int]] = field(default_factory=dict)
    subgraph: str | None = None
    alignment: int | None = None
    keep_offsets: bool = False
    time_limit: float | None = None  # None is the default limit, or none at all for named strategies
    seed: int = 0
    threads: int | None = None
    budget: int | None = None
    device: tp.Device | str | None = None
    as_is: bool = False
    count_weights: bool = False
    dim: Mapping[str, int] = field(default_factory=dict)
    member: str | None = None
    sample: Path | None = None
    runtime_options: Mapping[str, str] = field(default_factory=dict)
    own: Mapping[str, Any] = field(default_factory=dict)  # those of `own_options` that are not at their defaults

    def changed(self, **changes: Any) -> "Settings":
        """Return these settings with other values. A target's own option goes by its name, as any field does."""
        declared = own_options()
        own = {**self.own, **{name: changes.pop(name) for name in declared if name in changes}}
        own = {name: value for name, value in own.items() if value != declared[name].default}
        return replace(self, **changes, own=own)

    @property
    def values(self) -> dict[str, Any]:
        """Every setting by its name, as `changed` takes them."""
        defaults = {name: option.default for name, option in own_options().items()}
        return {name: value for name, value in vars(self).items() if name != "own"} | defaults | dict(self.own)

    @property
    def model_target(self) -> tp.Target:
        """The target for a model. An unknown name gives the default here, and an error when the file is loaded."""
        return tp.TARGETS.get(self.target or "") or tp.find_target(device=self.device, options=self.own)

    def target_for(self, path: Path) -> tp.Target:
        default = tp.find_target(device=self.device, options=self.own, suffix=path.suffix.lower())
        return tp.TARGETS.get(self.target or "", default)

    def heeded(self, path: Path) -> frozenset[str]:
        """Return those of the optional settings that apply to this file."""
        return self.target_for(path).options if is_model(path) else _FOR_RECORD_FILES

    def given(self) -> dict[str, str]:
        """Return in words those that differ from their defaults."""
        defaults = Settings().values
        values = {name: value for name, value in self.values.items() if value != defaults[name]}
        return {name: value.name if isinstance(value, tp.Device) else str(value) for name, value in values.items()}

    def for_any_file(self) -> "Settings":
        """Return these settings without those that belong to one model, such as its input shapes."""
        return self.changed(inputs={}, dim={}, subgraph=None, member=None, sample=None, overhead=None)

    def suiting(self, path: Path) -> "Settings":
        """Return these settings without those that do not apply to the file.

        The precision stays, since no file refuses it and the user expects it back with the next target.
        """
        takers = [target.name for target in targets_for(path.suffix.lower())] if is_model(path) else []
        if self.target in tp.TARGETS and self.target not in takers:
            return replace(self, target=None).suiting(path)
        defaults, dropped = Settings().values, optional_settings() - self.heeded(path) - {"precision"}
        declared = self.target_for(path).runtime_options if is_model(path) else ()
        keys = {option.name for option in declared}
        kept = {key: value for key, value in self.runtime_options.items() if key in keys}
        return self.changed(runtime_options=kept, **{name: defaults[name] for name in dropped})

    def in_effect(self, path: Path) -> "Settings":
        """Return these settings without a precision that the window only keeps for the next target."""
        return self if "precision" in self.heeded(path) else replace(self, precision=Settings.precision)

    def running_on(self, run_on: str | None, cancel: Event | None = None) -> "Settings":
        """Return these settings for a replay there. The GPU delegate plans for that device, unless one is named."""
        is_for_a_gpu = "precision" in self.model_target.options
        if run_on is None or isinstance(self.device, tp.Device) or (self.device is None and not is_for_a_gpu):
            return self
        machine = run_on if self.device is None or run_on.lower().startswith("ssh:") else None
        return replace(self, device=tp.find_device(self.device, run_on=machine, cancel=cancel))

    def load(self, path: Path, cancel: Event | None = None) -> tp.Problem:
        return tp.load(path, **self._for_loading(cancel))

    def sweep(
        self,
        path: Path,
        along: Sequence[str | tuple[str, int]],
        values: Sequence[int],
        *,
        on_point: Callable[[tp.SweepPoint], None] | None = None,
        progress: Callable[[tp.Progress], None] | None = None,
        cancel: Event | None = None,
    ) -> tp.Sweep:
        return tp.sweep(path, along, values, on_point=on_point, progress=progress, **self._for_planning(cancel))

    def diff(
        self,
        old: Path,
        new: Path,
        max_growth: int | None,
        progress: Callable[[tp.Progress], None] | None = None,
        cancel: Event | None = None,
    ) -> tp.Diff:
        options: dict[str, Any] = self._for_planning(cancel) | {"seed": self.seed, "threads": self.threads}
        return tp.diff(old, new, max_growth=max_growth, progress=progress, **options)

    def fit(
        self,
        path: Path,
        output: Path | None = None,
        *,
        max_extra_work: float | None = None,
        quantised_io: bool = False,
        full_curve: bool = False,
        on_improvement: Callable[[tp.Fit], None] | None = None,
        progress: Callable[[tp.Progress], None] | None = None,
        cancel: Event | None = None,
    ) -> tp.Fit:
        options: dict[str, Any] = self._for_planning(cancel) | {"seed": self.seed, "threads": self.threads}
        options |= {"max_extra_work": max_extra_work, "quantised_io": quantised_io, "full_curve": full_curve}
        return tp.fit(path, output, on_improvement=on_improvement, progress=progress, **options)

    def _for_planning(self, cancel: Event | None) -> dict[str, Any]:
        time_limit = tp.DEFAULT_TIME_LIMIT if self.time_limit is None else self.time_limit
        return self._for_loading(cancel) | {"budget": self.budget, "time_limit": time_limit}

    def _for_loading(self, cancel: Event | None) -> dict[str, Any]:
        device = tp.find_device(self.device, cancel=cancel) if isinstance(self.device, str) else self.device
        options = {name: value for name, value in self.values.items() if name not in _FOR_PLANNING}
        return options | {"device": device, "cancel": cancel}

    def compare(
        self,
        problem: tp.Problem | tp.Comparison,
        strategies: Sequence[str] | None = None,
        *,
        output: Path | None = None,
        on_outcome: Callable[[tp.Outcome], None] | None = None,
        on_improvement: Callable[[tp.Comparison], None] | None = None,
        progress: Callable[[tp.Progress], None] | None = None,
        cancel: Event | None = None,
    ) -> tp.Comparison:
        has_default_limit = self.time_limit is None and strategies is None
        return tp.compare(
            problem,
            strategies=strategies,
            budget=self.budget,
            output=output,
            time_limit=tp.DEFAULT_TIME_LIMIT if has_default_limit else self.time_limit,
            seed=self.seed,
            threads=self.threads,
            on_outcome=on_outcome,
            on_improvement=on_improvement,
            progress=progress,
            cancel=cancel,
        )
