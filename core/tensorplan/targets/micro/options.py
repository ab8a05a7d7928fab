"""The choices of the `micro` target."""

from tensorplan._support.errors import InputError
from tensorplan.targets.micro import cores
from tensorplan.targets.options import OVERHEAD, OVERLAP, Option, TargetOptions

MODEL, HEADER = ".tflite", ".h"

BOARD: Option[str | None] = Option(
    "board",
    "name",
    None,
    "Board",
    "Take the core, the budget and the flash from a board. `tensorplan devices` lists them.",
    noun="a board",
    choices=lambda: {board.id: board.name for board in cores.boards()},
    blank="No board",
    implies_target=True,
)
MCU: Option[str | None] = Option(
    "mcu",
    "name",
    None,
    "Core",
    f"One of {', '.join(cores.MCUS)}. An M3 counts as m0, an M7 or M33 as m4, and an M85 as m55.",
    noun="a core",
    choices=lambda: {name: name for name in cores.MCUS},
    blank="This host",
    implies_target=True,
)
KERNELS: Option[str | None] = Option(
    "kernels",
    "name",
    None,
    "Kernels",
    "optimised (CMSIS-NN or ESP-NN), which is the default with a core, or reference.",
    noun="a kind of kernels",
    choices=lambda: {name: name.capitalize() for name in cores.KERNELS},
    implies_target=True,
)
TAIL_BUDGET: Option[int | None] = Option(
    "tail_budget",
    "size",
    None,
    "Second arena for the tail",
    "Put the persistent tail in a second arena of this size.",
    noun="a budget for the tail",
    blank="none",
    implies_target=True,
    is_rare=True,
)
FLASH: Option[int | None] = Option(
    "flash",
    "size",
    None,
    "Flash",
    "The most that the model's file may take.",
    noun="a size of flash",
    blank="no limit",
    implies_target=True,
    is_rare=True,
)
ALL = BOARD, MCU, KERNELS, OVERLAP, OVERHEAD, TAIL_BUDGET, FLASH
RELEASE: Option[str | None] = Option(
    "release",
    "name",
    None,
    "Release",
    "The copy of TFLite Micro and of its kernels. An Arduino board with an Arm core has the Arduino library.",
    choices=lambda: cores.RELEASES,
    blank="The usual one",
    is_rare=True,
)


def resolved(options: TargetOptions) -> TargetOptions:
    """Return the options with the board's core, flash and release, and with every name in its usual spelling."""
    mcu = cores.usual_name(options[MCU], cores.MCUS, "core")
    kernels = cores.usual_name(options[KERNELS], cores.KERNELS, "kind of kernels")
    if name := options[BOARD]:
        board = cores.find_board(name)
        core = cores.usual_name(board.mcu, cores.MCUS, "core")
        if mcu not in (None, core):
            raise InputError(f"the {board.name} has a {board.mcu}, not a {options[MCU]}. Name the board or the core.")
        flash = board.flash if options[FLASH] is None else options[FLASH]
        release = options[RELEASE] or (None if kernels == cores.REFERENCE else board.release)
        mcu, options = core, options.with_values({BOARD: board.id, FLASH: flash, RELEASE: release})
    if kernels == cores.OPTIMISED and mcu is None:
        raise InputError("optimised kernels are for a microcontroller. Name its core or its board.")
    return options.with_values({MCU: mcu, KERNELS: kernels})
