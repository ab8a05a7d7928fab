"""What the two targets of LiteRT's interpreter have in common."""

from typing import NamedTuple

from tensorplan.targets.base import Target
from tensorplan.targets.options import Option, TargetOptions

THREADS = Option(
    "threads", "count", 1, "Threads", "The interpreter's threads, which can multiply its memory.", is_rare=True
)
CPU = Option(
    "cpu",
    "name",
    "phone",
    "Processor",
    "A phone's build does without an im2col buffer of 1 GiB or more, and a desktop's allocates it.",
    choices=lambda: {"phone": "A phone", "desktop": "A desktop"},
    is_rare=True,
)


class Setup(NamedTuple):
    """How the interpreter is built and run."""

    threads: int = 1
    is_phone: bool = True

    @classmethod
    def of(cls, options: TargetOptions) -> "Setup":
        return cls(options[THREADS], options[CPU] == "phone")

    @property
    def on_threads(self) -> str:
        return "on one thread" if self.threads == 1 else f"on {self.threads} threads"


class InterpreterTarget(Target):
    runtime_options = THREADS, CPU
    measures_rewrites = True
    replay_caveat = "This shows that the plan is sound. LiteRT itself takes no plan but its own."
