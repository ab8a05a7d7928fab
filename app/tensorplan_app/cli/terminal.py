"""What each command prints for people. The answer comes first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict

import numpy as np

import tensorplan as tp
from tensorplan_app.cli.console import STYLES, say, show_table, warn
from tensorplan_app.report import differences, modules, remedies, rewrites, summary, sweeps, tables, wording
from tensorplan_app.report.tables import Column, Table

_MOST_FINDINGS = 5
_MOST_AT_THE_PEAK = 3
_MOST_MODULES = 5
_MOST_CHANGES = 20
_BOARD_NAMES = {"Id": "id", "Name": "name", "Core": "mcu"}


def show_answer(comparison: tp.Comparison, *, exported: str | None = None) -> None:
    """Print the verdict and the parts. `exported` names the written file, if that is what was judged."""
    headline, tone = summary.headline(comparison, exported)
    say(f"{headline}.", style=STYLES[tone])
    _show_problems(comparison.problems, comparison.problem)
    if comparison.parts:
        say("")
        show_table(tables.parts(comparison), {len(comparison.parts): "bold"})
    _show_remarks(comparison.problem)


def _show_problems(problems: Sequence[str], *sources: tp.Problem) -> None:
    with_flags = {notice.message: notice for problem in sources for notice in problem.notices}
    say(*(with_flags.get(problem, problem) for problem in problems[:_MOST_FINDINGS]))
    if rest := len(problems[_MOST_FINDINGS:]):
        say(f"And {rest:,} more, which --json lists.")


def _show_remarks(problem: tp.Problem) -> None:
    say(*wording.remarks(problem), style="dim")
    if any(part.weights and not part.held for part in problem.beside):
        say("--count-weights counts the weights too.", style="dim")


def show_warnings(problem: tp.Problem, said: Sequence[str] = ()) -> None:
    warn(notice for notice in problem.notices if notice.message not in said[:_MOST_FINDINGS])


def show_peak(comparison: tp.Comparison) -> None:
    if (peak := comparison.peak) is None:
        return
    place = wording.task_label(comparison.problem, peak.task)
    alive = f"{tp.format_bytes(peak.nbytes)} alive"
    alive += f", of which {tp.format_bytes(peak.shared)} can overlap" if peak.shared else ""
    say("", f"The peak is at {place}, with {alive}. The largest there:", style="bold")
    for tensor in peak.tensors[:_MOST_AT_THE_PEAK]:
        facts = [wording.shape(tensor.shape)] if tensor.shape else []
        facts += [] if tensor.producer is None else [f"from {wording.task_label(comparison.problem, tensor.producer)}"]
        say(f"{tp.format_bytes(tensor.nbytes):>10}  {', '.join([wording.brief(tensor.label), *facts])}")


def show_remedy(remedy: tp.Remedy, *, is_first: bool) -> None:
    """Each is printed as soon as it is found, so they are lines and not a table."""
    if is_first:
        say("", "What would help:", style="bold")
    say(f"  {remedies.outcome(remedy)} Use: {remedy.option}", *([f"    {remedy.code}"] if remedy.code else []))


def show_strategies(comparison: tp.Comparison) -> None:
    for compared in comparison.pools:
        pool = f"Pool {compared.pool.name!r}: " if len(comparison.pools) > 1 else ""
        say("", f"{pool}{wording.pool_facts(compared.pool.records, compared.peak_live)}.", style="bold")
        if compared.runtime and not compared.pool.takes_any_plan:
            say(wording.only_its_own_plan(comparison.problem, compared.runtime))
        _show_outcomes(compared)
        say(*_reasons(compared.outcomes))
    if comparison.pools:
        say(wording.COLUMN_HELP, "", style="dim")
    show_choice(comparison, "Best")


def _show_outcomes(pool: tp.PoolComparison) -> None:
    planned = sorted((outcome for outcome in pool.outcomes if outcome.plan), key=lambda outcome: outcome.sort_key)
    totals, cells = (
        np.array([outcome.plan.total for outcome in planned if outcome.plan]),
        list(map(wording.figures, planned)),
    )
    columns = [Column(wording.COLUMNS[0], [outcome.strategy for outcome in planned]), Column("Bytes", totals)]
    for title, texts in zip(wording.COLUMNS[1:], zip(*cells, strict=True), strict=True):
        columns.append(Column(title, totals, show=texts.__getitem__))
    styles = {row: "red" for row, each in enumerate(planned) if each.status == "unsafe"}
    show_table(Table("Strategies", columns), {0: "bold"} | styles)


def _reasons(outcomes: Sequence[tp.Outcome]) -> Iterator[str]:
    strategies = defaultdict(list)
    for outcome in outcomes:
        if outcome.reason is not None and outcome.applies:
            strategies[outcome.status, outcome.reason.removesuffix(".")].append(outcome.strategy)
    for (status, reason), names in strategies.items():
        yield f"{'Passed over' if status == 'ok' else status.capitalize()} {', '.join(names)}: {reason}."
    if count := sum(not outcome.applies for outcome in outcomes):
        subject = "1 strategy does" if count == 1 else f"{count} strategies do"
        yield f"{subject} not apply to these tensors. --json says why."


def show_choice(comparison: tp.Comparison, label: str) -> None:
    """Print the best plans beside the stock runtime's."""
    several = len(comparison.pools) > 1
    for pool, plan in comparison.plans.items():
        where = f" for {pool!r}" if several else ""
        say(f"{label}{where}: {plan.strategy}, {wording.size(plan.total)}, {wording.quality(plan)}.", style="bold")
    if several:
        say(f"Total: {wording.size(comparison.total)}.", style="bold")
    if comparison.runtime_total is not None:
        say(*wording.runtime_answer(comparison))
    if comparison.fits and comparison.device:
        say("This is a limits check; `tensorplan verify` proves it on a device.")


def show_tensors(comparison: tp.Comparison, *, every_tensor: bool) -> None:
    """Print the modules, what a delegate leaves out or copies, and on request every tensor."""
    problem, listed = comparison.problem, []
    every_module = modules.all_of(problem)
    shown = every_module if every_tensor else modules.fullest(problem, _MOST_MODULES)
    if shown:
        say(
            "",
            "Modules" if shown == every_module else "The modules with the highest peaks. --tensors lists all.",
            style="bold",
        )
        show_table(modules.table(shown))
    if every_tensor and problem.delegation:
        listed = [tables.fates(problem)]
    elif every_tensor:
        listed = [tables.placed(problem, pool, comparison.deployable[pool.name]) for pool in problem.pools]
    for table in (*listed, tables.cpu_operators(problem), tables.flex(problem)):
        if table.length:
            say("", table.title, style="bold")
            show_table(table)
    if problem.delegation and comparison.pools:
        hint = "" if every_tensor else " --tensors lists them."
        say("", wording.lowering_facts(problem.delegation) + hint, style="dim")


def show_sweep(result: tp.Sweep) -> None:
    say(sweeps.conclusion(result), style=STYLES[summary.tone_of(sweeps.verdict(result))])
    say(*(finding.message for finding in (result.problem.obstacles[:_MOST_FINDINGS] if result.problem else ())), "")
    show_table(sweeps.table(result.points))
    if result.problem:
        _show_remarks(result.problem)


def show_diff(diff: tp.Diff, *, every_tensor: bool) -> None:
    say(differences.headline(diff), style=STYLES[summary.tone_of(diff.verdict)])
    if diff.verdict in ("unknown", "cannot-run"):
        say(f"{wording.VERDICTS[diff.verdict]}.", style=STYLES[summary.tone_of(diff.verdict)])
    _show_problems(diff.problems, diff.before.problem, diff.after.problem)
    say("")
    parts = differences.parts(diff)
    show_table(parts, {parts.length - 1: "bold"})
    _show_remarks(diff.after.problem)
    say("", *differences.peaks(diff), "")
    shown = diff.tensors if every_tensor else diff.tensors[:_MOST_CHANGES]
    if shown:
        show_table(differences.tensors(shown))
    else:
        say("No tensor was added, removed or resized.")
    if rest := len(diff.tensors) - len(shown):
        say(f"And {rest:,} smaller changes, which --tensors lists.")


def show_fit(fit: tp.Fit) -> None:
    after = fit.after
    if fit.output is None:
        show_answer(after)
        say("", "Nothing was written.", style="bold")
        return
    headline, tone = summary.headline(after, None if rewrites.is_a_copy(fit) else fit.output.name)
    say(f"{headline}.", style=STYLES[tone])
    if not rewrites.is_a_copy(fit) and fit.needed < (fit.needed_as_is or fit.before.needed):
        say(rewrites.gain(fit.before, fit.chosen))
    _show_problems(after.problems, after.problem)
    say("", *(f"{number}. {step.description}" for number, step in enumerate(fit.steps, start=1)))
    if not fit.steps:
        say(rewrites.why_unchanged(fit))
    say("")
    show_table(tables.parts(after, with_as_is=False), {len(after.parts): "bold"})
    _show_remarks(after.problem)
    if floors := rewrites.floors(fit):
        say("", *floors)
    if after.verdict == "does-not-fit" and after.problem.outline and after.problem.outline.converted:
        say("", "With --quantised-io the model takes and gives integers, in place of its floats.")
    falls_short = after.fits is False or (after.budget is None and not fit.steps)
    if falls_short and tp.TARGETS[after.problem.target].tunings:
        say("", "The runtime's own options may help, and let a rewrite gain more. `compare` measures them.")
    if after.verdict == "does-not-fit" and any(blocker.kind == "operator" for blocker in fit.blockers):
        show_peak(after)
    if len(fit.curve) > 2:
        say("", "Other rewrites, which --budget and --max-extra-work choose among:", style="bold")
        show_table(rewrites.curve(fit.curve), {fit.curve.index(fit.chosen): "bold"})
    say("", rewrites.what_was_written(fit), *rewrites.resolver_advice(fit.added_operators), style="bold")
    say(*rewrites.measured_time(fit), *rewrites.file_growth(fit))


def show_plans(plans: Mapping[str, tp.Plan]) -> None:
    for pool, plan in plans.items():
        say(f"Plan{f' for {pool!r}' if len(plans) > 1 else ''}: {plan.strategy}, {wording.size(plan.total)}.")


def show_verdict(verdict: tp.Verdict) -> None:
    say(
        f"{wording.VERDICTS[verdict.verdict]}. {wording.where_it_ran(verdict)}".strip(),
        style=STYLES[summary.tone_of(verdict.verdict)],
    )
    _show_problems(verdict.problems)
    say(*wording.verdict_remarks(verdict))


def show_devices(
    live: Sequence[tp.Device], profiles: Sequence[tp.Device], boards: Sequence[tp.Board], run_on: str | None
) -> None:
    place = run_on if run_on and run_on.lower().startswith("ssh:") else "this machine"
    if live:
        say(f"On {place}. `tensorplan verify` runs on the first, unless --run-on names another.", style="bold")
        show_table(_device_table(live))
    else:
        say(f"There is no OpenCL device on {place}. Install your GPU's OpenCL driver, or PoCL.")
    say("", "Profiles", style="bold")
    show_table(_device_table(profiles))
    say("", "Boards, for --board. The firmware needs its own share of their memory.", style="bold")
    names = [Column(title, [getattr(board, field) for board in boards]) for title, field in _BOARD_NAMES.items()]
    sizes = _sizes("RAM", (board.ram for board in boards)), _sizes("Flash", (board.flash for board in boards))
    show_table(Table("Boards", [*names, *sizes]))
    say("--device ID shows one in full, with its source and what is assumed.", style="dim")


def _sizes(title: str, cells: Iterable[int]) -> Column:
    return tables.exact_and_rounded(list(cells))[1]._replace(title=title)


def _device_table(devices: Sequence[tp.Device]) -> Table:
    columns = [
        Column("Id", [device.id or "" for device in devices]),
        Column("Name", [device.name for device in devices]),
        Column("Type", [device.type for device in devices]),
        Column("fp16", ["yes" if device.fp16 else "no" for device in devices]),
        _sizes("Memory", (device.global_bytes for device in devices)),
        _sizes("Largest buffer", (device.max_alloc_bytes for device in devices)),
        Column("Largest 2D image", [wording.shape(device.image2d_max) for device in devices]),
    ]
    return Table("Devices", columns)


def show_device(device: tp.Device | tp.Board) -> None:
    assumed = device.assumed if isinstance(device, tp.Device) else ()
    for name, value in asdict(device).items():
        if name != "assumed" and value not in ("", None):
            text = ", ".join(map(str, value)) if isinstance(value, tuple) else value
            say(f"{name:<23}{text}{'  (assumed)' if name in assumed else ''}")
