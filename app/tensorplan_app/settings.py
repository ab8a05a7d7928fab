"""The user's choices, and how they reach the library from either front end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

import tensorplan as tp

MODEL_SUFFIXES = (".tflite", ".onnx")


@dataclass(frozen=True)
class Settings:
    target: str | None = None
    precision: str = "fp32"
    storage: tp.StorageType | None = None
    whole_graph: bool = False
    overlap: bool = False
    overhead: int | None = None
    alignment: int | None = None
    keep_offsets: bool = False
    time_limit: float | None = None  # None is the default limit, or none at all for named strategies
    seed: int = 0
    threads: int | None = None
    budget: int | None = None
    device: tp.Device | str | None = None

    @property
    def model_target(self) -> str:
        return self.target or ("arena" if self.device is None else "gpu")

    def for_any_file(self) -> "Settings":
        """Without what only one model understands."""
        return self

    def suiting(self, path: Path) -> "Settings":
        """Without the choices that this kind of file or the target would refuse. The window keeps them in use."""
        if path.suffix.lower() not in MODEL_SUFFIXES:
            return replace(self, whole_graph=False, overlap=False, overhead=None)
        target = self.model_target
        suited = self if target == "gpu" else replace(self, storage=None, whole_graph=False)
        return suited if target == "micro" else replace(suited, overlap=False, overhead=None)

    def load(self, path: Path, cancel: Event | None = None) -> tp.Problem:
        return tp.load(
            path,
            target=self.target,
            device=tp.find_device(self.device, cancel=cancel) if isinstance(self.device, str) else self.device,
            precision=self.precision,
            storage=self.storage,
            whole_graph=self.whole_graph,
            overlap=self.overlap,
            overhead=self.overhead,
            alignment=self.alignment,
            keep_offsets=self.keep_offsets,
        )

    def compare(
        self,
        problem: tp.Problem,
        strategies: Sequence[str] | None = None,
        *,
        on_outcome: Callable[[tp.Outcome], None] | None = None,
        progress: Callable[[tp.Progress], None] | None = None,
        cancel: Event | None = None,
    ) -> tp.Comparison:
        has_default_limit = self.time_limit is None and strategies is None
        return tp.compare(
            problem,
            strategies=strategies,
            budget=self.budget,
            time_limit=tp.DEFAULT_TIME_LIMIT if has_default_limit else self.time_limit,
            seed=self.seed,
            threads=self.threads,
            on_outcome=on_outcome,
            progress=progress,
            cancel=cancel,
        )
