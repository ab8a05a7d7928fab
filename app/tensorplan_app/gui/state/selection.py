"""The one selection that every panel shares."""

from dataclasses import dataclass, replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from tensorplan_app.report.search import Matches


@dataclass(frozen=True)
class Choice:
    pool: str | None = None
    strategy: str | None = None  # None follows the plan that the verdict judges
    rival: str | None = None  # a second strategy, drawn beside the first
    tensor: int | None = None  # a row of `tables.records`: a record, or past those a tensor that has none
    task: int | None = None
    operator: tuple[int, int] | None = None  # one that was picked in the graph, and may have no task
    scheme: str | None = None  # of colours; None is the pool's default
    span: tuple[int, int] | None = None  # the first and the last task of a range
    module: tuple[str, ...] | None = None  # the one whose operators the range is


def _plan_of(choice: Choice) -> tuple[object, ...]:
    return choice.strategy, choice.rival, choice.scheme


def _focus_of(choice: Choice) -> tuple[object, ...]:
    return choice.tensor, choice.task, choice.operator, choice.span, choice.module


class Selection(QObject):
    pool_changed = Signal()
    plan_changed = Signal()  # also when the plan behind the chosen strategy improves
    focus_changed = Signal()
    matches_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.now = Choice()
        self.matches: Matches | None = None  # of the search box

    def light(self, matches: Matches | None) -> None:
        if matches is not self.matches:
            self.matches = matches
            self.matches_changed.emit()

    def change(self, **changes: Any) -> None:
        cleared: dict[str, Any] = dict.fromkeys(("operator", "span", "module") if "task" in changes else ())
        before, self.now = self.now, replace(self.now, **cleared | changes)
        is_new_pool = before.pool != self.now.pool
        if is_new_pool:
            self.pool_changed.emit()
        if is_new_pool or _plan_of(before) != _plan_of(self.now):
            self.plan_changed.emit()
        if is_new_pool or _focus_of(before) != _focus_of(self.now):
            self.focus_changed.emit()

    def reset(self, choice: Choice) -> None:
        """Set the selection for a new problem. Every signal is sent, since the same names now mean other things."""
        self.now, self.matches = choice, None
        for signal in (self.pool_changed, self.plan_changed, self.focus_changed, self.matches_changed):
            signal.emit()
