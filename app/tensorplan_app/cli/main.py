"""Parse the arguments, run a command, and turn its result or error into an exit status."""

import io
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

import tensorplan as tp
from tensorplan_app.cli import commands, console
from tensorplan_app.cli.commands import Exit
from tensorplan_app.cli.options import spread_settings

_COMMANDS: dict[str, Callable[..., int]] = {
    "compare": commands.compare,
    "fit": commands.fit,
    "plan": commands.plan,
    "check": commands.check,
    "verify": commands.verify,
    "sweep": commands.sweep,
    "diff": commands.diff,
    "devices": commands.devices,
    "open": commands.open_window,
    "demo": commands.demo,
}
_OWN_OPTIONS = ("-h", "--help", "--version", "--install-completion", "--show-completion")


def main(arguments: list[str] | None = None) -> None:
    """Run a command. This always ends in SystemExit."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a tensor's name may not exist in the terminal's charset
    try:
        arguments = ["open", *arguments] if _means_window(arguments) else arguments
        _parser(arguments[0])(arguments, prog_name="tensorplan")
    except tp.TensorPlanError as error:
        console.complain(error)
        sys.exit(_status_of(error))
    except Exception:  # Python's own status for this, 1, would read as "does not fit"
        traceback.print_exc()
        console.complain("tensorplan failed unexpectedly. Please report this, with the lines above.")
        sys.exit(Exit.COULD_NOT_TELL)


def _means_window(arguments: list[str]) -> bool:
    """Say whether the arguments are for the window.

    A bare word is left to the parser, which can suggest the command that was meant.
    """
    if not arguments:
        return True
    first = arguments[0]
    return first not in (*_COMMANDS, *_OWN_OPTIONS) and (first.startswith("-") or bool(Path(first).suffix))


def _status_of(error: tp.TensorPlanError) -> Exit:
    if isinstance(error, tp.DeviceError | tp.TimeLimitError):
        return Exit.COULD_NOT_TELL
    return Exit.DOES_NOT_FIT if isinstance(error, tp.InvalidPlanError) else Exit.BAD_INPUT


def _hide_flag_types(parameters: list[Any]) -> list[Any]:
    """Typer's help shows a plain flag as if it took a value, `<bool>`."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))


def _parser(first_argument: str = "") -> typer.Typer:
    """Return the parser. Describing a command to it takes time, so it gets all of them only if none is named."""
    parser = typer.Typer(
        context_settings={"help_option_names": ["-h", "--help"]},
        cls=_Group,
        pretty_exceptions_enable=False,
        result_callback=lambda status, **_options: sys.exit(status),
    )
    parser.callback()(_tensorplan)
    for name in [first_argument] if first_argument in _COMMANDS else _COMMANDS:
        parser.command(name, cls=_Command)(spread_settings(_COMMANDS[name]))
    return parser


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        console.say(f"tensorplan {version('tensorplan')}")
        raise typer.Exit


def _tensorplan(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """See why a neural network needs its memory, make it fit a phone or a microcontroller, and prove that it does.

    `tensorplan FILE` opens the window.

    Exit status: 0 fine, 1 does not fit, cannot run or invalid plan, 2 bad input or usage, 3 could not tell.
    """
