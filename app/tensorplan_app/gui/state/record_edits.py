"""A record file as an editable grid of text, with undo. Every change is planned again."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

import tensorplan as tp
from tensorplan._support.spreadsheet import to_cell
from tensorplan_app.export.saving import save_text
from tensorplan_app.gui.state.document import UNTITLED, Document, Grid, as_csv
from tensorplan_app.gui.state.session import Session

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_SIZE_COLUMNS = {"bytes": ["size"], "2d": list("xy"), "3d": list("xyz"), "bhwc": list("bhwc")}
_FIRST_RECORD = {"id": "tensor", "first": "0", "last": "0", "offset": "", "object": "0", "pool": "", "precision": ""}


class RecordEdits(QAbstractTableModel):
    """Rows are numbered as the lines of the file would be, since errors name those."""

    started_over = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.undo_stack = session, QUndoStack()
        self.saved_as: Path | None = None  # the one file that Save may write over
        self.grid: Grid = [[]]
        self._problem: tp.Problem | None = None
        self._document: Document | None = None  # that the grid was made from
        session.opened.connect(self._start_over)

    def make_grid(self) -> None:
        """Build the grid. This waits until the editor needs it, since most files are never edited."""
        if self._problem and not self.grid[0]:
            self.beginResetModel()
            self.grid = _grid_of(self._problem, self._session.settings.precision or "fp32")
            self.endResetModel()

    @property
    def is_editable(self) -> bool:
        return self._problem is not None

    @property
    def is_dirty(self) -> bool:
        return not self.undo_stack.isClean()

    def save(self, path: Path) -> None:
        self.make_grid()
        current = self._session.current
        inputs = current.problem.input_files if current and path != self.saved_as else ()
        save_text(as_csv([list(map(to_cell, row)) for row in self.grid]), path, inputs)
        self.saved_as = path
        self.undo_stack.setClean()

    def paste(self, text: str, row: int, column: int) -> None:
        """Paste a block of cells, as a spreadsheet copies it. Rows are added as needed."""
        block = [cells for cells in csv.reader(io.StringIO(text), "excel-tab") if any(map(str.strip, cells))]
        grid, width = list(self.grid), self.columnCount()
        grid += [[""] * width] * (row + 1 + len(block) - len(grid))
        for place, cells in enumerate(block, start=row + 1):
            grid[place] = [*grid[place][:column], *cells, *grid[place][column + len(cells) :]][:width]
        self._push("Paste", grid)

    def duplicate_row(self, row: int) -> None:
        """A copy is a valid record at once, which an empty row would not be."""
        name, *rest = self.grid[row + 1] if row >= 0 else [_FIRST_RECORD.get(title, "1") for title in self.grid[0]]
        self._push(
            "Add Record", [*self.grid[: row + 2], [f"{name} copy" if row >= 0 else name, *rest], *self.grid[row + 2 :]]
        )

    def remove_rows(self, rows: Iterable[int]) -> None:
        doomed = {row + 1 for row in rows}
        self._push("Delete Records", [cells for place, cells in enumerate(self.grid) if place not in doomed])

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.grid) - 1

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self.grid[0])

    def flags(self, index: _Index) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return self.grid[0][section] if orientation == Qt.Orientation.Horizontal else section + 2

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole and index.column():
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        is_text = role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole)
        return self.grid[index.row() + 1][index.column()] if is_text else None

    def setData(self, index: _Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if value != self.data(index):
            grid, cells = list(self.grid), list(self.grid[index.row() + 1])
            cells[index.column()], grid[index.row() + 1] = value, cells
            self._push("Edit", grid)
        return True

    def show_grid(self, grid: Grid) -> None:
        if len(grid) == len(self.grid):  # a reset would lose the current cell
            self.grid = grid
            self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, self.columnCount() - 1))
        else:
            self.beginResetModel()
            self.grid = grid
            self.endResetModel()
        if current := self._session.current:
            self._session.open(Document(current.document.path, grid))

    def _push(self, text: str, grid: Grid) -> None:
        self.undo_stack.push(_Edit(text, self, self.grid, grid))

    def _start_over(self, is_same: bool) -> None:
        current = self._session.current
        if current is None or (is_same and not isinstance(current.document.draft, str | None)):
            return  # it is one of our own edits
        if is_same and current.document is self._document and current.document.draft is not None:
            return  # only the settings changed; a file, though, has been read again
        self.beginResetModel()
        self._document = current.document
        self._problem = current.problem if _suits_a_grid(current.problem) else None
        self.grid = [[]]
        self.endResetModel()
        self.saved_as = None
        self.undo_stack.clear()
        if current.document.path == UNTITLED:
            self.undo_stack.resetClean()
        self.started_over.emit()


class _Edit(QUndoCommand):
    def __init__(self, text: str, edits: RecordEdits, before: Grid, after: Grid) -> None:
        super().__init__(text)
        self._edits, self._before, self._after = edits, before, after

    def redo(self) -> None:
        self._edits.show_grid(self._after)

    def undo(self) -> None:
        self._edits.show_grid(self._before)


def _suits_a_grid(problem: tp.Problem) -> bool:
    """Say whether the records can be edited as a table. An edit must not lose constraints that have no column."""
    pools = [pool.own_records for pool in problem.pools]
    is_plain = not any(
        len(records.overlaps) or records.layouts or records.dependents or records.chains for records in pools
    )
    return problem.lifetimes is not None and is_plain and len({records.kind for records in pools}) == 1


def _grid_of(problem: tp.Problem, precision: str) -> Grid:
    """Return the records as rows of text, with only the columns that some pool needs."""
    tables = [_columns(pool, precision, has_others=len(problem.pools) > 1) for pool in problem.pools]
    header = list(dict.fromkeys(title for table in tables for title in table))
    rows = (zip(*(table.get(title, [""] * len(table["id"])) for title in header), strict=True) for table in tables)
    return [header, *(row for table in rows for row in table)]


def _columns(pool: tp.Pool, precision: str, has_others: bool) -> dict[str, list[str]]:
    records, given = pool.own_records, pool.given
    numbers = {"first": records.first, "last": records.last}
    numbers |= zip(_SIZE_COLUMNS[records.kind], records.sizes.reshape(len(records), -1).T, strict=True)
    if (records.alignment != 1).any():
        numbers["alignment"] = records.alignment
    if isinstance(given, tp.ObjectPlan):
        numbers["object"] = given.object_ids
    elif given is not None or (records.pinned >= 0).any():
        numbers["offset"] = given.offsets if given else records.pinned
    columns = {"id": list(map(records.name, range(len(records))))}
    columns |= {
        title: ["" if number < 0 else str(number) for number in cells.tolist()] for title, cells in numbers.items()
    }
    if records.kind != "bytes" and {records.precision, precision} != {"fp32"}:
        columns["precision"] = [records.precision] * len(records)
    return columns | ({"pool": [pool.name] * len(records)} if has_others else {})
