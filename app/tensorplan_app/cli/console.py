"""Results for people on standard output; progress, warnings and errors on standard error."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

import tensorplan as tp
from tensorplan_app.report.summary import Tone
from tensorplan_app.report.tables import Table

STYLES: Mapping[Tone, str] = {"plain": "bold", "good": "bold green", "caution": "bold yellow", "bad": "bold red"}

_TABLE_WIDTH = 100
_LONGEST_UNBROKEN = 16
# These move the cursor, recolour or retitle the terminal, or reverse the text around them.
_CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _console(*, stderr: bool = False) -> Console:
    """Tensor and file names are text, never markup. Lines stay whole, so that they can be searched."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def _printable(text: str) -> str:
    return _CONTROL_CODES.sub(lambda code: code[0].encode("unicode_escape").decode(), text)


def say(*lines: str, style: str | None = None) -> None:
    for line in lines:
        _console().print(_printable(line), style=style)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _aside("Warning", "yellow", warning)


def note(notices: Iterable[str]) -> None:
    for notice in notices:
        _aside("Note", "cyan", notice)


def complain(error: object) -> None:
    _aside("Error", "bold red", str(error))


def _aside(label: str, style: str, text: str) -> None:
    _console(stderr=True).print(Text.assemble((f"{label}: ", style), _printable(text)))


@contextmanager
def progress() -> Iterator[Callable[[tp.Progress], None]]:
    """Show progress as a spinner on a terminal. A log gets only the message that kernels are being compiled."""
    console, announced = _console(stderr=True), set()
    with console.status("") as spinner:

        def show(update: tp.Progress) -> None:
            if not update.compiling:
                share = "" if update.fraction is None else f" ({update.fraction:.0%})"
                spinner.update(Text(_printable(update.message) + share))
            elif update.message not in announced:
                announced.add(update.message)
                console.print(update.message, style="dim")

        yield show


def show_table(table: Table, styles: Mapping[int, str] | None = None) -> None:
    """Print a table with `styles` for some rows. Long text is folded, and figures never are.

    In a narrow terminal the lines wrap, which loses less than cutting figures short.
    """
    grid = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    texts = [[_printable(column.text(row, exact=True)) for row in range(table.length)] for column in table.columns]
    for column, cells in zip(table.columns, texts, strict=True):
        is_short = column.is_numeric or max(map(len, cells), default=0) <= _LONGEST_UNBROKEN
        grid.add_column(
            column.title, justify="right" if column.is_numeric else "left", overflow="fold", no_wrap=is_short
        )
    for row, line in enumerate(zip(*texts, strict=True)):
        grid.add_row(*line, style=(styles or {}).get(row))
    console = _console()
    console.width = max(console.width, _TABLE_WIDTH) if console.is_terminal else _TABLE_WIDTH
    for segments in console.render_lines(grid, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        text.rstrip()
        console.print(text)
