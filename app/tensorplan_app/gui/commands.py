"""Every command, once: its place in the menus, its keys, and when it applies."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import tensorplan as tp
from tensorplan_app.common.settings import targets_for
from tensorplan_app.gui.files import PICTURES, Files
from tensorplan_app.gui.menus import Command
from tensorplan_app.gui.search_box import SearchBox
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.fitting import Fitting
from tensorplan_app.gui.state.record_edits import RecordEdits
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.workspace import Workspace


class CommandWindow(Protocol):
    """What the commands need of the main window."""

    session: Session
    files: Files
    workspace: Workspace
    edits: RecordEdits
    fitting: Fitting
    search: SearchBox

    def close(self) -> bool: ...
    def paste(self) -> None: ...
    def change_shapes(self) -> None: ...
    def show_sweep(self) -> None: ...
    def show_fit(self) -> None: ...
    def save_rewrite(self) -> None: ...
    def choose_board(self) -> None: ...
    def export_graph(self) -> None: ...
    def show_diff(self) -> None: ...
    def show_keys(self) -> None: ...
    def show_about(self) -> None: ...


class _When:
    """The conditions that several commands share."""

    def __init__(self, window: CommandWindow) -> None:
        self._session, self._fitting = window.session, window.fitting

    def has_model(self) -> object:
        return self._session.current and self._session.current.graph

    def has_view(self) -> object:
        return self._session.stats or self.has_model()

    def has_rewrite(self) -> object:
        return self._fitting.picked and self._fitting.picked.steps

    def takes_a_board(self) -> object:
        takers = targets_for(self._session.problem.model_suffix) if self._session.problem and self.has_model() else []
        return any("board" in target.options for target in takers)

    def has_plan(self) -> object:
        return self._session.plans and Activity.JUDGING not in self._session.activities.progress

    def is_for_own_runtime(self) -> object:
        problem = self._session.problem
        return self.has_plan() and problem and (problem.outline is None or problem.target == tp.find_target().name)

    def has_pool(self) -> object:
        return self._session.stats

    def has_inputs(self) -> object:
        return self._session.problem and self._session.problem.inputs and not self._session.is_preview


def commands(window: CommandWindow) -> list[Command]:
    when = _When(window)
    return [command for menu in (_file, _edit, _plan, _go_and_view) for command in menu(window, when)]


def _file(window: CommandWindow, when: _When) -> list[Command]:
    session, files, edits = window.session, window.files, window.edits

    def export(text: str, kinds: dict[str, str], tag: str, applies: Callable[[], object] = when.has_plan) -> Command:
        return Command(f"&File > &Export > {text}…", partial(files.export, kinds, tag), applies=applies)

    def export_for(target: tp.Target, suffix: str) -> Command:
        def applies() -> object:
            return when.has_plan() and session.problem and session.problem.target == target.name

        title, tag = target.exports[suffix], "planned" if suffix in target.formats else "plan"
        return export(f"{title}, for {target.title}", {title: suffix}, tag, applies)

    return [
        Command("&File > &Open…", files.ask_and_open, "Ctrl+O"),
        Command("&File > Open &Recent > "),
        Command("&File > Open E&xample > "),
        Command("&File > &Compare with Another Version…", window.show_diff, "Ctrl+Shift+O", lambda: session.current),
        Command("&File > Re&load", files.reload, "F5", lambda: session.current),
        Command("&File > "),
        Command("&File > &Save Records", files.save_records, "Ctrl+S", lambda: edits.is_editable),
        Command(
            "&File > Save Records &As…",
            partial(files.save_records, ask=True),
            "Ctrl+Shift+S",
            lambda: edits.is_editable,
        ),
        *(export_for(target, suffix) for target in tp.TARGETS.values() for suffix in target.exports),
        export("Plan as &CSV", {"Table": ".csv"}, "plan"),
        export("Plan as &JSON", {"Saved plan": ".json"}, "plan"),
        export("Plan as a C &Header of Offsets", {"C header": ".h"}, "plan", when.is_for_own_runtime),
        Command("&File > &Export > "),
        *(
            Command(
                f"&File > &Export > Table of {tag.title()}…", partial(files.export_table, tag), applies=when.has_pool
            )
            for tag in ("strategies", "tensors", "operators")
        ),
        Command(
            "&File > &Export > Table of Modules…",
            partial(files.export_table, "modules"),
            applies=lambda: when.has_pool() and when.has_model(),
        ),
        export("&Timeline as PNG or SVG", PICTURES, "timeline"),
        Command("&File > &Export > &Graph as PNG or SVG…", window.export_graph, applies=when.has_model),
        Command("&File > &Export > &Strategy Chart as PNG or SVG…", files.export_strategies, applies=when.has_plan),
        export(
            "&Report as HTML", {"Web page": ".html"}, "report", lambda: session.comparison and not session.is_preview
        )._replace(keys="Ctrl+E"),
        Command("&File > "),
        Command("&File > &Quit", window.close, "Ctrl+Q"),
    ]


def _edit(window: CommandWindow, when: _When) -> list[Command]:
    edits, search = window.edits, window.search
    return [
        Command("&Edit > &Undo", edits.undo_stack.undo, "Ctrl+Z", edits.undo_stack.canUndo),
        Command("&Edit > &Redo", edits.undo_stack.redo, "Ctrl+Shift+Z; Ctrl+Y", edits.undo_stack.canRedo),
        Command("&Edit > &Paste Records", window.paste, "Ctrl+V"),
        Command("&Edit > "),
        Command("&Edit > &Find", search.take_focus, "Ctrl+F; /", when.has_view),
        Command("&Edit > Find the &Next", partial(search.step, 1), "F3", when.has_view),
        Command("&Edit > Find the Pre&vious", partial(search.step, -1), "Shift+F3", when.has_view),
    ]


def _plan(window: CommandWindow, when: _When) -> list[Command]:
    session, files, space, fitting = window.session, window.files, window.workspace, window.fitting
    return [
        Command("&Plan > Choose a &Board…", window.choose_board, "Ctrl+B", when.takes_a_board),
        Command("&Plan > &Make It Fit", window.show_fit, "Ctrl+M", when.has_model),
        Command("&Plan > Switch between Rewrite and &Original", fitting.switch, "O", when.has_rewrite),
        Command("&Plan > Save the &Rewritten Model…", window.save_rewrite, applies=when.has_rewrite),
        Command("&Plan > "),
        Command("&Plan > &Verify on a Device", space.start_verifying, "Ctrl+R", when.has_plan),
        Command("&Plan > Search &Longer", session.search_longer, "Ctrl+L", lambda: session.can_search_longer),
        Command("&Plan > Input &Shapes…", window.change_shapes, "Ctrl+I", when.has_inputs),
        Command("&Plan > Use a S&ample Input…", files.choose_sample, applies=when.has_model),
        Command(
            "&Plan > &Drop the Sample Input",
            partial(session.change, sample=None),
            applies=lambda: session.settings.sample,
        ),
        Command("&Plan > S&weep a Dimension…", window.show_sweep, "Ctrl+D", when.has_inputs),
        Command("&Plan > S&top", session.activities.interrupt, "Ctrl+.", lambda: session.activities.progress),
    ]


def _go_and_view(window: CommandWindow, when: _When) -> list[Command]:
    session, space, edits, search = window.session, window.workspace, window.edits, window.search
    change = session.selection.change

    def clear() -> None:
        if search.hasFocus():
            space.timeline.setFocus()
        if search.text():
            search.clear()
        else:
            change(tensor=None, task=None)

    def panel(number: int, title: str) -> Command:
        shown = Command(f"&View > {title}", partial(space.reveal, title), f"Ctrl+{number}", lambda: session.current)
        conditions = {"Records": lambda: edits.is_editable, "Modules": when.has_model}
        return shown._replace(applies=conditions.get(title, shown.applies))

    return [
        Command(
            "&Go > To the &Peak", lambda: change(task=session.stats and session.stats.peak_task), "P", when.has_pool
        ),
        Command("&Go > &Next Tensor or Operator", lambda: space.pane.step(1), ".", when.has_view),
        Command("&Go > P&revious Tensor or Operator", lambda: space.pane.step(-1), ",", when.has_view),
        Command("&Go > &Clear the Search or the Selection", clear, "Esc", when.has_view),
        Command("&Go > "),
        Command("&Go > Zoom &In", lambda: space.pane.zoom(1), "W; +", when.has_view),
        Command("&Go > Zoom &Out", lambda: space.pane.zoom(-1), "S; -", when.has_view),
        Command("&Go > Pan &Left", lambda: space.pane.pan(-1, 0), "A", when.has_view),
        Command("&Go > Pan Ri&ght", lambda: space.pane.pan(1, 0), "D", when.has_view),
        Command("&Go > Pan &Up", lambda: space.pane.pan(0, 1), "E", when.has_view),
        Command("&Go > Pan &Down", lambda: space.pane.pan(0, -1), "Q", when.has_view),
        Command("&Go > &Frame the Selection", lambda: space.pane.frame(), "F", when.has_view),
        Command("&Go > Show the &Whole", lambda: space.pane.frame_all(), "0; Ctrl+0", when.has_view),
        *(panel(number, title) for number, title in enumerate(space.panels, start=1) if title != "Fit"),
        Command("&View > Timeline", space.timeline.setFocus, "Ctrl+T", when.has_pool),
        Command(
            "&View > &Graph", space.graph_button.toggle, "Ctrl+G", lambda: session.current and session.current.graph
        ),
        Command("&View > "),
        Command("&View > Reset the &Layout", space.reset_layout),
        Command("&View > &Appearance > "),
        Command("&Help > &Keys", window.show_keys, "?; F1"),
        Command("&Help > &About tensorplan", window.show_about),
    ]
