"""The graph with its buttons and its minimap."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton, QWidget

from tensorplan_app.gui.graph.minimap import Minimap
from tensorplan_app.gui.graph.view import GraphView
from tensorplan_app.gui.layouts import column, named, row
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.theme import OneLine

_HINT = "Double-click opens a module. Blue is alive at the selection."


class GraphPane(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.view = view = GraphView(session)
        self.minimap, self.buttons = Minimap(view), dict[str, QToolButton]()
        folds = (
            self._button("Fold All", "Fold All", view.folds.fold_all),
            self._button("Unfold All", "Unfold All", view.folds.unfold_all),
        )
        zooms = (
            self._button("\N{MINUS SIGN}", "Zoom Out", partial(view.zoom, -1)),
            self._button("+", "Zoom In", partial(view.zoom, 1)),
            self._button("Fit", "Fit to View", view.frame_all),
        )
        header, middle = row(*folds, None, *zooms), row(view, self.minimap, grow=view)
        whole = column(header, middle, OneLine(_HINT, "quiet", 0.9))
        for layout in (header, middle, whole):
            layout.setSpacing(3)
        self.setLayout(whole)
        self.setFocusProxy(view)

    def _button(self, text: str, name: str, run: Callable[[], None]) -> QToolButton:
        button = self.buttons[name] = named(QToolButton(), name, name)
        button.setText(text)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setMinimumWidth(button.sizeHint().height())
        button.clicked.connect(partial(self._run, run))
        return button

    def _run(self, run: Callable[[], None], _checked: bool = False) -> None:
        run()
        self.view.setFocus()
