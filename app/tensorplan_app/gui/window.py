"""The main window: the parts' places, and what is remembered of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from PySide6.QtCore import QByteArray, QMimeData, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QApplication, QMainWindow, QMessageBox, QStackedWidget, QWidget

import tensorplan as tp
from tensorplan_app.common.settings import Settings
from tensorplan_app.gui import commands, theme
from tensorplan_app.gui.answer.offers import Dialogs, Offers
from tensorplan_app.gui.answer.view import Answer
from tensorplan_app.gui.board_dialog import BoardDialog
from tensorplan_app.gui.controls import Controls
from tensorplan_app.gui.diff_dialog import DiffDialog
from tensorplan_app.gui.files import Files
from tensorplan_app.gui.help import KeysDialog
from tensorplan_app.gui.layouts import column
from tensorplan_app.gui.member_dialog import MemberDialog
from tensorplan_app.gui.menus import Menus, fill
from tensorplan_app.gui.search_box import SearchBox
from tensorplan_app.gui.shapes_dialog import ShapesDialog
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.document import Document
from tensorplan_app.gui.state.fitting import Fitting
from tensorplan_app.gui.state.preferences import Preferences
from tensorplan_app.gui.state.record_edits import RecordEdits
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.status import Banner, StatusBar
from tensorplan_app.gui.sweep_dialog import SweepDialog
from tensorplan_app.gui.welcome import Welcome
from tensorplan_app.gui.workspace import Workspace
from tensorplan_app.pictures.graph_drawing import graph_drawing
from tensorplan_app.pictures.graph_layout import GraphLayout
from tensorplan_app.report import rewrites
from tensorplan_app.report.folding import Folded
from tensorplan_resources import EXAMPLES, ICON

_MARGIN = 8


class MainWindow(QMainWindow):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.preferences, self.edits = session, Preferences(), RecordEdits(session)
        self.files = Files(self, session, self.edits, self.preferences)
        self.fitting, self.search = Fitting(session), SearchBox(session)
        self._news: tuple[Path, str] | None = None  # about a file that is being opened
        self.workspace, self.banner, self.status = (
            Workspace(session, self.edits, self.preferences, self.fitting, self.save_rewrite),
            Banner(),
            StatusBar(session),
        )
        self.menus = Menus(self.menuBar(), commands.commands(self))
        actions = self.menus.actions
        buttons = {
            "board": "Choose a Board",
            "shapes": "Input Shapes",
            "sample": "Use a Sample Input",
            "sweep": "Sweep a Dimension",
        }
        self.controls = Controls(session, {name: actions[command] for name, command in buttons.items()})
        dialogs = Dialogs(self.files.export_model, self.save_rewrite, self.choose_board)
        offers = Offers(session, self.fitting, self.preferences, dialogs)
        self.answer = Answer(session, offers, self.search, partial(self.workspace.reveal, "Notes"))
        self.welcome = Welcome(self.files.ask_and_open, self.files.open, self.files.open_example, self.files.recent())
        self._lay_out()
        self._connect()
        self._restore()

    def paste(self) -> None:
        """Paste into the editor if it has the focus. Otherwise open the clipboard as new records."""
        if self.workspace.records.isAncestorOf(self.focusWidget()):
            self.workspace.records.paste()
        else:
            self.files.open_clipboard()

    def change_shapes(self) -> None:
        if current := self.session.current:
            problem = current.problem
            self._ask_for_shapes(current.document, current.settings, problem.inputs, problem.model_suffix == ".tflite")

    def show_sweep(self) -> None:
        if self.session.current and not self.findChild(SweepDialog):
            SweepDialog(self, self.session, self.files, self.session.current).show()

    def show_fit(self) -> None:
        if self.fitting.original is None:
            promised = next((remedy.fit for remedy in self.session.remedies if remedy.name == "fit"), None)
            self.fitting.start(promised=promised)
        self.workspace.reveal("Fit")

    def save_rewrite(self) -> None:
        if (picked := self.fitting.picked) and (path := self.files.ask_for_model_name(picked.comparison.problem)):
            self.fitting.save(path)

    def choose_board(self) -> None:
        dialog = BoardDialog(self, self.session.settings.values["board"])
        dialog.answered.connect(self._take_board)
        dialog.open()

    def export_graph(self) -> None:
        """Export it as it is folded now, or else with every module folded."""
        if (current := self.session.current) and (graph := current.graph):
            scene = self.workspace.graph.scene
            shown = scene.layout if scene and scene.folded.graph is graph else None
            self.files.export_drawing(
                "graph", lambda: graph_drawing(current.document.path.name, shown or GraphLayout(Folded(graph, ())))
            )

    def show_diff(self) -> None:
        if self.session.current and (other := self.files.ask_for_file("Open another version")):
            for earlier in self.findChildren(DiffDialog):
                earlier.reject()
            DiffDialog(self, self.session, self.session.current, other).show()

    def show_keys(self) -> None:
        dialog = KeysDialog(self, self.menus.commands)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.show()

    def show_about(self) -> None:
        purpose = "Plans the memory of a neural network's tensors, and proves on an OpenCL device that it fits."
        QMessageBox.about(self, "About tensorplan", f"tensorplan {version('tensorplan')}\n\n{purpose}")

    def set_appearance(self, appearance: str) -> None:
        self.preferences.set(appearance=appearance)
        self._appearance = appearance
        self._apply_appearance()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_file(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if path := _dropped_file(event.mimeData()):
            event.acceptProposedAction()
            self.files.open(path)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.files.may_quit():
            event.ignore()
            return
        self.session.activities.stop()
        layout = {"panels": self.workspace.state()} if self.session.current else {}
        self.preferences.set(geometry=_as_text(self.saveGeometry()), **layout)

    def _lay_out(self) -> None:
        results, central, self._pages = QWidget(), QWidget(), QStackedWidget()
        results.setLayout(column(self.answer, self.workspace, grow=self.workspace))
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(results)
        central.setLayout(column(self.banner, self._pages, grow=self._pages))
        central.setContentsMargins(_MARGIN, _MARGIN // 2, _MARGIN, 0)
        self.setCentralWidget(central)
        self.addToolBar(self.controls)
        self.addToolBarBreak()
        self.addToolBar(self.controls.second_row)
        self.controls.hide()
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        self.setWindowTitle("tensorplan")
        self.setWindowIcon(QIcon(str(ICON)))
        fill(self.menus.menus["Open Example"], {path.name: partial(self.files.open_example, path) for path in EXAMPLES})

    def _connect(self) -> None:
        session, undo_stack = self.session, self.edits.undo_stack
        session.opened.connect(self._show_results)
        session.shapes_needed.connect(self._ask_for_shapes)
        session.member_needed.connect(self._ask_for_member)
        session.activities.failed.connect(self.banner.complain)
        self.files.changed_on_disk.connect(self._offer_reload)
        self.files.wrote.connect(self._announce)
        self.fitting.saved.connect(self._open_saved)
        undo_stack.cleanChanged.connect(self._show_title)
        for signal in (
            session.results_changed,
            session.selection.plan_changed,
            session.activities.changed,
            undo_stack.indexChanged,
            self.fitting.changed,
        ):
            signal.connect(self._update_commands)
        self.menus.menus["File"].aboutToShow.connect(self._list_recent)
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_appearance)
        self._update_commands()

    def _restore(self) -> None:
        self.resize(self.screen().availableSize().boundedTo(QSize(1440, 860)))
        self.restoreGeometry(QByteArray.fromBase64(self.preferences.get("geometry").encode()))
        self._appearance = self.preferences.get("appearance") or theme.APPEARANCES[0]
        self._apply_appearance()
        if self.preferences.complaint:
            self.banner.say(self.preferences.complaint)

    def _apply_appearance(self) -> None:
        theme.apply(self._appearance)
        choices = {appearance: partial(self.set_appearance, appearance) for appearance in theme.APPEARANCES}
        fill(self.menus.menus["Appearance"], dict(choices), self._appearance)

    def _update_commands(self) -> None:
        self.menus.update()

    def _list_recent(self) -> None:
        fill(
            self.menus.menus["Open Recent"], {str(path): partial(self.files.open, path) for path in self.files.recent()}
        )

    def _show_results(self, is_same: bool) -> None:
        news, self._news, current = self._news, None, self.session.current
        self.banner.hide()
        if news and current and current.document.path == news[0]:
            self.banner.say(news[1], "plain")
        self._show_title()
        if self._pages.currentIndex() == 0:
            self.setFocus()  # or the hidden welcome page would hand it to the first control
            self.controls.show()
            self._pages.setCurrentIndex(1)
            self.workspace.restore(self.preferences.panels())
        self.workspace.suit_problem()
        if not is_same:
            self.workspace.timeline.canvas.frame_all()
            self.workspace.timeline.setFocus()

    def _show_title(self) -> None:
        if current := self.session.current:
            self.setWindowTitle(f"{(self.edits.saved_as or current.document.path).name}[*] – tensorplan")
            self.setWindowModified(self.edits.is_dirty)

    def _ask_for_shapes(
        self, document: Document, settings: Settings, inputs: Sequence[tp.ModelInput], resizes_any: bool = False
    ) -> None:
        dialog = ShapesDialog(self, document.path.name, inputs, resizes_any)
        dialog.answered.connect(
            lambda shapes: self.session.open(
                document, replace(settings, inputs=shapes, sample=None), refused=dialog.complain
            )
        )
        dialog.sample_button.clicked.connect(partial(self._open_with_sample, document, settings, dialog))
        dialog.rejected.connect(partial(self.session.activities.stop, Activity.LOADING))
        self.session.opened.connect(dialog.accept)
        dialog.open()

    def _open_with_sample(
        self, document: Document, settings: Settings, dialog: ShapesDialog, _checked: bool = False
    ) -> None:
        if sample := self.files.ask_for_sample():
            self.session.open(document, replace(settings, sample=sample, inputs={}, dim={}), refused=dialog.complain)

    def _ask_for_member(self, document: Document, settings: Settings, members: Sequence[str]) -> None:
        dialog = MemberDialog(self, document.path.name, members)
        dialog.answered.connect(lambda member: self.session.open(document, replace(settings, member=member)))
        dialog.open()

    def _take_board(self, board: str | None) -> None:
        """A board brings its own runtime, core and limits."""
        target = tp.find_target(options=["board"]).name
        self.preferences.set(target=target, board=board or "")
        self.session.change(
            target=target, board=board, mcu=None, kernels=None, budget=None, flash=None, runtime_options={}
        )

    def _open_saved(self, written: tp.Fit) -> None:
        """End on the saved model and its own verdict."""
        path, original = written.output, self.fitting.original
        assert path is not None
        checked = [f"Its values are the original's in {written.checked}."] if written.checked else []
        facts = *checked, *rewrites.measured_time(written), *rewrites.resolver_advice(written.added_operators)
        self._news = path, " ".join([f"Saved {path.name}.", *facts, *written.notices])
        if original is None:  # the user has gone on to something else
            self.banner.say(self._news[1], "plain")
        else:
            self.session.open(path, replace(original.settings, member=None, as_is=False))

    def _offer_reload(self, name: str) -> None:
        self.banner.say(f"{name} has changed on disk.", offer=("Reload", self.files.reload))

    def _announce(self, path: Path, notices: tuple[str, ...] | None) -> None:
        self.status.say(f"Wrote {path}")
        self._show_title()
        if notices:
            self.banner.say(" ".join([f"Wrote {path.name}.", *notices]))


def _as_text(state: QByteArray) -> str:
    return bytes(state.toBase64().data()).decode()


def _dropped_file(data: QMimeData) -> Path | None:
    return next((Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()), None)
