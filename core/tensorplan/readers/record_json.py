"""Records as a JSON list of objects, whose keys are the columns of a CSV record file."""

import csv
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tensorplan.errors import InputError
from tensorplan.problem import Problem
from tensorplan.readers.record_csv import read_record_csv
from tensorplan.records import MAX_RECORDS

RECORDS_FORMAT = "tensorplan-records"
RECORDS_SCHEMA = 1

_MOST_KEYS = 100
_EXAMPLE = '{"id": "input", "lower": 0, "upper": 2, "size": 32}'


def read_record_json(entries: object, precision: str) -> Problem:
    """The records go through the CSV reader, so that the two forms cannot come to mean different things."""
    if not isinstance(entries, list) or not entries:
        raise InputError(f'there are no records. Write a list under "records", such as [{_EXAMPLE}].')
    if len(entries) > MAX_RECORDS:
        raise InputError(f"there are {len(entries):,} records; the limit is {MAX_RECORDS:,}. Split the file.")
    for number, entry in enumerate(entries, start=1):
        if not isinstance(entry, dict) or not any(map(_cell, entry.values())):
            raise InputError(f"record {number}: it is empty, or no object. Write it like {_EXAMPLE}.")
    keys = list(dict.fromkeys(key for entry in entries for key in entry))
    if len(keys) > _MOST_KEYS:
        raise InputError(f"the records have {len(keys):,} different keys; the limit is {_MOST_KEYS}. Remove some.")
    with TemporaryDirectory() as folder:
        table = Path(folder, "records.csv")
        with table.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerow(map(_cell, keys))
            writer.writerows([_cell(entry.get(key)) for key in keys] for entry in entries)
        try:
            problem = read_record_csv(table, precision)
        except InputError as error:
            raise InputError(_reworded(str(error))) from None
    return replace(problem, warnings=tuple(map(_reworded, problem.warnings)))


def _cell(value: Any) -> str:
    """On one line, so that each record's line tells its number."""
    return "" if value is None else " ".join(str(value).splitlines()).strip()


def _reworded(message: str) -> str:
    if message.startswith("no line names the columns"):
        return f"the records lack the keys of a lifetime and a size. Write each like {_EXAMPLE}."
    message = re.sub("^line 1: the columns", "the keys", message).replace("the header has", "the records have")
    return re.sub(r"^(?:(On )l|l|(L))ine (\d+)", _record_of_line, message)


def _record_of_line(match: re.Match[str]) -> str:
    return f"{'In record' if match[1] else 'Record' if match[2] else 'record'} {int(match[3]) - 1}"
