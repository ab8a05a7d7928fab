"""Record files and saved plans, as CSV and JSON; and the compilers' dumps that have the same suffixes."""

from pathlib import Path

from tensorplan.formats.screening import MAX_TEXT_BYTES, screen_file
from tensorplan.problem.problem import Problem

RECORD_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".gz")


def read_records(path: Path, precision: str) -> Problem:
    """The readers are imported here, so that opening a model does not wait for them."""
    from tensorplan.formats.dumps.xla import is_xla_dump, read_xla_dump
    from tensorplan.formats.records.csv_reader import read_record_csv
    from tensorplan.formats.records.json_file import read_gzipped_json, read_json

    screen_file(path, MAX_TEXT_BYTES)
    if (suffix := path.suffix.lower()) == ".txt" and is_xla_dump(path):
        return read_xla_dump(path)
    return {".json": read_json, ".gz": read_gzipped_json}.get(suffix, read_record_csv)(path, precision)
