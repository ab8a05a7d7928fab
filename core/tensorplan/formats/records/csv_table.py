"""Find the table in a CSV file as people save it, and hand out its columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from tensorplan._support.errors import InputError, RecordError
from tensorplan._support.integers import MAX_VALUE, Ints
from tensorplan.formats.records.unused import plain_title
from tensorplan.problem.records import MAX_RECORDS

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 100
_FEWEST_COLUMNS = 3  # a start, an end and a size
# "1.000" and "1,000" are refused: they mean 1 in one country and 1000 in the next.
_NUMBER = re.compile(r"[+-]?\d{1,30}(?:[.,]0{1,2}|(?P<exponent>(?:[.,]\d{1,30})?e[+-]?\d{1,2}))?", re.IGNORECASE)
_VECTOR_CLOCK = re.compile(r"\d+(:\d+)+")  # omnimalloc writes them for tasks on parallel streams


@dataclass(frozen=True)
class CsvTable:
    titles: Mapping[str, str]  # each known column as the file spells it
    columns: Mapping[str, list[str]]
    lines: Ints  # each row's number in the file
    counted_in: str  # what that number counts: "line" or "record"
    unknown: tuple[str, ...]  # the titles of the other columns
    warnings: dict[str, str] = field(default_factory=dict)  # by column, a warning that reading it gave

    def rows(self, chosen: Sequence[int]) -> "CsvTable":
        columns = {column: [cells[row] for row in chosen] for column, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[chosen])

    def place(self, row: int) -> str:
        return f"{self.counted_in} {self.lines[row]}"

    def error_in(self, error: RecordError) -> InputError:
        return InputError(f"{self.place(error.index)}: {error.cause} Correct that row.")

    def numbers(self, column: str, blank: int | None = None) -> Ints:
        """Return a column as whole numbers. An empty cell becomes `blank`, or is an error if that is None."""
        cells = self.columns[column]
        try:
            return np.fromiter(map(int, cells), np.int64, len(cells))
        except (ValueError, OverflowError):
            return np.array([self._number(column, row, blank) for row in range(len(cells))], np.int64)

    def _number(self, column: str, row: int, blank: int | None) -> int:
        cell = self.columns[column][row].strip()
        if not cell and blank is not None:
            return blank
        found = f"{self.place(row)}: {self.titles[column]!r} is {repr(cell[:40]) if cell else 'empty'}."
        if _VECTOR_CLOCK.fullmatch(cell):
            raise InputError(f"{found} Vector clocks cannot be planned. Number the tasks in one order of execution.")
        match = _NUMBER.fullmatch(cell)
        if match is None or (value := Fraction(cell.replace(",", "."))).denominator != 1:
            raise InputError(f"{found} Write a whole number, with no unit or thousands separator.")
        if abs(value) > MAX_VALUE:
            raise InputError(f"{found} That is too large: the limit is {MAX_VALUE:,}.")
        if match["exponent"]:
            self.warnings.setdefault(column, f"On {found} A spreadsheet may have rounded numbers written that way.")
        return int(value)


class _Header(NamedTuple):
    known_columns: int
    line: int
    separator: str
    titles: list[str]


def read_table(path: Path, known: Mapping[str, str]) -> CsvTable:
    """Read the known columns.

    `known` maps each column title that means something, in lower case, to the column's own name.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        _, header_line, separator, titles = _find_header(file, known)
        return table_of(titles, _rows(file, separator, titles, header_line), known, "line")


def table_of(
    titles: list[str], rows: Iterable[tuple[int, list[str]]], known: Mapping[str, str], counted_in: str
) -> CsvTable:
    """Keep the known columns of numbered rows."""
    places: dict[str, int] = {}
    for place, title in enumerate(titles):
        column = known.get(plain_title(title))
        if column is not None and places.setdefault(column, place) != place:
            raise InputError(f"the columns {titles[places[column]]!r} and {title!r} mean the same. Remove one.")
    columns: dict[str, list[str]] = {column: [] for column in places}
    collectors = [(columns[column].append, place) for column, place in places.items()]
    lines = []
    for line, row in islice(rows, MAX_RECORDS + 1):
        lines.append(line)
        for collect, place in collectors:
            collect(row[place])
    if len(lines) > MAX_RECORDS:
        raise InputError(f"{counted_in} {lines[-1]}: the limit is {MAX_RECORDS:,} records. Split the file.")
    spellings = {column: titles[place].strip() for column, place in places.items()}
    unknown = tuple(title for title in titles if plain_title(title) not in known)
    return CsvTable(spellings, columns, np.array(lines), counted_in, unknown)


def _find_header(file: TextIO, known: Mapping[str, str]) -> _Header:
    """Return the line above the rows that names the most known columns. A title may name some too, such as B,H,W,C."""
    best, position = _Header(0, 0, "", []), 0
    for line in range(1, _HEADER_SEARCH_LINES + 1):
        text = file.readline(csv.field_size_limit())
        header = max(
            (_as_header(text, line, separator, known) for separator in _SEPARATORS), key=attrgetter("known_columns")
        )
        if header.known_columns >= max(best.known_columns, 2):
            best, position = header, file.tell()
        elif best.known_columns >= _FEWEST_COLUMNS and any(map(str.isdigit, text)):
            break
    if not best.titles:
        raise InputError("no line names the columns. Start the table with a header such as id,lower,upper,size.")
    file.seek(position)
    return best


def _as_header(text: str, line: int, separator: str, known: Mapping[str, str]) -> _Header:
    titles = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    return _Header(sum(plain_title(title) in known for title in titles), line, separator, titles)


def _rows(file: TextIO, separator: str, titles: list[str], header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Return the rows that hold anything, each as wide as the header."""
    padding = re.compile(rf'" +(?=[{separator}\r\n]|$)')  # a strict reader takes no space after a closing quote
    lines = (padding.sub('"', text) if '" ' in text else text for text in file)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    width = len(titles)
    try:
        for row in reader:
            line = header_line + reader.line_num
            if not "".join(row).strip():
                continue
            if len(row) > width and "".join(row[width:]).strip():
                advice = f"Name every column, put quotes around text with a {separator!r}, and write numbers without."
                raise InputError(f"line {line}: there are {len(row)} cells under {width} columns. {advice}")
            yield line, row if len(row) >= width else row + [""] * (width - len(row))
    except csv.Error as error:
        raise InputError(f"line {header_line + reader.line_num}: {error}. Check the quotes.") from None
