import gc

import psutil
import pytest
from PySide6.QtWidgets import QApplication

from gui_user import User
from tensorplan_app.common.settings import Settings
from tensorplan_app.gui.state.job import wait_for_jobs
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.window import MainWindow


@pytest.fixture
def start(qtbot, monkeypatch, tmp_path):
    """Starts the application, as often as a test likes."""
    users, earlier_children = [], psutil.Process().children()  # such as the LiteRT that other tests share
    gc.disable()  # as the application does: a job's thread must not be the one to free graphics items
    gc.freeze()  # so that the collection at the end visits only what this test made
    QApplication.setStyle("Fusion")
    monkeypatch.chdir(tmp_path)

    def start_one(**settings):
        window = MainWindow(Session(Settings().changed(**settings)))
        window.resize(1280, 720)
        with qtbot.waitActive(window):
            window.show()
        users.append(User(qtbot, monkeypatch, window))
        return users[-1]

    yield start_one
    for user in users:
        user.window.edits.undo_stack.setClean()
        user.window.close()
        user.window.deleteLater()
    wait_for_jobs()
    users.clear()
    qtbot.wait(1)
    gc.collect()
    gc.unfreeze()
    gc.enable()
    assert psutil.Process().children() == earlier_children


@pytest.fixture
def user(start):
    return start()
