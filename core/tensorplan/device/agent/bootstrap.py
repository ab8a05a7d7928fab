"""Start the agent on another machine from the source that was sent, and leave nothing behind there."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from threading import Thread
from types import ModuleType
from typing import Any

_EMPTY_ARCHIVE = b"!<arch>\n"


class _Sources:
    """Imports modules from text."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
        is_package = any(source.startswith(f"{name}.") for source in self._sources)
        return ModuleSpec(name, self, is_package=is_package) if is_package or name in self._sources else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self._sources.get(module.__name__, ""), module.__name__, "exec"), vars(module))


def start(request: dict[str, Any]) -> None:
    """Run the agent in a child, which is killed if the connection closes. Its caches go into a folder of their own."""
    sys.meta_path.insert(0, _Sources(request["sources"]))
    with tempfile.TemporaryDirectory(prefix="tensorplan-") as folder:
        _confine_to(folder)
        if (child := os.fork()) == 0:
            from tensorplan.device.agent.server import serve

            serve(request)
        Thread(target=_kill_at_hang_up, args=(child,), daemon=True).start()
        status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        print(signal.strsignal(os.WTERMSIG(status)), file=sys.stderr, flush=True)
    os._exit(bool(status))


def _kill_at_hang_up(child: int) -> None:
    os.read(0, 1)
    with suppress(OSError):
        os.kill(child, signal.SIGKILL)


def _confine_to(folder: str) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    caches = ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "MESA_SHADER_CACHE_DIR", "TMPDIR")
    os.environ.update(dict.fromkeys(caches, folder), PYOPENCL_NO_CACHE="1")
    for library in ("c", "gcc", "gcc_s"):  # PoCL links with these, and our kernels need nothing from them
        Path(folder, f"lib{library}.a").write_bytes(_EMPTY_ARCHIVE)
    os.environ["LIBRARY_PATH"] = os.pathsep.join(filter(None, (os.environ.get("LIBRARY_PATH"), folder)))
