"""Results for people on standard output; progress, warnings and errors on standard error."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

import tensorplan as tp
from tensorplan_app import wording

_VERDICT_STYLES = {"fits": "bold green", "unknown": "bold yellow"}


def _console(*, stderr: bool = False) -> Console:
    """Tensor and file names are text, never markup. Lines stay whole, so that they can be searched."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(*lines: str, style: str | None = None) -> None:
    for line in lines:
        _console().print(line, style=style)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _console(stderr=True).print(Text.assemble(("Warning: ", "yellow"), warning))


def complain(error: object) -> None:
    _console(stderr=True).print(Text.assemble(("Error: ", "bold red"), str(error)))


@contextmanager
def progress() -> Iterator[Callable[[tp.Progress], None]]:
    """A spinner on a terminal. A log gets only the news that kernels are being compiled."""
    console, announced = _console(stderr=True), set()
    with console.status("") as spinner:

        def show(update: tp.Progress) -> None:
            if not update.compiling:
                spinner.update(Text(update.message + ("" if update.fraction is None else f" ({update.fraction:.0%})")))
            elif update.message not in announced:
                announced.add(update.message)
                console.print(update.message, style="dim")

        yield show


def show_comparison(comparison: tp.Comparison) -> None:
    problem = comparison.problem
    for each in comparison.pools:
        pool = f", pool {each.pool.name!r}" if len(comparison.pools) > 1 else ""
        facts = wording.pool_facts(each.pool.records, each.peak_live)
        say(f"{problem.source.name if problem.source else ''}{pool}: {facts}", style="bold")
        _print_table(_strategy_table(each))
        say(*_reasons(each.outcomes))
    say(wording.COLUMN_HELP, *wording.remarks(problem), "", style="dim")
    show_choice(comparison, "Best")


def _print_table(table: Table) -> None:
    """In a narrow terminal the lines wrap, which loses less than cutting figures short."""
    console = _console()
    console.width = max(console.width, console.measure(table, options=console.options.update_width(500)).maximum)
    console.print(table)


def _strategy_table(pool: tp.PoolComparison) -> Table:
    table = Table(wording.COLUMNS[0], box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in ("Bytes", *wording.COLUMNS[1:]):
        table.add_column(title, justify="right")
    for outcome in sorted(pool.outcomes, key=lambda each: each.sort_key):
        style = "bold" if outcome.plan is pool.best else {"skipped": "dim", "unsafe": "red"}.get(outcome.status)
        exact = f"{outcome.plan.total:,}" if outcome.plan else ""
        table.add_row(outcome.strategy, exact, *wording.figures(outcome), style=style)
    return table


def _reasons(outcomes: Iterable[tp.Outcome]) -> Iterator[str]:
    strategies = defaultdict(list)
    for outcome in outcomes:
        if outcome.reason is not None:
            strategies[outcome.status, outcome.reason.removesuffix(".")].append(outcome.strategy)
    for (status, reason), names in strategies.items():
        yield f"{status.capitalize()} {', '.join(names)}: {reason}."


def show_choice(comparison: tp.Comparison, label: str) -> None:
    """The chosen plans, and how they stand against the limits."""
    several = len(comparison.pools) > 1
    for pool, plan in comparison.plans.items():
        where = f" for {pool!r}" if several else ""
        say(f"{label}{where}: {plan.strategy}, {wording.size(plan.total)}, {wording.quality(plan)}.", style="bold")
    if several:
        say(f"Total: {wording.size(comparison.total)}.", style="bold")
    if comparison.fits:
        say("Within the limits. This is a limits check; `tensorplan verify` proves it on a device.", style="green")
    elif comparison.fits is not None:
        say("Does not fit.", style="bold red")
        say(*comparison.problems)


def show_verdict(verdict: tp.Verdict) -> None:
    say(f"{wording.verdict_title(verdict)}.", style=_VERDICT_STYLES.get(verdict.verdict, "bold red"))
    say(*wording.verdict_details(verdict))


def show_devices(devices: Sequence[tp.Device]) -> None:
    table = Table("Id", "Name", "Type", "Driver", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Memory", justify="right")
    table.add_column("Largest buffer", justify="right")
    for device in devices:
        sizes = map(tp.format_bytes, (device.global_bytes, device.max_alloc_bytes))
        table.add_row(device.id, device.name, device.type, f"{device.platform} {device.driver}", *sizes)
    _print_table(table)
    say("`tensorplan verify` uses the first, unless --device names another.", style="dim")
