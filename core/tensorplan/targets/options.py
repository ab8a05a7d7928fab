"""The choices that only some targets heed. A target declares its own as data, and the front ends list those."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Generic, Literal, NamedTuple, TypeVar, cast

from tensorplan._support.errors import InputError
from tensorplan.problem.device import Device
from tensorplan.problem.layout import StorageType
from tensorplan.problem.records import DEFAULT_PRECISION

_Value = TypeVar("_Value")
_MOST_COUNT = 1024


@dataclass(frozen=True)
class Option(Generic[_Value]):
    """An argument of `load`, or a key of its `runtime_options`."""

    name: str
    kind: Literal["switch", "size", "count", "name"]
    default: _Value
    title: str  # for a control
    help: str  # a sentence or two
    _: KW_ONLY
    noun: str = ""  # as the subject of a sentence, if the title will not do
    choices: Callable[[], Mapping[str, str]] = field(default=dict, compare=False)  # of a name: each with its title
    blank: str = ""  # what a control shows for None
    implies_target: bool = False
    is_rare: bool = False  # a window may hide it at first

    @property
    def subject(self) -> str:
        return self.noun or self.title.lower()

    def parsed(self, value: object) -> _Value:
        """Return the value of a runtime option, which may be given as text."""
        text = str(value).strip().lower()
        if self.kind == "count" and text.isdecimal() and len(text) < 9 and 1 <= int(text) <= _MOST_COUNT:
            return cast("_Value", int(text))
        if self.kind == "switch" and text in ("true", "false", "1", "0"):
            return cast("_Value", text in ("true", "1"))
        if self.kind == "name" and text in self.choices():
            return cast("_Value", text)
        raise InputError(f"The runtime option {self.name} cannot be {value!r}. It takes {self.values}.")

    @property
    def values(self) -> str:
        """What it takes, in words."""
        words = {"count": f"a number from 1 to {_MOST_COUNT:,}", "switch": "true or false", "size": "a size"}
        return words.get(self.kind) or " or ".join(self.choices())


class Tuning(NamedTuple):
    """Runtime options that often save memory, and so are worth measuring as a remedy."""

    name: str
    title: str
    runtime_options: Mapping[str, str]
    code: str  # that sets them in the application


@dataclass(frozen=True)
class TargetOptions:
    """What the user chose. `options[OPTION]` is that option's value, or its default."""

    device: Device | None = None
    precision: str = DEFAULT_PRECISION
    storage: StorageType | None = None
    values: Mapping[str, Any] = field(default_factory=dict)  # by name, those that were given

    def __getitem__(self, option: Option[_Value]) -> _Value:
        return cast("_Value", self.values.get(option.name, option.default))

    def with_values(self, values: Mapping[Option[Any], Any]) -> "TargetOptions":
        return replace(self, values={**self.values, **{option.name: value for option, value in values.items()}})


def runtime_values(declared: Sequence[Option[Any]], given: Mapping[str, object], owner: str) -> dict[Option[Any], Any]:
    by_name, values = {option.name: option for option in declared}, {}
    for name, value in given.items():
        if (option := by_name.get(name.strip().lower())) is None:
            advice = f"Choose from: {', '.join(by_name)}" if by_name else "It has none, so choose another target"
            raise InputError(f"The {owner} target has no runtime option {name!r}. {advice}.")
        values[option] = option.parsed(value)
    return values


OVERLAP = Option(
    "overlap",
    "switch",
    False,
    "Overlap",
    "Let outputs overlap input that has been read. It holds only for these kernels.",
)
OVERHEAD: Option[int | None] = Option(
    "overhead",
    "size",
    None,
    "Overhead",
    "Your own figure for what the arena needs beside the planned tensors.",
    noun="an overhead",
    blank="auto",
    is_rare=True,
)
