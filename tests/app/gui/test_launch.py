import subprocess
import sys

from tensorplan_resources import EXAMPLES

CLOSE_AS_PLANNING_STARTS = """
from PySide6.QtCore import Qt
from tensorplan_app.__main__ import run
from tensorplan_app.gui.window import MainWindow

def show(window):
    window.setVisible(True)
    window.session.opened.connect(lambda: print(window.session.problem.source.name))
    window.session.opened.connect(window.close, Qt.ConnectionType.QueuedConnection)

MainWindow.show = show
run()
"""


def test_the_command_opens_the_window_and_closing_it_at_once_is_clean():
    command = [sys.executable, "-c", CLOSE_AS_PLANNING_STARTS, EXAMPLES[2]]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (0, "training_step.csv\n")
    assert "Traceback" not in result.stderr
