"""A .json file holds a saved plan, a list of records, or a tool's trace."""

import gzip
import zlib
from pathlib import Path

from tensorplan._support.errors import InputError
from tensorplan.formats.dumps.traces import read_trace
from tensorplan.formats.json_values import parse_json, require_affordable, require_single_keys
from tensorplan.formats.records.json_reader import RECORDS_FORMAT, RECORDS_SCHEMA, read_record_json
from tensorplan.formats.records.plan_json_reader import JSON_FORMAT, JSON_SCHEMA, read_plan_json
from tensorplan.formats.records.unused import unused_notices
from tensorplan.formats.screening import MAX_TEXT_BYTES, MAX_UNPACKED_BYTES
from tensorplan.problem.problem import Problem, with_notices


def read_json(path: Path, precision: str) -> Problem:
    with path.open("rb") as file:
        require_affordable(file, MAX_TEXT_BYTES)
    return _problem_of(parse_json(path.read_text(encoding="utf-8-sig")), precision)


def read_gzipped_json(path: Path, precision: str) -> Problem:
    try:
        with gzip.open(path) as file:
            if not file.peek(1).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
                raise InputError("only JSON, such as a profiler's trace, is read gzipped. Unpack it.")
            require_affordable(file, MAX_UNPACKED_BYTES)  # the size in a gzip's trailer can be wrong
            text = file.read().decode("utf-8-sig")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("this is not gzip, or it is cut short or damaged. Write or download it again.") from None
    return _problem_of(parse_json(text), precision)


def _problem_of(document: object, precision: str) -> Problem:
    if isinstance(document, list):
        is_trace = document and isinstance(document[0], dict) and {"ph", "pid"} <= document[0].keys()
        document = {"traceEvents" if is_trace else "records": document}
    if isinstance(document, dict) and "traceEvents" in document:
        require_single_keys(document, "the top level", ("traceEvents",))
        return read_trace(document["traceEvents"])
    require_single_keys(document, "the top level")
    if isinstance(document, dict) and document.get("format") == JSON_FORMAT:
        _require_version(document.get("schema"), JSON_SCHEMA)
        return read_plan_json(document)
    if isinstance(document, dict) and document.get("format", RECORDS_FORMAT) == RECORDS_FORMAT:
        _require_version(document.get("schema", 1), RECORDS_SCHEMA)
        others = [key for key in document if key not in ("format", "schema", "records")]
        return with_notices(read_record_json(document.get("records"), precision), *unused_notices("key", others))
    raise InputError(f'this is not a plan file or a record file. Give it "format": "{RECORDS_FORMAT}" and "records".')


def _require_version(found: object, newest: int) -> None:
    if not any(found in (known, str(known)) for known in range(1, newest + 1)):
        advice = "Upgrade tensorplan." if isinstance(found, int) and found > newest else 'Correct "schema".'
        raise InputError(f"its format version is {found!r}, and this release reads 1 to {newest}. {advice}")
