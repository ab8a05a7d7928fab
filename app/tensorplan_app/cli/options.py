"""The arguments that commands share, each described once."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import tensorplan as tp

_INPUT, _PLANNING, _LIMITS = "Input", "Planning", "Limits"


def _size(text: str) -> int:
    try:
        return tp.parse_bytes(text)
    except tp.InputError as error:
        raise typer.BadParameter(str(error)) from None


File = Annotated[Path, typer.Argument(metavar="FILE", help="A .tflite model, a record file or a saved plan.")]
Target = Annotated[str, typer.Option(metavar="NAME", help="Whose view of a model to plan.", rich_help_panel=_INPUT)]
Precision = Annotated[
    Literal["fp32", "fp16"], typer.Option(help="For records of extents or BHWC shapes.", rich_help_panel=_INPUT)
]
Align = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Offsets are multiples of N. Default: the target's.", rich_help_panel=_INPUT),
]
KeepOffsets = Annotated[
    bool, typer.Option("--keep-offsets", help="Pin the file's offsets instead of beating them.", rich_help_panel=_INPUT)
]
Strategy = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Use this strategy, such as offsets/skyline.",
        autocompletion=tp.strategy_names,
        rich_help_panel=_PLANNING,
    ),
]
TimeLimit = Annotated[
    float | None,
    typer.Option(
        min=0,
        metavar="SECONDS",
        help=f"For all strategies together, but a first plan is always finished. Default: {tp.DEFAULT_TIME_LIMIT:g}, "
        "and none with --strategy.",
        rich_help_panel=_PLANNING,
    ),
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="For randomised passes.", rich_help_panel=_PLANNING)]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Default: one for each core.", rich_help_panel=_PLANNING)
]
Budget = Annotated[
    int | None,
    typer.Option(parser=_size, metavar="SIZE", help="The most the plan may take: 256KiB.", rich_help_panel=_LIMITS),
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="A live device: its id or part of its name.", rich_help_panel=_LIMITS)
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv or .json file to write.")]
