"""Run models in the real TFLite Micro, in a child process."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from tensorplan.child import Child, ChildError
from tensorplan.progress import Watcher
from tensorplan.records import round_up
from tensorplan.targets.micro.schedule import ALIGNMENT, Schedule

INSTALL_ADVICE = "Install the tflite-micro package"

_SPARE_BYTES = 16 << 20


@dataclass(frozen=True)
class Job:
    """Answered with a Trial, or with the runtime's complaint."""

    model: bytes
    ample_arena: int
    runs: int  # on random inputs
    inputs: int
    outputs: int


@dataclass(frozen=True)
class Trial:
    """What the runtime did with one model, in bytes."""

    head: int
    tail: int
    arena: int  # the least with which it starts
    outputs: Sequence[str]  # a digest for each random input

    def agrees_with(self, other: "Trial") -> bool:
        return all(mine == theirs for mine, theirs in zip(self.outputs, other.outputs, strict=False))


Results = Mapping[str, Trial | str]  # by layout


def smallest(results: Results) -> tuple[str, Trial] | None:
    """On a tie, the first."""
    trials = ((name, each) for name, each in results.items() if isinstance(each, Trial))
    return min(trials, key=lambda pair: (pair[1].arena, pair[1].head), default=None)


def is_installed() -> bool:
    return hasattr(os, "fork") and find_spec("tflite_micro") is not None  # the worker forks for each trial


def started() -> Child:
    return Child("tensorplan.targets.micro.worker", {"OPENBLAS_NUM_THREADS": "1"})  # it forks


def try_models(
    child: Child, models: Sequence[bytes], schedule: Schedule, *, runs: int, timeout: float, watcher: Watcher
) -> list[Trial | str]:
    """For each variant of the scheduled model, its trial or why there is none. A crash ends the series."""
    main = schedule.graph.main
    tensors = sum(tensor.nbytes or 0 for subgraph in schedule.graph.subgraphs for tensor in subgraph.tensors)
    ample = round_up(2 * (tensors + len(models[0])), ALIGNMENT) + _SPARE_BYTES
    answers: list[Trial | str] = []
    try:
        for model in models:
            answers.append(child.ask(Job(model, ample, runs, len(main.inputs), len(main.outputs)), timeout, watcher))
    except ChildError as error:
        answers += [f"it {error}"] * (len(models) - len(answers))
    return answers
