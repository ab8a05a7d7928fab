"""Opening, reloading, saving and exporting, with the questions that go with them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, Signal
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox, QWidget

import tensorplan as tp
from tensorplan_app.common.settings import Settings, is_model, targets_for
from tensorplan_app.export.saving import save_picture
from tensorplan_app.export.table_files import save_table
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.document import UNTITLED, Document
from tensorplan_app.gui.state.job import Job
from tensorplan_app.gui.state.preferences import Preferences
from tensorplan_app.gui.state.record_edits import RecordEdits
from tensorplan_app.gui.state.session import Session
from tensorplan_app.pictures import plots
from tensorplan_app.pictures.svg import Drawing
from tensorplan_app.report import modules, tables
from tensorplan_resources import EXAMPLES

PICTURES = {"PNG image": ".png", "SVG drawing": ".svg"}
# Each example opens over its budget where it can be cured, so that the first click shows how.
EXAMPLE_SETTINGS = dict(
    zip(
        EXAMPLES,
        (
            Settings().changed(board="portenta-h7"),
            Settings(target="litert", budget=tp.parse_bytes("2.4MiB")),
            Settings(),
        ),
        strict=True,
    )
)
_BUTTON = QMessageBox.StandardButton


class Files(QObject):
    changed_on_disk = Signal(str)  # the file's name
    wrote = Signal(object, object)  # the path, and notices about it

    def __init__(self, window: QWidget, session: Session, edits: RecordEdits, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._session, self._edits, self._preferences = window, session, edits, preferences
        self._at_start = session.settings
        self._has_options = session.settings != Settings()  # from the command line; they beat remembered ones
        # By target, the settings of the last model, the latest last. A record file or an example leaves them alone.
        self._of_models: dict[str, Settings] = {}
        self._example: Path | None = None
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._notice_change)
        session.opened.connect(self._remember)

    def recent(self) -> list[Path]:
        return [path for path in self._preferences.recent() if path.is_file()]

    def ask_and_open(self) -> None:
        if path := self.ask_for_file("Open"):
            self.open(path)

    def ask_for_file(self, title: str) -> Path | None:
        patterns = " ".join(f"*{suffix}" for suffix in tp.FILE_SUFFIXES)
        kinds = f"Models, records and plans ({patterns});;All files (*)"
        name = QFileDialog.getOpenFileName(self._window, title, str(self._folder()), kinds)[0]
        return Path(name) if name else None

    def open(self, path: Path) -> None:
        if not self.may_leave():
            return
        is_first = self._session.current is None
        settings = self._at_start if self._example else self._session.settings
        if self._of_models and (is_model(path) or self._example):
            takers = [target.name for target in targets_for(path.suffix.lower())]
            settings = sorted(self._of_models.items(), key=lambda entry: entry[0] in takers)[-1][1]
        settings = self._where_it_runs(settings if is_first else settings.for_any_file())
        remembered = None if self._has_options else self._preferences.recent().get(path.absolute())
        is_carried = remembered is None and not (is_first and self._has_options)
        self._example = None
        self._session.open(path, remembered or settings, settings if remembered else None, is_carried=is_carried)

    def open_example(self, path: Path) -> None:
        if self.may_leave():
            self._example = path
            self._session.open(path, EXAMPLE_SETTINGS[path])

    def _where_it_runs(self, settings: Settings) -> Settings:
        """Add the user's earlier answer to that question, if nothing else says."""
        target, board = self._preferences.get("target"), self._preferences.get("board")
        if settings.target or settings.model_target is not tp.find_target() or target not in tp.TARGETS:
            return settings
        return settings.changed(target=target, board=board if board in (own.id for own in tp.boards()) else None)

    def ask_for_sample(self) -> Path | None:
        kinds = "Arrays by name (*.npz)"
        name = QFileDialog.getOpenFileName(self._window, "Open real inputs", str(self._folder()), kinds)[0]
        return Path(name) if name else None

    def choose_sample(self) -> None:
        if sample := self.ask_for_sample():
            self._session.change(sample=sample, inputs={}, dim={})

    def reload(self) -> None:
        current = self._session.current
        if current and (path := self._edits.saved_as or current.document.path) != UNTITLED and self.may_leave():
            self._session.open(path)

    def open_clipboard(self) -> None:
        if self.may_leave():
            self._session.open(
                Document(UNTITLED, QApplication.clipboard().text()), self._session.settings.for_any_file()
            )

    def may_leave(self) -> bool:
        """Whether the open records can go: they are saved, or the user says so."""
        if not self._edits.is_dirty:
            return True
        question = "The records have changes that are not saved."
        answer = QMessageBox.question(
            self._window, "Save the records?", question, _BUTTON.Save | _BUTTON.Discard | _BUTTON.Cancel
        )
        return self.save_records() if answer == _BUTTON.Save else answer == _BUTTON.Discard

    def may_quit(self) -> bool:
        if Activity.EXPORTING in self._session.activities.progress:
            question = "An export is running. Quit without waiting for its file?"
            if QMessageBox.question(self._window, "Quit?", question) != _BUTTON.Yes:
                return False
        return self.may_leave()

    def save_records(self, *, ask: bool = False) -> bool:
        """The file that was opened is never written over, since it may hold columns that the editor lacks."""
        path = None if ask else self._edits.saved_as
        if not (path := path or self.ask_for_name("Save the records", {"Record file": ".csv"}, "edited")):
            return False
        try:
            self._edits.save(path)
        except tp.ExportError as error:
            self._session.activities.failed.emit(error)
            return False
        self._preferences.remember(path, self._session.settings)
        self.wrote.emit(path, ())
        return True

    def export(self, kinds: dict[str, str], tag: str) -> None:
        """Ask for a name, and write the selected plan as a file or a picture, or write the report."""
        if (exporter := self._session.exporter) and (path := self.ask_for_name("Export", kinds, tag)):
            self._write(path, lambda job: exporter.write(path, job.report, job.cancel))

    def export_model(self) -> None:
        """Offer the target's own files, the model with its plan first."""
        if problem := self._session.problem:
            self.export({title: suffix for suffix, title in tp.TARGETS[problem.target].exports.items()}, "planned")

    def ask_for_model_name(self, problem: tp.Problem) -> Path | None:
        """Ask where to save a rewritten model."""
        suffix, exports = problem.model_suffix or "", tp.TARGETS[problem.target].exports
        sources = {title: own for own, title in exports.items() if suffix in exports and own in (".cc", ".cpp")}
        return self.ask_for_name("Save the model", {"Model": suffix} | sources, "fit")

    def export_strategies(self) -> None:
        outcomes, current = self._session.outcomes, self._session.current
        if current:
            self.export_drawing("strategies", partial(plots.strategy_bars, current.document.path.name, outcomes))

    def export_table(self, tag: str) -> None:
        """`tag` is "strategies", "tensors", "operators" or "modules"."""
        session, kinds = self._session, {"Table": ".csv", "JSON": ".json"}
        current, stats, outcomes = session.current, session.stats, session.outcomes
        if current and stats and (path := self.ask_for_name("Export", kinds, tag)):
            makers: dict[str, Callable[[], tables.Table]] = {
                "strategies": partial(tables.strategies_in_full, outcomes),
                "tensors": partial(tables.records, stats),
                "operators": partial(tables.tasks, stats),
                "modules": lambda: modules.table(modules.all_of(current.problem)),
            }
            self._write(path, lambda _job: save_table(makers[tag](), path, current.problem.input_files))

    def export_drawing(self, tag: str, draw: Callable[[], Drawing]) -> None:
        inputs = self._session.current.problem.input_files if self._session.current else ()
        if path := self.ask_for_name("Export", PICTURES, tag):
            self._write(path, lambda _job: save_picture(draw(), path, inputs))

    def ask_for_name(self, title: str, kinds: dict[str, str], tag: str) -> Path | None:
        filters = {f"{kind} (*{suffix})": suffix for kind, suffix in kinds.items()}
        stem = self._session.current.document.path.stem if self._session.current else "records"
        proposal = self._folder() / f"{stem}-{tag}{next(iter(kinds.values()))}"
        name, chosen = QFileDialog.getSaveFileName(self._window, title, str(proposal), ";;".join(filters))
        if not name or Path(name).suffix.lower() in kinds.values():
            return Path(name) if name else None
        path = Path(name + filters.get(chosen, proposal.suffix))
        if path.exists():  # the dialog asked about another name than this
            self._session.activities.failed.emit(
                tp.ExportError(f"{path}: there is such a file. Type its whole name to replace it.")
            )
            return None
        return path

    def _write(self, path: Path, write: Callable[[Job], tuple[str, ...] | None]) -> None:
        self._session.activities.start_export(path, f"Writing {path.name}", write, partial(self.wrote.emit, path))

    def _folder(self) -> Path:
        return next((path.parent for path in self.recent()), Path.cwd())

    def _remember(self) -> None:
        if watched := self._watcher.files():
            self._watcher.removePaths(watched)
        current = self._session.current
        if current and current.graph and current.document.path != self._example:
            self._of_models.pop(current.problem.target, None)
            self._of_models[current.problem.target] = current.settings
        if current and current.document.path != UNTITLED:
            self._watcher.addPath(str(current.document.path))
            if current.document.path not in EXAMPLES:
                self._preferences.remember(current.document.path, current.settings)

    def _notice_change(self, name: str) -> None:
        self.changed_on_disk.emit(Path(name).name)
