"""The user's choices, and how they reach the library from either front end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import tensorplan as tp


@dataclass(frozen=True)
class Settings:
    target: str | None = None
    precision: str = "fp32"
    storage: tp.StorageType | None = None
    whole_graph: bool = False
    alignment: int | None = None
    keep_offsets: bool = False
    time_limit: float | None = None  # None is the default limit, or none at all for named strategies
    seed: int = 0
    threads: int | None = None
    budget: int | None = None
    device: tp.Device | str | None = None

    def load(self, path: Path, cancel: Event | None = None) -> tp.Problem:
        return tp.load(
            path,
            target=self.target,
            device=tp.find_device(self.device, cancel=cancel) if isinstance(self.device, str) else self.device,
            precision=self.precision,
            storage=self.storage,
            whole_graph=self.whole_graph,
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
