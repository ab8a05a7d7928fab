"""The tables that explain a problem, the same in the terminal and the window."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import tensorplan as tp
from tensorplan_app import wording

Cell = str | int | None  # a number is bytes, and None is a number that does not apply

_MOST_RANGES = 8
_FATES = {"cpu": "on the CPU"}


class Sheet(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[Cell, ...]]


def tensors(problem: tp.Problem) -> Sheet:
    """A row for each of the delegation's tensors, in their order."""
    rows = [
        (
            tensor.name,
            _FATES.get(tensor.fate, tensor.fate),
            wording.shape(tensor.shape),
            tensor.logical_bytes,
            tensor.layout.nbytes if tensor.layout else None,
            "; ".join(filter(None, (_storage(tensor.layout), tensor.note))),
        )
        for tensor in (problem.delegation.tensors if problem.delegation else ())
    ]
    return Sheet("Tensors", ("Tensor", "Fate", "Shape", "Logical", "Padded", "Storage and notes"), rows)


def _storage(layout: tp.Layout | None) -> str:
    return f"{layout.storage} {wording.shape(layout.extent)}" if layout else ""


def cpu_operators(problem: tp.Problem) -> Sheet:
    """A row for each reason."""
    groups = defaultdict(list)
    for operator in problem.delegation.on_cpu if problem.delegation else ():
        groups[operator.reason].append(operator)
    rows = [
        (", ".join(dict.fromkeys(each.kind for each in group)), _ranges([each.index for each in group]), reason)
        for reason, group in groups.items()
    ]
    return Sheet("Operators on the CPU", ("Kinds", "Indices", "Why"), rows)


def _ranges(indices: list[int]) -> str:
    present = set(indices)
    starts, ends = ([index for index in indices if index + step not in present] for step in (-1, 1))
    ranges = [str(start) if start == end else f"{start}–{end}" for start, end in zip(starts, ends, strict=True)]
    return ", ".join(ranges[:_MOST_RANGES]) + (f"… ({len(indices):,} in all)" if ranges[_MOST_RANGES:] else "")


def flex(problem: tp.Problem) -> Sheet:
    rows = [
        (
            each.name,
            f"#{each.operator}",
            "copied" if each.copied else "reused",
            each.extra_bytes,
            each.reason + (" (the extra bytes are a minimum)" if each.is_minimum else ""),
        )
        for each in problem.handovers
    ]
    return Sheet("Handed to TensorFlow", ("Tensor", "Operator", "Handling", "Extra", "Why"), rows)
