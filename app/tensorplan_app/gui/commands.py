"""Every command, once: its place in the menus, its keys, and when it applies."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import tensorplan as tp
from tensorplan_app.gui.files import PICTURES, Files
from tensorplan_app.gui.menus import Command
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.record_edits import RecordEdits
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.workspace import Workspace


class CommandWindow(Protocol):
    """What the commands need of the main window."""

    session: Session
    files: Files
    workspace: Workspace
    edits: RecordEdits

    def close(self) -> bool: ...
    def paste(self) -> None: ...
    def change_shapes(self) -> None: ...
    def show_sweep(self) -> None: ...
    def show_fit(self) -> None: ...
    def show_diff(self) -> None: ...
    def show_keys(self) -> None: ...
    def show_about(self) -> None: ...


def commands(window: CommandWindow) -> list[Command]:
    session, files, space, edits = window.session, window.files, window.workspace, window.edits
    move, change = space.timeline.navigator, session.selection.change

    def has_plan() -> object:
        return session.plans and Activity.JUDGING not in session.activities.progress

    def is_for_own_runtime() -> object:
        problem = session.problem
        return has_plan() and problem and (problem.outline is None or problem.target == tp.find_target().name)

    def has_pool() -> object:
        return session.stats

    def has_inputs() -> object:
        return session.problem and session.problem.inputs

    def export(text: str, kinds: dict[str, str], tag: str, applies: Callable[[], object] = has_plan) -> Command:
        return Command(f"&File > &Export > {text}…", partial(files.export, kinds, tag), applies=applies)

    def export_for(target: tp.Target, suffix: str) -> Command:
        def applies() -> object:
            return has_plan() and session.problem and session.problem.target == target.name

        title, tag = target.exports[suffix], "planned" if suffix == ".tflite" else "plan"
        return export(f"{title}, for {target.title}", {title: suffix}, tag, applies)

    def panel(number: int, title: str) -> Command:
        shown = Command(f"&View > {title}", partial(space.reveal, title), f"Ctrl+{number}", lambda: session.current)
        return shown._replace(applies=lambda: edits.is_editable) if title == "Records" else shown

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
        export("Plan as a C &Header of Offsets", {"C header": ".h"}, "plan", is_for_own_runtime),
        Command("&File > &Export > "),
        *(
            Command(f"&File > &Export > Table of {tag.title()}…", partial(files.export_table, tag), applies=has_pool)
            for tag in ("strategies", "tensors", "operators")
        ),
        export("&Timeline as PNG or SVG", PICTURES, "timeline"),
        Command("&File > &Export > &Strategy Chart as PNG or SVG…", files.export_strategies, applies=has_plan),
        export("&Report as HTML", {"Web page": ".html"}, "report", lambda: session.comparison)._replace(keys="Ctrl+E"),
        Command("&File > "),
        Command("&File > &Quit", window.close, "Ctrl+Q"),
        Command("&Edit > &Undo", edits.undo_stack.undo, "Ctrl+Z", edits.undo_stack.canUndo),
        Command("&Edit > &Redo", edits.undo_stack.redo, "Ctrl+Shift+Z; Ctrl+Y", edits.undo_stack.canRedo),
        Command("&Edit > &Paste Records", window.paste, "Ctrl+V"),
        Command("&Edit > "),
        Command("&Edit > &Find a Tensor", partial(space.reveal, "Tensors"), "Ctrl+F", has_pool),
        Command("&Edit > Find an &Operator", partial(space.reveal, "Operators"), "Ctrl+Shift+F", has_pool),
        Command(
            "&Plan > &Make It Fit…", window.show_fit, "Ctrl+M", lambda: session.problem and session.problem.outline
        ),
        Command("&Plan > &Verify on a Device", space.start_verifying, "Ctrl+R", has_plan),
        Command("&Plan > Search &Longer", session.search_longer, "Ctrl+L", lambda: session.can_search_longer),
        Command("&Plan > Input &Shapes…", window.change_shapes, "Ctrl+I", has_inputs),
        Command("&Plan > S&weep a Dimension…", window.show_sweep, "Ctrl+D", has_inputs),
        Command("&Plan > S&top", session.activities.stop, "Ctrl+.", lambda: session.activities.progress),
        Command("&Go > To the &Peak", lambda: change(task=session.stats and session.stats.peak_task), "P", has_pool),
        Command("&Go > &Next Tensor or Operator", partial(move.step, 1), ".", has_pool),
        Command("&Go > P&revious Tensor or Operator", partial(move.step, -1), ",", has_pool),
        Command("&Go > &Clear the Selection", partial(change, tensor=None, task=None), "Esc", has_pool),
        Command("&Go > "),
        Command("&Go > Zoom &In", partial(move.zoom, 1), "W; +", has_pool),
        Command("&Go > Zoom &Out", partial(move.zoom, -1), "S; -", has_pool),
        Command("&Go > Pan &Left", partial(move.pan, -1, 0), "A", has_pool),
        Command("&Go > Pan Ri&ght", partial(move.pan, 1, 0), "D", has_pool),
        Command("&Go > Pan &Up", partial(move.pan, 0, 1), "E", has_pool),
        Command("&Go > Pan &Down", partial(move.pan, 0, -1), "Q", has_pool),
        Command("&Go > &Frame the Selection", move.frame, "F", has_pool),
        Command("&Go > Show the &Whole Plan", space.timeline.canvas.frame_all, "0; Ctrl+0", has_pool),
        *(panel(number, title) for number, title in enumerate(space.panels, start=1)),
        Command("&View > Timeline", space.timeline.setFocus, "Ctrl+9", has_pool),
        Command(
            "&View > &Graph", space.graph_button.toggle, "Ctrl+G", lambda: session.current and session.current.graph
        ),
        Command("&View > "),
        Command("&View > Reset the &Layout", space.reset_layout),
        Command("&View > &Appearance > "),
        Command("&Help > &Keys", window.show_keys, "?; F1"),
        Command("&Help > &About tensorplan", window.show_about),
    ]
