"""The child process: one pickled request on standard input, pickled answers on standard output."""

import os
import pickle
import sys
from importlib.resources import files
from threading import Thread

from tensorplan.device.messages import Replay
from tensorplan.errors import DeviceError


def main() -> None:
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # drivers print, which must not garble the answers

    def send(message: object) -> None:
        pickle.dump(message, channel)
        channel.flush()

    request = pickle.load(sys.stdin.buffer)
    Thread(target=_exit_with_parent, daemon=True).start()
    _offer_link_stubs()
    try:
        from tensorplan.device.opencl import listing, replay
    except ImportError as error:
        advice = "If a system library is named there, install its package (libstdc++6 on Debian and Ubuntu)."
        send(DeviceError(f"PyOpenCL cannot be loaded: {error}. {advice}"))
        return
    try:
        if isinstance(request, Replay):
            send(replay.replay(request.device, request.script, send))
        else:
            send(listing.live_devices())
    except DeviceError as error:
        send(error)


def _offer_link_stubs() -> None:
    """PoCL links kernels with -lgcc, -lgcc_s and -lc, and aborts on a machine without a C compiler's files.

    Our kernels need nothing from them, so empty stand-ins will do. The linker looks here after the system.
    """
    folders = os.environ.get("LIBRARY_PATH"), str(files("tensorplan_resources") / "link_stubs")
    os.environ["LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))


def _exit_with_parent() -> None:
    """Standard input ends when the parent does, however it does."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
