"""What the user should know about a result, as values that each front end can present in its own way."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

from tensorplan.graph.inputs import ModelInput, as_options


@dataclass(frozen=True)
class Finding:
    """One reason why plans do not fit or are invalid, and the record most to blame if there is one."""

    message: str
    pool: str | None = None
    record: int | None = None


class Topic(Enum):
    FAULT = auto()  # the file's plan cannot be read
    DANGER = auto()  # the model may compute wrong values, or fail to run
    MISSING = auto()  # a part that depends on the model is not counted, so nothing can be said to fit
    UNCERTAIN = auto()  # the figures could be too high or too low, so there can be no verdict either way
    INCOMPLETE = auto()  # the figures are estimates, or leave out something that the verdict is not about
    IGNORED = auto()  # one of the user's choices has no effect here
    REMARK = auto()


class NextStep(NamedTuple):
    """The argument of `load` that answers a notice."""

    option: str
    example: tuple[ModelInput, ...] = ()  # for `inputs`


class Notice(str):
    """One of a problem's warnings.

    `message` names no flag and no button, so that a front end can offer `next_step` in its own way. The notice is
    also a string, as `Problem.warnings` promises, and as that it has the next step spelled as a flag in brackets.
    """

    topic: Topic
    message: str
    next_step: NextStep | None
    _parts: tuple[str | NextStep, ...]

    def __new__(cls, *parts: str | NextStep, topic: Topic = Topic.REMARK) -> Self:
        notice = super().__new__(cls, "".join(part if isinstance(part, str) else _as_flag(part) for part in parts))
        notice.topic, notice._parts = topic, parts
        notice.message = "".join(part for part in parts if isinstance(part, str))
        notice.next_step = next((part for part in parts if isinstance(part, NextStep)), None)
        return notice

    def _reworded(self, change: Callable[[str], str]) -> "Notice":
        return Notice(*(change(part) if isinstance(part, str) else part for part in self._parts), topic=self.topic)


def no_effect(what: str, option: str, reason: str) -> Notice:
    return Notice(what, NextStep(option), f" has no effect here: {reason}.", topic=Topic.IGNORED)


def _as_flag(step: NextStep) -> str:
    return f" ({as_options(step.example) or '--' + step.option.replace('_', '-')})"
