"""The arguments that commands share, each described once."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import tensorplan as tp
from tensorplan_app.common.settings import Settings, own_options

_MOST_DIGITS = 18


def _size(text: str) -> int:
    try:
        return tp.parse_bytes(text)
    except tp.InputError as error:
        raise typer.BadParameter(str(error)) from None


def _percent(text: str) -> float:
    return float(text.strip().removesuffix("%"))


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, shape = text.rpartition("=")
    if not name:
        raise tp.InputError(f"--input {text} lacks the input's name. Write it like --input image=1x3x640x640.")
    return name, tp.parse_shape(shape)


def _named_size(text: str) -> tuple[str, int]:
    name, _, value = text.rpartition("=")
    if not name or not value.strip().isdecimal() or len(value) > _MOST_DIGITS:
        raise tp.InputError(f"--dim {text} is not a name and a whole number. Write it like --dim batch_size=1.")
    return name.strip(), int(value)


def _key_and_value(text: str) -> tuple[str, str]:
    key, is_pair, value = text.partition("=")
    if not is_pair or not key.strip():
        raise tp.InputError(
            f"--runtime-option {text} is not a key and a value. Write it like --runtime-option threads=4."
        )
    return key.strip().lower(), value.strip()


def _profile_names() -> list[str]:
    return [profile.id or "" for profile in tp.profiles(on_error=lambda _: None)]


File = Annotated[Path, typer.Argument(metavar="FILE", help="A model, a record file, a memory dump or a saved plan.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A .tflite, .onnx or .pte model, a bundle or a C array.")]
Rewritten = Annotated[
    Path, typer.Option("--output", "-o", metavar="OUT", help="The model to write; for a microcontroller also .cc.")
]
MaxExtraWork = Annotated[
    float | None, typer.Option(parser=_percent, metavar="PERCENT", help="A limit on the estimated extra time.")
]
QuantisedIo = Annotated[
    bool,
    typer.Option(
        "--quantised-io",
        help="Take and give integers where the model only converts floats. Your code must then convert.",
    ),
]
Old = Annotated[Path, typer.Argument(metavar="OLD", help="The earlier version of a model or a record file.")]
New = Annotated[Path, typer.Argument(metavar="NEW", help="The later version.")]
MaxGrowth = Annotated[int | None, typer.Option(parser=_size, metavar="SIZE", help="Exit with 1 if it grew by more.")]
Output = Annotated[
    Path,
    typer.Option(
        "--output", "-o", metavar="OUT", help="A .csv, .json, .tflite, .pte, .h, .cc, .png, .svg or .html file."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Tensors = Annotated[bool, typer.Option("--tensors", help="List every tensor.")]
Strategy = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Use this strategy, such as offsets/skyline.", autocompletion=tp.strategy_names),
]
Save = Annotated[
    str | None, typer.Option(metavar="NAME", help="Save the device as a profile of this name, or as a .json file.")
]
Import = Annotated[
    Path | None, typer.Option("--import", metavar="FILE", help="Save the device in this output of clinfo as a profile.")
]
RunOn = Annotated[
    str | None,
    typer.Option(metavar="DEVICE", help="A live device, or another machine as ssh://[USER@]HOST[:PORT]."),
]
Which = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The device or board to show, or the device to save. Default: the best."),
]
Along = Annotated[
    list[str],
    typer.Option(metavar="DIMENSION", help="A dimension's name, or INPUT:AXIS. Repeat it to move several together."),
]
Values = Annotated[str, typer.Option(metavar="RANGE", help="FIRST:LAST, FIRST:LAST:STEP, or a list with commas.")]
Plot = Annotated[Path | None, typer.Option("--output", "-o", metavar="OUT", help="A .png or .svg file for the plot.")]

_input, _planning, _limits = (partial(typer.Option, rich_help_panel=name) for name in ("Input", "Planning", "Limits"))
_TIME_LIMIT_HELP = (
    f"For all strategies together. By default they get about {tp.DEFAULT_TIME_LIMIT:g} seconds' work, "
    "counted in steps, so that the result is always the same. Without --strategy, a first plan is always finished."
)
_INPUT_HELP = "An input's shape, such as image=1x3x640x640. May be repeated."
_DIM_HELP = "A named dimension, for every input that has it, such as batch_size=1. May be repeated."
_SAMPLE_HELP = "Real inputs by name, from numpy.savez. They settle open shapes, and sizes that depend on data."
_AS_IS_HELP = "Judge the file unchanged, with the stock runtime's plan or the one that it carries."
_PRECISION_HELP = "For a GPU, and for records of extents or shapes. Default: fp32, but fp16 for litert-gpu."
_STORAGE_HELP = f"One of {', '.join(tp.StorageType)}. Default: the runtime's choice for the device."
_DEVICE_HELP = "A profile such as adreno-650, a profile or clinfo file, or a live device's id or part of its name."

# The option for each field of Settings but those that the targets declare.
_SETTINGS = {
    "precision": Annotated[Literal["fp32", "fp16"] | None, _input(help=_PRECISION_HELP)],
    "storage": Annotated[tp.StorageType | None, _input(metavar="TYPE", case_sensitive=False, help=_STORAGE_HELP)],
    "inputs": Annotated[list[str] | None, _input("--input", metavar="NAME=SHAPE", help=_INPUT_HELP)],
    "dim": Annotated[list[str] | None, _input(metavar="NAME=VALUE", help=_DIM_HELP)],
    "sample": Annotated[Path | None, _input(metavar="FILE.npz", help=_SAMPLE_HELP)],
    "subgraph": Annotated[str | None, _input(metavar="NAME", help="The signature or subgraph to plan.")],
    "member": Annotated[str | None, _input(metavar="NAME", help="The model of a bundle, or the array of a C file.")],
    "alignment": Annotated[
        int | None, _input("--align", min=1, metavar="N", help="Offsets are multiples of N. Default: the target's.")
    ],
    "keep_offsets": Annotated[bool, _input("--keep-offsets", help="Pin the file's offsets instead of beating them.")],
    "time_limit": Annotated[float | None, _planning(min=0, metavar="SECONDS", help=_TIME_LIMIT_HELP)],
    "seed": Annotated[int, _planning(min=0, metavar="N", help="For the searches.")],
    "threads": Annotated[int | None, _planning(min=1, metavar="N", help="Default: one for each core.")],
    "budget": Annotated[
        int | None, _limits(parser=_size, metavar="SIZE", help="The most it may need, such as 256KiB.")
    ],
    "device": Annotated[str | None, _limits(metavar="NAME", help=_DEVICE_HELP, autocompletion=_profile_names)],
    "as_is": Annotated[bool, _limits("--as-is", help=_AS_IS_HELP)],
    "count_weights": Annotated[bool, _limits("--count-weights", help="Count the weights too.")],
}


def _target_option() -> Any:
    default, with_device = tp.find_target().name, tp.find_target(device=True).name
    text = (
        f"Whose view of a model to plan: {', '.join(tp.TARGETS)}. Default: {default}, or {with_device} with --device."
    )
    return Annotated[str | None, _input(metavar="NAME", help=text, autocompletion=lambda: list(tp.TARGETS))]


def _own_option(option: tp.Option[Any]) -> Any:
    owner = next(target for target in tp.TARGETS.values() if option in target.own_options)
    flag = partial(typer.Option, f"--{option.name.replace('_', '-')}", help=option.help, rich_help_panel=owner.title)
    if option.kind == "switch":
        return Annotated[bool, flag()]
    if option.kind == "name":
        return Annotated[str | None, flag(metavar="NAME", autocompletion=lambda: list(option.choices()))]
    return Annotated[int | None, flag(parser=_size, metavar="SIZE") if option.kind == "size" else flag(metavar="N")]


def _runtime_option() -> Any:
    owners: dict[tp.Option[Any], list[str]] = {}
    for target in tp.TARGETS.values():
        for option in target.runtime_options:
            owners.setdefault(option, []).append(target.name)
    keys = (f"{key.name} ({', '.join(names)}): {key.values}. {key.help}" for key, names in owners.items())
    text = "\n\n".join(["How the runtime is built or set up. May be repeated.", *keys])
    return Annotated[list[str] | None, _input("--runtime-option", metavar="KEY=VALUE", help=text)]


def spread_settings(command: Callable[..., int]) -> Callable[..., int]:
    """Show the parser an option for each field in place of a command's `settings` parameter."""
    own = inspect.signature(command).parameters
    if "settings" not in own:
        return command
    declared = {name: _own_option(option) for name, option in own_options().items()}
    settings_options = {"target": _target_option(), **_SETTINGS, "runtime_options": _runtime_option(), **declared}
    defaults = {name: None if value == {} else value for name, value in Settings().values.items()}

    @wraps(command)
    def gather(**arguments: Any) -> int:
        arguments["inputs"] = dict(map(_named_shape, arguments["inputs"] or ()))
        arguments["dim"] = dict(map(_named_size, arguments["dim"] or ()))
        arguments["runtime_options"] = dict(map(_key_and_value, arguments["runtime_options"] or ()))
        settings = Settings().changed(**{name: arguments.pop(name) for name in settings_options})
        return command(settings=settings, **arguments)

    parameters = [parameter for parameter in own.values() if parameter.name != "settings"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=option)
        for name, option in settings_options.items()
    ]
    vars(gather)["__signature__"] = inspect.Signature(parameters)
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gather
