"""What the writers and the readers of plan files agree on."""

import re

JSON_FORMAT = "tensorplan-plan"
JSON_SCHEMA = 1

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?!-\d+\Z)[=+\-@\t\r]")


def to_cell(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
