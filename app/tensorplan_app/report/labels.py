"""Labels in little room."""

import re
from collections.abc import Callable

JOINT = " / "


def shortened(label: str, fits: Callable[[str], bool]) -> str | None:
    """Drop the inner modules of a label until it fits, and then the outermost. None if its last part is too long."""
    first, *rest = label.split(JOINT)
    choices = [label, *(JOINT.join((first, "…", *rest[start:])) for start in range(1, len(rest))), *rest[-1:]]
    return next(filter(fits, choices), None)


def plain_kind(kind: str) -> str:
    """Drop the namespace and the overload of PyTorch's operators: "aten::add.out" is "add"."""
    return re.sub(r"\w+::_?(\w+)[.\w]*", r"\1", kind)


def from_last_number(name: str) -> str:
    """Layers differ by their numbers. The digit of "Conv2D" is not one."""
    return name[max((match.start() for match in re.finditer(r"(?<![A-Za-z\d])\d", name)), default=0) :]
