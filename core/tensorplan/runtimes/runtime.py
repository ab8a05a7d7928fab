"""Ask a runtime in its child process."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from types import MappingProxyType
from typing import Any, Self

from tensorplan._support.child import DEFAULT_TIMEOUT, Child, ChildError
from tensorplan._support.host import free_bytes
from tensorplan._support.progress import Monitor
from tensorplan.runtimes.protocol import Cause, Failure, Result, Run

LONG_TIMEOUT = 600.0  # seconds; a large model can take minutes on one thread

_MOST_THREADS = 8
_SHARE_OF_FREE = 0.9  # the rest is left to this process and to other programs


@dataclass(frozen=True, eq=False)
class KernelSet:
    """A runtime, set up in one way."""

    title: str
    runtime: "Runtime"
    options: Mapping[str, Any]
    is_exact: bool = False  # not even a float may differ
    reference: "KernelSet | None" = None  # if those agree, these may round a changed model in another way
    is_slow: bool = False  # so they run only where they are needed


class Runtime:
    """The child starts at the first run, or earlier with `start`. It stays for further runs, until it is closed."""

    name: str
    _module: str
    _environment: Mapping[str, str] = MappingProxyType({})

    def __init__(self) -> None:
        self._child: Child | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def start(self) -> Child:
        self._child = self._child or Child(self._module, self._environment)
        return self._child

    def close(self) -> None:
        if self._child is not None:
            self._child.close()
            self._child = None

    def run(self, run: Run, monitor: Monitor, timeout: float = DEFAULT_TIMEOUT) -> Result | Failure:
        try:
            answer: Result | Failure = self.start().ask((run, int(_SHARE_OF_FREE * free_bytes())), timeout, monitor)
        except ChildError as error:
            self.close()
            return Failure(Cause.CRASHED, f"it {error}")
        return answer

    def all_kernels(self, *, is_large: bool) -> Sequence[KernelSet]:
        """Return the ways in which applications set it up, the usual one first. `is_large` describes the model."""
        return [KernelSet(self.name, self, {})]

    @staticmethod
    def can_measure() -> bool:
        """Say whether the heap can be followed on this machine."""
        return sys.platform == "linux" and find_spec("memray") is not None


class Litert(Runtime):
    """Its options are `kernels`, one of the three names here, and `threads`."""

    name = "LiteRT"
    _module = "tensorplan.runtimes.litert_worker"

    XNNPACK, BUILT_IN, REFERENCE = "AUTO", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "BUILTIN_REF"

    def all_kernels(self, *, is_large: bool) -> Sequence[KernelSet]:
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
        reference = KernelSet("LiteRT's reference kernels", self, {"kernels": self.REFERENCE}, is_slow=is_large)
        return [
            KernelSet("LiteRT with XNNPACK", self, {"kernels": self.XNNPACK, "threads": threads}, reference=reference),
            KernelSet(
                "LiteRT's own kernels", self, {"kernels": self.BUILT_IN, "threads": threads}, reference=reference
            ),
            reference,
        ]


class Onnxruntime(Runtime):
    """Its options are those of the `onnxruntime` target."""

    name = "onnxruntime"
    _module = "tensorplan.runtimes.onnxruntime_worker"

    UNOPTIMISED = MappingProxyType({"graph_optimization_level": "none"})

    def start(self) -> Child:
        """The child is killed in the end, so the folder for its files belongs to this process."""
        if self._child is None:
            self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
            self._environment = {"ORT_DISABLE_TELEMETRY": "1", "TMPDIR": self._scratch.name}
        return super().start()

    def close(self) -> None:
        if self._child is not None:
            super().close()
            self._scratch.cleanup()

    def all_kernels(self, *, is_large: bool) -> Sequence[KernelSet]:
        usual = {"intra_op_num_threads": min(os.cpu_count() or 1, _MOST_THREADS), "enable_mem_pattern": False}
        plain = KernelSet("onnxruntime without optimisations", self, {**usual, **self.UNOPTIMISED}, is_slow=is_large)
        return [KernelSet(self.name, self, usual, reference=plain), plain]


class Micro(Runtime):
    """Its one option is `arena`, the bytes to give it."""

    name = "TFLite Micro"
    _module = "tensorplan.runtimes.micro_worker"
    _environment = MappingProxyType({"OPENBLAS_NUM_THREADS": "1"})  # the worker forks, which threads do not survive

    INSTALL_ADVICE = "Install the tflite-micro package"

    @staticmethod
    def is_installed() -> bool:
        return hasattr(os, "fork") and find_spec("tflite_micro") is not None
