"""Take the README's screenshot: a file opened, compared and verified in the real window.

Usage: xvfb-run -s "-screen 0 1400x900x24" python scripts/screenshot.py [OUT.png] [--dark] [--file FILE]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtGui import QColor, QPalette
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tensorplan_app.gui.session import Session
from tensorplan_app.gui.window import MainWindow
from tensorplan_app.settings import Settings
from tensorplan_resources import EXAMPLES


def dark_palette() -> QPalette:
    """A virtual screen has no desktop to supply one."""
    palette = QPalette(QColor("#3a3a3a"), QColor("#2d2d2d"))
    palette.setColor(QPalette.ColorRole.Base, QColor("#1e1e1e"))
    palette.setColor(QPalette.ColorRole.AlternateBase, QColor("#262626"))
    palette.setColor(QPalette.ColorRole.Highlight, QColor("#2a6fb0"))
    return palette


def wait_until(condition: Callable[[], object]) -> None:
    while not condition():
        QApplication.processEvents()
        time.sleep(0.01)  # QTest.qWait would keep the interpreter's lock from the jobs


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("out", nargs="?", default=Path(__file__).parents[1] / "docs" / "window.png")
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--file", type=Path, default=EXAMPLES[1])
    arguments = parser.parse_args()
    application = QApplication([])
    if arguments.dark:
        application.setPalette(dark_palette())
    session = Session(Settings())
    window = MainWindow(session)
    window.resize(1280, 720)
    window.show()
    session.open(arguments.file)
    wait_until(lambda: not session.progress)
    session.verify()
    wait_until(lambda: not session.progress)
    QTest.qWait(200)
    window.grab().save(str(arguments.out))


if __name__ == "__main__":
    main()
