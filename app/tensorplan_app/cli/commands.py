"""The commands. Each returns its exit status, and imports what it alone needs, so that the others start sooner."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer

import tensorplan as tp
from tensorplan_app.cli import console, json_output, options, terminal
from tensorplan_app.common import qt_support
from tensorplan_app.common.settings import Settings, is_model
from tensorplan_app.report import sweeps, wording
from tensorplan_app.report.other_runtime import other_runtime
from tensorplan_app.report.pool_stats import stats_by_pool
from tensorplan_app.report.remedies import remedies
from tensorplan_resources import EXAMPLES

_PLANNED = ".tflite"  # the format that can carry a plan, and that other targets take as well
_CUT_SHORT = "The time limit cut a search short, so another run may write another file."


class Exit(IntEnum):
    FINE = 0
    DOES_NOT_FIT = 1  # or it cannot run, or the plan is invalid
    BAD_INPUT = 2
    COULD_NOT_TELL = 3


def compare(
    settings: Settings, file: options.File, tensors: options.Tensors = False, as_json: options.Json = False
) -> Exit:
    """Say whether it fits and what would help, and show every strategy side by side."""
    comparison = _compare(settings.load(file), settings)
    if as_json:
        listed = {"tensors": json_output.of_tensors(comparison.problem)} if tensors else {}
        json_output.emit(json_output.of_comparison(comparison, _remedies(comparison, settings)) | listed)
    else:
        terminal.show_answer(comparison)
        _show_other_runtime(comparison, settings)
        terminal.show_peak(comparison)
        _remedies(comparison, settings, shows=True)
        terminal.show_strategies(comparison)
        terminal.show_tensors(comparison, every_tensor=tensors)
    return _conclude(comparison, as_json)


def plan(
    settings: Settings,
    file: options.File,
    output: options.Output,
    strategy: options.Strategy = None,
    as_json: options.Json = False,
) -> Exit:
    """Write the best plan to a file, or a picture or a report of it."""
    from tensorplan_app.export.exporter import Exporter

    ships = (writer := _writer_of(output.suffix)) is not None and _planned_format(file) in writer.formats
    settings = _for_writer(settings, output.suffix) if ships else settings
    comparison = _compare(settings.load(file), settings, [strategy] if strategy else None, output)
    is_written, notices = not (ships and comparison.verdict == "cannot-run"), tuple[str, ...]()
    exporter = Exporter(comparison, comparison.plans, stats_by_pool(comparison.problem), settings)
    is_report = output.suffix.lower() == ".html"  # which lists the remedies, and so must wait for them
    if is_written and not is_report:
        with console.progress() as progress:
            notices = exporter.write(output, progress)
    if not as_json:
        terminal.show_answer(comparison, exported=output.name if ships and is_written else None)
        _show_other_runtime(comparison, settings)
    others = _remedies(comparison, settings, shows=not as_json, is_exported=ships)
    if is_report:
        replace(exporter, remedies=others).write(output)
    substitute = comparison.substitute if ships else None
    if as_json:
        written: dict[str, object] = {"output": str(output) if is_written else None}
        written |= {"total": comparison.planned_bytes} if substitute else {}
        json_output.emit(json_output.of_comparison(comparison, others) | written)
    else:
        console.say("")
        if not is_written:
            console.say(f"{output} was not written.", style="bold")
        elif substitute:
            console.say(f"Wrote {output}: {substitute}, {wording.size(comparison.planned_bytes)}.", style="bold")
        else:
            terminal.show_choice(comparison, f"Wrote {output}")
    console.note(notices if comparison.is_repeatable else (*notices, _CUT_SHORT))
    return _conclude(comparison, as_json)


def fit(
    settings: Settings,
    model: options.Model,
    output: options.Rewritten,
    max_extra_work: options.MaxExtraWork = None,
    quantised_io: options.QuantisedIo = False,
    as_json: options.Json = False,
) -> Exit:
    """Rewrite a model so that it needs less memory: just enough for --budget, or else as little as it can."""
    settings = settings if output.suffix.lower() == _PLANNED else _for_writer(settings, output.suffix)
    with console.progress() as progress:
        result = settings.fit(
            model, output, max_extra_work=max_extra_work, quantised_io=quantised_io, progress=progress
        )
    if as_json:
        json_output.emit(json_output.of_fit(result))
    else:
        terminal.show_fit(result)
        _show_other_runtime(result.after, settings)
    console.note(result.notices if result.is_repeatable else (*result.notices, _CUT_SHORT))
    return _conclude(result.after, as_json)


def check(settings: Settings, file: options.File, as_json: options.Json = False) -> Exit:
    """Audit the plan that a record file, a compiler's dump or a model carries."""
    problem = replace(_for_writer(settings, _planned_format(file) or ""), as_is=True).load(file)
    if not problem.given and not problem.faults:
        console.warn(notice for notice in problem.notices if not notice.next_step)
        needed = "an offset or an object of 0 or more in every row"
        if owner := _writer_of(_planned_format(file) or ""):
            needed = f"a plan in the model, and the {owner.name} target"
        raise tp.InputError(f"{file}: there is no plan to check. That takes {needed}. `tensorplan plan` writes one.")
    if problem.unchecked:
        unknown = tp.Verdict("unknown", (tp.Finding(problem.unchecked),))
        if as_json:
            json_output.emit({"valid": None, "fits": None, "problems": unknown.problems, "verdict": unknown.verdict})
        else:
            terminal.show_verdict(unknown)
        return Exit.COULD_NOT_TELL
    found = (wording.fault(problem, fault) for plan in problem.given.values() for fault in tp.check(plan))
    faults = list(problem.faults or found)
    judged = None if faults else _compare(problem, settings, [plan.strategy for plan in problem.given.values()])
    if as_json:
        fits, problems = (judged.fits, judged.problems) if judged else (None, faults)
        result = {"valid": not faults, "fits": fits, "problems": problems}
        answer = json_output.of_answer(judged) if judged else {}
        json_output.emit(result | answer | json_output.of_plans((judged.problem if judged else problem), problem.given))
    elif judged:
        terminal.show_choice(judged, "Valid")
        terminal.show_answer(judged)
    else:
        console.say("Invalid plan.", style="bold red")
        console.say(*faults)
    if judged:
        return _conclude(judged, as_json)
    console.warn(warning for warning in problem.warnings if warning not in problem.faults)
    return Exit.DOES_NOT_FIT


def verify(
    settings: Settings,
    file: options.File,
    strategy: options.Strategy = None,
    run_on: options.RunOn = None,
    as_json: options.Json = False,
) -> Exit:
    """Prove a plan on an OpenCL device, or in the runtime itself: the file's own, the runtime's, or else the best."""
    try:
        settings = settings.running_on(run_on)
    except tp.DeviceError as error:
        return _show_verdict(tp.Verdict("unknown", (tp.Finding(str(error)),)), tp.Problem(()), {}, as_json)
    problem = _with_plan_inside(file, settings) or settings.load(file)
    plans = problem.given
    if problem.faults and not strategy:
        verdict = tp.Verdict("invalid-plan", tuple(map(tp.Finding, problem.faults)))
    else:
        problem, plans = _to_verify(problem, settings, strategy)
        with console.progress() as progress:
            verdict = tp.verify(plans, problem=problem, run_on=run_on, budget=settings.budget, progress=progress)
    return _show_verdict(verdict, problem, plans, as_json)


def _show_verdict(verdict: tp.Verdict, problem: tp.Problem, plans: Mapping[str, tp.Plan], as_json: bool) -> Exit:
    if as_json:
        json_output.emit(json_output.of_verdict(verdict) | json_output.of_plans(problem, plans))
    else:
        terminal.show_verdict(verdict)
        terminal.show_plans(plans)
    said = {*problem.faults, *(() if as_json else verdict.notes)}
    console.warn(warning for warning in problem.warnings if warning not in said)
    return _exit_of(verdict.verdict)


def sweep(
    settings: Settings,
    file: options.File,
    along: options.Along,
    values: options.Values,
    output: options.Plot = None,
    as_json: options.Json = False,
) -> Exit:
    """Show the memory as one dimension grows, and the largest value that fits."""
    from tensorplan_app.export.saving import PICTURE_SUFFIXES, save_picture
    from tensorplan_app.pictures.sweep_plot import sweep_plot

    if output and output.suffix.lower() not in PICTURE_SUFFIXES:
        raise tp.InputError(f"{output}: a sweep is written as a plot. End its name in .png or .svg.")
    with console.progress() as progress:
        result = settings.sweep(
            file, list(map(sweeps.parse_place, along)), sweeps.parse_values(values), progress=progress
        )
    problem = result.problem
    if output:
        drawing = sweep_plot(file.name, " and ".join(along), result, settings.budget)
        save_picture(drawing, output, problem.input_files if problem else [file])
    if as_json:
        json_output.emit(json_output.of_sweep(result))
    else:
        terminal.show_sweep(result)
    console.warn(problem.warnings if problem else ())
    verdict = sweeps.verdict(result)
    return _exit_of(verdict) if problem or verdict else Exit.BAD_INPUT


def diff(
    settings: Settings,
    old: options.Old,
    new: options.New,
    max_growth: options.MaxGrowth = None,
    tensors: options.Tensors = False,
    as_json: options.Json = False,
) -> Exit:
    """Show what grew between two versions of a model."""
    with console.progress() as progress:
        result = settings.diff(old, new, max_growth, progress)
    if as_json:
        json_output.emit(json_output.of_diff(result))
    else:
        terminal.show_diff(result, every_tensor=tensors)
    terminal.show_warnings(result.after.problem, () if as_json else result.problems)
    return _exit_of(result.verdict)


def devices(
    save: options.Save = None,
    listing: options.Import = None,
    device: options.Which = None,
    run_on: options.RunOn = None,
    as_json: options.Json = False,
) -> Exit:
    """List the live OpenCL and Vulkan devices, the profiles and the boards, or save a device as a profile."""
    if save or listing:
        chosen = tp.find_device(device, among=tp.read_devices(listing) if listing else None, run_on=run_on)
        path = tp.save_profile(chosen, save)
        name = save if save and Path(save) == path else path.stem
        if as_json:
            json_output.emit({"profile": asdict(tp.find_device(name)), "output": str(path)})
        else:
            console.say(f"Saved {chosen.name} as {path}.", f"Plan for it with --device {shlex.quote(name)}")
        return Exit.FINE
    profiles, boards = tp.profiles(on_error=lambda error: console.warn([str(error)])), tp.boards()
    if device and (named := tuple(board for board in boards if board.id == device.lower())):
        live, profiles, boards = list[tp.Device](), [], named
    elif device:
        chosen = tp.find_device(device, run_on=run_on)
        live, profiles, boards = ([chosen], [], ()) if chosen.is_live else ([], [chosen], ())
    else:
        live = tp.devices(run_on=run_on)
    if as_json:
        lists: dict[str, Sequence[tp.Device | tp.Board]] = {"devices": live, "profiles": profiles, "boards": boards}
        found = {} if device or run_on else {"accelerator": _accelerator()[0]}
        json_output.emit({name: list(map(asdict, each)) for name, each in lists.items()} | found)
    elif device:
        terminal.show_device(*live, *profiles, *boards)
    else:
        terminal.show_devices(live, profiles, boards, run_on)
        if not run_on:
            console.say("", _accelerator()[1])
    return Exit.FINE


def _accelerator() -> tuple[str | None, str]:
    """Return its Vulkan device, and a sentence on that."""
    try:
        name = tp.find_accelerator()
    except tp.DeviceError as error:
        return None, str(error)
    return name, f"Vulkan: {name}. `verify` and `fit` run CompiledModel's real accelerator there."


def open_window(
    settings: Settings,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A file to open at once.")] = None,
) -> int:
    """Open the window. The word `open` may be left out."""
    if obstacle := qt_support.obstacle():
        console.complain(f"{obstacle} `tensorplan compare FILE` needs no window.")
        return Exit.BAD_INPUT
    from tensorplan_app.gui.launch import run_window  # Qt is slow to import, and may lack its libraries

    return run_window(file, settings)


def demo(settings: Settings) -> int:
    """Open a bundled example. With no screen, print its comparison and a device's verdict."""
    if not (obstacle := qt_support.obstacle()):
        return open_window(settings, EXAMPLES[0])
    console.warn([f"{obstacle} Printing the example instead."])
    compare(settings, EXAMPLES[0])
    console.say("")
    return verify(settings, EXAMPLES[0])


def _planned_format(file: Path) -> str | None:
    """Return the model's suffix if it can carry a plan. What a bundle holds is known only once it is read."""
    suffix = file.suffix.lower()
    suffix = suffix if any(suffix in target.formats for target in tp.TARGETS.values()) else _PLANNED
    return suffix if is_model(file) and _writer_of(suffix) else None


def _writer_of(suffix: str) -> tp.Target | None:
    """Return the target that has such files among its own exports."""
    return next((target for target in tp.TARGETS.values() if suffix.lower() in target.exports), None)


def _for_writer(settings: Settings, suffix: str) -> Settings:
    """Choose the target by the file's suffix, where only one target writes such files and the user has named none."""
    owner = _writer_of(suffix)
    return replace(settings, target=owner.name) if owner and settings.target is None else settings


def _with_plan_inside(file: Path, settings: Settings) -> tp.Problem | None:
    """Load a model that carries a plan for the runtime that reads that plan. Return None for any other file."""
    if _planned_format(file) == _PLANNED and settings.target is None and settings.device is None:
        with suppress(tp.InputError):  # the default target may take it, or else says why not
            problem = _for_writer(settings, _PLANNED).load(file)
            if problem.given or problem.faults:
                return problem
    return None


def _to_verify(
    problem: tp.Problem, settings: Settings, strategy: str | None
) -> tuple[tp.Problem, Mapping[str, tp.Plan]]:
    own = [plan.strategy for plan in problem.given.values()]
    if own and strategy in (None, *own):
        is_measurable = wording.takes_our_plan(problem) and not any(map(tp.check, problem.given.values()))
        return _compare(problem, settings, own).problem if is_measurable else problem, problem.given
    # The delegate's plan takes no search.
    comparison = _compare(problem, settings, [strategy] if strategy else ["runtime"] if problem.delegation else None)
    return comparison.problem, comparison.plans if strategy else comparison.deployable


def _compare(
    problem: tp.Problem, settings: Settings, strategies: list[str] | None = None, output: Path | None = None
) -> tp.Comparison:
    with console.progress() as progress:

        def show_best(so_far: tp.Comparison) -> None:
            progress(tp.Progress(f"Searching: {wording.best_so_far(so_far)}"))

        listener = show_best if sys.stderr.isatty() else None  # each report costs a check
        return settings.compare(problem, strategies, output=output, on_improvement=listener, progress=progress)


def _remedies(
    comparison: tp.Comparison, settings: Settings, *, shows: bool = False, is_exported: bool = False
) -> list[tp.Remedy]:
    found, failures = list[tp.Remedy](), list[str]()

    def take(remedy: tp.Remedy) -> None:
        if not (is_exported and remedy.name == "export"):
            if shows:
                terminal.show_remedy(remedy, is_first=not found)
            found.append(remedy)

    with console.progress() as progress:
        progress(tp.Progress("Looking for what would help"))
        remedies(comparison, settings, on_remedy=take, on_failure=failures.append)
    console.warn(failures)
    return found


def _show_other_runtime(comparison: tp.Comparison, settings: Settings) -> None:
    if sentence := other_runtime(comparison, settings):
        console.say("", sentence)


def _conclude(comparison: tp.Comparison, as_json: bool) -> Exit:
    """Print the warnings last, where they are seen, and return the exit status."""
    terminal.show_warnings(comparison.problem, () if as_json else comparison.problems)
    return _exit_of(comparison.verdict)


def _exit_of(verdict: str | None) -> Exit:
    return (
        Exit.FINE if verdict in (None, "fits") else Exit.COULD_NOT_TELL if verdict == "unknown" else Exit.DOES_NOT_FIT
    )
