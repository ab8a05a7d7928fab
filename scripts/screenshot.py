"""Take the README's screenshot: the first example, previewed as Make It Fit rewrites it, in the real window.

Usage: xvfb-run -s "-screen 0 1600x900x24" python scripts/screenshot.py [OUT.png] [--dark] [--file FILE]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

from tensorplan_app.common.settings import Settings
from tensorplan_app.gui.launch import make_window
from tensorplan_app.gui.window import MainWindow
from tensorplan_resources import EXAMPLES


def settle(window: MainWindow) -> None:
    quiet_from = time.monotonic()
    while time.monotonic() < quiet_from + 0.3:
        QApplication.processEvents()
        time.sleep(0.01)  # QTest.qWait would keep the interpreter's lock from the jobs
        if window.session.activities.progress:
            quiet_from = time.monotonic()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("out", nargs="?", default=Path(__file__).parents[1] / "docs/pictures/window.png")
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--file", type=Path, help="a file to show in its place, as it opens")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["XDG_CONFIG_HOME"]:  # not the user's own layout
        QApplication([])
        window = make_window(Settings())
        window.set_appearance("Dark" if arguments.dark else "Light")
        window.resize(1600, 860)
        window.show()
        if arguments.file:
            window.files.open(arguments.file)
        else:
            window.files.open_example(EXAMPLES[0])
            settle(window)
            window.show_fit()
        settle(window)
        window.grab().save(str(arguments.out))


if __name__ == "__main__":
    main()
