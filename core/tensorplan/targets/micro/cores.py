"""The cores, the kernels and the boards that can be named."""

import difflib
import tomllib
from dataclasses import dataclass
from functools import cache

from tensorplan._support.errors import InputError
from tensorplan_resources import MICRO_TABLES

MCUS = ("cortex-m0", "cortex-m4", "cortex-m55", "esp32", "esp32-s3")
KERNELS = OPTIMISED, REFERENCE = "optimised", "reference"
CURRENT, ARDUINO, MENDED_CMSIS_NN, EARLY_ESP_NN = "current", "arduino", "cmsis-nn-2026-07", "esp-nn-1.1"
RELEASES = {
    CURRENT: "Today's TFLite Micro",
    ARDUINO: "The Arduino library",
    MENDED_CMSIS_NN: "CMSIS-NN from July 2026",
    EARLY_ESP_NN: "ESP-NN 1.1",
}

# These run the same kernels as one of the above.
_ALIKE = {
    **dict.fromkeys(("cortex-m0+", "cortex-m0plus", "cortex-m3", "cortex-m23"), "cortex-m0"),
    **dict.fromkeys(("cortex-m4f", "cortex-m7", "cortex-m33"), "cortex-m4"),
    "cortex-m85": "cortex-m55",
    "esp32s3": "esp32-s3",
    "optimized": OPTIMISED,
}


@dataclass(frozen=True)
class Board:
    id: str
    name: str
    mcu: str
    ram: int  # bytes, of the main bank
    flash: int
    ram_source: str
    flash_source: str
    release: str = CURRENT  # the copy of TFLite Micro that it is usually programmed with
    npu: str | None = None  # for which Vela compiles


@cache
def boards() -> tuple[Board, ...]:
    """Return the boards that `load` knows by their `id`."""
    rows = tomllib.loads((MICRO_TABLES / "boards.toml").read_text("utf-8"))
    return tuple(Board(name, **row) for name, row in rows.items())


def find_board(name: str) -> Board:
    by_name = {_plain(text): board for board in boards() for text in (board.id, board.name)}
    if _plain(name) in by_name:
        return by_name[_plain(name)]
    guesses = dict.fromkeys(by_name[match].id for match in difflib.get_close_matches(_plain(name), by_name))
    hint = f" Did you mean {' or '.join(guesses)}?" if guesses else ""
    raise InputError(f"there is no board {name!r}.{hint} `tensorplan devices` lists the boards.")


def usual_name(text: str | None, choices: tuple[str, ...], noun: str) -> str | None:
    if text is None:
        return None
    name = text.strip().lower().replace("_", "-").replace(" ", "-")
    if (name := _ALIKE.get(name, name)) not in choices:
        raise InputError(f"there is no {noun} {text!r}. Choose from: {', '.join(choices)}.")
    return name


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
