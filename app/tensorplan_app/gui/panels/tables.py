"""The tables of tensors and of operators."""

import numpy as np
from PySide6.QtGui import QShowEvent

from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.table_view import TableView
from tensorplan_app.report import tables

_EMPTY = tables.Table("", [])


class TensorsPanel(TableView):
    def __init__(self, session: Session) -> None:
        super().__init__("Tensors")
        self._session = session
        self.chosen.connect(self._select)
        self._is_stale, self._listed = False, _EMPTY
        session.selection.matches_changed.connect(self._light)
        session.selection.plan_changed.connect(self._refill)
        session.selection.focus_changed.connect(self._mark)

    def showEvent(self, event: QShowEvent) -> None:
        if self._is_stale:
            self._refill()

    def _refill(self) -> None:
        """A search brings many plans, and sorting a long table for each would hold up the window."""
        current, stats = self._session.current, self._session.stats
        table = current.tensor_tables[stats.pool.name] if current and stats else _EMPTY
        self._is_stale = not self.isVisible() and table is self._listed
        if not self._is_stale:
            self._listed = table
            self.show_table(tables.with_places(table, self._session.plan, len(stats.records) if stats else 0))
            self._light()

    def _light(self) -> None:
        matches, stats = self._session.selection.matches, self._session.stats
        lit = matches.records[stats.pool.name] if matches and stats else None
        self.light(None if lit is None else np.pad(lit, (0, max(self._listed.length - len(lit), 0))))

    def _mark(self) -> None:
        self.mark(self._session.selection.now.tensor)

    def _select(self, row: int) -> None:
        self._session.selection.change(tensor=row)


class OperatorsPanel(TableView):
    def __init__(self, session: Session) -> None:
        super().__init__("Operators")
        self._session, self._tasks = session, np.arange(0)
        self.chosen.connect(self._select)
        session.selection.matches_changed.connect(self._light)
        session.selection.pool_changed.connect(self._refill)
        session.selection.focus_changed.connect(self._mark)

    def _refill(self) -> None:
        stats = self._session.stats
        self._tasks = tables.listed_tasks(stats) if stats else np.arange(0)
        self.show_table(tables.tasks(stats) if stats else _EMPTY)
        self._light()

    def _light(self) -> None:
        matches = self._session.selection.matches
        self.light(np.isin(self._tasks, list(matches.tasks)) if matches else None)

    def _mark(self) -> None:
        task = self._session.selection.now.task
        self.mark(None if task is None else int(np.searchsorted(self._tasks, task, side="right")) - 1)

    def _select(self, row: int) -> None:
        self._session.selection.change(task=int(self._tasks[row]), tensor=None)
