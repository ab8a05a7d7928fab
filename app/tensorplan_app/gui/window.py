"""The main window: the panels' places, the menus, and dropped files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QFileDialog, QMainWindow, QMenu, QSplitter, QStackedWidget, QVBoxLayout, QWidget

import tensorplan as tp
from tensorplan_app import wording
from tensorplan_app.gui.comparison_table import ComparisonTable
from tensorplan_app.gui.session import Session
from tensorplan_app.gui.status import ErrorBanner, StatusBar
from tensorplan_app.gui.summary import Summary
from tensorplan_app.gui.theme import Label
from tensorplan_app.gui.timeline import Timeline
from tensorplan_app.gui.verify_panel import VerifyPanel
from tensorplan_app.gui.welcome import Welcome
from tensorplan_resources import EXAMPLES

_MARGIN = 12


class MainWindow(QMainWindow):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.banner, self.summary, self.status = ErrorBanner(session), Summary(session), StatusBar(session)
        self.table, self.timeline = ComparisonTable(session), Timeline(session)
        self.verify_panel = VerifyPanel(session)
        self._pages = QStackedWidget()
        self.welcome = Welcome(*self._add_menus())
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self._results_page())
        central = _column(self.banner, self._pages, stretched=self._pages)
        central.setContentsMargins(_MARGIN, _MARGIN, _MARGIN, 0)
        self.setCentralWidget(central)
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        self.timeline.canvas.setAcceptDrops(False)  # or it would keep drops from the window
        self.setWindowTitle("tensorplan")
        self.resize(self.screen().availableSize().boundedTo(QSize(1360, 800)))
        session.problem_changed.connect(self._show_results)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_file(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if path := _dropped_file(event.mimeData()):
            event.acceptProposedAction()
            self.session.open(path)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.session.stop()
        super().closeEvent(event)

    def _results_page(self) -> QWidget:
        legend = Label(wording.COLUMN_HELP, "quiet")
        splitter = QSplitter(Qt.Orientation.Horizontal, childrenCollapsible=False, handleWidth=_MARGIN)
        splitter.addWidget(_column(self.table, legend, self.verify_panel, stretched=self.table))
        splitter.addWidget(self.timeline)
        splitter.setStretchFactor(1, 1)
        return _column(self.summary, splitter, stretched=splitter)

    def _add_menus(self) -> tuple[QAction, list[QAction]]:
        """Returns the actions that the welcome page repeats."""
        file_menu, plan_menu = self.menuBar().addMenu("&File"), self.menuBar().addMenu("&Plan")
        open_file = _add_action(file_menu, "&Open…", self._ask_for_file, "Ctrl+O")
        example_menu = file_menu.addMenu("Open &Example")
        examples = [_add_action(example_menu, path.name, partial(self.session.open, path)) for path in EXAMPLES]
        file_menu.addSeparator()
        _add_action(file_menu, "&Quit", self.close, "Ctrl+Q")
        _add_action(plan_menu, "&Verify on a Device", self.session.verify, "Ctrl+R")
        _add_action(plan_menu, "Show the &Whole Plan", self.timeline.frame_all, "Ctrl+0")
        return open_file, examples

    def _ask_for_file(self) -> None:
        problem = self.session.problem
        folder = problem.source.parent if problem and problem.source and problem.source not in EXAMPLES else ""
        patterns = " ".join(f"*{suffix}" for suffix in tp.FILE_SUFFIXES)
        name, _ = QFileDialog.getOpenFileName(self, "Open", str(folder), f"Models, records and plans ({patterns})")
        if name:
            self.session.open(Path(name))

    def _show_results(self) -> None:
        if self.session.problem and self.session.problem.source:
            self.setWindowTitle(f"{self.session.problem.source.name} – tensorplan")
        self._pages.setCurrentIndex(1)
        self.table.setFocus()


def _add_action(menu: QMenu, text: str, run: Callable[[], object], keys: str = "") -> QAction:
    action = menu.addAction(text)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda _checked=False: run())
    return action


def _column(*widgets: QWidget, stretched: QWidget) -> QWidget:
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(_MARGIN - 2)
    for widget in widgets:
        layout.addWidget(widget, stretch=widget is stretched)
    return column


def _dropped_file(data: QMimeData) -> Path | None:
    return next((Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()), None)
