"""Read usage records, and the plan that they may carry, from a CSV file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from tensorplan._support.errors import InputError, RecordError
from tensorplan._support.integers import Ints, first_true
from tensorplan._support.spreadsheet import from_cell
from tensorplan.formats.records.csv_table import CsvTable, read_table
from tensorplan.formats.records.takes_over import faults_among, with_takeovers
from tensorplan.formats.records.unused import unused_notices
from tensorplan.formats.records.xla_table import XLA_COLUMNS, as_record_table, is_xla_table
from tensorplan.problem.layout import PIXEL_CHANNELS
from tensorplan.problem.notices import Notice
from tensorplan.problem.plans import DEFAULT_POOL, ObjectPlan, OffsetPlan
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import SIZE_COLUMNS, UNPINNED, Records, SizeKind

_ALIASES = {
    "id": ("buffer", "buffer_id"),
    "name": ("tensor",),
    "first": ("first_task", "lower", "start", "begin"),
    "last": ("last_task", "end"),
    "size": ("tensor_size",),
    **dict.fromkeys(("upper", "alignment", "offset", "object", "pool", "precision", "gaps", *"xyzbhwc"), ()),
    **dict.fromkeys(("takes_over", *XLA_COLUMNS), ()),
}
_TEXT_COLUMNS = ("buffer_name", "use_times", "id", "name", "pool", "precision", "gaps", "takes_over")
KNOWN_TITLES = {title: column for column, aliases in _ALIASES.items() for title in (column, *aliases)}


def read_record_csv(path: Path, precision: str) -> Problem:
    return problem_of(read_table(path, KNOWN_TITLES), precision)


def problem_of(table: CsvTable, precision: str) -> Problem:
    if is_xla_table(table):
        table = as_record_table(_without_totals(table))
    _require_lifetimes(table)
    kind = _size_kind(table)
    if not len(table.lines):
        raise InputError("there are no records under the header. Add a row for each tensor.")
    table = _without_totals(table)
    remarks: list[Notice] = []
    pools = tuple(_pool(name, part, kind, precision, remarks) for name, part in _by_pool(table))
    if "upper" in table.columns:
        lifetimes = f"half-open: a tensor is no longer alive in the task under {table.titles['upper']!r}"
    else:
        lifetimes = f"inclusive: a tensor is still alive in the task under {table.titles['last']!r}"
    unused = unused_notices("column" if table.counted_in == "line" else "key", _unused(table, kind))
    warnings = (*map(Notice, _warnings(table, pools)), *unused, *remarks)
    return Problem(pools, lifetimes=lifetimes, warnings=warnings, faults=faults_among(remarks))


def _require_lifetimes(table: CsvTable) -> None:
    if "first" not in table.columns or ("upper" in table.columns) == ("last" in table.columns):
        raise InputError(
            f"the columns are {', '.join(table.titles.values())}, but lifetimes need exactly one pair of "
            "columns: lower and upper (upper is excluded), or first and last (both are included)."
        )


def _size_kind(table: CsvTable) -> SizeKind:
    kinds = [kind for kind, columns in SIZE_COLUMNS.items() if table.columns.keys() >= set(columns)]
    if SizeKind.EXTENT_3D in kinds:
        kinds.remove(SizeKind.EXTENT_2D)
    # Beside a size in bytes, a shape is only a remark.
    if SizeKind.BYTES not in kinds and len(kinds) != 1:
        raise InputError(
            f"the columns are {', '.join(table.titles.values())}, but sizes need exactly one of these sets of "
            "columns: size (in bytes); x,y; x,y,z; b,h,w,c."
        )
    if kinds[0] is not SizeKind.BYTES:
        for column in _spare_dimensions(table, kinds[0]):
            if column != "c" or (table.numbers(column, blank=PIXEL_CHANNELS) != PIXEL_CHANNELS).any():
                raise InputError(
                    f"the column {table.titles[column]!r} is no part of sizes in {','.join(SIZE_COLUMNS[kinds[0]])}. "
                    "Give shapes as b,h,w,c, extents of four-channel pixels as x,y or x,y,z, or a size in bytes."
                )
    return kinds[0]


def _spare_dimensions(table: CsvTable, kind: SizeKind) -> list[str]:
    return _filled(table, (column for column in "xyzbhwc" if column not in SIZE_COLUMNS[kind]))


def _filled(table: CsvTable, columns: Iterable[str]) -> list[str]:
    return [column for column in columns if any(map(str.strip, table.columns.get(column, ())))]


def _unused(table: CsvTable, kind: SizeKind) -> list[str]:
    known = _filled(table, XLA_COLUMNS[1:])
    if kind is SizeKind.BYTES:
        known += _spare_dimensions(table, kind) + _filled(table, ["precision"])
    return [*(table.titles[column] for column in known), *table.unknown]


def _ids(table: CsvTable) -> list[str] | None:
    return table.columns.get("id") or table.columns.get("name")


def _without_totals(table: CsvTable) -> CsvTable:
    """Drop a row of totals.

    A spreadsheet's last row is often called Total, and each of its numbers is the sum of those above it.
    """
    ids = _ids(table)
    if not ids or len(ids) < 3 or not re.fullmatch(r"\W*(grand )?totals?\W*", ids[-1].lower()):
        return table
    for column, cells in table.columns.items():
        if column not in _TEXT_COLUMNS and cells[-1].strip():
            *above, final = table.numbers(column, blank=0).tolist()
            if final != sum(above):
                return table
    table.warnings["id"] = f"{table.place(-1).capitalize()} holds the total of the rows above it, and is not planned."
    return table.rows(range(len(ids) - 1))


def _by_pool(table: CsvTable) -> Iterator[tuple[str, CsvTable]]:
    if "pool" not in table.columns:
        yield DEFAULT_POOL, table
        return
    rows_of = defaultdict(list)
    for row, cell in enumerate(table.columns["pool"]):
        rows_of[from_cell(cell.strip()) or DEFAULT_POOL].append(row)
    yield from ((name, table.rows(rows)) for name, rows in rows_of.items())


def _pool(name: str, table: CsvTable, kind: SizeKind, precision: str, remarks: list[Notice]) -> Pool:
    parts = [table.numbers(column) for column in SIZE_COLUMNS[kind]]
    ids = _ids(table)
    first = table.numbers("first")
    try:
        records = Records(
            parts[0] if kind is SizeKind.BYTES else np.stack(parts, axis=1),
            first,
            _last_from_upper(table, first) if "upper" in table.columns else table.numbers("last"),
            names=ids and [from_cell(cell.strip()) or str(row) for row, cell in enumerate(ids)],
            alignment=table.numbers("alignment", blank=1) if "alignment" in table.columns else 1,
            precision=precision if kind is SizeKind.BYTES else _precision(table, precision),
        )
        taken = [from_cell(cell.strip()) or None for cell in table.columns.get("takes_over", ())]
        return with_takeovers(_with_placement(name, table, records), taken, remarks)
    except RecordError as error:
        raise table.error_in(error) from None


def _precision(table: CsvTable, default: str) -> str:
    stated = [cell.strip().lower() or default for cell in table.columns.get("precision", [default])]
    for row, each in enumerate(stated):
        if each != stated[0]:
            raise RecordError(row, f"the precision is {each!r} after {stated[0]!r}, but a pool has only one.")
    return stated[0]


def _last_from_upper(table: CsvTable, first: Ints) -> Ints:
    upper = table.numbers("upper")
    if (row := first_true(upper <= first)) is not None:
        cause = f"{table.titles['upper']!r} is {upper[row]}, but must be above the start, {first[row]}."
        hint = " If lifetimes include their end, name the columns first and last." if upper[row] == first[row] else ""
        raise RecordError(row, cause + hint)
    return upper - 1


def _with_placement(name: str, table: CsvTable, records: Records) -> Pool:
    """Return the pool with its plan or pins.

    A full `offset` or `object` column is a plan, and a partly filled one pins.
    """
    filled = _filled(table, ("offset", "object"))
    if not filled:
        return Pool(name, records)
    if filled == ["object"]:
        return Pool(name, records, ObjectPlan(records, table.numbers("object")))
    if len(filled) > 1 or records.kind is not SizeKind.BYTES:
        raise InputError("the offset column needs sizes in bytes, and no object column. Remove one of them.")
    offsets = table.numbers("offset", blank=UNPINNED)
    if (offsets == UNPINNED).any():
        return Pool(name, replace(records, pinned=offsets))
    return Pool(name, records, OffsetPlan(records, offsets))


def _warnings(table: CsvTable, pools: tuple[Pool, ...]) -> Iterator[str]:
    yield from table.warnings.values()
    if _filled(table, ["gaps"]):
        yield "Gaps in lifetimes are planned as occupied. Bounds and checks do not hold for a plan that uses them."
    for pool in pools:
        names = pool.records.names or ()
        # Sorting their hashes shows much sooner than counting that all names differ, as they mostly do.
        if not np.diff(np.sort(np.fromiter(map(hash, names), np.int64))).all():
            ((name, count),) = Counter(names).most_common(1)
            if count > 1:
                yield f"{count:,} rows have the id {name!r}. Each is planned as a tensor of its own."
