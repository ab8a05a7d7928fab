"""Start Qt and show the window."""

import signal
from pathlib import Path

from PySide6.QtWidgets import QApplication

from tensorplan_app.gui.job import wait_for_jobs
from tensorplan_app.gui.session import Session
from tensorplan_app.gui.window import MainWindow
from tensorplan_app.settings import Settings


def run_window(path: Path | None, settings: Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would not see Ctrl+C while Qt waits for events
    application = QApplication(["tensorplan"])
    session = Session(settings)
    window = MainWindow(session)
    window.show()
    if path is not None:
        session.open(path)
    application.exec()
    wait_for_jobs()
