"""Short names for tensors. Converters join the scopes of every fused operator, and most of that says nothing."""

import re
from collections import Counter
from collections.abc import Sequence


def distinctive(names: Sequence[str]) -> Sequence[str]:
    """Drop the scopes that most names begin with, and keep of the rest just enough to tell each from the others."""
    if not any("/" in name for name in names):
        return names
    paths = [name.partition(";")[0].strip("/").split("/") for name in names]
    while common := _common_start(paths):
        paths = [path[1:] if path[0] == common and path[1:] else path for path in paths]
    starts = Counter(tuple(path[:length]) for path in paths for length in range(1, len(path) + 1))
    return ["/".join(_shortest_of_its_own(path, starts)) for path in paths]


def from_last_number(name: str) -> str:
    """Layers differ by their numbers. The digit of "Conv2D" is not one."""
    return name[max((match.start() for match in re.finditer(r"(?<![A-Za-z\d])\d", name)), default=0) :]


def _common_start(paths: Sequence[list[str]]) -> str | None:
    counts = Counter(path[0] for path in paths if path[1:])
    return next((scope for scope, count in counts.most_common(1) if count > max(len(paths) / 2, 1)), None)


def _shortest_of_its_own(path: list[str], starts: Counter[tuple[str, ...]]) -> list[str]:
    return next((path[:length] for length in range(1, len(path)) if starts[tuple(path[:length])] == 1), path)
